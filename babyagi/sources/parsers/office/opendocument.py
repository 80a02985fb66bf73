"""OpenDocument files: the superscripts, comments, charts, slides, hidden sheets, headers and footers."""

from collections.abc import Iterator

from lxml import etree

from babyagi.sources.parsers.office.builder import DocumentBuilder, Slide
from babyagi.sources.parsers.office.package import (
    Element,
    Package,
    format_comment,
    format_script,
    get_attribute,
    get_local_name,
    resolve_part_name,
)
from babyagi.sources.parsers.tabular import Table
from babyagi.text import collapse_whitespace

_TEXT_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_DRAWING_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}"
_CLASS_ATTRIBUTE = "{urn:oasis:names:tc:opendocument:xmlns:presentation:1.0}class"


def convert_opendocument(builder: DocumentBuilder, package: Package) -> None:
    content = package.edit_xml("content.xml")
    style_root = package.read_xml("styles.xml")
    styles = {get_attribute(style, "name"): style for root in (style_root, content) for style in root.iter("{*}style")}
    _rewrite_scripts(content, styles)
    if (spreadsheet := content.find("{*}body/{*}spreadsheet")) is not None:
        _convert_sheets(builder, package, spreadsheet, styles)
        return
    for frame, table in _read_charts(builder, package, content):
        frame[:] = [_create_text_box(builder.create_placeholder(table))]
    if slides := content.findall("{*}body/{*}presentation/{*}page"):
        for number, page in enumerate(slides, 1):
            is_hidden = _get_style_property(page, "drawing-page-properties", "visibility", styles) == "hidden"
            slide = Slide(number, is_hidden, list(map(_format_annotation, page.iter("{*}annotation"))))
            frame = etree.Element(f"{_DRAWING_NAMESPACE}frame", {_CLASS_ATTRIBUTE: "title"})  # anydoc emits it first.
            frame.append(_create_text_box(builder.create_placeholder(slide)))
            page.insert(0, frame)
        builder.write_slides(builder.load_blocks(package.serialize()))
        builder.writer.close_sections(0)
        builder.writer.start_page(None)
        builder.write_margin_text("Footer", map(_extract_text, content.iter("{*}footer-decl")))
        return
    for annotation in list(content.iter("{*}annotation")):
        if (paragraph := next(annotation.iterancestors("{*}p", "{*}h"), None)) is not None:
            etree.SubElement(paragraph, f"{_TEXT_NAMESPACE}span").text = " " + _format_annotation(annotation)
    etree.strip_elements(content, "{*}annotation", with_tail=False)  # anydoc would join it to the sentence.
    builder.write_blocks(builder.load_blocks(package.serialize()))
    for label in ("Header", "Footer"):
        elements = style_root.iterfind(".//{*}master-page/*")
        texts = [_extract_text(element) for element in elements if get_local_name(element).startswith(label.lower())]
        builder.write_margin_text(label, texts)


def _convert_sheets(builder: DocumentBuilder, package: Package, root: Element, styles: dict[str, Element]) -> None:
    sheets = root.findall("{*}table")
    extras: dict[Element, list[Table | str]] = {}
    for sheet in sheets:
        extras[sheet] = [table for _, table in _read_charts(builder, package, sheet)]
        extras[sheet] += map(_extract_text, sheet.iter("{*}text-box", "{*}custom-shape"))
    for cell in list(root.iter("{*}table-cell")):
        formula = get_attribute(cell, "formula")
        if formula and cell.find("{*}p") is None and not get_attribute(cell, "value-type"):
            builder.omission_counts["uncalculated formula result"] += 1
            etree.SubElement(cell, f"{_TEXT_NAMESPACE}p").text = f"{formula.removeprefix('of:')} (not calculated)"
        for annotation in cell.findall("{*}annotation"):
            etree.SubElement(cell, f"{_TEXT_NAMESPACE}p").text = _format_annotation(annotation)
    grids = builder.read_sheet_grids(builder.load_blocks(package.serialize()))
    for sheet in sheets:
        name = get_attribute(sheet, "name")
        is_hidden = _get_style_property(sheet, "table-properties", "display", styles) == "false"
        rows = grids.get(name if len(sheets) > 1 else "", [])
        builder.write_sheet(name, rows, is_hidden=is_hidden, extras=extras[sheet])


def _get_style_property(element: Element, group: str, name: str, styles: dict[str, Element]) -> str:
    style = styles.get(get_attribute(element, "style-name"))
    return "" if style is None else get_attribute(style.find(f"{{*}}{group}"), name)


def _rewrite_scripts(root: Element, styles: dict[str, Element]) -> None:
    for span in root.iter("{*}span"):
        position = _get_style_property(span, "text-properties", "text-position", styles)
        if position and not position.startswith("0"):
            alignment = "subscript" if position.startswith(("sub", "-")) else "superscript"
            previous = span.getprevious()
            parent = span.getparent()
            preceding_text = getattr(parent, "text", "") if previous is None else previous.tail or previous.text
            for element in span.iter():
                element.text = format_script(element.text or "", alignment, preceding_text or "")


def _read_charts(builder: DocumentBuilder, package: Package, root: Element) -> Iterator[tuple[Element, Table]]:
    """Yields each chart's frame and data."""
    for frame in root.findall(".//{*}frame[{*}object]"):
        directory = resolve_part_name("", get_attribute(frame.find("{*}object"), "href"))
        chart = package.read_xml(f"{directory}/content.xml").find("{*}body/{*}chart/{*}chart")
        if chart is None:
            continue
        rows = [
            [text for cell in row for text in [cell.findtext("{*}p", "").replace("NaN", "")] * _count_repeats(cell)]
            for row in chart.iter("{*}table-row")
        ]
        if len(rows) > 1:
            title = " ".join(map(_extract_text, chart.iterfind("{*}title")))
            yield frame, Table(rows[0], rows[1:], f"Chart: {title}".removesuffix(": "))
        else:
            builder.omission_counts["chart"] += 1


def _count_repeats(cell: Element) -> int:
    return min(int(get_attribute(cell, "number-columns-repeated") or 1), 100)


def _create_text_box(text: str) -> Element:
    text_box = etree.Element(f"{_DRAWING_NAMESPACE}text-box")
    etree.SubElement(text_box, f"{_TEXT_NAMESPACE}p").text = text
    return text_box


def _extract_text(root: Element) -> str:
    parts = []
    for event, element in etree.iterwalk(root, events=("start", "end")):
        if event == "start":
            parts += [" " * (get_local_name(element) in ("p", "h", "s", "tab", "line-break")), element.text or ""]
        elif element is not root:
            parts.append(element.tail or "")
    return collapse_whitespace("".join(parts))


def _format_annotation(annotation: Element) -> str:
    return format_comment(annotation.findtext("{*}creator", ""), " ".join(map(_extract_text, annotation.iter("{*}p"))))
