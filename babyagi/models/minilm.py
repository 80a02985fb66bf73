"""Local CPU embeddings with a quantized all-MiniLM-L6-v2."""

import asyncio
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from babyagi.concurrency import run_in_thread
from babyagi.run.run import CURRENT_RUN

REPOSITORY_ID = "Xenova/all-MiniLM-L6-v2"
MODEL_FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
MAX_INPUT_TOKENS = 256  # The model's training sequence length.
# Not a daemon thread: a process aborts if it exits while one is inside onnxruntime.
_executor = ThreadPoolExecutor(1, "embedding")


class MiniLM:
    name = "all-MiniLM-L6-v2"

    def __init__(self) -> None:
        self._paths: list[str] = []

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        if not texts:
            return []
        self._paths = self._paths or await run_in_thread(_find_cached_files)
        if not self._paths:
            if run := CURRENT_RUN.get():
                run.notify_once(f"Downloading the embedding model {REPOSITORY_ID} (24 MB), once.")
            self._paths = await run_in_thread(_download_files)
        # One text at a time: a quantized model's output depends on its batch, and cancelling stays quick.
        return [await asyncio.wrap_future(_executor.submit(_embed_text, self._paths, text)) for text in texts]


def _find_cached_files() -> list[str]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import try_to_load_from_cache

    paths = [path for file in MODEL_FILES if isinstance(path := try_to_load_from_cache(REPOSITORY_ID, file), str)]
    return paths if len(paths) == len(MODEL_FILES) else []


def _download_files() -> list[str]:
    from huggingface_hub.utils.tqdm import disable_progress_bars

    from babyagi.models.local.hub import open_hub_api

    with open_hub_api(REPOSITORY_ID) as api, disable_progress_bars():
        return [api.hf_hub_download(REPOSITORY_ID, file) for file in MODEL_FILES]


@cache
def _load_model(model_path: str, tokenizer_path: str) -> tuple[Any, Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from tokenizers import Tokenizer, Truncation

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    tokenizer = Tokenizer.from_file(tokenizer_path)
    tokenizer.padding = None
    tokenizer.truncation = Truncation(MAX_INPUT_TOKENS)
    return onnxruntime.InferenceSession(model_path, options, providers=["CPUExecutionProvider"]), tokenizer.compile()


def _embed_text(paths: list[str], text: str) -> list[float]:
    import numpy

    session, tokenizer = _load_model(*paths)
    token_ids = numpy.array(
        [tokenizer.encode(text[: MAX_INPUT_TOKENS * 16].encode(errors="replace").decode()).ids], "int64"
    )
    inputs = {
        "input_ids": token_ids,
        "attention_mask": numpy.ones_like(token_ids),
        "token_type_ids": numpy.zeros_like(token_ids),
    }
    vector = session.run(None, inputs)[0][0].mean(axis=0)
    return list((vector / numpy.linalg.norm(vector)).tolist())
