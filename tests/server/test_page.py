"""The web page in Chromium."""

import json
import re
from pathlib import Path

import pytest

from tests.fakes.model import make_tool_call_reply
from tests.fakes.researcher import publish_town_pages, reply_as_researcher
from tests.fakes.web import make_article
from tests.loop.reply_scripts import EMPTY_PLAN, get_executed_tasks, make_plan, script_by_role
from tests.server.browser import CONTRAST_RATIO_SCRIPT, MARKUP, download_file, expect, press_with_keyboard
from tests.server.browser import pytestmark as pytestmark
from tests.server.scenarios import BlockedTasks, script_letter_posts, script_tool_calls


def test_markup_in_objective_source_and_report_is_escaped(service, model, web, page_factory):
    escaped_markup = MARKUP.replace("<", "&lt;")
    web.pages["/mill"] = make_article(f"Mills {escaped_markup}", f"The mill has 12 wheels. {escaped_markup}")
    web.results["mill"] = ["/mill"]
    reply_text = f"The mill has 12 wheels ({web.url}/mill).\n\n{MARKUP} [a](javascript:alert(3)) ![b]({web.url}/b.png)"
    tasks = make_plan({"name": f"Mill {MARKUP}", "query": "mill wheels"}, deliverable=MARKUP)
    model.responder = script_by_role(plan=[tasks, EMPTY_PLAN], execute=reply_text, write=reply_text)
    page = page_factory(service)
    assert "token" not in page.url
    page.keyboard.insert_text(f"Count the wheels {MARKUP}")
    page.keyboard.press("Enter")

    def assert_rendered_as_text(*selectors):
        for selector in selectors:
            expect(page.locator(selector).first).to_contain_text(MARKUP)
        assert page.locator("body script, main img, dialog img, article img, a[href^=javascript]").count() == 0

    assert_rendered_as_text("h1", "#runs", ".task")
    expect(page.locator(".report-body .prose > p").nth(1)).to_contain_text("<script>alert(2)</script>")
    page.locator(".cite").hover()
    expect(page.locator(".card")).to_be_visible()
    page.locator(".cite").click()
    assert_rendered_as_text("dialog h2", "dialog blockquote")
    expect(page.locator("dialog mark")).to_contain_text("The mill has 12 wheels")
    page.keyboard.press("Escape")
    page.locator(".task").click()
    expect(page.locator("dialog .source-links a")).to_have_attribute("href", f"{web.url}/mill")
    page.get_by_text("Searching for mill wheels").click()
    assert_rendered_as_text("dialog h2", "dialog .prose", "details[open] [aria-label=Result]")
    page.keyboard.press("Escape")
    saved_path = download_file(page, "Save as HTML")
    page.get_by_role("link", name="Memory").click()
    assert_rendered_as_text(".excerpt")
    page.goto(saved_path.as_uri())
    assert_rendered_as_text("header", ".references")
    expect(page.locator("article > p").nth(1)).to_contain_text("<script>alert(2)</script>")
    assert web.count_requests("/b.png") == 0


def test_run_is_controllable_by_keyboard(service_factory, model, page_factory):
    scenario = BlockedTasks(model)
    service = service_factory(workers=1)
    page = page_factory(service)
    page.keyboard.type("Letters")
    page.keyboard.press("Tab")
    page.keyboard.type("0.5\n")
    expect(page.locator(".meters")).to_contain_text("of $0.50")
    for task, change in (("2 B", "Drop"), ("4 D", "Do it next")):
        press_with_keyboard(page, task)
        press_with_keyboard(page, change)
        expect(page.get_by_role("button", name=task)).to_be_focused()
    expect(page.get_by_role("button", name="4 D")).to_contain_text("Next")
    expect(page.get_by_role("button", name="2 B")).to_contain_text("Dropped")
    page.keyboard.press("Tab")
    page.keyboard.type("E")
    press_with_keyboard(page, "Add task")
    expect(page.get_by_role("button", name="5 E")).to_be_visible()
    press_with_keyboard(page, "Stop")
    press_with_keyboard(page, "Resume")
    scenario.release_event.set()
    press_with_keyboard(page, "Go on")
    expect(page.locator(".report-body")).to_contain_text("All done.")
    assert [task for task in get_executed_tasks(model) if task != "A"] == ["D", "C", "E"]
    expect(page.locator(".pill")).to_have_text("Finished")
    page.get_by_placeholder("Ask a follow-up").press_sequentially("And F?\n")
    expect(page.locator(".question")).to_have_text("And F?")
    expect(page.locator(".pill")).to_have_text("Finished")
    press_with_keyboard(page, "Delete")
    expect(page.locator("#runs")).to_have_text("None yet.")


def test_approval_shows_control_characters_and_survives_restart(service_factory, model, page_factory):
    tool_settings = script_letter_posts(model, "one\u202eeno", "two")
    first_service = service_factory(**tool_settings)
    page = page_factory(first_service, run := first_service.start_run())
    expect(page.locator(".approval dd")).to_contain_text("one\\u202eeno")
    expect(page.locator("#runs")).to_contain_text("Waiting for you")
    expect(page).to_have_title(re.compile("^Waiting for you"))
    first_service.stop()
    expect(page.locator(".pill")).to_have_text("Reconnecting")
    second_service = service_factory(port=first_service.base_url.port, **tool_settings)
    second_service.wait_for_run(run, lambda detail: detail["waiting"])
    second_service.post(f"{run}/tell", json={"text": "Hurry"})
    expect(page.get_by_text("Guidance: Hurry")).to_be_visible()  # Proves that the page has reloaded the approval.
    page.get_by_label("Reason").fill("Wrong address")
    page.get_by_role("button", name="Refuse").click()
    expect(page.locator(".approval dd")).to_contain_text("two")
    page.get_by_role("button", name="Allow", exact=True).click()
    expect(page.locator(".pill")).to_have_text("Finished")
    assert Path("posted.txt").read_text() == "two" and "Wrong address" in model.get_requests("execute")[-1].text


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_page_and_saved_report_fit_mobile_viewport_with_sufficient_contrast(service, model, web, page_factory, scheme):
    objective, _ = publish_town_pages(web, ["Towna", "Townb"], ["Townc"])
    table = "\n\n" + "| Measurements " * 9 + "|\n" + "|---" * 9 + "|\n" + "| x " * 9 + "|"
    model.responder = script_by_role(write=lambda request: reply_as_researcher(request) + table)
    run = service.start_run(f"{objective} {'x' * 90}")
    page = page_factory(
        service, viewport={"width": 360, "height": 700}, color_scheme=scheme, is_mobile=True, has_touch=True
    )

    def assert_legible(*selectors):
        for selector in selectors:
            expect(element := page.locator(selector).first).to_be_visible()
            contrast = element.evaluate(CONTRAST_RATIO_SCRIPT)
            assert (contrast if scheme == "dark" else 1 / contrast) >= 4.5, selector
        assert page.evaluate("document.documentElement.scrollWidth") == 360

    assert_legible("h1", ".chip", ".field span")
    service.wait_for_end(run)
    page.get_by_role("button", name="Menu").tap()
    page.locator("#runs a").tap()
    assert_legible(".report-body td", ".cite", ".status", ".meters span")
    page.get_by_text("3 tasks").tap()
    assert_legible(".task small")
    page.locator(".cite").first.tap()
    assert_legible("dialog blockquote", "dialog small")
    page.get_by_role("button", name="Close").tap()
    page.goto(download_file(page, "Save as HTML").as_uri())
    assert_legible("td", ".cite", ".meta", ".rows li")


def test_page_handles_flows_downloads_and_errors(service_factory, model, page_factory):
    flow = {"inputs": ["language"], "steps": ["Say {{ text }} in {{ language }}"]}
    Path("flows.json").write_text(json.dumps({"flows": {"say": flow}}))
    script_tool_calls(model, "files", make_tool_call_reply("write_file", path="plans/a #1.txt", text="Plans"))
    service = service_factory()
    page = page_factory(service, service.start_run())
    assert download_file(page, "plans/a #1.txt").read_text() == "Plans"
    expect(page.locator(".pill")).to_have_text("Finished")

    page.get_by_role("link", name="Flows").click()
    model.responder = lambda request: request.last_text.upper()
    page.get_by_label("Text").fill("yes")
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_label("language")).to_be_focused()
    page.get_by_label("language").fill("Welsh")
    page.keyboard.press("Enter")
    expect(page.locator(".report-body")).to_have_text("SAY YES IN WELSH")
    page.goto(f"{service.url}/#/runs/none")
    expect(page.locator("h1")).to_have_text("There is no such run.")
