"""Detecting the format of a page or file, and parsing it into a Document."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

import filetype

from babyagi.concurrency import run_in_thread
from babyagi.documents import Document, Passage
from babyagi.sources.parsers import mail
from babyagi.sources.parsers.errors import JavaScriptRequiredError, UnreadableContentError
from babyagi.sources.parsers.json_data import parse_json
from babyagi.sources.parsers.markdown import parse_text
from babyagi.sources.parsers.tabular import parse_csv

__all__ = ["JavaScriptRequiredError", "is_image", "parse"]

_MODEL_IMAGE_TYPES = ("image/png", "image/apng", "image/jpeg", "image/gif", "image/webp")
_UNSUPPORTED_IMAGE_REASON = "it is an image of a kind that models cannot see"
_ARCHIVE_EXTENSIONS = ("gz", "7z", "rar", "bz2", "xz", "zst", "tar", "lz", "lz4", "Z")
_PDF_SIGNATURE = re.compile(rb"(?:^|[\r\n]|\A\W{1,8})%PDF-\d\.\d\s*(?:%|\d+ \d+ obj)|\A%PDF-")
_COMPOUND_FILE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_OFFICE_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06", b"{\\rtf", _COMPOUND_FILE_SIGNATURE)
# In these files "#" starts a comment, and line breaks are significant.
_CODE_SUFFIXES = (".py", ".sh", ".rb", ".pl", ".r", ".yml", ".yaml", ".toml", ".ini", ".cfg", ".conf", ".log", ".tf")
_MAX_TITLE_CHARS = 200
_SAMPLE_CHARS = 4096
_MAX_MESSAGE_DEPTH = 10
_BINARY_CHAR = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_CONTROL_CHAR = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_HTML_START = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?(?:<!--.*?-->\s*)*+<(?:!doctype html|html|head|body)\b", re.I | re.S)


async def parse(
    uri: str, data: bytes, content_type: str = "", on_progress: Callable[[float], None] | None = None, *, depth: int = 0
) -> Document:
    """Parses `data` by its content, and by `content_type` or the suffix of `uri` if it has no signature.

    Args:
        uri: The URL or `file:` URI of the resulting document.
        data: The content.
        content_type: The Content-Type header, if any.
        on_progress: Called on another thread with the completed share of a PDF.
        depth: The number of email messages that enclose `data`.

    Raises:
        UnreadableContentError: The format is unsupported, or the content is damaged, encrypted or empty.
    """
    if is_image(data):
        document = await run_in_thread(_describe_image, uri, data)
    elif _PDF_SIGNATURE.search(data[:1024]):
        from babyagi.sources.parsers.pdf import read_pdf

        document = await read_pdf(uri, data, on_progress)
    elif (message_data := await _extract_message(uri, data, content_type)) is not None:
        if depth >= _MAX_MESSAGE_DEPTH:
            raise UnreadableContentError(f"its messages are nested more than {_MAX_MESSAGE_DEPTH} levels deep")
        message = await run_in_thread(mail.load_message, message_data)
        document = await mail.parse_message_with_attachments(uri, message, partial(parse, depth=depth + 1))
    elif data.startswith(_OFFICE_SIGNATURES):
        from babyagi.sources.parsers.office import parse_office

        document = await parse_office(uri, data)
    else:
        document = await run_in_thread(_parse_text_format, uri, data, content_type)
    if not document.passages:
        raise UnreadableContentError("; ".join(["it holds no text", *document.gaps]))
    return replace(document, title=document.title[:_MAX_TITLE_CHARS], publisher=document.publisher[:_MAX_TITLE_CHARS])


def is_image(data: bytes) -> bool:
    """Returns whether `data` is in an image format that models accept."""
    # filetype checks only the letters "GIF", with which text may also start.
    return filetype.guess_mime(data) in _MODEL_IMAGE_TYPES and (data[:3] != b"GIF" or data[3:6] in (b"87a", b"89a"))


def _describe_image(uri: str, data: bytes) -> Document:
    passage = Passage(f"An image, {PurePosixPath(uri.removeprefix('file:')).name[:_MAX_TITLE_CHARS]}.")
    return Document(uri, [passage], image=hashlib.sha256(data).hexdigest())


async def _extract_message(uri: str, data: bytes, content_type: str) -> bytes | None:
    """Returns `data` as a MIME message, or None if it is not email."""
    if data.startswith(_COMPOUND_FILE_SIGNATURE) and "__substg1.0_".encode("utf-16-le") in data:
        from babyagi.sources.parsers.outlook import convert_outlook_message
        from babyagi.sources.parsers.worker import run_in_worker

        result = await run_in_worker(convert_outlook_message, data)
        if result.failure:
            raise UnreadableContentError("the Outlook message is damaged")
        return next(iter(result.items), None)
    if data.startswith((b"\xff\xfe", b"\xfe\xff")) and _get_suffix(uri) == ".eml":
        data = data.decode("utf-16", "replace").encode()
    data = data.removeprefix(b"\xef\xbb\xbf")
    if content_type.startswith("message/rfc822") or _get_suffix(uri) == ".eml":
        return data.lstrip()
    return data if not content_type and mail.has_message_headers(data) else None


def _parse_text_format(uri: str, data: bytes, content_type: str) -> Document:
    from w3lib.encoding import html_to_unicode

    if content_type.lower().startswith("image/svg"):
        raise UnreadableContentError(_UNSUPPORTED_IMAGE_REASON)
    encoding, text = html_to_unicode(content_type, data)
    sample = text[:_SAMPLE_CHARS]
    # Signatures are consulted only for binary content, because some are as short as "BM" or "MZ".
    if len(_BINARY_CHAR.findall(sample)) > 1 + len(sample) / 20:
        if filetype.is_image(data):
            raise UnreadableContentError(_UNSUPPORTED_IMAGE_REASON)
        if filetype.guess_extension(data) in _ARCHIVE_EXTENSIONS:
            raise UnreadableContentError("it is a compressed archive")
        raise UnreadableContentError("it is a binary file, or text in an unknown encoding")
    text = _CONTROL_CHAR.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    media_type = content_type.partition(";")[0].strip().lower()
    suffix = _get_suffix(uri)
    has_html_suffix = media_type in ("", "application/octet-stream") and suffix in (".html", ".htm", ".xhtml")
    if "html" in media_type or has_html_suffix or _HTML_START.match(sample):
        from babyagi.sources.parsers.html.page import parse_html

        return parse_html(uri, text)
    if media_type.endswith(("csv", "tab-separated-values")) or suffix in (".csv", ".tsv"):
        document = parse_csv(uri, text)
    else:
        document = parse_json(uri, text) or parse_text(uri, text, markdown=suffix not in _CODE_SUFFIXES)
    if encoding.startswith("utf") or text.isascii() or "charset" in content_type.lower():
        return document
    return replace(document, gaps=[f"it is not UTF-8, and was taken to be {encoding}, so some letters may be wrong"])


def _get_suffix(uri: str) -> str:
    return PurePosixPath(re.split("[?#]", uri)[0] if "://" in uri else uri).suffix.lower()
