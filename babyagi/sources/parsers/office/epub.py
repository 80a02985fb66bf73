"""EPUB books, whose chapters go through the HTML parser."""

from lxml import etree
from w3lib.encoding import html_to_unicode

from babyagi.sources.parsers.errors import UnreadableContentError
from babyagi.sources.parsers.html.layout import write_body
from babyagi.sources.parsers.html.page import parse_markup
from babyagi.sources.parsers.office.builder import DocumentBuilder
from babyagi.sources.parsers.office.package import Package, get_attribute, get_local_name, resolve_part_name
from babyagi.text import collapse_whitespace


def convert_epub(builder: DocumentBuilder, package: Package) -> None:
    root_part = get_attribute(package.read_xml("META-INF/container.xml").find(".//{*}rootfile"), "full-path")
    root = package.read_xml(root_part)
    builder.first_heading = collapse_whitespace(root.findtext(".//{*}title", ""))
    part_names = {item.get("id"): resolve_part_name(root_part, item.get("href", "")) for item in root.iter("{*}item")}
    chapters = dict.fromkeys(part_names.get(item.get("idref"), "") for item in root.iter("{*}itemref"))
    encrypted_parts = package.read_xml("META-INF/encryption.xml").iter("{*}CipherReference")
    if any(resolve_part_name("", reference.get("URI", "")) in chapters for reference in encrypted_parts):
        raise UnreadableContentError("the book is encrypted with DRM")
    pictures: set[str] = set()
    for part_name in chapters:
        chapter = package.read_xml(part_name)
        # An HTML parser would misread XHTML's self-closing tags, such as <title/>.
        if len(chapter):
            for element in chapter.iter(etree.Element):
                element.tag = get_local_name(element)
            markup = etree.tostring(chapter, method="html", encoding="unicode")
        else:
            package.malformed_parts.discard(part_name)  # The HTML parser tolerates it.
            markup = html_to_unicode("", package.read_bytes(part_name))[1]
        body, _ = parse_markup(markup)
        if body is None:
            builder.omission_counts["damaged chapter"] += 1
            continue
        write_body(builder.writer, body)
        pictures.update(resolve_part_name(part_name, image.get("src", "")) for image in body.iter("img"))
    builder.omission_counts["picture"] += len(pictures)
