"""Reads ./babyagi.toml, which holds the structured configuration: clients, MCP servers and flows."""

import re
import tomllib
from pathlib import Path
from typing import Any

from babyagi.errors import SettingsError
from babyagi.settings import get_variable, read_user_text_file

CONFIG_PATH = Path("babyagi.toml")


def read_config_table(name: str) -> dict[str, Any]:
    """Return the top-level table `name`, or an empty dict if the table or the file is missing."""
    try:
        table = tomllib.loads(read_user_text_file(CONFIG_PATH)).get(name, {}) if CONFIG_PATH.is_file() else {}
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{CONFIG_PATH} is not valid TOML: {error}.") from None
    if not isinstance(table, dict):
        raise SettingsError(f"In {CONFIG_PATH}, {name} should be a table: write [{name}].")
    return table


def expand_variables(text: str, location: str) -> str:
    """Replace each ${VARIABLE} in `text`. `location` identifies the text in the error for an unset variable."""

    def get_replacement(match: re.Match[str]) -> str:
        if (text := get_variable(match[1])) is None:
            raise SettingsError(f"{location} needs {match[1]}, which is not set: put it in .env or the environment.")
        return text

    return re.sub(r"\$\{(\w+)\}", get_replacement, text)
