"""Writes a report as a Word document that uses Word's own styles, numbering, bookmarks and hyperlinks."""

from collections.abc import Sequence
from datetime import UTC, datetime
from io import BytesIO
from typing import Any

import docx
import regex
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Pt, RGBColor

from babyagi.export.blocks import Block, Code, FigureBlock, ItemList, Paragraph, Quote, Rule, Span, TableBlock
from babyagi.export.formats import ExportedFile
from babyagi.export.labels import RIGHT_TO_LEFT_LETTER
from babyagi.export.layout import ReportLayout, create_layout
from babyagi.reports import Report

PAGE_SIDES, MARGIN = (Cm(21), Cm(29.7)), Cm(2)
INDENT_TWIPS = 400
MAX_LIST_LEVEL = 8
ACCENT_COLOR, MUTED_COLOR, SHADE_COLOR, BORDER_COLOR = "1F5FBF", "626A73", "F3F1EC", "D0CEC8"
# Word needs right-to-left text in runs of its own: from a right-to-left letter to the last one before any other letter.
_RTL_RUN = regex.compile(rf"({RIGHT_TO_LEFT_LETTER}(?:\P{{Bidi_Class=L}}*{RIGHT_TO_LEFT_LETTER})?\p{{M}}*)")
_LOCALES = {
    "eastAsia": {"ja": "ja-JP", "ko": "ko-KR", "zh": "zh-CN"},
    "bidi": {"ar": "ar-SA", "he": "he-IL", "th": "th-TH"},
}
_RUN_PROPERTIES = {"bold": ("b", "bCs"), "italic": ("i", "iCs"), "strike": ("strike",)}


def write_report(report: Report) -> ExportedFile:
    layout = create_layout(report)
    return ExportedFile(_WordWriter(layout).write_document(), layout.warnings)


def _append_element(parent: Any, tag: str, **attributes: object) -> Any:
    """Append a WordprocessingML element. The schema fixes the order of children, so the order of calls matters."""
    element = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
    parent.append(element)
    return element


class _WordWriter:
    """Appends XML elements directly: python-docx searches the body for each block, which is quadratic."""

    def __init__(self, layout: ReportLayout) -> None:
        self._layout = layout
        self._document: Any = docx.Document()
        self._numbering = self._document.part.numbering_part.element
        self._link_ids: dict[str, str] = {}

    def write_document(self) -> bytes:
        layout = self._layout
        self._define_styles()
        self._set_up_page()
        self._add_paragraph(layout.title, "Title")
        self._add_paragraph(Paragraph([Span(layout.status_line)]), "Status")
        for block in layout.blocks:
            self._add_block(block)
        if layout.sources:
            self._add_paragraph(Paragraph([Span("Sources")]), "Heading1")
        for number, source in layout.sources.items():
            element = self._add_paragraph(Paragraph([Span(f"[{number}]\t"), *source.spans]), "Bibliography")
            element.insert(1, _append_element(element, "bookmarkStart", id=number, name=f"source_{number}"))
            _append_element(element, "bookmarkEnd", id=number)
        properties = self._document.core_properties
        properties.title, properties.author, properties.comments = layout.title.text[:255], "", ""
        properties.created = properties.modified = datetime.now(UTC)
        self._document.save(buffer := BytesIO())
        return buffer.getvalue()

    def _define_styles(self) -> None:
        styles = self._document.styles

        def define_style(name: str, points: float, color: str = "", space_after: float = 6) -> Any:
            if name not in styles:
                styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = styles["Normal"]
            style = styles[name]
            style.font.size, style.paragraph_format.space_after = Pt(points), Pt(space_after)
            style.font.color.rgb = RGBColor.from_string(color) if color else None
            # Arabic, Hebrew, Thai and Indic text takes its size from a separate property.
            # Letter spacing, which the default title has, breaks the joins of Arabic letters.
            for element in style.element.xpath("w:rPr/w:szCs | w:rPr/w:spacing"):
                element.getparent().remove(element)
            style.element.rPr.sz.addnext(_append_element(style.element.rPr, "szCs", val=round(2 * points)))
            return style

        define_style("Normal", 10.5).font.name = "Calibri"
        define_style("Title", 20, "1F2328")
        define_style("Status", 9, MUTED_COLOR, 14)
        define_style("Caption", 9, MUTED_COLOR, 10).font.bold = False
        define_style("Table Text", 9, space_after=0).paragraph_format.line_spacing = 1
        define_style("Code", 9).font.name = "Consolas"
        bibliography = define_style("Bibliography", 9).paragraph_format
        bibliography.left_indent, bibliography.first_line_indent = Cm(1.1), Cm(-1.1)
        styles["Quote"].paragraph_format.left_indent = Cm(0.7)
        styles.add_style("Hyperlink", WD_STYLE_TYPE.CHARACTER).font.color.rgb = RGBColor.from_string(ACCENT_COLOR)
        for fonts in styles.element.xpath("//w:rFonts[@w:cstheme]"):
            del fonts.attrib[qn("w:cstheme")]
            fonts.set(qn("w:cs"), "Arial")
        default_language = styles.element.find(f".//{qn('w:rPrDefault')}//{qn('w:lang')}")
        for attribute, locales in _LOCALES.items():
            if code := next((code for code in locales if code in self._layout.languages), None):
                default_language.set(qn(f"w:{attribute}"), locales[code])

    def _set_up_page(self) -> None:
        section = self._document.sections[0]
        section.orientation = WD_ORIENT.LANDSCAPE if self._layout.is_landscape else WD_ORIENT.PORTRAIT
        section.page_width, section.page_height = reversed(PAGE_SIDES) if self._layout.is_landscape else PAGE_SIDES
        section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = MARGIN
        footer = section.footer.paragraphs[0]
        footer.alignment = 1
        _append_element(_append_element(footer._p, "fldSimple", instr="PAGE"), "r").text = "1"

    def _add_to_body(self, tag: str) -> Any:
        element = OxmlElement(f"w:{tag}")
        self._document.element.body[-1].addprevious(element)  # The section properties stay last.
        return element

    def _add_block(self, block: Block, depth: int = 0, style: str = "") -> None:
        match block:
            case Paragraph():
                self._add_paragraph(block, f"Heading{block.heading_level}" if block.heading_level else style, depth)
            case ItemList():
                self._add_list(block, depth)
            case Quote():
                for child in block.blocks:
                    self._add_block(child, depth, "Quote")
            case Code():
                self._add_paragraph(Paragraph([Span(block.text)]), "Code", depth)
            case FigureBlock():
                self._add_figure(block)
            case Rule():
                borders = _append_element(self._add_paragraph(Paragraph([]))[0], "pBdr")
                _append_element(borders, "bottom", val="single", sz=4, color=BORDER_COLOR)
            case TableBlock():
                self._add_table(block)

    def _add_paragraph(self, paragraph: Paragraph, style: str = "", depth: int = 0, list_id: int = 0) -> Any:
        element = self._add_to_body("p")
        properties = _append_element(element, "pPr")
        if style:
            _append_element(properties, "pStyle", val=style)
        if list_id:
            numbering = _append_element(properties, "numPr")
            _append_element(numbering, "ilvl", val=min(depth, MAX_LIST_LEVEL))
            _append_element(numbering, "numId", val=list_id)
        if is_rtl := paragraph.is_rtl and style != "Code":
            _append_element(properties, "bidi")
        if depth and not list_id:
            _append_element(properties, "ind", left=depth * INDENT_TWIPS)
        self._add_spans(element, paragraph.spans, is_rtl)
        return element

    def _add_list(self, block: ItemList, depth: int) -> None:
        # Each list has its own definition, so that its numbers restart.
        definition_id = len(self._numbering) + 100
        definition = _append_element(self._numbering, "abstractNum", abstractNumId=definition_id)
        self._numbering.insert(0, definition)
        for index in range(min(depth, MAX_LIST_LEVEL) + 1):
            level = _append_element(definition, "lvl", ilvl=index)
            _append_element(level, "start", val=1 if block.start is None else block.start)
            _append_element(level, "numFmt", val="bullet" if block.start is None else "decimal")
            _append_element(level, "lvlText", val="•–"[index % 2] if block.start is None else f"%{index + 1}.")
            _append_element(_append_element(level, "pPr"), "ind", left=(index + 1) * INDENT_TWIPS, hanging=INDENT_TWIPS)
        _append_element(
            _append_element(self._numbering, "num", numId=definition_id), "abstractNumId", val=definition_id
        )
        for item in block.items:
            first = item[0] if item and isinstance(item[0], Paragraph) else None
            self._add_paragraph(first or Paragraph([]), "ListParagraph", depth, definition_id)
            for child in item[1:] if first else item:
                self._add_block(child, depth + 1)

    def _add_figure(self, figure: FigureBlock) -> None:
        image, paragraph = self._layout.images[figure.name], self._document.add_paragraph()
        picture = paragraph.add_run().add_picture(BytesIO(image.png), width=Pt(image.width_points))
        picture._inline.docPr.set("descr", figure.caption)
        paragraph.alignment, paragraph.paragraph_format.keep_with_next = 1, True
        _append_element(self._add_paragraph(Paragraph([Span(figure.caption)]), "Caption")[0], "jc", val="center")

    def _add_table(self, table: TableBlock) -> None:
        page_twips = PAGE_SIDES[self._layout.is_landscape].twips - 2 * MARGIN.twips
        fractions = table.width_fractions or [1 / len(table.alignments)] * len(table.alignments)
        widths = [round(fraction * page_twips) for fraction in fractions]
        element, is_rtl = self._add_to_body("tbl"), table.is_rtl
        properties = _append_element(element, "tblPr")
        _append_element(properties, "tblStyle", val="TableGrid")
        if is_rtl:
            _append_element(properties, "bidiVisual")
        _append_element(properties, "tblW", w=sum(widths), type="dxa")
        borders = _append_element(properties, "tblBorders")
        for side in ("top", "left", "bottom", "right", "insideH", "insideV"):
            _append_element(borders, side, val="single", sz=4, color=BORDER_COLOR)
        _append_element(properties, "tblLayout", type="fixed")
        margins = _append_element(properties, "tblCellMar")
        for side, twips in (("top", 40), ("left", 80), ("bottom", 40), ("right", 80)):
            _append_element(margins, side, w=twips, type="dxa")
        grid = _append_element(element, "tblGrid")
        for width in widths:
            _append_element(grid, "gridCol", w=width)
        for index, cells in enumerate(table.rows):
            row = _append_element(element, "tr")
            row_properties = _append_element(row, "trPr")
            if all(len(cell.text) < 400 for cell in cells):
                _append_element(row_properties, "cantSplit")
            if index == 0:
                _append_element(row_properties, "tblHeader")
            for cell, width, alignment in zip(cells, widths, table.alignments, strict=True):
                self._add_cell(row, cell, width, alignment, is_header=index == 0, is_table_rtl=is_rtl)
        self._add_paragraph(Paragraph([]), "TableText")  # Word merges adjacent tables.

    def _add_cell(
        self, row: Any, cell: Paragraph, width: int, alignment: str, *, is_header: bool, is_table_rtl: bool
    ) -> None:
        element = _append_element(row, "tc")
        cell_properties = _append_element(element, "tcPr")
        _append_element(cell_properties, "tcW", w=width, type="dxa")
        if is_header:
            _append_element(cell_properties, "shd", val="clear", fill=SHADE_COLOR)
        paragraph = _append_element(element, "p")
        properties = _append_element(paragraph, "pPr")
        _append_element(properties, "pStyle", val="TableText")
        if is_header:
            _append_element(properties, "keepNext")
        if is_rtl := cell.is_rtl:
            _append_element(properties, "bidi")
        if alignment == "center":
            _append_element(properties, "jc", val="center")
        elif (alignment == "right" or is_table_rtl) != is_rtl:  # In a bidi paragraph, "right" means the left side.
            _append_element(properties, "jc", val="right")
        self._add_spans(paragraph, cell.spans, is_rtl, ("bold",) * is_header)

    def _add_spans(self, paragraph: Any, spans: Sequence[Span], is_rtl: bool, styles: tuple[str, ...] = ()) -> None:
        for span in spans:
            parent = paragraph
            if span.reference_number is not None:
                parent = _append_element(paragraph, "hyperlink", anchor=f"source_{span.reference_number}")
            elif span.url:
                parent = _append_element(paragraph, "hyperlink")
                parent.set(qn("r:id"), self._get_link_id(span.url))
            for index, text in enumerate([span.text] if span.text.isascii() else _RTL_RUN.split(span.text)):
                if text:
                    is_run_rtl = index % 2 == 1 or (is_rtl and not any(map(str.isalpha, text)))
                    _add_run(parent, text, (*styles, *span.styles), is_link=parent is not paragraph, is_rtl=is_run_rtl)

    def _get_link_id(self, url: str) -> str:
        if url not in self._link_ids:
            self._link_ids[url] = f"link{len(self._link_ids)}"
            self._document.part.rels.add_relationship(RELATIONSHIP_TYPE.HYPERLINK, url, self._link_ids[url], True)
        return self._link_ids[url]


def _add_run(parent: Any, text: str, styles: Sequence[str], *, is_link: bool, is_rtl: bool) -> None:
    run = _append_element(parent, "r")
    properties = _append_element(run, "rPr")
    if is_link:
        _append_element(properties, "rStyle", val="Hyperlink")
    if "code" in styles:
        _append_element(properties, "rFonts", ascii="Consolas", hAnsi="Consolas")
    for style, tags in _RUN_PROPERTIES.items():
        for tag in tags if style in styles else ():
            _append_element(properties, tag)
    if "warning" in styles:
        _append_element(properties, "shd", val="clear", fill="FDECC0")
    if is_rtl:
        _append_element(properties, "rtl")
    for part in regex.findall(r"[\n\t]|[^\n\t]+", text):
        if part in "\n\t":
            _append_element(run, "br" if part == "\n" else "tab")
        else:
            text_element = _append_element(run, "t")
            text_element.set(qn("xml:space"), "preserve")
            text_element.text = part
