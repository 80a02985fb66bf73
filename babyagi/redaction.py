"""Redaction of registered secrets from text that is displayed, stored or sent to a model."""

import os

_registered_secrets: set[str] = set()
_MIN_SECRET_CHARS = 12  # Shorter values, such as the placeholder key "ollama", also occur in normal text.
_SAFE_VARIABLES = (
    *("PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "TMPDIR", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME"),
    *("SYSTEMROOT", "TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA"),
)


def register_secret(secret: str) -> str:
    if len(secret) >= _MIN_SECRET_CHARS:
        _registered_secrets.add(secret)
    return secret


def redact_secrets(text: str) -> str:
    for secret in tuple(_registered_secrets):
        text = text.replace(secret, "[key]")
    return text


def describe_error(error: BaseException) -> str:
    return redact_secrets(str(error).strip() or type(error).__name__)


def get_minimal_environment(*extra_variables: str) -> dict[str, str]:
    """Return the variables that a child process needs to start, plus `extra_variables`. Excludes secrets."""
    return {name: os.environ[name] for name in (*_SAFE_VARIABLES, *extra_variables) if name in os.environ}
