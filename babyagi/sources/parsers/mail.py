"""Parsing email messages: the headers, the body and the attachments."""

import email
import email.policy
import mimetypes
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from email.errors import CloseBoundaryNotFoundDefect
from email.message import EmailMessage, MIMEPart
from email.utils import parsedate_to_datetime
from typing import NamedTuple, cast

from babyagi.documents import Document, Heading, Passage
from babyagi.sources.parsers.chunking import PassageWriter
from babyagi.sources.parsers.errors import UnreadableContentError
from babyagi.text import collapse_whitespace

type ContentParser = Callable[[str, bytes, str], Awaitable[Document]]  # Takes a URI, data and a content type.

_HEADER_NAMES = ("From", "To", "Cc", "Bcc", "Date", "Subject")
_HEADER_LINE = re.compile(r"^([A-Za-z][\w-]*):", re.MULTILINE)
_TRANSPORT_HEADERS = {"mime-version", "message-id", "received", "content-type", "return-path"}
_SIGNATURE_TYPES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")
_ENCRYPTED_TYPES = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_MAX_HEADER_SCAN_BYTES = 65_536


class Attachment(NamedTuple):
    name: str
    data: bytes
    content_type: str


def has_message_headers(data: bytes) -> bool:
    """Detects a message in a file that lacks the .eml suffix."""
    header_block = re.split(rb"\r?\n\r?\n", data[:_MAX_HEADER_SCAN_BYTES], maxsplit=1)[0].decode("latin-1")
    names = {name.lower() for name in _HEADER_LINE.findall(header_block)}
    return bool(_HEADER_LINE.match(header_block) and "from" in names and names & _TRANSPORT_HEADERS)


def load_message(data: bytes) -> EmailMessage:
    return email.message_from_bytes(data, policy=email.policy.default)


def parse_headers(uri: str, message: EmailMessage) -> Document:
    """Returns a document of the main headers, titled by the subject and with the sender as its publisher."""
    headers = {name: _get_header(message, name) for name in _HEADER_NAMES}
    date = ""
    for parse_date in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError):
            date = parse_date(headers["Date"]).date().isoformat()
    writer = PassageWriter()
    writer.add_paragraph("\n".join(f"{name}: {value}" for name, value in headers.items() if value))
    return Document(uri, writer.build_passages(), headers["Subject"], headers["From"], date)


def _get_header(message: EmailMessage, name: str) -> str:
    raw_value = next((value for key, value in message.raw_items() if key.lower() == name.lower()), "")
    with suppress(ValueError, IndexError, AttributeError, TypeError):  # Raised for some malformed addresses.
        raw_value = str(message.get(name, "")) or raw_value
    return collapse_whitespace(raw_value.encode(errors="replace").decode())


def _iterate_leaves(part: MIMEPart) -> Iterator[MIMEPart]:
    """Yields the parts with content, and one of each set of alternatives. An attached message is one part."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    children = list(part.iter_parts())
    if part.get_content_subtype() == "alternative":
        # HTML keeps the tables and superscripts that the plain version loses.
        bodies = [child for child in children if child.get_body(("html", "plain")) is not None]
        bodies = [child for child in bodies if child.is_multipart() or _get_content(child).strip()] or bodies
        children = bodies[-1:] + [child for child in children if child.get_filename()]
    for child in children:
        yield from _iterate_leaves(child)


def _is_body(part: MIMEPart) -> bool:
    is_text = part.get_content_type() in ("text/plain", "text/html") or part.get_content_maintype() == "multipart"
    return is_text and not part.is_attachment() and not part.get_filename()


def _get_content(part: MIMEPart) -> bytes:
    if part.is_multipart():  # An attached message or a delivery report.
        policy = email.policy.default.clone(refold_source="none", utf8=True)
        return b"\n".join(child.as_bytes(policy=policy) for child in cast(list[MIMEPart], part.get_payload()))
    return cast(bytes, part.get_payload(decode=True) or b"")


def _get_content_type(part: MIMEPart) -> str:
    charset = part.get_content_charset("us-ascii")
    # Undeclared text is often UTF-8, which the decoder tries first if no charset is given.
    return part.get_content_type() + ("" if charset == "us-ascii" else f"; charset={charset}")


def list_attachments(message: EmailMessage) -> list[Attachment]:
    return [
        Attachment(
            collapse_whitespace(part.get_filename(""))
            or f"unnamed{mimetypes.guess_extension(part.get_content_type()) or ''}",
            _get_content(part),
            _get_content_type(part),
        )
        for part in _iterate_leaves(message)
        if not _is_body(part) and part.get_content_type() not in _SIGNATURE_TYPES
    ]


async def parse_message(uri: str, message: EmailMessage, parse_content: ContentParser) -> Document:
    """Returns the headers and the body. A body that cannot be parsed becomes a gap."""
    document = parse_headers(uri, message)
    if message.get_content_type() in _ENCRYPTED_TYPES:
        return replace(document, gaps=["its body is encrypted or opaquely signed"])
    defects = (defect for part in message.walk() for defect in part.defects)
    if any(isinstance(defect, CloseBoundaryNotFoundDefect) for defect in defects):
        document.gaps.append("the message is truncated")
    for part in filter(_is_body, _iterate_leaves(message)):
        if not (data := _get_content(part)).strip():
            continue
        try:
            body = await parse_content("", data, _get_content_type(part))
        except UnreadableContentError as error:
            document.gaps.append(f"its body could not be read: {error.reason}")
            continue
        document.passages.extend(body.passages)
        document.links.extend(body.links)
        document.gaps.extend(body.gaps)
    return document


async def parse_message_with_attachments(uri: str, message: EmailMessage, parse_content: ContentParser) -> Document:
    """Like `parse_message`, with a section for each attachment. One that cannot be parsed becomes a gap."""
    document = await parse_message(uri, message, parse_content)
    picture_names = []
    for name, data, content_type in [] if message.get_content_type() in _ENCRYPTED_TYPES else list_attachments(message):
        try:
            attachment = await parse_content(f"file:{name}", data, content_type)
        except UnreadableContentError as error:
            document.gaps.append(f"attachment {name} could not be read: {error.reason}")
            continue
        if attachment.image and not any(passage.is_ocr for passage in attachment.passages):
            picture_names.append(name)
            continue
        document.passages.extend(_nest_passages(f"Attachment: {name}", attachment.passages))
        document.links.extend(attachment.links)
        document.gaps.extend(f"attachment {name}: {gap}" for gap in attachment.gaps)
        document = replace(document, is_partial=document.is_partial or attachment.is_partial)
    if picture_names:
        document.gaps.append(f"pictures not read: {', '.join(picture_names)}")
    return document


def _nest_passages(title: str, passages: list[Passage]) -> Iterator[Passage]:
    """Moves `passages` into a section. Page numbers move to the heading, as they are not pages of the message."""
    for index, passage in enumerate(passages):
        headings = [Heading(level + 1, text) for level, text in passage.opening_headings]
        label = f"{title}, page {passage.page}" if passage.page else title
        yield replace(
            passage,
            heading=" > ".join(filter(None, [label, passage.heading])),
            page=None,
            opening_headings=tuple(headings if index else [Heading(1, title), *headings]),
        )
