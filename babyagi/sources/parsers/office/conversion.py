"""Detecting the format of an Office file, and dispatching to its converter."""

import zipfile
from collections.abc import Callable

import anydoc

from babyagi.sources.parsers.errors import UnreadableContentError
from babyagi.sources.parsers.office.builder import DocumentBuilder
from babyagi.sources.parsers.office.docx import convert_docx
from babyagi.sources.parsers.office.epub import convert_epub
from babyagi.sources.parsers.office.legacy import convert_doc, convert_ppt, convert_rtf, convert_xls
from babyagi.sources.parsers.office.opendocument import convert_opendocument
from babyagi.sources.parsers.office.package import Package
from babyagi.sources.parsers.office.pptx import convert_pptx
from babyagi.sources.parsers.office.xlsx import convert_xlsx

_PACKAGE_CONVERTERS: dict[str | None, Callable[[DocumentBuilder, Package], None]] = {
    "docx": convert_docx,
    "xlsx": convert_xlsx,
    "pptx": convert_pptx,
    "epub": convert_epub,
    **dict.fromkeys(["odt", "ods", "odp"], convert_opendocument),
}
_LEGACY_CONVERTERS: dict[str | None, Callable[[DocumentBuilder, bytes], None]] = {
    "doc": convert_doc,
    "xlsx": convert_xls,  # anydoc has one name for all Excel formats.
    "ppt": convert_ppt,
    "rtf": convert_rtf,
}
_ENCRYPTED_REASON = "it is encrypted: save a copy with no password"


def convert_file(builder: DocumentBuilder, data: bytes) -> None:
    file_format = anydoc.format_from_bytes(data)
    try:
        if data.startswith(b"PK"):
            package = Package(data)
            if file_format not in _PACKAGE_CONVERTERS:
                raise UnreadableContentError("it is a ZIP archive: unpack it first")
            if b"encryption-data" in package.read_bytes("META-INF/manifest.xml"):
                raise UnreadableContentError(_ENCRYPTED_REASON)
            builder.metadata_title = package.read_title()
            _PACKAGE_CONVERTERS[file_format](builder, package)
            builder.gaps += [f"damaged part: {name}" for name in sorted(package.malformed_parts)]
        elif file_format in _LEGACY_CONVERTERS:
            _LEGACY_CONVERTERS[file_format](builder, data)
        elif "EncryptedPackage".encode("utf-16-le") in data:
            raise UnreadableContentError(_ENCRYPTED_REASON)
        else:
            raise UnreadableContentError("it is a damaged Office file, or a compound file of an unsupported program")
    except zipfile.BadZipFile:
        raise UnreadableContentError("it is a damaged ZIP archive or Office file") from None
    except anydoc.EncryptedError:
        raise UnreadableContentError(_ENCRYPTED_REASON) from None
    except anydoc.ResourceLimitError as error:
        raise UnreadableContentError(f"it is too large to convert ({error.limit}): split it") from None
    except anydoc.ConvertError as error:
        raise UnreadableContentError(f"the file is damaged ({error})") from None
