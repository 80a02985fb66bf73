"""The streamed report, its thread of versions and its exports, in Chromium."""

import re
import threading
import zipfile

import pytest

from tests.fakes.model import FakeReply
from tests.fakes.researcher import publish_town_pages, reply_as_researcher
from tests.server.browser import download_file, expect
from tests.server.browser import pytestmark as pytestmark
from tests.server.scenarios import BlockedTasks


def replace_writer(model, write):
    responder = model.responder
    model.responder = lambda request: write(request) if request.role == "write" else responder(request)


@pytest.mark.parametrize("use_subprocess", [False, True], ids=["thread", "runner process"])
def test_report_streams_before_it_is_complete(service_factory, model, page_factory, use_subprocess):
    BlockedTasks(model, "BC")
    replace_writer(model, lambda request: FakeReply("## Mills\n\nThe **first** line.\n\nThe sec", ending="stall"))
    service = service_factory(use_subprocess=use_subprocess)
    page = page_factory(service, run := service.start_run())
    expect(page.locator(".draft strong")).to_have_text("first")
    assert service.get(run).json()["reports"] == 0
    text_event = next(event for _, event in service.stream_events(run) if event["type"] == "text")
    assert text_event["offset"] == 0 and "The **first** line." in text_event["text"]
    page.reload()
    expect(page.locator(".draft h2")).to_have_text("Mills")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator(".pill")).to_have_text("Stopped")
    expect(page.locator(".draft")).to_have_count(0)


def test_versions_keep_their_status_and_cost_after_a_resume_at_a_limit(service, model, web, page_factory):
    objective, _ = publish_town_pages(web, ["Towna", "Townb"], ["Townc"])
    model.responder = reply_as_researcher
    page = page_factory(service, run := service.start_run(objective, max_tasks=1))
    expect(page.locator(".pill")).to_have_text("Stopped early")
    response = service.post(f"{run}/resume")
    assert response.status_code == 409 and "higher max_tasks" in response.json()["detail"]
    page.get_by_role("button", name="Resume").click()
    expect(limit_input := page.get_by_label("Most tasks")).to_be_focused()
    expect(limit_input).to_have_value("2")
    limit_input.fill("1")
    assert limit_input.evaluate("input => input.validationMessage") == "Enter more than 1."
    limit_input.fill("9")
    page.get_by_role("button", name="Go on").click()
    expect(page.locator(".pill")).to_have_text("Finished")
    replace_writer(model, lambda request: "Three towns have bridges.")
    page.get_by_label("Message to the run").press_sequentially("Make it shorter\n")
    expected_summaries = ["Stopped early: the limit of 1 task", "Version 2Finished", "Revision of version 2"]
    expect(summaries := page.locator(".version > details > summary")).to_contain_text(expected_summaries)
    expect(page.locator(".version").last.locator(".question")).to_have_text("Make it shorter")
    expect(page.locator(".version > details[open]")).to_have_count(1)
    shown_costs = [float(re.search(r"\$([\d.]+)", text)[1]) for text in summaries.all_text_contents()]
    assert 0 < shown_costs[0] < shown_costs[1] and "from the start" in summaries.nth(1).text_content()
    assert sum(shown_costs[1:]) == pytest.approx(service.wait_for_end(run)["cost"], abs=1e-4)
    summaries.first.click()
    saved_text = download_file(page.locator(".version").first, "Save as HTML").read_text()
    assert "the limit of 1 task" in saved_text and "objective is met" not in saved_text


@pytest.mark.parametrize("stage", ["first plan", "tasks"])
def test_run_at_the_budget_of_the_service_says_how_to_go_on(service_factory, model, web, page_factory, stage):
    objective, _ = publish_town_pages(web, [f"Town{letter}" for letter in "abcdefghij"], ["Townk"])
    model.responder = reply_as_researcher
    budget = 0.00001 if stage == "first plan" else 0.004
    service = service_factory(budget=budget)
    page = page_factory(service, run := service.start_run(objective))
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("dialog")).to_contain_text("Start it with a higher --budget")
    expect(page.get_by_role("button", name="Go on")).to_have_count(0)
    assert service.post(f"{run}/resume").status_code == 409
    service.stop()
    second_service = service_factory(budget=1)
    assert second_service.get(run).json()["limits"]["budget"] == budget
    second_service.post(f"{run}/resume", json={"budget": 1}).raise_for_status()
    assert second_service.wait_for_end(run)["status"] == "finished"


def test_every_format_is_saved_with_one_click(service, model, web, page_factory):
    objective, _ = publish_town_pages(web, ["Towna"], ["Townb"])
    model.responder = reply_as_researcher
    page = page_factory(service, service.start_run(objective))
    labels = {"pdf": "PDF", "docx": "Word", "html": "HTML", "md": "Markdown", "json": "JSON", "bib": "BibTeX"}
    expect(page.locator(".exports [aria-label]")).to_have_text(list(labels.values()))
    paths = {suffix: download_file(page, f"Save as {label}") for suffix, label in labels.items()}
    assert all(path.suffix == f".{suffix}" and "towna" in path.stem.lower() for suffix, path in paths.items())
    assert paths["pdf"].read_bytes().startswith(b"%PDF") and zipfile.is_zipfile(paths["docx"])


def test_message_during_writing_is_shown_as_a_follow_up(service, model, page_factory):
    BlockedTasks(model, "BC")
    release_event = threading.Event()
    replace_writer(model, lambda request: release_event.wait(60) and "All done.")
    page = page_factory(service, service.start_run())
    expect(page.get_by_role("status").first).to_contain_text("Writing the report")
    page.get_by_placeholder("Ask a follow-up").press_sequentially("And D?\n")
    expect(page.locator(".unread-message")).to_have_text("And D?This follow-up is answered after the report.")
    expect(page.locator(".toast")).to_have_count(0)
    release_event.set()
    expect(page.locator(".version .question")).to_have_text("And D?")
    expect(page.locator(".unread-message")).to_have_count(0)


def test_follow_up_that_a_full_service_refuses_stays_in_the_form(service_factory, model, page_factory):
    BlockedTasks(model, "B")
    service = service_factory(max_runs=1)
    service.wait_for_end(run := service.start_run())
    scenario = BlockedTasks(model, "A")
    other_run = service.start_run("Other")
    page = page_factory(service, run)
    (message_input := page.get_by_label("Message to the run")).press_sequentially("First?\n")
    expect(page.get_by_role("alert")).to_contain_text("limit of 1 runs")
    expect(message_input).to_have_value("First?")
    scenario.release_event.set()
    service.wait_for_end(other_run)
    message_input.fill("Second?")
    message_input.press("Enter")
    expect(page.locator(".version")).to_have_count(2)
    expect(page.locator(".question")).to_have_text(["Second?"])
