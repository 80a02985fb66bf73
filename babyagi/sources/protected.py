"""Paths that tools and the sandbox may not access, and environment variables withheld from child processes."""

import fnmatch
import re
from collections.abc import Mapping
from pathlib import Path

from babyagi import redaction

QUARANTINE_SUFFIX = ".refused"  # Appended to a protected name that a sandboxed command created.
# A path is protected if any of its components matches, case-insensitively.
PROTECTED_NAMES = (
    *(".env*", "*.env", "babyagi.toml", ".babyagi", ".git", ".git-credentials"),
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.pem", "*.key", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.kdbx"),
    *("credentials.json", "client_secret*.json", "service-account*.json", "secrets.toml", f"*{QUARANTINE_SUFFIX}"),
)
_PROTECTED_NAME_PATTERN = re.compile("|".join(map(fnmatch.translate, PROTECTED_NAMES)), re.IGNORECASE)
_SECRET_VARIABLE_PATTERN = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)


def has_protected_name(name: str) -> bool:
    # Windows reads "x.pem. " and "x.pem:stream" as "x.pem".
    return bool(_PROTECTED_NAME_PATTERN.match(name.partition(":")[0].rstrip(". ")))


def is_protected(path: Path, data_directory: Path) -> bool:
    """Return whether `path` or its symlink target has a protected name or is inside `data_directory`."""
    resolved_path = path.resolve()
    is_in_data_directory = Path(str(resolved_path).casefold()).is_relative_to(str(data_directory.resolve()).casefold())
    return is_in_data_directory or any(map(has_protected_name, {*path.parts, *resolved_path.parts}))


def is_secret_variable(variable: str) -> bool:
    return bool(_SECRET_VARIABLE_PATTERN.search(variable))


def remove_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    """Return `environment` without variables that have a secret-like name, a known API key or a URL password."""
    return {
        name: value
        for name, value in environment.items()
        if not is_secret_variable(name)
        and redaction.redact_secrets(value) == value
        and not re.search(r"://[^/@]*:.*@", value)
    }
