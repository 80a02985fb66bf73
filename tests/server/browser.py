"""Fixtures and helpers of the browser tests. Each also fails on a script error, an alert or a cross-origin request."""

import os
from pathlib import Path

import pytest

from babyagi.sources.browser import find_browser

pytestmark = [
    pytest.mark.integration,
    pytest.mark.skipif(not find_browser() and not os.environ.get("CI"), reason="Needs the browser extra and Chromium"),
]
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
CONTRAST_RATIO_SCRIPT = """element => {
    const getLuminance = color => color.match(/[\\d.]+/g).slice(0, 3).map(channel => channel / 255)
        .map(channel => channel <= 0.04045 ? channel / 12.92 : ((channel + 0.055) / 1.055) ** 2.4)
        .reduce((sum, channel, index) => sum + channel * [0.2126, 0.7152, 0.0722][index], 0.05);
    let ancestor = element;
    while (getComputedStyle(ancestor).backgroundColor === "rgba(0, 0, 0, 0)") ancestor = ancestor.parentElement;
    return getLuminance(getComputedStyle(element).color) / getLuminance(getComputedStyle(ancestor).backgroundColor);
}"""


def expect(subject):
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect(subject)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_browser())


@pytest.fixture
def page_factory(browser):
    """A function (service, run=None, **options) that logs in and opens the page of `run`, or the start page."""
    contexts = []
    page_errors = []

    def open_page(service, run=None, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        allowed_prefixes = (service.url, f"blob:{service.url}", "file:")
        page.set_default_timeout(60_000)
        page.on("pageerror", page_errors.append)
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else page_errors.append(dialog))
        page.on("request", lambda request: request.url.startswith(allowed_prefixes) or page_errors.append(request.url))
        page.on("console", lambda message: "Content Security" in message.text and page_errors.append(message.text))
        page.goto(f"{service.url}/#token={service.token}")
        expect(page.get_by_label("Objective")).to_be_focused()
        if run:
            page.goto(f"{service.url}/#{run.removeprefix('/v1')}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert page_errors == []


def press_with_keyboard(page, name):
    """Focus the button `name` using only Tab, and press Enter."""
    expect(control := page.get_by_role("button", name=name)).to_have_count(1)
    for _ in range(60):
        if control.evaluate("control => control === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {name}")


def download_file(scope, label):
    """Click the button `label` within `scope`, a page or a locator, and return the path of the download."""
    with getattr(scope, "page", scope).expect_download() as download:
        scope.get_by_role("button", name=label).click()
    download.value.save_as(path := Path(download.value.suggested_filename).absolute())
    return path
