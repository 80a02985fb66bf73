"""Attachments, citations and the source panel, in Chromium."""

import io
import re
from pathlib import Path

import pytest
from PIL import Image

from babyagi.server.routes import overview
from tests.fakes.model import make_tool_call_reply
from tests.fakes.pdf import build_pdf, draw_text
from tests.fakes.web import make_article
from tests.server.browser import expect
from tests.server.browser import pytestmark as pytestmark
from tests.server.scenarios import script_research

FACTS = ["The mill has 12 wheels.", "Its flour sold for 340 crowns in 1902.", "The owner employed 57 millers."]
FILLER = "The river runs past the town and under the old bridge before it reaches the sea. " * 3
DROP_SCRIPT = """(element, [name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    element.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def build_ledger_pdf():
    """Return three pages. Page 2 has each of FACTS, 150 points apart from y=600 down."""
    second_page = "".join(draw_text(fact, 72, 600 - 150 * index, 14) for index, fact in enumerate(FACTS))
    return build_pdf([draw_text("Ledger of the mill", 72, 700), second_page, draw_text("Appendix of maps", 72, 700)])


def cite_facts(uri):
    return "\n\n".join(f"{fact[:-1]} ({uri})." for fact in FACTS)


def choose_file(page, label, name, content):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=label).click()
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def test_each_citation_of_one_source_shows_its_own_sentence(service, model, web, page_factory):
    web.pages["/mill"] = make_article("The old mill", *(f"{FILLER}{fact} {FILLER}" for fact in FACTS))
    web.results["mill"] = ["/mill"]
    url = f"{web.url}/mill"
    extra_lines = f"The mill has 99 wheels ({url}).\n\nThat is 4.75 millers a wheel [=57/12] ({url})."
    script_research(model, f"{cite_facts(url)}\n\n{extra_lines}")
    page = page_factory(service, service.start_run())
    expect(page.locator(".pill")).to_have_text("Finished")
    panel = page.locator(".source-panel")
    for index, fact in enumerate(FACTS):
        (citation := page.locator(".cite").nth(index)).hover()
        expect(citation.locator(".card mark")).to_be_visible()
        expect(citation.locator(".card mark")).to_have_text(fact)
        expect(citation.locator(".card")).to_contain_text(web.url.removeprefix("http://"))
        citation.click()  # From the second on, the panel is already open: the report must stay usable beside it.
        expect(panel.locator("blockquote mark")).to_have_text(fact)
        expect(panel.locator(".source-text mark")).to_have_text(fact)
        expect(panel.locator(".verdict")).to_have_text("Supported")
        expect(panel).to_contain_text(web.url.removeprefix("http://"))
    report_box = page.locator(".report-body").bounding_box()
    assert report_box["x"] + report_box["width"] <= panel.bounding_box()["x"]
    page.locator("p", has_text="99 wheels").locator(".cite").click()
    expect(panel.locator(".verdict")).to_contain_text("Not supported by the source")
    page.locator("p", has_text="4.75").locator(".cite").first.click()
    expect(panel.locator(".derivation")).to_contain_text("57/12 = 4.75")
    expect(panel.locator(".operands li")).to_contain_text([FACTS[2]])
    page.keyboard.press("Escape")
    expect(panel).to_have_count(0)
    expect(page.locator("p", has_text="4.75").locator(".cite").first).to_be_focused()


def test_attached_pdf_opens_at_its_page_with_the_span_marked(service, model, page_factory):
    script_research(model, cite_facts("file:ledger.pdf#page=2"))
    page = page_factory(service)
    expect(page.locator(".attach").first).to_contain_text("Up to 200 files of 100 MB")
    choose_file(page, "Attach files", "ledger.pdf", build_ledger_pdf())
    page.get_by_label("Objective").press_sequentially("Mill\n")
    expect(page.get_by_label("Attached files")).to_contain_text("ledger.pdf")
    for index in (2, 0):
        page.locator(".cite").nth(index).click()
        expect(page.locator(".source-panel blockquote mark")).to_have_text(FACTS[index])
        expect(image := page.get_by_alt_text("Page 2")).to_be_visible()
        image_box, mark_box = image.bounding_box(), page.locator(".pdf-page mark").bounding_box()
        baseline_points = 792 * (1 - (mark_box["y"] + mark_box["height"] - image_box["y"]) / image_box["height"])
        assert baseline_points == pytest.approx(600 - 150 * index, abs=6)
        assert 612 * (mark_box["x"] - image_box["x"]) / image_box["width"] == pytest.approx(72, abs=4)
    darkest_level, _ = Image.open(io.BytesIO(page.screenshot(clip=mark_box))).convert("L").getextrema()
    assert darkest_level < 100  # The page's text shows through the mark.
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_alt_text("Page 3")).to_be_visible()
    expect(page.locator(".pdf-page mark")).to_have_count(0)
    page.keyboard.press("Escape")

    script_research(model, "The south mill has 31 wheels (file:south.txt).")
    expect(page.locator(".pill")).to_have_text("Finished")
    page.locator(".report-body").evaluate(DROP_SCRIPT, ["south.txt", "The south mill has 31 wheels."])
    page.get_by_label("Message to the run").press_sequentially("And the south mill?\n")
    page.locator(".version").nth(1).locator(".cite").click()
    expect(page.locator(".source-panel mark").first).to_have_text("The south mill has 31 wheels.")
    expect(page.get_by_label("Attached files").locator("li")).to_have_count(2)


def test_failed_attachment_blocks_the_start_until_it_is_removed(service, model, page_factory, monkeypatch):
    monkeypatch.setattr(overview, "MAX_FILE_BYTES", 2000)
    script_research(model, "Done.")
    page = page_factory(service)
    held_routes = []
    page.route("**/v1/uploads?name=a.txt", lambda route: held_routes.append(route))
    for name, content in (("a.txt", b"A mill"), ("large.txt", b"x" * 2001), (".env", b"KEY=1")):
        choose_file(page, "Attach files", name, content)
    expect(page.get_by_label("Uploading a.txt")).to_be_visible()
    expect(page.locator(".attachments .failed")).to_have_text([re.compile("limit of 2 kB"), re.compile("protected")])
    held_routes[0].continue_()
    page.get_by_label("Objective").press_sequentially("Mill\n")
    expect(page.get_by_role("alert")).to_contain_text("large.txt was not uploaded")
    assert service.get("/v1/runs").json() == []
    for name in ("large.txt", ".env"):
        page.get_by_label(f"Remove {name}").click()
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_label("Attached files").locator("span")).to_have_text(["a.txt"])


def test_queried_figure_shows_its_sql(service, model, page_factory):
    sql = "SELECT SUM(sacks) AS total FROM sales"

    def write_answer(request):
        label = re.findall(r"\[S\d+\]", request.text)[-1]
        return f"The total is 123 sacks {label}."

    script_research(model, write_answer, execute=[make_tool_call_reply("query_tables", sql=sql), write_answer])
    page = page_factory(service)
    choose_file(page, "Attach files", "sales.csv", b"mill,sacks\nNorth,100\nSouth,23\n")
    page.get_by_label("Objective").press_sequentially("Total\n")
    page.locator(".cite").click()
    expect(page.locator(".source-panel .derivation")).to_have_text([sql, re.compile("123")])


@pytest.mark.parametrize("location", ["directory", "web"])
def test_pdf_that_is_not_stored_is_read_again_unless_it_changed(service_factory, model, web, location):
    def publish_pdf(data):
        Path("ledger.pdf").write_bytes(data)
        web.pages["/ledger.pdf"] = data

    publish_pdf(build_ledger_pdf())
    web.results["mill"] = ["/ledger.pdf"]
    uri = "file:ledger.pdf" if location == "directory" else f"{web.url}/ledger.pdf"
    script_research(model, cite_facts(f"{uri}#page=2"))
    service = service_factory(files=["ledger.pdf"] if location == "directory" else [])
    service.wait_for_end(run := service.start_run())
    request = {"address": uri, "page": 2, "passage": FACTS[1], "spans": [FACTS[1]]}
    pdf_page = service.post(f"{run}/source-views", json=request).json()["pdf_page"]
    assert (pdf_page["number"], pdf_page["last_number"], len(pdf_page["boxes"])) == (2, 3, 1)
    publish_pdf(build_pdf([draw_text("Another file", 72, 700)] * 2))
    view = service.post(f"{run}/source-views", json=request).json()
    assert view["pdf_page"] is None and "changed" in view["pdf_error"]
    assert FACTS[1] in view["passages"][view["cited_index"]]
    assert service.post(f"{run}/source-views", json={"address": f"{web.url}/unread.pdf"}).status_code == 404
    assert web.count_requests("/unread.pdf") == 0
