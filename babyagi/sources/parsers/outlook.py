"""Converting an Outlook .msg file to a MIME message. Property IDs follow [MS-OXPROPS]."""

import codecs
import email.policy
import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.utils import format_datetime

import compressed_rtf
from olefile import OleFileIO

from babyagi.text import collapse_whitespace

_SUBJECT, _SUBMIT_TIME, _DELIVERY_TIME, _CODE_PAGE, _INTERNET_CODE_PAGE = 0x0037, 0x0039, 0x0E06, 0x3FFD, 0x3FDE
_SENDER_NAME, _SENDER_ADDRESS, _SENDER_SMTP_ADDRESS = 0x0C1A, 0x0C1F, 0x5D01
_RECIPIENT_TYPE, _DISPLAY_NAME, _ADDRESS, _SMTP_ADDRESS = 0x0C15, 0x3001, 0x3003, 0x39FE
_BODY, _RTF_BODY, _HTML_BODY = 0x1000, 0x1009, 0x1013
_ATTACHMENT_DATA, _SHORT_FILE_NAME, _FILE_NAME = 0x3701, 0x3704, 0x3707
_RECIPIENT_HEADERS = {"To": (1, 0x0E04), "Cc": (2, 0x0E03), "Bcc": (3, 0x0E02)}  # The type, and the display property.
_CODE_PAGE_NAMES = {28591: "latin-1", 28592: "iso8859-2", 20866: "koi8-r", 50220: "iso2022-jp", 51932: "euc-jp"}
_POLICY = email.policy.default.clone(utf8=True, refold_source="none")


class _Storage:
    """The properties of one message, recipient or attachment."""

    def __init__(self, container: OleFileIO, path: str, header_bytes: int, encoding: str = "cp1252") -> None:
        self.container = container
        self.path = path
        entries = self._read_stream("__properties_version1.0")[header_bytes:]
        self.integers: dict[int, int] = {
            property_id: value & 0xFFFFFFFF if property_type == 3 else value
            for property_type, property_id, value in struct.iter_unpack("<2H4xQ", entries[: len(entries) // 16 * 16])
        }
        self.encoding = self.get_encoding(_CODE_PAGE) or self.get_encoding(_INTERNET_CODE_PAGE) or encoding

    def get_encoding(self, property_id: int) -> str:
        code_page = self.integers.get(property_id, 0)
        with suppress(LookupError):
            return codecs.lookup(_CODE_PAGE_NAMES.get(code_page, f"cp{code_page}")).name
        return ""

    def read_binary(self, property_id: int) -> bytes:
        return self._read_stream(f"__substg1.0_{property_id:04X}0102")

    def read_string(self, *property_ids: int) -> str:
        """Returns the first of the properties that is not empty."""
        texts = (
            self._read_stream(f"__substg1.0_{property_id:04X}{suffix}").decode(encoding, "replace").rstrip("\0")
            for property_id in property_ids
            for suffix, encoding in (("001F", "utf-16-le"), ("001E", self.encoding))
        )
        return next(filter(None, texts), "")

    def list_children(self, prefix: str) -> list[_Storage]:
        paths = ("/".join(path) + "/" for path in self.container.listdir(streams=False, storages=True))
        return [
            _Storage(self.container, path, 8, self.encoding)
            for path in paths
            if path.startswith(self.path + prefix) and path.count("/") == self.path.count("/") + 1
        ]

    def format_address(self, name_id: int, *address_ids: int) -> str:
        name = self.read_string(name_id)
        address = self.read_string(*address_ids)
        return f"{name} <{address}>".strip() if "@" in address and address != name else name

    def _read_stream(self, name: str) -> bytes:
        path = self.path + name
        return bytes(self.container.openstream(path).read()) if self.container.exists(path) else b""


def convert_outlook_message(data: bytes) -> Iterator[bytes]:
    """Runs in a worker. Yields the message in MIME form, or nothing if the compound file is not a message."""
    with OleFileIO(data) as container:
        if container.exists("__properties_version1.0"):
            yield _convert_message(_Storage(container, "", 32)).as_bytes()


def _convert_message(storage: _Storage) -> EmailMessage:
    headers = {"From": storage.format_address(_SENDER_NAME, _SENDER_SMTP_ADDRESS, _SENDER_ADDRESS)}
    recipients = storage.list_children("__recip_")
    for name, (recipient_type, display_property) in _RECIPIENT_HEADERS.items():
        headers[name] = ", ".join(
            recipient.format_address(_DISPLAY_NAME, _SMTP_ADDRESS, _ADDRESS)
            for recipient in recipients
            if recipient.integers.get(_RECIPIENT_TYPE) == recipient_type
        ) or storage.read_string(display_property)
    if ticks := storage.integers.get(_SUBMIT_TIME) or storage.integers.get(_DELIVERY_TIME):
        headers["Date"] = format_datetime(datetime(1601, 1, 1, tzinfo=UTC) + timedelta(microseconds=ticks // 10))
    headers["Subject"] = storage.read_string(_SUBJECT)
    message = EmailMessage(_POLICY)
    for name, value in headers.items():
        if value:
            message.set_raw(name, collapse_whitespace(value))

    html_encoding = storage.get_encoding(_INTERNET_CODE_PAGE) or storage.encoding
    html = storage.read_binary(_HTML_BODY).decode(html_encoding, "replace") or storage.read_string(_HTML_BODY)
    body = html or storage.read_string(_BODY)
    message.set_content(body, "html" if html else "plain")
    if not body and (rtf := storage.read_binary(_RTF_BODY)):
        message.add_attachment(compressed_rtf.decompress(rtf), "application", "rtf", filename="body.rtf")
    for attachment in storage.list_children("__attach_"):
        name = collapse_whitespace(attachment.read_string(_FILE_NAME, _SHORT_FILE_NAME, _DISPLAY_NAME)) or "unnamed"
        embedded_path = f"{attachment.path}__substg1.0_3701000D/"
        if storage.container.exists(f"{embedded_path}__properties_version1.0"):
            embedded_storage = _Storage(storage.container, embedded_path, 24, storage.encoding)
            message.add_attachment(_convert_message(embedded_storage), filename=name)
        else:
            content = attachment.read_binary(_ATTACHMENT_DATA)
            message.add_attachment(content, "application", "octet-stream", filename=name)
    return message
