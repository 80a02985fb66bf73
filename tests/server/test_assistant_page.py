import os
from pathlib import Path

import pytest

from babyagi.sources.browser import find_browser
from tests.fakes.transcriber import FakeTranscriber
from tests.server.http_helpers import wrap_program

pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(not find_browser() and not os.environ.get("CI"), reason="Needs the browser extra and Chromium"),
]
MARKUP = "<img src=x onerror=alert(1)>"


def test_page_supports_dictation_and_assistant_conversation(service_factory, model):
    from playwright.sync_api import expect, sync_playwright

    transcriber = FakeTranscriber(lambda form: {"text": "Compare heat pumps"})
    service = service_factory(transcription_base_url=transcriber.url)
    errors = []
    code = f"""each = calculate("84.50 * 1.18 / 3")
save_file("bill.txt", f"{{each:.2f}} each {MARKUP}")
final_answer(f"That is **{{each:.2f}}** each, and it is saved. {MARKUP}")"""
    model.script = [
        wrap_program(code),
        wrap_program("start_objective('Compare tipping customs')"),
        "I did not start it.",
    ]
    with sync_playwright() as playwright:
        microphone_flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
        page = playwright.chromium.launch(executable_path=find_browser(), args=microphone_flags).new_page()
        expect.set_options(timeout=30_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{service.url}/#token={service.token}")
        page.get_by_role("button", name="Speak").click()
        expect(page.get_by_role("button", name="Done speaking")).to_be_visible()
        page.wait_for_timeout(1000)  # The length of the recording.
        page.get_by_role("button", name="Done speaking").click()
        expect(page.get_by_label("Objective")).to_have_value("Compare heat pumps")
        assert transcriber.requests[0]["filename"] == "speech.webm"

        page.get_by_role("link", name="Assistant", exact=True).click()
        message_input = page.get_by_label("Message to the assistant")
        expect(message_input).to_be_focused()
        page.screenshot(path="assistant-empty.png")
        message_input.fill(f"Split 84.50 and an 18% tip three ways, and save it {MARKUP}")
        message_input.press("Enter")
        expect(page.get_by_role("heading", name="Allow save_file?")).to_be_visible()
        page.reload()
        with page.expect_download() as download:
            page.get_by_role("button", name="Save", exact=True).click()
        assert Path(download.value.path()).read_text() == f"33.24 each {MARKUP}"
        expect(page.get_by_role("log")).to_contain_text(f"That is 33.24 each, and it is saved. {MARKUP}")

        message_input.fill("Research tipping")
        message_input.press("Enter")
        expect(page.get_by_role("heading", name="Allow start_objective?")).to_be_visible()
        page.get_by_text("1 program").first.click()
        page.screenshot(path="assistant.png", full_page=True)
        page.set_viewport_size({"width": 375, "height": 700})
        page.emulate_media(color_scheme="dark")
        page.screenshot(path="assistant-phone.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        page.get_by_role("button", name="Refuse").click()
        expect(page.get_by_role("log")).to_contain_text("I did not start it.")
        assert not page.locator("main img").count() and not errors and len(model.requests) == 3
    transcriber.close()
