import gzip
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from babyagi.concurrency import run_blocking
from babyagi.errors import ToolError
from tests.sources.parsers.reading import read, sections, texts


@pytest.mark.parametrize("sentence", ["Pump number {} runs quietly at night. ", "第{}号热泵在夜间运行时非常安静。"])
async def test_passages_are_bounded_and_end_at_sentence_boundaries(sentence):
    source_text = "".join(sentence.format(n) for n in range(300))
    passage_texts = texts(await read("file:a.txt", source_text))
    assert all(400 <= len(text.encode()) <= 700 and text[-1] in ".。" for text in passage_texts)
    assert "".join(passage_texts).replace(" ", "") == source_text.replace(" ", "")


@pytest.mark.parametrize("unit", ["word ", "x", "字", "."])
async def test_long_line_without_sentences_is_split_losslessly(unit):
    source_text = "<|endoftext|> " + unit * 200_000
    passage_texts = texts(await read("https://a.example/", source_text, "text/plain"))
    assert max(len(text.encode()) for text in passage_texts) <= 700
    assert "".join(passage_texts).replace(" ", "") == source_text.replace(" ", "")


async def test_markdown_structure_and_front_matter_are_parsed():
    document = await read(
        "file:a.md",
        "---\ndate: 2024-01-02\n---\nGuide\n=====\n\n## Setup\n"
        "Run this from https://a.example/x, on a machine that has\n"
        "the tools.\n```sh\n# a comment\n```\n## Costs\n| Plan | Price |\n|--|--:|\n| Pro | $5 |\n",
    )
    assert sections(document)[1:] == [
        ("Guide > Setup", "Run this from https://a.example/x, on a machine that has the tools.\n# a comment"),
        ("Guide > Costs", "Plan | Price\nPro | $5"),
    ]
    assert (document.title, document.date, document.links) == ("Guide", "2024-01-02", ["https://a.example/x"])


async def test_markdown_table_keeps_cells_that_have_no_header():
    assert texts(await read("file:a.md", "a | b\n--|--\n1 \\| 2 | 3 | 4\n")) == ["a | b\n1 | 2 | 3 | 4"]


@pytest.mark.parametrize("text", ["GIFT ideas", "BMW sales", "MZ motorcycles", "From: a memo\nTo: staff"])
async def test_text_that_starts_like_a_signature_is_text(text):
    assert texts(await read("file:a.txt", text)) == [text]


async def test_script_comment_is_not_a_heading():
    assert sections(await read("file:a.py", "# Adds.\nx = 1")) == [("", "# Adds.\nx = 1")]


async def test_json_records_are_not_split_and_numbers_are_verbatim():
    records = ",".join(f'{{"name": "Café {n}", "price": {n}.10, "tags": ["a", "b"], "open": null}}' for n in range(50))
    document = await read("https://a.example/api", f'{{"shops": [{records}]}}', "application/json")
    lines = "\n".join(texts(document)).split("\n")
    assert lines == [f"shops: name: Café {n}; price: {n}.10; tags: [a; b]; open: null" for n in range(50)]


async def test_large_json_record_becomes_a_section():
    document = await read("file:a.json", json.dumps([{"name": "Acme", "story": "It grew. " * 200, "staff": 40}]))
    assert {passage.heading for passage in document.passages} == {"Acme"}
    assert texts(document)[-1].endswith("staff: 40")


@pytest.mark.parametrize(
    ("content", "text"), [('{"a": 1}\n{"a": 2}\n', "a: 1\na: 2"), ("[]", "[]"), ('{"cut": "of', '{"cut": "of')]
)
async def test_json_lines_and_broken_json(content, text):
    assert texts(await read("file:a.json", content)) == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "content",
    [
        'Name,Price\nCafé Müller,"1,50"\nTea,£2\n',
        "Name;Price\r\nCafé Müller;1,50\r\n;\r\nTea;£2\r\n",
        "Name\tPrice\rCafé Müller\t1,50\r\rTea\t£2",
        "sep=;\n;Name;Price\n;Café Müller;1,50\n;Tea;£2\n",
    ],
)
async def test_csv_dialects_and_encodings_give_the_same_table(content, encoding):
    document = await read("file:a.csv", content.encode(encoding))
    assert texts(document) == ["Name | Price\nCafé Müller | 1,50\nTea | £2"]
    assert bool(document.gaps) == (encoding == "cp1252")


@pytest.mark.parametrize("title", ["Sales, north;;\n;;\n", "Sales, north\n\n"])
async def test_csv_caption_and_header_are_in_every_passage(title):
    rows = "".join(f"Shop {n};{n},5;{n},25\n" for n in range(200))
    passage_texts = texts(await read("file:a.csv", f"{title}Shop;2023;2024\n{rows}"))
    assert all(text.startswith("Sales, north\nShop | 2023 | 2024\nShop ") for text in passage_texts)
    assert sum(text.count("\n") - 1 for text in passage_texts) == 200


async def test_cells_of_a_wide_row_are_labelled():
    content = ",".join(f"Column {n}" for n in range(120)) + "\nAcme," + ",".join(map(str, range(1, 120)))
    passage_texts = texts(await read("file:a.csv", content))
    assert all(text.startswith("Column 0: Acme\n") for text in passage_texts)
    assert passage_texts[-1].endswith("Column 119: 119")


async def test_unclosed_quote_does_not_merge_later_rows():
    passage_texts = texts(await read("file:a.csv", 'Item,Price\n"Big screen,5\nCable,2\nPlug,1\n'))
    assert passage_texts == ['Item | Price\n"Big screen | 5\nCable | 2\nPlug | 1']


async def test_late_non_ascii_character_is_decoded():
    assert texts(await read("file:a.txt", "Plain words. " * 20_000 + "Café."))[-1].endswith("Café.")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"II*\x00" + bytes(20), "image of a kind that models cannot see"),
        (gzip.compress(b"text"), "archive"),
        (random.Random(1).randbytes(3000), "binary"),
        (b"\x7fELF\x02\x01" + bytes(200), "binary"),
        (b"", "no text"),
        (b" \n ", "no text"),
    ],
    ids=["tiff", "gzip", "noise", "program", "empty", "blank"],
)
@pytest.mark.parametrize("content_type", ["", "text/html"])
async def test_binary_and_empty_content_is_refused(content, reason, content_type):
    with pytest.raises(ToolError, match=f"^could not read: .*{reason}"):
        await read("file:a.txt", content, content_type)


@pytest.mark.parametrize("content_type", ["", "text/html"])
async def test_image_is_detected_by_its_signature(content_type):
    document = await read("file:a.txt", b"\x89PNG\r\n\x1a\n" + bytes(20), content_type)
    assert document.image and texts(document) == ["An image, a.txt."]


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('[{"a":', "}]")])
async def test_deeply_nested_json_is_refused(opening, closing):
    with pytest.raises(ToolError, match="nested"):
        await read("file:a.json", opening * 200 + "1" + closing * 200)


async def test_download_truncated_inside_a_character_is_decoded_as_utf_8():
    assert texts(await read("https://a.example/", "Привет, мир".encode()[:-1], "text/plain"))[0].startswith(
        "Привет, ми"
    )


MARKUP_FRAGMENTS = [
    *[
        "<p>",
        "</p>",
        "<table>",
        "<tr>",
        "<td>",
        "<th>",
        "<h2>",
        "</h2>",
        "<dl>",
        "<dt>",
        "<dd>",
        "<li>",
        "<ol>",
        "<br>",
        "<pre>",
        "<nav>",
        "<div>",
        "</div>",
        "<s>",
    ],
    *[
        "<td colspan=3 rowspan=2>",
        "\n",
        "\n\n",
        "# ",
        "|",
        "|-|",
        "---",
        "```",
        ",",
        ";",
        '"',
        "[",
        "]",
        "a",
        "字。",
        " ",
    ],
]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(MARKUP_FRAGMENTS), max_size=30), st.sampled_from(["html", "md", "csv", "json"]))
def test_arbitrary_markup_gives_passages_or_a_tool_error(fragments, suffix):
    try:
        document = run_blocking(read(f"file:a.{suffix}", "".join(fragments)))
    except ToolError as error:
        assert str(error).startswith("could not read: ")
    else:
        assert all(text and text == text.strip() for text in texts(document))


@pytest.mark.parametrize("groups", [",North,,South,", "Shop,North,,South,", ",North,North,South,South"])
async def test_two_row_header_is_merged(groups):
    rows = [
        groups,
        f"{'' if groups[0] == 'S' else 'Shop'},Sales,Cost,Sales,Cost",
        *(f"S{n},1,2,3,4" for n in range(300)),
    ]
    last = texts(await read("file:a.csv", "\n".join(rows)))[-1]
    assert "Shop | North Sales | North Cost | South Sales | South Cost" in last and "S299" in last


async def test_first_data_row_of_text_is_not_a_second_header():
    rows = ["Shop,Town,Sales", "Corner,Oslo,unknown", *(f"S{n},Oslo,4" for n in range(300))]
    assert texts(await read("file:a.csv", "\n".join(rows)))[-1].startswith("Shop | Town | Sales\n")
