"""Repeated clicks, navigation, the token, the clock and deletion, in Chromium."""

import time
from pathlib import Path

from tests.fakes.model import make_tool_call_reply
from tests.fakes.researcher import publish_town_pages, reply_as_researcher
from tests.fakes.servers import wait_until
from tests.loop.reply_scripts import EMPTY_PLAN, make_plan, script_by_role
from tests.server.browser import expect
from tests.server.browser import pytestmark as pytestmark
from tests.server.scenarios import BlockedTasks, script_letter_posts

CLICK_NEXT_APPROVAL_SCRIPT = """() => {
    const firstButton = document.querySelector(".approval .primary");
    const timer = setInterval(() => {
        const button = document.querySelector(".approval .primary");
        if (!button || button === firstButton) return;
        clearInterval(timer);
        button.click();
        window.hasClickedAgain = true;
    }, 50);
}"""


def get_center(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_repeated_start_creates_one_run(service, model, page_factory):
    BlockedTasks(model, "B")
    page = page_factory(service)
    page.get_by_label("Objective").fill("Letters")
    page.route("**/v1/runs", lambda route: (route.fetch(), route.abort()), times=1)  # The response is lost.
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    held_routes = []
    page.route("**/v1/runs/*", lambda route: held_routes.append(route), times=1)  # The form stays on screen.
    start_position = get_center(page.get_by_role("button", name="Start"))
    page.mouse.dblclick(*start_position, delay=50)
    wait_until(lambda: page.evaluate("true") and held_routes)
    page.mouse.click(*start_position)
    held_routes[0].continue_()
    expect(page.locator(".pill")).to_have_text("Finished")
    assert len(service.get("/v1/runs").json()) == 1


def test_second_click_does_not_allow_the_next_action(service_factory, model, page_factory):
    tool_settings = script_letter_posts(model)
    tasks = [{"name": name, "offline": True, "tools": ["letters"]} for name in "AB"]

    def post_letter(request):
        has_posted = any(message["role"] == "tool" for message in request.messages)
        return "Posted." if has_posted else make_tool_call_reply("post_letter", text=f'Dear "{request.task}",\nhello.')

    model.responder = script_by_role(plan=[make_plan(*tasks), EMPTY_PLAN], execute=post_letter, write="Done.")
    service = service_factory(**tool_settings)
    page = page_factory(service, run := service.start_run())
    expect(page.locator(".approval dt")).to_have_text("text")
    first_text = page.locator(".approval dd").inner_text()
    assert first_text in ('Dear "A",\nhello.', 'Dear "B",\nhello.')
    expect(allow_button := page.get_by_role("button", name="Allow", exact=True)).to_be_enabled()
    page.evaluate(CLICK_NEXT_APPROVAL_SCRIPT)
    allow_button.click()
    page.wait_for_function("() => window.hasClickedAgain")
    expect(allow_button).to_be_enabled()
    assert page.locator(".approval dd").inner_text() != first_text
    assert len(service.get(run).json()["approvals"]) == 1 and Path("posted.txt").read_text() == first_text


def test_task_card_keeps_a_click_across_updates_and_shows_a_stop(service_factory, model, page_factory):
    BlockedTasks(model, "AB")
    service = service_factory(workers=1)
    page = page_factory(service, run := service.start_run())
    expect(page.get_by_role("button", name="1 A")).to_contain_text("Running")
    page.mouse.move(*get_center(page.get_by_role("button", name="1 A")))
    page.mouse.down()
    service.post(f"{run}/tasks", json={"text": "C"})
    expect(page.get_by_role("button", name="3 C")).to_be_visible()
    page.mouse.up()
    expect(page.locator("dialog h2")).to_have_text("A")
    service.post(f"{run}/stop")
    expect(page.locator(".task small")).to_have_text(["Stopped", "Not started", "Not started"])
    expect(page.locator("dialog h2 + p")).to_have_text("Stopped")
    expect(page.locator("main .running, dialog .running")).to_have_count(0)


def test_old_link_keeps_a_valid_token_and_a_pasted_link_logs_in(service, page_factory):
    page = page_factory(service)
    page.goto(f"{service.url}/#token=old")
    expect(page.locator(".toast")).to_contain_text("out of date")
    page.reload()
    expect(page.get_by_label("Objective")).to_be_visible()
    page.evaluate("localStorage.clear()")
    page.goto(f"{service.url}/#token=old")
    expect(page.locator("h1")).to_have_text("That token was not accepted")
    page.get_by_label("Token").fill(f" {service.url}/#token={service.token} ")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Objective")).to_be_visible()


def test_drafts_survive_back(service, model, page_factory):
    BlockedTasks(model, "B")
    service.wait_for_end(service.start_run())
    page = page_factory(service)
    page.get_by_label("Objective").fill("Half a thought")
    page.get_by_label("Budget").fill("0.3")
    page.locator("[type=file]").first.set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"A"})
    page.locator("#runs a").click()
    page.get_by_label("Message to the run").fill("Half a question")
    page.go_back()
    expect(page.get_by_label("Objective")).to_have_value("Half a thought")
    expect(page.get_by_label("Budget")).to_have_value("0.3")
    expect(page.locator(".attachments span")).to_have_text("a.txt")
    page.go_forward()
    expect(page.get_by_label("Message to the run")).to_have_value("Half a question")


def test_clock_leaves_out_approvals_and_stopped_time(service_factory, model, page_factory):
    service = service_factory(**script_letter_posts(model, "one"))
    waiting_detail = service.wait_for_run(run := service.start_run(), lambda detail: detail["waiting"])
    page = page_factory(service, run)
    expected_seconds = waiting_detail["active_seconds"]
    assert expected_seconds > 0
    time.sleep(1.5)
    expect(page.locator(".elapsed")).to_have_text(f"0:{int(expected_seconds):02}")
    service.post(f"{run}/stop")
    service.wait_for_end(run)
    time.sleep(1.5)
    resume_time = time.time()
    service.post(f"{run}/resume")
    detail = service.wait_for_run(run, lambda detail: detail["waiting"])
    assert 0 < detail["active_seconds"] - expected_seconds < time.time() - resume_time + 0.5


def test_deletion_names_the_runs_that_hold_copies(service, model, web, page_factory):
    objective, _ = publish_town_pages(web, ["Towna"], ["Townb"])
    model.responder = reply_as_researcher
    service.wait_for_end(first_run := service.start_run(objective))
    service.wait_for_end(second_run := service.start_run(objective, since_last=True))
    page = page_factory(service, first_run)
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("main")).to_contain_text("Copies of its results remain in 1 other run.")
    expect(page.locator("main a")).to_have_attribute("href", f"#{second_run.removeprefix('/v1')}")
