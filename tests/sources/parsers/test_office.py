import datetime
import io
import struct

import openpyxl
import pptx
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from PIL import Image, ImageDraw
from pptx.chart.data import CategoryChartData, XyChartData
from pptx.enum.chart import XL_CHART_TYPE

from babyagi.errors import ToolError
from tests.fakes.office import create_compound_file, create_zip
from tests.sources.parsers.reading import read, sections, texts

RELATIONSHIPS_URI = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
WORD_NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
ODF_NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{uri}:1.0"'
    for name, uri in {
        **{name: name for name in ("office", "text", "style", "table", "presentation")},
        "draw": "drawing",
    }.items()
)


def save_file(office_file):
    file = io.BytesIO()
    office_file.save(file)
    return file.getvalue()


def create_docx(body, **parts):
    """`parts` maps a relationship type to the XML content of that part."""
    relationships = "".join(
        f'<Relationship Id="{name}" Type="{RELATIONSHIPS_URI}/{name}" Target="{name}.xml"/>' for name in parts
    )
    root_tags = {"header": "hdr", "footer": "ftr"}
    return create_zip(
        {
            "word/document.xml": f"<w:document {WORD_NAMESPACE}><w:body>{body}</w:body></w:document>",
            "word/_rels/document.xml.rels": "<Relationships "
            f'xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{relationships}</Relationships>',
            **{
                f"word/{name}.xml": f"<w:{tag} {WORD_NAMESPACE}>{content}</w:{tag}>"
                for name, content in parts.items()
                for tag in [root_tags.get(name, name)]
            },
        }
    )


def format_run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def format_paragraph(text, properties="", suffix=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{format_run(text)}{suffix}</w:p>"


def format_table(*rows):
    """A cell is its text, or a tuple of its XML content and properties."""

    def format_cell(cell):
        content, properties = cell if isinstance(cell, tuple) else (format_paragraph(cell), "")
        return f"<w:tc><w:tcPr>{properties}</w:tcPr>{content}</w:tc>"

    return "<w:tbl>" + "".join(f"<w:tr>{''.join(map(format_cell, row))}</w:tr>" for row in rows) + "</w:tbl>"


def create_workbook(rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def create_opendocument(kind, body, styles="", master_page=""):
    return create_zip(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "content.xml": f"<office:document-content {ODF_NAMESPACES}><office:automatic-styles>{styles}"
            f"</office:automatic-styles><office:body><office:{kind}>{body}</office:{kind}></office:body>"
            "</office:document-content>",
            "styles.xml": f"<office:document-styles {ODF_NAMESPACES}><office:master-styles><style:master-page>"
            f"{master_page}</style:master-page></office:master-styles></office:document-styles>",
        }
    )


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (create_zip({"a.txt": "Text"}), "it is a ZIP archive"),
        (create_docx(format_paragraph("Text"))[:40], "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
        (create_compound_file({"EncryptionInfo": b"", "EncryptedPackage": b""}), "encrypted"),
    ],
    ids=["zip", "truncated", "invalid compound file", "encrypted"],
)
async def test_unsupported_container_is_refused_with_its_cause(data, reason):
    with pytest.raises(ToolError, match=f"^could not read: .*{reason}"):
        await read("file:a.docx", data)


async def test_docx_superscripts_and_footnotes_stay_separate_from_numbers():
    superscript = '<w:vertAlign w:val="superscript"/>'
    data = create_docx(
        format_paragraph("3 × 10", suffix=format_run("5", superscript))
        + format_paragraph("$4,200", suffix=format_run("1", '<w:rStyle w:val="Mark"/>'))
        + format_paragraph("17", suffix='<w:r><w:footnoteReference w:id="2"/></w:r>'),
        styles=f'<w:style w:type="character" w:styleId="Mark"><w:rPr>{superscript}</w:rPr></w:style>',
        footnotes=f'<w:footnote w:id="2">{format_paragraph("In March.")}</w:footnote>',
    )
    assert texts(await read("file:a", data)) == ["3 × 10⁵\n$4,200¹\n17 [note 1]\n[note 1] In March."]


@pytest.mark.parametrize("uses_styles", [False, True])
async def test_docx_clause_numbers_match_word(uses_styles):
    levels = "".join(
        f'<w:lvl w:ilvl="{index}"><w:start w:val="{start}"/><w:numFmt w:val="{style}"/>'
        f'<w:lvlText w:val="{label}"/></w:lvl>'
        for index, (start, style, label) in enumerate(
            [(7, "decimal", "%1."), (1, "decimal", "%1.%2"), (4, "lowerRoman", "%3.")]
        )
    )
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
    numbering += '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    properties = [f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="1"/></w:numPr>' for level in range(3)]
    styles = "".join(
        f'<w:style w:type="paragraph" w:styleId="L{level}"><w:pPr>{content}</w:pPr></w:style>'
        for level, content in enumerate(properties)
    )
    if uses_styles:
        properties = [f'<w:pStyle w:val="L{level}"/>' for level in range(3)]
    body = "".join(
        format_paragraph("Text", "" if level is None else properties[level]) for level in (0, 1, None, 0, 2, 1)
    )
    document = await read("file:a", create_docx(body, numbering=numbering, styles=styles))
    assert texts(document) == ["7. Text\n7.1 Text\nText\n8. Text\niv. Text\n8.2 Text"]


async def test_docx_merged_and_nested_cells_stay_under_their_headers():
    table = format_table(
        ["Depot", "Prices", "Days"],
        [(format_paragraph("North"), '<w:vMerge w:val="restart"/>'), "9", "2"],
        [("<w:p/>", "<w:vMerge/>"), (format_table(["Small", "15"], ["Large", "25"]) + "<w:p/>", ""), "3"],
    )
    assert texts(await read("file:a", create_docx(table))) == [
        "Depot | Prices | Days\nNorth | 9 | 2\nNorth | (Small / 15; Large / 25) | 3"
    ]


async def test_docx_headers_footers_and_comments_are_read_and_hidden_text_is_reported():
    suffix = format_run("0", "<w:vanish/>") + '<w:r><w:commentReference w:id="0"/></w:r>' + format_run(" euros.")
    data = create_docx(
        format_paragraph("It costs 184", suffix=suffix),
        header=format_paragraph("Quote Q-55"),
        footer=format_paragraph("Page 1 of 2"),
        comments=f'<w:comment w:id="0" w:author="Buyer">{format_paragraph("Rejected.")}</w:comment>',
    )
    document = await read("file:a", data)
    assert texts(document) == ["It costs 184 euros. [Comment by Buyer: Rejected.]", "Header: Quote Q-55"]
    assert document.gaps == ["not read: 1 hidden paragraph"]


async def test_xlsx_values_are_formatted_as_displayed():
    cases = [
        (0.009, "0.0%", "0.9%"),
        (1.25, "0%", "125%"),
        (2400, '#,##0 "€"', "2,400 €"),
        (2134, "00000", "02134"),
        (-81, "#,##0;(#,##0)", "(81)"),
        (12345678.91, "General", "12345678.91"),
        (datetime.date(2024, 3, 5), "dd/mm/yyyy", "2024-03-05"),
        (CellRichText("850", TextBlock(InlineFont(vertAlign="superscript"), "2")), "General", "850²"),
    ]
    workbook = create_workbook([["Item", "Value"], *(["NA", value] for value, _, _ in cases)])
    for cell, (_, number_format, _) in zip(workbook.active["B"][1:], cases, strict=True):
        cell.number_format = number_format
    [text] = texts(await read("file:a", save_file(workbook)))
    assert text.split("\n")[1:] == [f"NA | {expected_text}" for _, _, expected_text in cases]


@pytest.mark.parametrize(
    ("rows", "expected_tables"),
    [
        (
            [["Shop", "Sales"], ["A", 5], [], ["Loans"], ["Shop", "Debt"], ["A", 7]],
            ["Shop | Sales\nA | 5", "Loans\nShop | Debt\nA | 7"],
        ),
        (
            [["Shop", "Sales", None, "Bank", "Debt"], ["A", 5, None, "X", 7], ["B", 6]],
            ["Shop | Sales\nA | 5\nB | 6", "Bank | Debt\nX | 7"],
        ),
        (
            [
                ["Item", None, 2024, 2025],
                ["Sales", None, 5, 6],
                [],
                ["Costs"],
                ["Rent", None, 1, 2],
                ["Pay", None, 3, 4],
            ],
            ["Item | 2024 | 2025\nSales | 5 | 6\nCosts\nRent | 1 | 2\nPay | 3 | 4"],
        ),
    ],
    ids=["stacked", "adjacent", "one table with spacing"],
)
async def test_each_table_of_a_sheet_has_its_own_header(rows, expected_tables):
    assert texts(await read("file:a", save_file(create_workbook(rows)))) == expected_tables


async def test_xlsx_merged_cell_is_in_every_passage():
    workbook = create_workbook([["Depot", "Part"], *(["North", f"Bracket {index}"] for index in range(100))])
    workbook.active.merge_cells("A2:A101")
    passages = texts(await read("file:a", save_file(workbook)))
    assert len(passages) > 1
    assert [line for text in passages for line in text.split("\n")[1:]] == [f"North | Bracket {n}" for n in range(100)]


async def test_xlsx_labels_hidden_content_comments_and_uncalculated_formulas():
    workbook = create_workbook([["Plan", "Price", "Total"], ["Team", 64, "=B2*2"], ["Old", 9, "#DIV/0!"]])
    sheet = workbook.active
    sheet["B2"].comment = Comment("Per seat.", "")
    sheet.row_dimensions[3].hidden = sheet.column_dimensions["B"].hidden = True
    sheet.oddFooter.center.text = "Prices exclude VAT"
    workbook.create_sheet("Unused")
    draft = workbook.create_sheet("Draft")
    draft.sheet_state = "hidden"
    draft["XFD1048576"] = 49
    document = await read("file:a", save_file(workbook))
    assert sections(document) == [
        (
            "Sheet",
            "Plan | Price (hidden column) | Total\nTeam | 64 [Comment: Per seat.] | =B2*2 (not calculated)\n"
            "Old (hidden row) | 9 | #DIV/0!",
        ),
        ("Draft (hidden sheet)", "49"),
        ("", "Footer: Prices exclude VAT"),
    ]
    assert document.gaps == ["not read: 1 uncalculated formula result"]


async def test_xlsx_chart_without_cached_values_reads_its_cells():
    workbook = create_workbook([["Shop", "Sales"], ["A", 5], ["B", 6]])
    chart = BarChart()
    chart.title = "By shop"
    chart.add_data(Reference(workbook.active, 2, 1, 2, 3), titles_from_data=True)
    chart.set_categories(Reference(workbook.active, 1, 2, 1, 3))
    workbook.active.add_chart(chart)
    assert texts(await read("file:a", save_file(workbook)))[-1] == "Chart: By shop\nCategory | Sales\nA | 5\nB | 6"


async def test_pptx_slides_are_pages_with_notes_superscripts_and_charts():
    presentation = pptx.Presentation()
    slides = [presentation.slides.add_slide(presentation.slide_layouts[layout]) for layout in (1, 6, 5, 5)]
    slides[0].shapes.title.text = "Reach"
    slides[0].placeholders[1].text = "Customers: 850"
    run = slides[0].placeholders[1].text_frame.paragraphs[0].add_run()
    run.text = "2"
    run.font._rPr.set("baseline", "30000")
    slides[0].notes_slide.notes_text_frame.text = "Counted in May."
    points = XyChartData()
    points.add_series("Demand").add_data_point(12, 730)
    slides[2].shapes.title.text = "Price"
    slides[2].shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, 0, 0, 9, 9, points)
    shares = CategoryChartData(number_format="0.0%")
    shares.categories = ["North"]
    shares.add_series("Fee", [0.009])
    slides[3].shapes.title.text = "Fees"
    slides[3].shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, shares)
    slides[3].element.set("show", "0")
    picture = io.BytesIO()
    Image.new("RGB", (60, 60)).save(picture, "PNG", compress_level=0)
    slides[1].shapes.add_picture(picture, 0, 0)
    document = await read("file:a", save_file(presentation))
    assert [(passage.page, passage.heading, passage.text) for passage in document.passages] == [
        (1, "Reach", "- Customers: 850²\nSpeaker notes: Counted in May."),
        (3, "Price", "Chart\nSeries | X | Y\nDemand | 12 | 730"),
        (4, "Fees (hidden slide)", "Chart\nCategory | Fee\nNorth | 0.9%"),
    ]
    assert (document.title, document.gaps) == ("Reach", ["not read: 1 picture"])


@pytest.mark.parametrize("title", ["", "Terms"])
async def test_pictures_of_text_are_read_by_ocr_on_their_slide(title):
    image = Image.new("RGBA", (900, 120))
    ImageDraw.Draw(image).text((20, 40), "Either party may terminate on 45 days of notice.", "black", font_size=36)
    picture = io.BytesIO()
    image.save(picture, "PNG")
    presentation = pptx.Presentation()
    slides = [presentation.slides.add_slide(presentation.slide_layouts[5]) for _ in range(2)]
    slides[1].shapes.title.text = title
    slides[1].shapes.add_picture(picture, 0, 0)
    document = await read("file:a", save_file(presentation))
    assert [(passage.page, passage.heading, passage.is_ocr, passage.text) for passage in document.passages] == [
        (2, title, True, "Either party may terminate on 45 days of notice.")
    ]
    assert document.gaps == []


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (
            [["Port", "Ships"], ["Cork", 5], [None, None, "Depot", "Vans"], [None, None, "Leeds", 7]],
            ["Port | Ships\nCork | 5", "Depot | Vans\nLeeds | 7"],
        ),
        ([[number, f"Rating {number}", 130] for number in range(1, 61)], None),
        ([[f"Depot {number} of the north", 130] for number in range(1, 61)], None),
    ],
    ids=["diagonal", "numbered-items", "labels-and-amounts"],
)
async def test_irregular_sheet_gets_no_wrong_header(rows, expected):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    passage_texts = texts(await read("file:a", save_file(workbook)))
    if expected:
        assert passage_texts == expected
    else:
        assert len(passage_texts) > 1
        assert "\n".join(passage_texts).splitlines() == [" | ".join(map(str, row)) for row in rows]


async def test_odt_superscripts_comments_and_footers_are_read():
    data = create_opendocument(
        "text",
        '<text:p>92,000<text:span text:style-name="S">1</text:span>'
        "<office:annotation><text:p>Draft.</text:p></office:annotation> in all.</text:p>",
        '<style:style style:name="S"><style:text-properties style:text-position="super 58%"/></style:style>',
        "<style:footer><text:p>Board minutes</text:p></style:footer>",
    )
    assert texts(await read("file:a", data)) == ["92,000¹ in all. [Comment: Draft.]", "Footer: Board minutes"]


async def test_ods_hidden_sheet_is_labelled():
    row = "<table:table-row><table:table-cell><text:p>0.9%</text:p></table:table-cell></table:table-row>"
    data = create_opendocument(
        "spreadsheet",
        f'<table:table table:name="A">{row}</table:table>'
        f'<table:table table:name="B" table:style-name="H">{row}</table:table>',
        '<style:style style:name="H"><style:table-properties table:display="false"/></style:style>',
    )
    assert sections(await read("file:a", data)) == [("A", "0.9%"), ("B (hidden sheet)", "0.9%")]


async def test_odp_slides_are_pages():
    frame = "<draw:frame><draw:text-box><text:p>Open in May.</text:p></draw:text-box></draw:frame>"
    document = await read("file:a", create_opendocument("presentation", f"<draw:page/><draw:page>{frame}</draw:page>"))
    assert [(passage.page, passage.text) for passage in document.passages] == [(2, "Open in May.")]


async def test_rtf_code_page_superscripts_and_headers_are_read():
    data = rb"{\rtf1\ansi\ansicpg1251 {\header \'c0\'ea\'f2 7\par}\'d6\'e5\'ed\'e0 54{\super\fs16 2} 000\par}"
    assert texts(await read("file:a", data)) == ["Цена 54² 000", "Header: Акт 7"]


async def test_epub_chapters_are_read_in_spine_order():
    chapter = '<html xmlns="http://www.w3.org/1999/xhtml"><head><title/></head><body><h1>{}</h1><p>{}</p></body></html>'
    data = create_zip(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container><rootfile full-path="book/a.opf"/></container>',
            "book/a.opf": '<package><title>Key sizes</title><item id="a" href="a.xhtml"/>'
            '<item id="b" href="b%201.xhtml"/>'
            '<itemref idref="b"/><itemref idref="a"/><itemref idref="missing"/></package>',
            "book/a.xhtml": chapter.format("Two", "2<sup>48</sup>"),
            "book/b 1.xhtml": chapter.format("One", "Text"),
        }
    )
    document = await read("file:a", data)
    assert sections(document) == [("One", "Text"), ("Two", "2⁴⁸")]
    assert (document.title, document.gaps) == ("Key sizes", ["not read: 1 damaged chapter"])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
async def test_doc_superscripts_and_headers_are_read(encoding):
    body = "À 3 × 105 cells.\r"
    header = "Quote Q-55\r"
    text_offset = 2048
    stream = bytearray(4096)

    def get_offset(text):
        return text_offset + len(text.encode(encoding))

    struct.pack_into("<2H6xH", stream, 0, 0xA5EC, 0xC1, 0)
    struct.pack_into("<3I", stream, 0x4C, len(body), 0, len(header))
    stream[text_offset : get_offset(body + header)] = (body + header).encode(encoding)
    location = 2 * text_offset | 0x40000000 if encoding == "cp1252" else text_offset
    piece_table = struct.pack("<B3I2xI2x", 2, 16, 0, len(body + header), location)
    struct.pack_into("<2I", stream, 0x1A2, 0, len(piece_table))
    # Page 6 has the character formatting: one run, whose properties are at offset 32 of the page.
    run_offsets = (get_offset("À 3 × 10"), get_offset("À 3 × 105"))
    struct.pack_into("<2IB23x4s", stream, 6 * 512, *run_offsets, 16, b"\x03\x48\x2a\x01")
    stream[7 * 512 - 1] = 1
    struct.pack_into("<2I", stream, 0xFA, len(piece_table), 12)
    table_stream = piece_table + struct.pack("<3I", *run_offsets, 6)
    document = await read("file:a", create_compound_file({"WordDocument": bytes(stream), "0Table": table_stream}))
    assert texts(document) == ["À 3 × 10⁵ cells.", "Header or footer: Quote Q-55"]


async def test_xls_hidden_sheet_is_labelled_and_numbers_are_formatted():
    def create_record(record_type, data=b""):
        return struct.pack("<2H", record_type, len(data)) + data

    def create_globals(sheet_offset):
        records = create_record(0x809, struct.pack("<2H12x", 0x600, 5))
        records += create_record(0xE0, struct.pack("<2H16x", 0, 10))  # The built-in format 0.00%.
        records += create_record(0x85, struct.pack("<I4B", sheet_offset, 1, 0, 4, 0) + b"Fees")
        return records + create_record(0x0A)

    sheet = create_record(0x809, struct.pack("<2H12x", 0x600, 0x10))
    sheet += create_record(0x203, struct.pack("<3Hd", 0, 0, 0, 0.009))
    sheet += create_record(0x1B6, bytes(18)) + create_record(0x3C, b"\0Per card.") + create_record(0x0A)
    data = create_compound_file({"Workbook": create_globals(len(create_globals(0))) + sheet})
    assert sections(await read("file:a", data)) == [("Fees (hidden sheet)", "0.90%\nNote: Per card.")]


async def test_rtf_hidden_text_and_truncation_are_reported():
    document = await read("file:a", rb"{\rtf1 Fee 4{\up6 2} of 85{\v\b 00}\v0  euros")
    assert texts(document) == ["Fee 4² of 85 euros"]
    assert document.gaps == ["not read: 1 hidden text span", "the file is truncated"]


async def test_damaged_part_is_reported():
    document = await read("file:a", create_docx(format_paragraph("Text"), comments="<w:comment"))
    assert (texts(document), document.gaps) == (["Text"], ["damaged part: word/comments.xml"])
