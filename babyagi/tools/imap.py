"""Read-only access to an IMAP mailbox. All calls are blocking."""

import contextlib
import ssl
from collections.abc import Iterator
from datetime import date
from email.utils import quote
from typing import Any
from urllib.parse import urlsplit

import httpx2
from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError, LoginError

from babyagi.errors import ToolError
from babyagi.settings import Settings

IMAP_TIMEOUT_SECONDS = 30
MAX_MESSAGE_BYTES = 40_000_000
HEADER_FETCH_ITEM = "BODY.PEEK[HEADER.FIELDS (FROM TO CC SUBJECT DATE)]"


class Mailbox:
    def __init__(self, client: Any) -> None:
        self._client = client
        self.is_gmail: bool = client.has_capability("X-GM-EXT-1")
        if client.has_capability("ID"):  # NetEase (163.com, 126.com) rejects SELECT and EXAMINE until it receives ID.
            with contextlib.suppress(IMAPClientError):  # Other servers do not depend on it.
                client.id_({"name": "babyagi"})

    def list_folders(self) -> list[str]:
        return [name for flags, _, name in self._client.list_folders() if rb"\Noselect" not in flags]

    def find_all_mail_folder(self) -> str:
        """Return the folder flagged as holding all mail, whose name is localized, or else INBOX."""
        return next((name for flags, _, name in self._client.list_folders() if rb"\All" in flags), "INBOX")

    def select_folder(self, folder: str) -> None:
        if folder.upper() != "INBOX" and folder not in (folders := self.list_folders()):
            raise ToolError(f"There is no such folder. There are: {', '.join(folders)}.")
        self._client.select_folder(folder, readonly=True)

    def search_messages(self, words: list[str], sender: str, since: date | None, unread_only: bool) -> list[int]:
        """Return the matching UIDs, oldest first. On Gmail, `words` are interpreted in Gmail's search syntax."""
        text_criteria = (
            [("X-GM-RAW", " ".join(words))] if self.is_gmail and words else [("TEXT", word) for word in words]
        )
        text_criteria += [("FROM", sender)] if sender else []
        # One SEARCH per criterion, because some servers accept only one literal per command.
        uid_sets = [set(self._search_text(key, text)) for key, text in text_criteria]
        filter_criteria = [*(["UNSEEN"] if unread_only else []), *(["SINCE", since] if since else [])]
        if filter_criteria or not uid_sets:  # SEARCH ALL on a large folder exceeds imaplib's line limit.
            uid_sets.append(set(self._client.search(filter_criteria or "ALL")))
        return sorted(set.intersection(*uid_sets))

    def _search_text(self, key: str, text: str) -> Any:
        if not text.isascii():
            return self._client.search([key, text], "UTF-8")  # Sent as an IMAP literal.
        # IMAPClient would leave a word such as (x) unquoted, and the server would parse it as syntax.
        return self._client.search(f'{key} "{quote(text)}"')

    def fetch_headers(self, uids: list[int]) -> dict[int, tuple[bytes, bool]]:
        """Return (header bytes, is_unread) for each UID."""
        return {
            uid: (_extract_body(fields), rb"\Seen" not in fields[b"FLAGS"])
            for uid, fields in self._client.fetch(uids, ["FLAGS", HEADER_FETCH_ITEM]).items()
        }

    def fetch_message(self, uid: int) -> bytes:
        if not (fields := self._client.fetch([uid], ["RFC822.SIZE"]).get(uid)):
            raise ToolError("There is no such message.")
        if fields[b"RFC822.SIZE"] > MAX_MESSAGE_BYTES:
            raise ToolError(f"The message is larger than {MAX_MESSAGE_BYTES // 1_000_000} MB.")
        return _extract_body(self._client.fetch([uid], ["BODY.PEEK[]"])[uid])


def _extract_body(fields: dict[bytes, Any]) -> bytes:
    return next((bytes(value or b"") for name, value in fields.items() if name.startswith(b"BODY[")), b"")


@contextlib.contextmanager
def open_mailbox(settings: Settings) -> Iterator[Mailbox]:
    assert settings.mail_password
    server_url = urlsplit(f"//{settings.mail_host}")
    password = settings.mail_password.get_secret_value()
    try:
        ssl_context = httpx2.create_ssl_context()  # Python's default context may have no CA certificates on macOS.
        with IMAPClient(
            server_url.hostname, server_url.port, ssl_context=ssl_context, timeout=IMAP_TIMEOUT_SECONDS
        ) as client:
            client.login(settings.mail_user, password)
            yield Mailbox(client)
    except ssl.SSLCertVerificationError as error:
        raise ToolError(
            f"The certificate of {settings.mail_host} is not trusted ({error.verify_message}), so no password was sent."
        ) from None
    except LoginError:
        raise ToolError("The mail server refused IMAP_USER and IMAP_PASSWORD. Gmail needs an app password.") from None
    except (IMAPClientError, OSError, ValueError) as error:
        raise ToolError(f"Mail at {settings.mail_host} could not be read: {error}") from None
