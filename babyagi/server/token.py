"""Loads or generates the API's bearer token."""

import secrets

from filelock import FileLock

from babyagi import redaction
from babyagi.errors import SettingsError
from babyagi.journal.database import create_data_directory
from babyagi.settings import Settings, read_user_text_file

MIN_TOKEN_CHARS = 16


def load_token(settings: Settings) -> str:
    """Return BABYAGI_TOKEN, or else a generated token that is saved in `settings.home` to survive restarts."""
    path = settings.home / "token"
    if settings.token:
        token = settings.token.get_secret_value()
        origin = "BABYAGI_TOKEN"
    else:
        create_data_directory(settings.home)  # With a PostgreSQL journal, the directory may not exist yet.
        with FileLock(settings.home / "locks" / "token"):
            if not path.exists():
                path.touch(mode=0o600)
                path.write_text(secrets.token_urlsafe(32))
            token = read_user_text_file(path).strip()
            origin = str(path)
    if len(token) < MIN_TOKEN_CHARS:
        raise SettingsError(
            f"{origin} has under {MIN_TOKEN_CHARS} characters: lengthen it, or remove it to have one made."
        )
    return redaction.register_secret(token)
