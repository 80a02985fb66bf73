"""Launching the CLI in a subprocess."""

import subprocess
import sys
from pathlib import Path

CLI_SCRIPT = Path(__file__).parents[2] / "babyagi_chroma.py"


def launch_cli(*arguments, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, CLI_SCRIPT, *arguments], encoding="utf-8", **(pipes | options))
