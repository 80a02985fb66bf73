"""Starting a table job, and its grid, in Chromium."""

import re
import threading
from dataclasses import asdict

from openpyxl import load_workbook

from babyagi import events
from babyagi.journal import Journal
from babyagi.reports import Cell, Claim, Column, Evidence
from tests.fakes.table_worker import answer_row, publish_company, script_table
from tests.server.browser import MARKUP, download_file, expect
from tests.server.browser import pytestmark as pytestmark


def locate_column(page, number):
    return page.locator(f".grid:visible td:nth-child({number})")


def test_grid_fills_sorts_and_opens_evidence(service, model, web, page_factory):
    publish_company(web, "Alder", "is based in Oslo", "employs 90 people")
    publish_company(web, "Birch", "is based in Bergen", "employs 1,200 people")
    publish_company(web, "Cedar", "employs 300 people")
    publish_company(web, "Cedar", "employs 450 people")
    release_event = threading.Event()

    def answer_when_released(request):
        assert "Birch" not in request.task or release_event.wait(60)
        return answer_row(request)

    model.responder = script_table(answer=answer_when_released)
    page = page_factory(service)
    page.get_by_label("Objective").fill("Supplier review")
    page.get_by_text("Fill a table").click()
    content = f"Supplier;Note\nCedar;{MARKUP}\nAlder;\nBirch;\n".encode()
    page.locator(".table-fields [type=file]").set_input_files({"name": "a.csv", "mimeType": "", "buffer": content})
    expect(page.locator(".table-fields")).to_contain_text("3 rows of Supplier, Note.")
    page.get_by_label("Columns").fill("Headquarters\nStaff (number)")
    page.get_by_role("button", name="Start").click()
    expect(locate_column(page, 4)).to_have_text(["Sources conflict", "90", "…"])
    expect(locate_column(page, 2).first).to_have_text(MARKUP)
    page.get_by_role("button", name="90", exact=True).click()
    expect(page.locator(".source-panel blockquote mark")).to_have_text("Alder employs 90 people.")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Staff", exact=True).click()
    expect(locate_column(page, 1)).to_have_text(["Alder", "Cedar", "Birch"])
    release_event.set()
    expect(page.locator(".version .grid")).to_be_visible()
    expect(locate_column(page, 4)).to_have_text(["90", "1200", "Sources conflict"])
    expect(page.locator("table:visible")).to_have_count(1)
    page.get_by_role("button", name="Staff", exact=True).click()
    expect(locate_column(page, 3)).to_have_text(["Bergen", "Oslo", "Not found"])
    page.get_by_role("button", name="Sources conflict").click()
    expect(page.locator(".source-panel blockquote mark")).to_have_text([re.compile("300|450")] * 2)
    page.keyboard.press("Escape")
    assert load_workbook(download_file(page, "Save as Excel")).worksheets[0]["D4"].value == 1200
    assert "Birch" in download_file(page, "Save as CSV").read_text()


def test_typed_rows_start_a_table_job_and_an_unreadable_file_is_named(service, model, web, page_factory):
    publish_company(web, "Alder", "is based in Oslo")
    model.responder = script_table()
    page = page_factory(service)
    page.get_by_text("Fill a table").click()
    page.locator(".table-fields [type=file]").set_input_files({"name": "a.xlsx", "mimeType": "", "buffer": b"PK\3\4"})
    expect(page.locator(".table-fields")).to_contain_text("a.xlsx cannot be read as a table")
    page.get_by_label("Remove a.xlsx").click()
    page.get_by_label("Rows, one per line").fill(" Alder\n\n")
    page.get_by_label("Columns").fill("Headquarters")
    page.get_by_label("Objective").press_sequentially("Review\n")
    expect(page.locator(".version td")).to_have_text(["Alder", "Oslo"])


def test_grid_of_1000_rows_renders_only_those_near_the_viewport(service, page_factory):
    def fill_row(index):
        evidence = Evidence("file:staff.txt", sentence := f"It employs {index} people.", sentence)
        cell = Cell("found", index, claim=Claim(str(index), "supported", [evidence]))
        writer.add_event(events.CellsFilled(index, {"Staff": asdict(cell)}).to_json())

    with Journal.open(service.settings.home) as journal:
        writer = journal.claim_run(journal.create_run("objective", "Staff", {"settings": {}}))
        columns = [asdict(Column("Name", is_input=True)), asdict(Column("Staff", "number"))]
        writer.add_event(events.TableDefined(columns, [{"Name": f"Firm {index}"} for index in range(1000)]).to_json())
        page = page_factory(service, f"/runs/{writer.run_id}")
        expect(page.locator(".grid-section > p")).to_have_text("1,000 rows · 1,000 pending")
        page.locator(".grid").evaluate("grid => grid.scrollIntoView()")
        page.locator(".grid").evaluate("grid => grid.scrollTo(0, grid.scrollHeight)")
        expect(last_row := page.get_by_role("row", name="Firm 999")).to_be_in_viewport()
        with writer.owner_transaction():
            for index in range(1000):
                fill_row(index)
        expect(page.locator(".grid-section > p")).to_have_text("1,000 rows · 1,000 found")
        expect(last_row).to_be_in_viewport()
        assert page.locator(".grid tr").count() < 50
        last_row.get_by_role("button").click()
        expect(page.locator(".source-panel mark")).to_have_text("It employs 999 people.")
        page.get_by_role("button", name="Staff").dblclick()
        expect(locate_column(page, 1).first).to_have_text("Firm 999")
        writer.release_lock()
