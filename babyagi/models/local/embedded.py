"""Starts and caches the embedded llama.cpp servers, which run as child processes."""

import atexit
import contextlib
import json
import secrets
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import httpx2

from babyagi import redaction
from babyagi.errors import SettingsError
from babyagi.models.local.discovery import fetch_llamacpp_endpoint
from babyagi.models.local.endpoint import LocalEndpoint
from babyagi.models.local.weights import ProgressCallback, Weights, resolve_weights

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_CONTEXT_TOKENS = 8192

_INHERITED_VARIABLES = (
    *("PYTHONPATH", "PYTHONUSERBASE"),
    *("CUDA_PATH", "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GGML_VK_VISIBLE_DEVICES"),
)

_servers: dict[tuple[Weights, int], tuple[subprocess.Popen[bytes], LocalEndpoint]] = {}
_servers_lock = threading.Lock()


def start_server(
    name: str, *, cache_directory: Path, context_window: int | None, on_progress: ProgressCallback
) -> LocalEndpoint:
    """Start a server for a model, or reuse a live one. Blocks until the server responds.

    Args:
        name: A GGUF file, or a directory or Hugging Face repository (`repo:quant`) of GGUF or Llama safetensors.
        cache_directory: Where downloaded and converted weights are stored.
        context_window: The requested size in tokens, or None for DEFAULT_CONTEXT_TOKENS.
        on_progress: Receives download and conversion progress.

    Returns:
        The server's endpoint.

    Raises:
        SettingsError: The model cannot be downloaded, converted or loaded.
    """
    weights = resolve_weights(name, cache_directory, on_progress)
    server_key = (weights, context_window or DEFAULT_CONTEXT_TOKENS)
    with _servers_lock:
        if server_key not in _servers or _servers[server_key][0].poll() is not None:
            _servers[server_key] = _launch_server(name, *server_key)
        return _servers[server_key][1]


def _launch_server(name: str, weights: Weights, context_window: int) -> tuple[subprocess.Popen[bytes], LocalEndpoint]:
    api_key = secrets.token_urlsafe(32)
    settings = {
        "name": name,
        "weights": str(weights.model),
        "projector": str(weights.projector or ""),
        "window": context_window,
        "key": api_key,
    }
    with tempfile.TemporaryFile() as log_file, contextlib.ExitStack() as on_failure:
        # A new session (a hidden console on Windows) isolates the server from the terminal's Ctrl-C.
        process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("server.py")],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log_file,
            env=redaction.get_minimal_environment(*_INHERITED_VARIABLES),
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        on_failure.callback(_stop_server, process)
        assert process.stdin and process.stdout
        with contextlib.suppress(OSError):  # An early exit is reported from the log below.
            process.stdin.write(f"{json.dumps(settings)}\n".encode())
        base_url = process.stdout.readline().decode().strip()
        if not base_url:
            exit_status = process.wait()
            log_file.seek(0)
            raise SettingsError(
                f"The model {name} could not be loaded from {weights.model}: "
                f"{_describe_failure(log_file.read(), exit_status)}"
            )
        headers = {"Authorization": f"Bearer {api_key}"}
        with httpx2.Client(base_url=base_url, headers=headers, trust_env=False, timeout=60) as http_client:
            endpoint = fetch_llamacpp_endpoint(http_client, api_key, name, context_window)
        on_failure.pop_all()
    atexit.register(_stop_server, process)
    return process, endpoint


def _stop_server(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()


def _describe_failure(log_output: bytes, exit_status: int) -> str:
    lines = log_output.decode(errors="replace").strip().splitlines()
    if not lines:
        return f"its server stopped with status {exit_status}. It may need more memory, or a newer processor."
    if "libgomp" in lines[-1]:
        return "it needs OpenMP's library. On Debian or Ubuntu, run: sudo apt-get install libgomp1"
    # llama.cpp logs the cause on the first line, and a Python traceback on the last.
    return lines[-1] if lines[0].startswith("Traceback") else lines[0]
