"""The assistant view in a browser."""

import re
import threading

import pytest

from tests.fakes.model import FakeReply
from tests.server.browser import expect
from tests.server.browser import pytestmark as pytestmark
from tests.server.http_helpers import ConversationClient, wrap_program

START_OBJECTIVE = wrap_program("start_objective('Compare tipping customs')\nfinal_answer('It is started.')")


@pytest.fixture
def open_assistant(page_factory):
    def open_view(service, conversation=None):
        page = page_factory(service)
        page.goto(f"{service.url}/#/assistant" + (f"/{conversation.id}" if conversation else ""))
        expect(get_message_input(page)).to_be_visible()
        return page

    return open_view


def get_message_input(page):
    return page.get_by_label("Message to the assistant")


def send_message(page, text):
    get_message_input(page).fill(text)
    get_message_input(page).press("Enter")


def test_message_is_kept_while_the_service_is_down(service, model, open_assistant):
    page = open_assistant(service, ConversationClient(service))
    page.route("**/v1/**", lambda route: route.abort())
    send_message(page, "What time is it?")
    expect(page.get_by_text("cannot be reached").first).to_be_visible()
    expect(get_message_input(page)).to_have_value("What time is it?")
    expect(page.get_by_role("button", name="Go on")).to_have_count(0)
    page.unroute("**/v1/**")
    get_message_input(page).press("Enter")
    expect(page.get_by_role("log")).to_have_text("What time is it?Hello.")
    expect(get_message_input(page)).to_have_value("")


def test_reply_arrives_after_a_failed_poll_and_is_not_requested_twice(service, model, open_assistant):
    request_event, reply_event = threading.Event(), threading.Event()
    model.responder = lambda request: request_event.set() or (reply_event.wait(60) and "At last.")
    page = open_assistant(service)
    send_message(page, "Think")
    expect(page.get_by_text("Working…")).to_be_visible()
    while not request_event.is_set():
        page.wait_for_timeout(50)
    page.reload()
    expect(page.get_by_text("Working…")).to_be_visible()
    page.route("**/v1/conversations/*", lambda route: route.abort())
    expect(page.get_by_text("cannot be reached").first).to_be_visible()
    page.unroute("**/v1/conversations/*")
    reply_event.set()
    expect(page.get_by_role("log")).to_have_text("ThinkAt last.")
    expect(page.get_by_text("Working…")).to_have_count(0)
    expect(get_message_input(page)).to_have_value("")


def test_typing_leaves_an_approval_open_and_the_started_run_is_linked(service, model, open_assistant):
    model.script = [START_OBJECTIVE]
    page = open_assistant(service)
    send_message(page, "Research tipping")
    expect(page.get_by_role("heading", name="Allow start_objective?")).to_be_visible()
    send_message(page, "Yes please")
    expect(page.get_by_role("status")).to_contain_text("Allow or refuse")
    page.get_by_role("button", name="Allow", exact=True).click()
    expect(page.get_by_role("log")).to_contain_text("It is started.")
    page.get_by_role("log").get_by_role("link", name="Compare tipping customs").click()
    expect(page.locator("h1")).to_have_text("Compare tipping customs")
    page.go_back()
    expect(get_message_input(page)).to_have_value("Yes please")


def test_next_approval_is_disabled_when_it_appears(service, model, open_assistant):
    model.script = [wrap_program("start_objective('First')\nstart_objective('Second')")]
    (conversation := ConversationClient(service)).send_message()
    page = open_assistant(service, conversation)
    page.get_by_role("button", name="Allow", exact=True).click()
    page.wait_for_function("() => document.querySelector('fieldset:disabled')?.textContent.includes('Second')")
    expect(page.get_by_role("button", name="Allow", exact=True)).to_be_enabled()


def test_waiting_conversation_is_listed_as_waiting_and_opens_at_its_end(service, model, open_assistant):
    model.script = ["A line.\n\n" * 80, START_OBJECTIVE]
    conversation = ConversationClient(service)
    conversation.send_message()
    conversation.send_message()
    page = open_assistant(service, conversation)
    page.reload()
    expect(page.get_by_role("navigation", name="Runs")).to_contain_text("Waiting for you")
    expect(page.get_by_role("button", name="Allow", exact=True)).to_be_in_viewport()


def test_reached_budget_asks_for_a_higher_one(service, model, open_assistant):
    page = open_assistant(service, ConversationClient(service, budget=0.000001))
    send_message(page, "Hi")
    page.get_by_role("button", name="Go on").click()
    page.get_by_role("dialog").get_by_label("Budget").fill("0.5")
    page.keyboard.press("Enter")
    expect(page.get_by_role("log")).to_have_text("HiHello.")
    expect(page.locator(".assistant")).to_contain_text("of $0.50")


def test_dropped_streams_are_reported_and_can_be_stopped(service, model, open_assistant):
    model.responder = lambda request: FakeReply("", ending="drop")
    page = open_assistant(service)
    send_message(page, "Hi")
    expect(page.locator(".assistant")).to_contain_text(re.compile("failed .* to try again"))
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("button", name="Go on")).to_be_visible()
    model.responder = lambda request: "Hello."
    page.get_by_role("button", name="Go on").click()
    expect(page.get_by_role("log")).to_have_text("HiHello.")


def test_answer_cites_an_attached_file(service, model, open_assistant):
    notes = b"The lighthouse was built in 1871. The harbour holds 240 boats."
    model.script = [wrap_program('print(search_files("harbour"))'), "The harbour holds 240 boats. [S1]"]
    page = open_assistant(service)
    page.locator("[type=file]").set_input_files({"name": "notes.txt", "mimeType": "text/plain", "buffer": notes})
    send_message(page, "How many boats?")
    page.get_by_role("log").locator(".cite").click()
    expect(page.get_by_role("dialog").locator("mark").first).to_have_text("The harbour holds 240 boats.")
    assert "notes.txt" in model.requests[0].text
    page.reload()
    expect(page.get_by_role("list", name="Attached files")).to_contain_text("notes.txt")
