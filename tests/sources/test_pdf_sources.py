import base64
import io
from dataclasses import replace

import pytest
from PIL import Image

from babyagi.citations import CitationVerifier
from babyagi.errors import ToolError
from babyagi.events import Progress
from babyagi.sources import parsers
from tests.fakes.pdf import build_pdf, draw_scan, draw_text, make_pdf


def get_image(content):
    return Image.open(io.BytesIO(base64.b64decode(content[1]["base64"]))).convert("L")


CHART_PDF = build_pdf([draw_text("Sales rose.", 72, 700), draw_text("Chart", 72, 700) + "0 0 612 396 re f"])


@pytest.mark.parametrize("origin", ["input", "attachment", "web"])
async def test_model_can_view_and_cite_a_pdf_page(open_harness, web, tmp_path, origin):
    (tmp_path / "sales.pdf").write_bytes(CHART_PDF)
    async with open_harness(files=[tmp_path / "sales.pdf"] if origin == "input" else []) as harness:
        if origin == "attachment":
            await harness.sources.add_file("file:sales.pdf", CHART_PDF)
        web.pages["/sales"] = CHART_PDF
        uri = f"{web.url}/sales" if origin == "web" else "file:sales.pdf"
        content = await harness.call_tool("read_page", uri, view=2)
        image = get_image(content)
        assert (image.getpixel((600, 400)), image.getpixel((600, 1200))) == (255, 0)
        image_document = await harness.sources.get_document(content[0]["text"].removeprefix("[S1] Source: "))
        assert image_document.label == f"{uri.removeprefix('file:')}, image of page 2"
        with pytest.raises(ToolError, match="page 3 is out of range"):
            await harness.call_tool("read_page", uri, view=3)


async def test_date_range_uses_the_creation_date_of_an_undated_pdf(open_harness, web):
    metadata = {"/CreationDate": "D:20190105120000Z"}
    web.pages["/sales"] = build_pdf([draw_text("Sales rose.", 72, 700)], lambda writer: writer.add_metadata(metadata))
    async with open_harness() as harness:
        harness.sources.access.set_policy(harness.sources.access.policy.restrict(since="2026-01-01"))
        with pytest.raises(ToolError, match="dated 2019-01-05, before 2026"):
            await harness.call_tool("read_page", f"{web.url}/sales")


async def test_view_is_refused_for_a_changed_pdf_and_for_other_formats(open_harness, tmp_path):
    (tmp_path / "sales.pdf").write_bytes(CHART_PDF)
    (tmp_path / "notes.txt").write_text("Sales rose.")
    async with open_harness(files=[tmp_path / "sales.pdf", tmp_path / "notes.txt"]) as harness:
        (tmp_path / "sales.pdf").write_bytes(CHART_PDF + b"\n")
        with pytest.raises(ToolError, match="has changed since it was read"):
            await harness.call_tool("read_page", "file:sales.pdf", view=1)
        with pytest.raises(ToolError, match="is not a PDF"):
            await harness.call_tool("read_page", "file:notes.txt", view=1)


async def test_reference_is_marked_only_if_its_text_came_from_ocr(open_harness, tmp_path):
    superscript_page = "BT /F1 11 Tf 72 700 Td (The town has a population of 48,310) Tj /F1 7 Tf 4 Ts (2) Tj ET"
    (tmp_path / "town.pdf").write_bytes(build_pdf([superscript_page, draw_scan(["The deposit is 950 euros."])]))
    async with open_harness(files=[tmp_path / "town.pdf"]) as harness:
        verifier = CitationVerifier(harness.sources)
        draft = "The population is 48,310. (file:town.pdf#page=1) The deposit is 950 euros. (file:town.pdf#page=2)"
        assert await verifier.verify_markdown(draft) == "The population is 48,310. [1] The deposit is 950 euros. [2]"
        assert "[1] town.pdf, page 1 <" in verifier.format_footer()
        assert "[2] town.pdf, page 2, read by OCR <" in verifier.format_footer()


@pytest.mark.parametrize("is_partial", [True, False], ids=["partial-read", "older-parser"])
async def test_outdated_text_is_not_reused_and_stays_citable(open_harness, tmp_path, monkeypatch, is_partial):
    path = tmp_path / "lease.pdf"
    path.write_bytes(make_pdf(["The rent is monthly.", "Notice takes 30 days."]))
    parse_original = parsers.parse

    async def parse_first_page(*args, **kwargs):
        document = await parse_original(*args, **kwargs)
        return replace(document, passages=[replace(document.passages[0], text="Old rent")], is_partial=is_partial)

    with monkeypatch.context() as patch:
        patch.setattr(parsers, "parse", parse_first_page)
        if not is_partial:
            patch.setattr("babyagi.sources.files.PARSER_VERSION", 1)
        async with open_harness(files=[path], run_id="first") as harness:
            assert "Old rent" in await harness.call_tool("search_files", "rent")
    for run_id, expected_texts in [("second", []), ("first", ["Old rent"])]:
        async with open_harness(files=[path], run_id=run_id) as harness:
            assert "30 days" in await harness.call_tool("search_files", "notice")
            passages = (await harness.sources.get_document("file:lease.pdf")).passages
            assert [passage.text for passage in passages[2:]] == expected_texts
            assert not any("read again" in line for line in harness.sources.describe_coverage())


async def test_ocr_of_a_download_reports_progress(harness, web, monkeypatch):
    monkeypatch.setattr("babyagi.sources.pages.PROGRESS_DELAY_SECONDS", 0.02)
    web.pages["/scan"] = build_pdf([draw_scan(["The deposit is 950 euros."])])
    assert "950 euros" in await harness.call_tool("read_page", f"{web.url}/scan")
    percentages = [event.done for event in harness.events if isinstance(event, Progress)]
    assert percentages[0] < percentages[-1] == 100
