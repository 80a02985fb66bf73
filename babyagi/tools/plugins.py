"""Loading of custom tools from the Python files of `--load-tools`."""

import importlib.util
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from langchain_core.tools import BaseTool

from babyagi import redaction
from babyagi.errors import SettingsError
from babyagi.text import compute_digest
from babyagi.tools.base import as_tool


@contextmanager
def _wrap_plugin_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        line_numbers = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        location = f"{path}, line {line_numbers[-1]}" if line_numbers else path
        raise SettingsError(
            f"--load-tools {location}: {type(error).__name__}: {redaction.describe_error(error)}"
        ) from error


def import_file(path: Path) -> ModuleType:
    """Import `path`, cached by modification time, with its directory on sys.path. Blocking."""
    if not path.is_file():
        raise SettingsError(f"--load-tools names {path}, which is not a file.")
    module_name = f"babyagi_tools_{compute_digest(path, path.stat().st_mtime_ns)}"
    if module_name in sys.modules:
        return sys.modules[module_name]
    if (spec := importlib.util.spec_from_file_location(module_name, path)) is None or spec.loader is None:
        raise SettingsError(f"--load-tools names {path}, whose name should end in .py.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    try:
        with _wrap_plugin_errors(path):
            spec.loader.exec_module(module)
    except SettingsError:
        del sys.modules[module_name]
        raise
    return module


def load_tools(path: Path) -> list[BaseTool]:
    """Return the tools from `get_tools()` in `path`, or raise SettingsError. Blocking."""
    module = import_file(path)
    if not hasattr(module, "get_tools"):
        if hasattr(module, "get_functions"):  # The file provides only flow functions.
            return []
        raise SettingsError(f"{path} needs a function get_tools() that returns a list of tools.")
    with _wrap_plugin_errors(path):
        if not isinstance(tools := module.get_tools(), list | tuple):
            raise TypeError("get_tools() should return a list")
        if invalid_tools := [tool for tool in tools if not (callable(tool) or hasattr(tool, "as_tool"))]:
            raise TypeError(
                f"get_tools() returns {invalid_tools[0]!r}, which is neither a function nor a LangChain tool"
            )
        return [as_tool(tool) for tool in tools]
