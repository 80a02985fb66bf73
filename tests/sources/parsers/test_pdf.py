import io
import os
import re

import pytest
from PIL import Image, ImageDraw, ImageFont
from pypdf.annotations import Link, Text
from pypdf.generic import (
    ArrayObject,
    DecodedStreamObject,
    DictionaryObject,
    NameObject,
    NumberObject,
    RectangleObject,
    TextStringObject,
)

from babyagi.documents import join_passages
from babyagi.errors import ToolError
from babyagi.sources.parsers import parse, pdf
from babyagi.sources.parsers.pdf import find_text_boxes, read_pdf, render_page
from tests.fakes.pdf import build_pdf, draw_image, draw_lines, draw_scan, draw_text, make_pdf, wrap_text

BODY = "The tenant keeps the garden tidy and pays for the water that is used there during the summer months."
CLAUSE = "Either party may terminate on 45 days of notice."
LEDGER = [["Entry", "Paid out", "Paid in"], ["Harbour Ltd", "640.00", ""], ["Millbrook Ltd", "", "275.00"]]


async def read_text(*content_streams, edit=None):
    return join_passages((await read_pdf("file:a.pdf", build_pdf(list(content_streams), edit))).passages)


def draw_table(rows, y=700, sort_key=None):
    cells = [(row, column, text) for row, texts in enumerate(rows) for column, text in enumerate(texts) if text]
    return "".join(
        draw_text(text, 72 + 100 * column, y - 14 * row) for row, column, text in sorted(cells, key=sort_key)
    )


async def test_pdf_is_detected_by_content_and_keeps_pages_metadata_and_bookmarks():
    def add_metadata(writer):
        writer.add_metadata({"/Title": "Lease", "/CreationDate": "D:20240305120000Z"})
        writer.add_outline_item(title="Termination", page_number=2)
        writer.add_annotation(0, Link(rect=(0, 0, 9, 9), url="https://b.example/terms"))

    pages = [["The rent is £5, with no depen-", "dencies."], [], ["2. Termination", "Give notice."]]
    data = build_pdf([draw_lines(lines, 50, 600) for lines in pages], add_metadata)
    document = await parse("https://a.example/download", data, "text/html")
    assert [(passage.page, passage.heading, passage.text) for passage in document.passages] == [
        (1, "", "The rent is £5, with no dependencies."),
        (3, "2. Termination", "Give notice."),
    ]
    assert (document.title, document.date, document.links) == ("Lease", "", ["https://b.example/terms"])
    assert document.gaps == []


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (make_pdf(["", ""]), r"has no readable text \(pages 1-2: a scan or drawing with no text\)"),
        (make_pdf(["Text"])[:200], "is damaged"),
        (build_pdf([draw_text("Text", 72, 700)], lambda writer: writer.encrypt("secret")), "is encrypted"),
    ],
    ids=["blank", "damaged", "encrypted"],
)
async def test_unreadable_pdf_gives_the_reason(data, reason):
    with pytest.raises(ToolError, match=f"^could not read: the PDF {reason}"):
        await parse("file:a.pdf", data)


async def test_pdf_with_only_an_owner_password_is_read():
    assert await read_text(draw_text("Text", 72, 700), edit=lambda writer: writer.encrypt("", "owner")) == "Text"


async def test_text_file_named_like_a_pdf_is_text():
    document = await parse("file:a.pdf", b"Such files start with %PDF-1.7.")
    assert join_passages(document.passages) == "Such files start with %PDF-1.7."


@pytest.mark.parametrize(
    ("content_stream", "expected"),
    [
        ("BT /F1 11 Tf 72 700 Td (Total: 48,310) Tj /F1 7 Tf 4 Ts (2) Tj ET", "Total: 48,310²"),
        ("BT /F1 11 Tf 72 700 Td (up to 10) Tj /F1 7 Tf 4 Ts (-3) Tj /F1 11 Tf 0 Ts ( m) Tj ET", "up to 10⁻³ m"),
        ("BT /F1 11 Tf 72 700 Td (up to 2) Tj /F1 7 Tf 4 Ts (n) Tj ET", "up to 2^n"),
        ("BT /F1 11 Tf 72 700 Td (net income) Tj /F1 7 Tf 4 Ts (a) Tj ET", "net income^a"),
        ("BT /F1 11 Tf 72 700 Td (pure CO) Tj /F1 7 Tf -2 Ts (2) Tj ET", "pure CO2"),
        (draw_text("Total:", 72, 700) + draw_text("375", 102, 700) + draw_text("375", 102.3, 700), "Total: 375"),
        ("BT /F1 10 Tf -0.8 Tc 72 700 Td [(4) -80 (1) -80 (8) -480 (k) -80 (g)] TJ ET", "418 kg"),
        ("BT /F1 10 Tf 0 1 -1 0 300 300 Tm (Read upwards) Tj 0 -30 Td (Then this) Tj ET", "Read upwards\nThen this"),
    ],
    ids=[
        "footnote",
        "exponent",
        "letter-exponent",
        "letter-footnote",
        "subscript",
        "overprint",
        "character-spacing",
        "rotated",
    ],
)
async def test_glyph_positions_decide_the_text(content_stream, expected):
    assert await read_text(content_stream) == expected


@pytest.mark.parametrize(
    "sort_key", [None, lambda cell: cell[1::-1], lambda cell: (cell[0], -cell[1])], ids=["rows", "columns", "reversed"]
)
async def test_table_keeps_empty_cells_in_any_drawing_order(sort_key):
    expected = "Entry | Paid out | Paid in\nHarbour Ltd | 640.00\nMillbrook Ltd |  | 275.00"
    assert await read_text(draw_table(LEDGER, sort_key=sort_key)) == expected


async def test_every_passage_of_a_two_page_table_has_its_caption_units_and_header():
    rows = [[f"Depot {number}", f"{number},100", f"({number})"] for number in range(1, 81)]
    caption = draw_text("Table 2: Freight by depot", 72, 730) + draw_text("(in tonnes)", 72, 716)
    data = build_pdf([caption + draw_table([["", "2024", "2025"], *rows[:40]]), draw_table(rows[40:])])
    passages = (await read_pdf("file:a.pdf", data)).passages
    prefix = "Table 2: Freight by depot\n(in tonnes)\n| 2024 | 2025\n"
    assert len(passages) > 2
    assert all(passage.text.startswith(prefix) for passage in passages)
    assert [line.split(" | ") for item in passages for line in item.text.removeprefix(prefix).splitlines()] == rows


async def test_spanning_header_labels_each_of_its_columns():
    groups = draw_text("Imports", 215, 714) + draw_text("Exports", 415, 714)
    rows = [["Port", "2024", "2025", "2024", "2025"], ["Bergen", "11", "12", "13", "14"], ["Cork", "5", "6", "7", "8"]]
    text = await read_text(groups + draw_table(rows))
    assert text.startswith("Port | Imports 2024 | Imports 2025 | Exports 2024 | Exports 2025\nBergen | 11 | 12")


def draw_bordered_table(cells, x, y, operator="S"):
    """Each of `cells` is (row, column, row_span, column_span, text). Text is centered vertically."""
    content_stream = ""
    for row, column, row_span, column_span, text in cells:
        left, bottom, width, height = x + 70 * column, y - 20 * (row + row_span), 70 * column_span, 20 * row_span
        rectangles = [(left, bottom, width, height)]
        if operator == "f":
            rectangles = [(left, bottom + offset, width, 0.5) for offset in (0, height)]
            rectangles += [(left + offset, bottom, 0.5, height) for offset in (0, width)]
        content_stream += "".join(f"{' '.join(map(str, rectangle))} re {operator}\n" for rectangle in rectangles)
        content_stream += draw_text(text, left + 4, bottom + height / 2 - 3)
    return content_stream


def list_cells(rows):
    return [(row, column, 1, 1, text) for row, texts in enumerate(rows) for column, text in enumerate(texts)]


@pytest.mark.parametrize("operator", ["S", "f"], ids=["stroked", "filled"])
@pytest.mark.parametrize("transform", ["", "0.5 0 0 0.5 100 300 cm "], ids=["plain", "scaled"])
async def test_merged_cells_label_each_row_and_column_that_their_borders_cover(operator, transform):
    cells = [(0, 0, 2, 1, "Port"), (0, 1, 2, 1, "Cargo"), (0, 2, 1, 2, "Tonnes"), (1, 2, 1, 1, "In")]
    cells += [(1, 3, 1, 1, "Out"), (2, 0, 2, 1, "Bergen"), (4, 0, 1, 1, "Cork")]
    rows = [["Fish", "11", "12"], ["Oil", "", "14"], ["Milk", "15", "16"]]
    cells += [(row + 2, column + 1, 1, 1, text) for row, column, _, _, text in list_cells(rows)]
    table = draw_bordered_table(cells, 72, 600, operator)
    assert (
        await read_text(transform + table + draw_text(BODY, 72, 700) + draw_text("End.", 72, 400))
    ).splitlines() == [
        BODY,
        "Port | Cargo | Tonnes In | Tonnes Out",
        "Bergen | Fish | 11 | 12",
        "Bergen | Oil |  | 14",
        "Cork | Milk | 15 | 16",
        "End.",
    ]


async def test_bordered_tables_side_by_side_are_separate():
    tables = [[["Port", "Ships"], ["Bergen", "11"], ["Cork", "5"]], [["Depot", "Vans"], ["Leeds", "7"], ["York", "9"]]]
    text = await read_text(
        "".join(map(draw_bordered_table, map(list_cells, tables), (72, 240), (600, 600), strict=True))
    )
    assert text.splitlines() == [" | ".join(row) for table in tables for row in table]


async def test_rows_without_borders_between_them_stay_separate():
    rows = [["Port", "Ships", "Cranes"], ["Bergen", "11", "3"], ["Cork", "5", "2"]]
    frames = "".join(f"{68 + 100 * column} {box} re S " for column in range(3) for box in ("696 100 16", "666 100 30"))
    assert (await read_text(frames + draw_table(rows))).splitlines() == list(map(" | ".join, rows))


async def test_merged_label_covers_rows_without_borders_between_them():
    rows = [["Port", "Ships", "Cranes"], ["Bergen", "11", "3"], ["Oslo", "5", "2"], ["Bodo", "4", "1"]]
    rows.append(["Total", "20", "6"])
    cells = [(0, 0, 1, 1, "Country"), (1, 0, 4, 1, "Norway")]
    for column in (1, 2, 3):
        cells += [(0, column, 1, 1, ""), (1, column, 3, 1, ""), (4, column, 1, 1, "")]
    values = "".join(draw_text(text, 146 + 70 * column, 587 - 20 * row) for row, column, *_, text in list_cells(rows))
    assert (await read_text(draw_bordered_table(cells, 72, 600) + values)).splitlines() == [
        "Country | Port | Ships | Cranes",
        *(" | ".join(["Norway", *row]) for row in rows[1:]),
    ]


@pytest.mark.parametrize("is_aligned", [False, True], ids=["text-columns", "table"])
async def test_ruled_columns_are_read_separately_unless_their_rows_align(is_aligned):
    ports, depots = ([[f"{label} {letter}", "17"] for letter in "ABCDE"] for label in ("Port", "Depot"))
    content_stream = "68 720 400 20 re S 68 600 200 120 re S 268 600 200 120 re S "
    for index, (port, depot) in enumerate(zip(ports, depots, strict=True)):
        content_stream += draw_table([port], 700 - 14 * index)
        content_stream += draw_table([["", "", *depot]], (700 if is_aligned else 658) - 14 * index)
    expected = [port + depot for port, depot in zip(ports, depots, strict=True)] if is_aligned else ports + depots
    assert (await read_text(content_stream)).splitlines() == list(map(" | ".join, expected))


async def test_short_lists_side_by_side_are_read_separately():
    lists = [["1. Oats", "2. Rye", "3. Wheat"], ["• Cod", "• Hake", "• Ling"], ["Fruit:", "• Figs", "• Plums"]]
    content_stream = "".join(draw_lines(items, 72 + 100 * index, 700) for index, items in enumerate(lists))
    assert (await read_text(content_stream)).splitlines() == [item for items in lists for item in items]


async def test_text_frames_drawn_in_no_vertical_order_are_read_by_column():
    frames = {
        (column, row): [f"Frame {row} of column {column} has line {index}." for index in range(3)]
        for row in (3, 2, 1, 0)
        for column in (0, 1)
    }
    content_stream = "".join(
        draw_lines(lines, 72 + 250 * column, 700 - 80 * row - 5 * column) for (column, row), lines in frames.items()
    )
    expected = " ".join(line for position in sorted(frames) for line in frames[position])
    assert " ".join((await read_text(content_stream)).split()) == expected


async def test_figure_labels_drawn_between_columns_do_not_interleave_them():
    left_text, right_text = f"{CLAUSE} {CLAUSE} {CLAUSE}", f"{BODY} {BODY} {BODY}"
    labels = draw_text("3", 120, 700) + draw_text("4", 380, 690)
    content_stream = (
        draw_lines(wrap_text(right_text, 40), 320, 600) + labels + draw_lines(wrap_text(left_text, 40), 72, 600)
    )
    assert " ".join((await read_text(content_stream)).split()) == f"3 4 {left_text} {right_text}"


@pytest.mark.parametrize(
    ("rules", "next_x", "expected"),
    [
        ([(91.5, 700, 3)], 94.5, "max_size"),
        ([(91.5, 700, 3), (95.1, 700, 3)], 98.1, "max__size"),
        ([(72, 699, 40)], 94.5, "max size"),
        ([(72, 699, 19), (91, 699, 3.5), (94.5, 699, 18)], 94.5, "max size"),
        ([(91.5, 703, 3)], 94.5, "max size"),
    ],
    ids=["single", "double", "underline", "segmented-underline", "above-baseline"],
)
async def test_rule_between_words_on_the_baseline_is_an_underscore(rules, next_x, expected):
    paths = "".join(f"{x} {y} {width} 0.4 re f " for x, y, width in rules)
    assert await read_text(draw_text("max", 72, 700) + paths + draw_text("size", next_x, 700)) == expected


async def test_overprinted_letters_at_a_fixed_pitch_are_joined():
    text = "Outstanding liabilities"
    letters = [(letter, 72 + 6.5 * index) for index, letter in enumerate(text) if letter != " "]
    assert (
        await read_text("".join(draw_text(letter, x + shift, 700) for letter, x in letters for shift in (0, 0.3)))
        == text
    )


@pytest.mark.parametrize(("text", "expected"), [("N E T  D E B T", "NET DEBT"), ("A B C D E F", "A B C D E F")])
async def test_spaced_letters_are_joined_only_if_wider_gaps_separate_words(text, expected):
    assert await read_text(draw_text(text, 72, 700)) == expected


async def test_page_with_a_wrong_font_map_is_read_by_ocr():
    def shift_font_map(writer):
        font_map = DecodedStreamObject()
        font_map.set_data(b"begincmap 1 beginbfrange <41> <7A> <0024> endbfrange endcmap")
        writer.pages[0]["/Resources"]["/Font"]["/F1"][NameObject("/ToUnicode")] = writer._add_object(font_map)

    data = build_pdf([draw_text(BODY, 72, 700) + draw_text(CLAUSE, 72, 660)], shift_font_map)
    [passage] = (await read_pdf("file:a.pdf", data)).passages
    assert (passage.text, passage.is_ocr) == (f"{BODY}\n{CLAUSE}", True)


async def test_unmapped_minus_sign_is_recognized_by_its_shape():
    def unmap_glyphs(writer):
        font_map = DecodedStreamObject()
        font_map.set_data(b"begincmap 2 beginbfchar <96> <E001> <95> <E002> endbfchar endcmap")
        writer.pages[0]["/Resources"]["/Font"]["/F1"][NameObject("/ToUnicode")] = writer._add_object(font_map)

    assert await read_text(draw_text("• 2 cells at –0.94 V", 72, 700), edit=unmap_glyphs) == "2 cells at −0.94 V"


async def test_drawn_checkboxes_are_read():
    squares = "72 699 9 9 re S 72 679 9 9 re S 72 679 m 81 688 l S 72 688 m 81 679 l S "
    assert await read_text(squares + draw_text("Buy", 88, 700) + draw_text("Rent", 88, 680)) == "☐ Buy\n☒ Rent"


async def test_heading_separates_stacked_tables():
    second_table = draw_text("Depots", 72, 654, 12) + draw_table([["Depot", "Vans"], ["Leeds", "7"]], 640)
    document = await read_pdf("file:a.pdf", build_pdf([draw_table(LEDGER) + second_table]))
    assert document.passages[-1].text.endswith("Depot | Vans\nLeeds | 7")
    assert "Paid out" not in document.passages[-1].text


async def test_unusual_text_that_ocr_confirms_keeps_its_text_layer():
    line = "MSFT NFLX CSCO TSLA PYPL SBUX VRTX LRCX MRVL FTNT CRWD DXCM"
    data = build_pdf([draw_text(line, 72, 700) + draw_text(line, 72, 660)])
    [passage] = (await read_pdf("file:a.pdf", data)).passages
    assert (passage.text, passage.is_ocr) == (f"{line}\n{line}", False)


async def test_line_drawn_as_outlines_on_a_page_of_text_is_read_by_ocr():
    font = ImageFont.load_default(60)
    outlines = ""
    x = 0
    for letter in "Deposit of 950 euros":
        image = Image.new("1", (70, 80))
        ImageDraw.Draw(image).text((0, 0), letter, 1, font)
        runs = [
            f"{x + match.start()} {-y} {len(match[0])} 1 re "
            for y in range(80)
            for match in re.finditer("1+", "".join(str(int(bool(image.getpixel((i, y))))) for i in range(70)))
        ]
        outlines += "".join(runs) + "f\n" * bool(runs)
        x += font.getlength(letter)
    content_stream = draw_lines(wrap_text(f"{BODY} {BODY}", 90), 72, 700) + f"q 0.25 0 0 0.25 72 600 cm {outlines} Q"
    passages = (await read_pdf("file:a.pdf", build_pdf([content_stream]))).passages
    assert [(item.is_ocr, item.text) for item in passages] == [
        (False, f"{BODY} {BODY}"),
        (True, "Deposit of 950 euros"),
    ]


@pytest.mark.parametrize(
    ("line", "author", "expected"),
    [
        ("For the year ended December 31, 2018", "Filing Converter Inc.", ("", "")),
        ("December 31, 2018", "", ("", "")),
        ("Date: 4 March 2019", "", ("2019-03-04", "")),
        ("January 2023", "", ("2023-01", "")),
        ("Leeds, January 5, 2023. Fernhill Ltd has moved.", "Fernhill Ltd", ("2023-01-05", "Fernhill Ltd")),
        ("Ask your Administrator.", "Administrator", ("", "")),
    ],
)
async def test_date_and_publisher_must_be_printed(line, author, expected):
    metadata = {"/Author": author, "/CreationDate": "D:20230105120000Z"}
    data = build_pdf([draw_text(line, 72, 700)], lambda writer: writer.add_metadata(metadata))
    document = await read_pdf("file:a.pdf", data)
    assert (document.date, document.publisher) == expected


async def test_wrapped_cells_and_detached_currency_symbols_stay_in_their_row():
    content_stream = draw_table([["Part", "Use", "Price"]])
    for y, name, use, price in [(680, "Valve", ["Stops the", "Main flow"], "12"), (650, "Pump", ["Lifts"], "340")]:
        content_stream += draw_text(name, 72, y) + draw_lines(use, 172, y) + draw_text("$", 272, y)
        content_stream += draw_text(price, 300, y)
    assert (
        await read_text(content_stream) == "Part | Use | Price\nValve | Stops the Main flow | $12\nPump | Lifts | $340"
    )


@pytest.mark.parametrize("is_drawn_by_row", [False, True])
async def test_two_columns_are_read_one_after_the_other(is_drawn_by_row):
    columns = [" ".join(f"the {name} column has some more words," for _ in range(9)) for name in ("left", "right")]
    lines = [(row, column, text) for column in (0, 1) for row, text in enumerate(wrap_text(columns[column], 45))]
    lines = sorted(lines) if is_drawn_by_row else lines
    content_stream = "".join(draw_text(text, 72 + 240 * column, 700 - 12 * row) for row, column, text in lines)
    assert await read_text(content_stream) == " ".join(columns)


async def test_headings_are_inferred_from_font_size_and_weight():
    content_stream = draw_text("Garden lease", 72, 720, 18)
    for y, title in [(680, "Duties"), (620, "Payment")]:
        content_stream += draw_text(title, 72, y, is_bold=True) + draw_text(BODY, 72, y - 16)
    document = await read_pdf("file:0001193125-22-185257.pdf", build_pdf([content_stream]))
    outline = [(section.level, section.title) for section in document.get_outline()]
    assert outline == [(1, "Garden lease"), (2, "Duties"), (2, "Payment")]
    assert document.title == "Garden lease"


async def test_numbered_headings_are_not_a_table():
    headings = [("3", "Duties"), ("3.1", "Garden")]
    content_stream = "".join(
        draw_text(number, 72, y, is_bold=True) + draw_text(title, 110, y, is_bold=True)
        for y, (number, title) in zip((700, 680), headings, strict=True)
    )
    assert await read_text(content_stream + draw_text(BODY, 72, 660)) == f"# 3 Duties\n## 3.1 Garden\n{BODY}"


async def test_right_to_left_words_are_in_logical_order():
    def map_letters_to_hebrew(writer):
        differences = ArrayObject([NumberObject(ord("a")), *(NameObject(f"/uni05D{digit}") for digit in range(6))])
        font = writer.pages[0]["/Resources"]["/Font"]["/F1"]
        font[NameObject("/Encoding")] = DictionaryObject({NameObject("/Differences"): differences})
        font[NameObject("/FirstChar")] = NumberObject(32)
        font[NameObject("/Widths")] = ArrayObject([NumberObject(500)] * 95)

    assert await read_text(draw_text("fed 42 cba", 72, 700), edit=map_letters_to_hebrew) == "אבג 42 דהו"


@pytest.mark.parametrize(
    ("address", "metadata_title", "expected"),
    [
        ("https://a.example/1.pdf", "0001193125-22-185257", "Garden lease"),
        ("https://a.example/1.pdf", "Microsoft Word - draft3.docx", "Garden lease"),
        ("file:Fernhill-2024.pdf", "Old template", "Fernhill-2024.pdf"),
        ("file:Fernhill-2024.pdf", "Garden Lease", "Garden Lease"),
    ],
)
async def test_label_is_recognizable(address, metadata_title, expected):
    content_stream = draw_text("Garden lease", 72, 720, 18) + draw_text(BODY, 72, 690)
    data = build_pdf([content_stream], lambda writer: writer.add_metadata({"/Title": metadata_title}))
    assert (await read_pdf(address, data)).label == expected


async def test_running_text_is_kept_once_and_varying_figures_are_kept():
    totals = [17, 40, 23, 95, 8, 61]
    text = await read_text(
        *(
            draw_text("Fernhill annual review", 72, 760)
            + draw_text(BODY, 72, 500)
            + draw_text(f"Crates shipped {total}", 72, 70)
            + draw_text(f"Page {number} of 6", 280, 30)
            for number, total in enumerate(totals, 1)
        )
    )
    assert (text.count("Fernhill annual review"), text.count("of 6"), text.count(BODY)) == (1, 1, 6)
    assert all(f"Crates shipped {total}" in text for total in totals)


async def test_form_values_and_comments_are_read():
    def add_annotations(writer):
        fields = ArrayObject()
        for y, field_type, value in [(700, "/Tx", TextStringObject("27,500")), (670, "/Btn", NameObject("/Off"))]:
            entries = {"/Type": "/Annot", "/Subtype": "/Widget", "/FT": field_type}
            widget = DictionaryObject({NameObject(key): NameObject(name) for key, name in entries.items()})
            widget[NameObject("/T")] = TextStringObject(f"field{y}")
            widget[NameObject("/V")] = value
            widget[NameObject("/Rect")] = RectangleObject((200, y - 4, 400, y + 12))
            fields.append(writer.add_annotation(0, widget).indirect_reference)
        writer.root_object[NameObject("/AcroForm")] = DictionaryObject({NameObject("/Fields"): fields})
        writer.add_annotation(0, Text(rect=(500, 700, 520, 720), text="Too high"))
        writer.add_attachment("budget.csv", b"a,b")

    data = build_pdf([draw_text("Amount:", 72, 700) + draw_text("Charity:", 72, 670)], add_annotations)
    document = await read_pdf("file:a.pdf", data)
    assert join_passages(document.passages) == "Amount: 27,500\nCharity: ☐\nComment: Too high"
    assert document.gaps == ["1 attached file: not read"]


async def test_only_scans_and_pictures_of_text_are_read_by_ocr():
    pages = [
        draw_text(BODY, 72, 700),
        draw_scan([CLAUSE]) + draw_text("Envelope ID 7731-AB", 400, 20),
        draw_text(BODY, 72, 700) + draw_scan(["Deposit of 950 euros"], y=500, height=100) + draw_text("End", 72, 400),
    ]
    progress_values = []
    document = await read_pdf("file:a.pdf", build_pdf(pages), progress_values.append)
    assert [(passage.page, passage.is_ocr, passage.text) for passage in document.passages] == [
        (1, False, BODY),
        (2, True, CLAUSE),
        (2, False, "Envelope ID 7731-AB"),
        (3, False, BODY),
        (3, True, "Deposit of 950 euros"),
        (3, False, "End"),
    ]
    assert progress_values == sorted(progress_values)
    assert progress_values[-3] < 0.4 < progress_values[-2] < progress_values[-1] == 1


@pytest.mark.parametrize("rotation_degrees", [3, 90, 180])
async def test_rotated_scan_is_read_in_order(rotation_degrees):
    text = await read_text(draw_scan(["The deposit is 950 euros.", CLAUSE], rotation_degrees=rotation_degrees))
    assert text.splitlines() == ["The deposit is 950 euros.", CLAUSE]


async def test_chart_picture_is_reported_and_not_read_by_ocr():
    image = Image.new("L", (400, 200), 255)
    ImageDraw.Draw(image).rectangle((50, 40, 90, 170), fill=0)
    ImageDraw.Draw(image).text((40, 180), "January February March April May June", font_size=12)
    document = await read_pdf("file:a.pdf", build_pdf([draw_text(BODY, 72, 700) + draw_image(image, 400)]))
    assert join_passages(document.passages) == BODY
    assert document.gaps == ["page 1: a chart or diagram is a picture, and was not read"]


async def test_existing_ocr_layer_is_used_and_marked():
    data = build_pdf([draw_scan(["Not read again"]) + "3 Tr " + draw_lines(wrap_text(BODY * 3, 90), 72, 700)])
    [passage] = (await read_pdf("file:a.pdf", data)).passages
    assert (passage.text, passage.is_ocr) == (BODY * 3, True)


def crash_on_page_two(name, *args):
    for item in pdf._call_operation(name, *args):
        if getattr(item, "number", None) == 2:
            os._exit(1)
        yield item


async def test_page_that_crashes_its_worker_is_skipped_and_the_document_is_partial(monkeypatch):
    monkeypatch.setattr(pdf, "_call_operation", crash_on_page_two)
    document = await read_pdf("file:a.pdf", make_pdf(["One.", "Two.", "Three."]))
    assert [passage.text for passage in document.passages] == ["One.", "Three."]
    assert (document.gaps, document.is_partial) == (["page 2: reading failed"], True)


async def test_pages_from_several_workers_stay_in_order():
    texts = [f"Clause {number * 7} applies." for number in range(60)]
    document = await read_pdf("file:a.pdf", make_pdf(texts))
    assert [(passage.page, passage.text) for passage in document.passages] == list(enumerate(texts, 1))
    assert not document.is_partial


@pytest.mark.parametrize("rotation_degrees", [0, 90, 270])
async def test_text_boxes_cover_the_rendered_text(rotation_degrees):
    data = build_pdf(
        [draw_lines(["Rent is 950", "euros"], 100, 600)], lambda pdf: pdf.pages[0].rotate(rotation_degrees)
    )
    image = Image.open(io.BytesIO(await render_page(data, 1, 792))).convert("L")
    boxes = await find_text_boxes(data, 1, "rent is 950 euros")
    assert (max(image.size), len(boxes), image.getextrema()[0] < 100) == (792, 2, True)
    for left, top, right, bottom in boxes:
        assert (right - left) * (bottom - top) < 0.002
        pixel_box = (left * image.width - 2, top * image.height - 2, right * image.width + 2, bottom * image.height + 2)
        image.paste(255, tuple(map(round, pixel_box)))
    assert image.getextrema() == (255, 255)
    assert await find_text_boxes(data, 1, "not on this page") == []


async def test_rendering_a_missing_page_names_the_range():
    with pytest.raises(ToolError, match="page 3 is out of range: the PDF has pages 1 to 1"):
        await render_page(make_pdf(["Text"]), 3)
