"""Converts a model's tokenizer.json and chat template to GGUF metadata."""

import json
import logging
import re
from pathlib import Path
from typing import Any

import gguf

logging.getLogger("gguf").addHandler(logging.NullHandler())

# llama.cpp identifies each pre-tokenizer by name. A wrong name silently corrupts the tokenization of every prompt.
_WORD_PATTERN = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_PUNCTUATION_PATTERN = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
_PRE_TOKENIZER_NAMES = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (_WORD_PATTERN + r"\p{N}{1,3}" + _PUNCTUATION_PATTERN, "ByteLevel"): "llama-bpe",
    (_WORD_PATTERN + r"\p{N}" + _PUNCTUATION_PATTERN, "ByteLevel"): "qwen2",
}


def add_vocabulary(writer: gguf.GGUFWriter, model_directory: Path, vocabulary_size: int) -> None:
    """Write the tokenizer metadata. Raise ValueError for a tokenizer that llama.cpp cannot reproduce."""
    tokenizer = json.loads((model_directory / "tokenizer.json").read_bytes())
    model = tokenizer["model"]
    if model["type"] != "BPE":
        raise ValueError(f"its tokenizer is {model['type']}, not BPE")
    is_sentencepiece = model.get("byte_fallback", False)
    tokens_by_id = {
        token_id: (text, gguf.TokenType.BYTE if re.fullmatch("<0x[0-9A-F]{2}>", text) else gguf.TokenType.NORMAL)
        for text, token_id in model["vocab"].items()
    }
    for token in tokenizer["added_tokens"]:
        token_type = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        tokens_by_id[token["id"]] = (token["content"], token_type)
    token_texts, token_types = zip(
        *(
            tokens_by_id.get(token_id, (f"[PAD{token_id}]", gguf.TokenType.UNUSED))
            for token_id in range(vocabulary_size)
        ),
        strict=True,
    )
    writer.add_token_list(token_texts)
    writer.add_token_types(token_types)

    special_vocabulary = gguf.SpecialVocab(model_directory, load_merges=not is_sentencepiece, n_vocab=vocabulary_size)
    special_vocabulary.add_special_token.setdefault("bos", False)
    special_vocabulary.add_to_gguf(writer, quiet=True)
    if is_sentencepiece:
        writer.add_tokenizer_model("llama")
        writer.add_token_scores(_compute_token_scores(token_texts, model["merges"]))
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_get_pre_tokenizer_name(tokenizer["pre_tokenizer"] or {}))


def _get_pre_tokenizer_name(pre_tokenizer: dict[str, Any]) -> str:
    steps = pre_tokenizer.get("pretokenizers", [pre_tokenizer])
    signature = tuple(step.get("pattern", {}).get("Regex", step.get("type")) for step in steps)
    if signature not in _PRE_TOKENIZER_NAMES:
        raise ValueError("its tokenizer splits text in an unknown way")
    return _PRE_TOKENIZER_NAMES[signature]


def _compute_token_scores(token_texts: tuple[str, ...], merges: list[str | list[str]]) -> list[float]:
    """Return a score per token. SentencePiece merges the highest score first, so earlier merges score higher."""
    ranks: dict[str, int] = {}
    for rank, pair in enumerate(merges):
        ranks.setdefault("".join(pair).replace(" ", ""), rank)
    return [-float(ranks.get(text, len(merges))) for text in token_texts]
