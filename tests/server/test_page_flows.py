"""The flow form and a flow run's steps in a browser."""

import io
import json
import threading
from pathlib import Path

from PIL import Image

from tests.server.browser import MARKUP, expect
from tests.server.browser import pytestmark as pytestmark

POEM_FLOW = {
    "inputs": ["language"],
    "memory": {"tone": "plain", "counts": [1, 2]},
    "steps": [
        {"name": "draft", "prompt": "Write of {{ text }} in {{ language }}, {{ tone }}"},
        {"prompt": "Never", "when": "tone == 'never'"},
        {"name": "verses", "prompt": "Verse {{ item + 1 }}", "each": "counts"},
    ],
}


def test_flow_form_sends_values_images_and_files_and_steps_show_their_output(service_factory, model, page_factory):
    Path("flows.json").write_text(json.dumps({"flows": {"poem": POEM_FLOW}}))
    verse_event = threading.Event()

    def write_lines(request):
        assert not request.last_text.startswith("Verse") or verse_event.wait(60)
        return f"{request.last_text.strip()}\nSecond line {MARKUP}"

    model.responder = write_lines
    Image.new("RGB", (40, 40), "red").save(image := io.BytesIO(), "PNG")
    service = service_factory()
    page = page_factory(service)
    page.get_by_role("link", name="Flows").click()
    for label in ("Text (required)", "language (required)"):
        expect(page.get_by_label(label)).to_have_attribute("required", "")
    expect(page.get_by_label("tone")).to_have_value("plain")
    page.get_by_label("Text (required)").fill("rain")
    page.get_by_label("language").fill("Welsh")
    page.get_by_label("tone").fill("sad")
    page.get_by_role("link", name="Memory").click()
    expect(page.locator("h1")).to_have_text("Memory")
    page.go_back()
    expect(page.get_by_label("language")).to_have_value("Welsh")

    page.get_by_label("counts").fill("[4, 6")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("counts must be JSON")
    page.get_by_label("counts").fill("[4, 6]")
    file_input, image_input = page.locator("[type=file]").all()
    file_input.set_input_files({"name": "notes.txt", "mimeType": "text/plain", "buffer": b"Notes"})
    image_input.set_input_files({"name": "red.png", "mimeType": "image/png", "buffer": image.getvalue()})
    page.get_by_role("button", name="Run", exact=True).dblclick()

    steps = page.get_by_role("list", name="Steps").locator("> li")
    expect(steps.locator(".step-state")).to_have_text(["Done", "Skipped", "Running"])
    assert steps.first.locator(".step-output").inner_text() == f"Write of rain in Welsh, sad\nSecond line {MARKUP}"
    verse_event.set()
    expect(steps.last.locator(".step-output")).to_contain_text(["Verse 5", "Verse 7"])
    expect(page.locator(".report-body")).to_contain_text("Verse 7")
    assert "Verse 5\nSecond line" in page.locator(".report-body").inner_text()
    expect(page.get_by_role("list", name="Attached files")).to_contain_text("notes.txt")
    assert "data:image/png" in json.dumps(model.requests[0].body) and len(service.get("/v1/runs").json()) == 1
