import json

from babyagi.documents import Document, join_passages
from babyagi.sources.parsers.chunking import PassageWriter

ROWS = [[f"Shop {number}", "", str(number * 7)] for number in range(120)]
PARAGRAPH = " ".join(f"Sentence number {number} is here." for number in range(80))


def build_document():
    writer = PassageWriter()
    writer.start_page(1)
    writer.add_heading(1, "Results")
    writer.add_heading(2, "Summary")
    writer.add_paragraph(PARAGRAPH)
    writer.start_page(2, is_ocr=True)
    writer.add_heading(2, "Shops")
    writer.add_table(["", "2024", "2025"], ROWS, "Sales (in millions)")
    writer.add_heading(1, "Outlook")
    writer.add_paragraph("Stable.")
    return Document("file:a.pdf", writer.build_passages())


def test_every_table_passage_starts_with_the_caption_and_header():
    passages = [passage for passage in build_document().passages if "Shop " in passage.text]
    assert len(passages) > 2
    assert all(passage.text.startswith("Sales (in millions)\n| 2024 | 2025\nShop ") for passage in passages)
    assert all(passage.is_ocr for passage in passages)
    assert join_passages(passages[1:]).count("Sales (in millions)\n| 2024 | 2025\n") == 1


def test_joined_passages_equal_the_source():
    table = "\n".join(" | ".join(row) for row in ROWS)
    assert join_passages(build_document().passages) == (
        f"# Results\n## Summary\n{PARAGRAPH}\n## Shops\nSales (in millions)\n| 2024 | 2025\n{table}\n# Outlook\nStable."
    )


def test_outline_sections_include_their_subsections():
    document = build_document()
    results, summary, shops, outlook = outline = document.get_outline()
    assert [(section.level, section.title, section.page) for section in outline] == [
        (1, "Results", 1),
        (2, "Summary", 1),
        (2, "Shops", 2),
        (1, "Outlook", 2),
    ]
    assert list(results.passage_indexes) == [*summary.passage_indexes, *shops.passage_indexes]
    assert [document.passages[index].text for index in outlook.passage_indexes] == ["Stable."]


def test_document_survives_a_json_round_trip():
    document = build_document()
    assert Document.from_dict(json.loads(json.dumps(document, default=vars))) == document


def test_document_stored_without_the_newer_fields_loads():
    stored_fields = {"address": "file:a.pdf", "passages": [{"text": "Rent", "heading": "Lease", "page": 3}]}
    assert join_passages(Document.from_dict(stored_fields).passages) == "Rent"
