"""Fixtures for integration tests: the smallest real model, behind the embedded server and behind a real Ollama.

Import the fixtures that a test needs: `embedded_endpoint` (a LocalEndpoint) and `real_ollama` (a RealOllama).
"""

import os
import shutil
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

import httpx2
import platformdirs
import pytest

from babyagi.models.local import embedded, weights
from tests.fakes.servers import wait_until

SMALLEST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Resolved at import, before tests change HOME, so that the download is cached between test runs.
MODEL_CACHE_DIRECTORY = platformdirs.user_cache_path("babyagi")
CHATML_TEMPLATE = (
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
)
# Multiple threads spin-wait for each other, which takes minutes on a loaded machine.
MODELFILE_PARAMETERS = "PARAMETER stop <|im_end|>\nPARAMETER num_thread 1\n"


def ignore_progress(label, bytes_done, total_bytes):
    pass


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_reachable(url):
    try:
        httpx2.get(url, trust_env=False)
    except httpx2.TransportError:
        return False
    return True


@dataclass
class RealOllama:
    """`host` is the value for OLLAMA_HOST. `model` is installed, and limited to `context_window` tokens."""

    host: str
    directory: Path
    model: str = "smollm2-test"
    context_window: int = 4096

    @property
    def env(self):
        return {
            **os.environ,
            "HOME": str(self.directory),
            "USERPROFILE": str(self.directory),
            "OLLAMA_MODELS": str(self.directory / "models"),
            "OLLAMA_HOST": self.host,
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_CONTEXT_LENGTH": str(self.context_window),
        }

    def run_cli(self, *arguments):
        subprocess.run(["ollama", *arguments], env=self.env, check=True, capture_output=True, timeout=120)

    def create_model(self, name, modelfile):
        path = self.directory / "Modelfile"
        path.write_text(modelfile, encoding="utf-8")
        self.run_cli("create", name, "-f", path)


@pytest.fixture(scope="session")
def embedded_endpoint():
    return embedded.start_server(
        SMALLEST_MODEL, cache_directory=MODEL_CACHE_DIRECTORY, context_window=None, on_progress=ignore_progress
    )


@pytest.fixture(scope="session")
def real_ollama(tmp_path_factory):
    if not shutil.which("ollama"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("ollama is not on PATH")
    gguf_path = weights.resolve_weights(SMALLEST_MODEL, MODEL_CACHE_DIRECTORY, ignore_progress).model
    ollama = RealOllama(f"127.0.0.1:{find_free_port()}", tmp_path_factory.mktemp("ollama"))
    with (
        (ollama.directory / "server.log").open("wb") as log,
        subprocess.Popen(["ollama", "serve"], env=ollama.env, stdout=log, stderr=log) as server,
    ):
        try:
            wait_until(lambda: is_reachable(f"http://{ollama.host}"), timeout_seconds=30)
            ollama.create_model(
                ollama.model, f'FROM "{gguf_path}"\nTEMPLATE """{CHATML_TEMPLATE}"""\n{MODELFILE_PARAMETERS}'
            )
            yield ollama
        finally:
            server.terminate()
