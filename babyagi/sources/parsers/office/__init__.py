"""Parsing Office, OpenDocument, RTF and EPUB files in a worker process.

anydoc converts the body of a document. The format modules first rewrite the content that it would omit or misread.
"""

from collections.abc import Iterator
from contextlib import suppress

from babyagi.documents import Document
from babyagi.sources.parsers.errors import UnreadableContentError
from babyagi.sources.parsers.pdf import read_pdf
from babyagi.sources.parsers.worker import run_in_worker

# The document, or else each picture that needs OCR first, as a PDF by the picture's digest.
type _ConversionResult = Document | dict[bytes, bytes]


async def parse_office(uri: str, data: bytes) -> Document:
    """Parses a ZIP package, an OLE compound file or RTF, whose format is detected from `data`.

    Raises:
        UnreadableContentError: The file is encrypted, damaged, too large, or not a document.
    """
    result = await _run_conversion(uri, data, None)
    if isinstance(result, Document):
        return result
    picture_documents = {}
    for digest, pdf_data in result.items():
        with suppress(UnreadableContentError):  # The picture stays an omission.
            picture_documents[digest] = await read_pdf(uri, pdf_data)
    document = await _run_conversion(uri, data, picture_documents)
    assert isinstance(document, Document)
    return document


async def _run_conversion(uri: str, data: bytes, picture_documents: dict[bytes, Document] | None) -> _ConversionResult:
    result = await run_in_worker(_convert_in_worker, uri, data, picture_documents)
    if result.failure:
        raise UnreadableContentError(
            "the file took too long to open" if result.failure == "timeout" else "the file is damaged"
        )
    return next(item for item in result.items if item is not None)


def _convert_in_worker(
    uri: str, data: bytes, picture_documents: dict[bytes, Document] | None
) -> Iterator[_ConversionResult | None]:
    """Yields None as progress, and then the result. `picture_documents` is None until OCR has run."""
    from babyagi.sources.parsers.office.builder import DocumentBuilder
    from babyagi.sources.parsers.office.conversion import convert_file

    builder = DocumentBuilder(uri, picture_documents or {})
    convert_file(builder, data)
    pdf_files = {}
    if picture_documents is None and builder.unread_pictures:
        from babyagi.sources.parsers.office.pictures import convert_text_picture

        has_text = bool(builder.writer.build_passages())
        for digest, picture in builder.unread_pictures.items():
            if pdf_data := convert_text_picture(picture, is_text_expected=not has_text):
                pdf_files[digest] = pdf_data
            yield None
    yield pdf_files or builder.build_document()
