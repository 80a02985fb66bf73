"""Sanitizes untrusted text for terminal output."""

import re

_UNSAFE_PATTERN = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # Colours and cursor moves.
    r"|(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x9c\n]{0,2000}(?:\x07|\x1b\\|\x9c)"  # Titles and links.
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def sanitize_for_terminal(text: str) -> str:
    """Remove escape sequences, bidirectional overrides, and control characters other than tab and line feed."""
    return _UNSAFE_PATTERN.sub("", text)
