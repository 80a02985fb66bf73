"""Formats an approval request for a reader, without hiding any part of it."""

import json

from babyagi.ui.approval import escape_nonprintable


def format_arguments(tool_name: str, details: str) -> list[tuple[str, str]]:
    """Return the (name, value) pairs in `details` of the form `TOOL {JSON}`, or [] for a tool's own preview."""
    if not details.startswith(f"{tool_name} {{"):
        return []
    try:
        arguments = json.loads(details.removeprefix(tool_name))
    except ValueError:
        return []
    return [(escape_nonprintable(name), escape_nonprintable(_format_value(value))) for name, value in arguments.items()]


def _format_value(value: object) -> str:
    return value if isinstance(value, str) and value.strip() else json.dumps(value, indent=2, ensure_ascii=False)
