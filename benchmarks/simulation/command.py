"""Launches the `babyagi` command against a simulation server."""

import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMMAND = [sys.executable, str(ROOT / "babyagi_chroma.py")]


def launch_process(command, server, directory, variables=(), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL):
    """Start `command` with `directory` as its working and home directory. It inherits no variable but PATH."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(directory), **server.env, **dict(variables)}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
    return subprocess.Popen(command, cwd=directory, env=environment, text=True, **pipes)


def launch_cli(server, directory, *arguments, **options):
    return launch_process([*COMMAND, *map(str, arguments)], server, directory, **options)


def wait_for_model_request(server, process):
    """Return the time of the first model request. `server.first_request_time` also counts the endpoint probe."""
    while not server.calls:
        if process.poll() is not None:
            raise SystemExit(f"The process exited before its first model request: {' '.join(process.args)}")
        time.sleep(0.01)
    return time.monotonic()
