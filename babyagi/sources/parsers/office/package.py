"""Reading and rewriting the XML parts of a ZIP package. Tags match in any namespace, which covers Strict OOXML."""

import io
import posixpath
import zipfile
from typing import IO, NamedTuple
from urllib.parse import unquote

from lxml import etree

from babyagi.sources.parsers.errors import UnreadableContentError
from babyagi.sources.parsers.typography import format_subscript, format_superscript
from babyagi.text import collapse_whitespace

Element = etree._Element

_MAX_UNPACKED_BYTES = 500_000_000


class Relationship(NamedTuple):
    type: str  # The last segment of the type URI, such as "chart".
    part_name: str


class Package:
    def __init__(self, data: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(member.file_size for member in self._archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise UnreadableContentError(f"it unpacks to more than {_MAX_UNPACKED_BYTES // 1_000_000} MB")
        self.part_sizes = {member.filename: member.file_size for member in self._archive.infolist()}
        self.malformed_parts: set[str] = set()
        self._edited_parts: dict[str, Element] = {}

    def open_part(self, part_name: str) -> IO[bytes]:
        """A missing part is empty."""
        return self._archive.open(part_name) if part_name in self.part_sizes else io.BytesIO()

    def read_bytes(self, part_name: str) -> bytes:
        with self.open_part(part_name) as file:
            return file.read()

    def read_xml(self, part_name: str) -> Element:
        """Returns an empty element if the part is missing or malformed."""
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=True)
        try:
            return etree.fromstring(self.read_bytes(part_name), parser)
        except etree.XMLSyntaxError:
            self.malformed_parts.update({part_name} & self.part_sizes.keys())
            return etree.Element("missing")

    def edit_xml(self, part_name: str) -> Element:
        """Like `read_xml`, but `serialize` includes changes to the result."""
        root = self.read_xml(part_name)
        return self._edited_parts.setdefault(part_name, root) if len(root) else root

    def read_relationships(self, part_name: str) -> dict[str, Relationship]:
        directory, file_name = posixpath.split(part_name)
        return {
            element.get("Id", ""): Relationship(
                element.get("Type", "").rpartition("/")[2], resolve_part_name(part_name, element.get("Target", ""))
            )
            for element in self.read_xml(posixpath.join(directory, "_rels", f"{file_name}.rels"))
        }

    def find_related_parts(self, part_name: str, *types: str) -> list[str]:
        return [item.part_name for item in self.read_relationships(part_name).values() if item.type in types]

    def find_main_part(self, default: str) -> str:
        return next(iter(self.find_related_parts("", "officeDocument")), default)

    def read_title(self) -> str:
        titles = (self.read_xml(name).findtext(".//{*}title") for name in ("docProps/core.xml", "meta.xml"))
        return collapse_whitespace(next(filter(None, titles), ""))

    def serialize(self) -> bytes:
        edited_parts = {name: etree.tostring(root, encoding="utf-8") for name, root in self._edited_parts.items()}
        return create_zip({name: edited_parts.get(name) or self.read_bytes(name) for name in self._archive.namelist()})


def create_zip(parts: dict[str, bytes]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def resolve_part_name(base_part_name: str, target: str) -> str:
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(base_part_name), unquote(target))).lstrip("/")


def get_local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def get_attribute(element: Element | None, local_name: str) -> str:
    """Returns the attribute in any namespace, or "" if it or `element` is missing."""
    items = [] if element is None else element.items()
    return next((str(value) for name, value in items if str(name).rpartition("}")[2] == local_name), "")


def get_relationship_id(element: Element) -> str:
    return next((str(value) for name, value in element.items() if str(name).endswith("relationships}id")), "")


def extract_paragraph_text(root: Element) -> str:
    """Returns the OOXML paragraphs under `root` on one line."""
    parts = (element.text or "" if get_local_name(element) == "t" else " " for element in root.iter(*_TEXT_TAGS))
    return collapse_whitespace("".join(parts))


_TEXT_TAGS = ("{*}t", "{*}p", "{*}br", "{*}tab", "{*}ptab")


def format_script(text: str, alignment: str, preceding_text: str) -> str:
    """`alignment` is "superscript", "subscript" or any other value for normal text."""
    if alignment == "superscript":
        return format_superscript(text)
    return format_subscript(text, preceding_text) if alignment == "subscript" else text


def format_comment(author: str, text: str) -> str:
    return f"[Comment by {author}: {text}]" if author else f"[Comment: {text}]"
