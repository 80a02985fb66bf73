"""The memory view in a browser."""

from tests.server.browser import expect
from tests.server.browser import pytestmark as pytestmark
from tests.server.scenarios import BlockedTasks


def test_search_survives_back_and_a_result_can_be_forgotten(service, model, page_factory):
    BlockedTasks(model, ["Apples", "Pears"], [])
    service.wait_for_end(service.start_run())
    page = page_factory(service)
    page.get_by_role("link", name="Memory").click()
    page.get_by_label("Search memory").fill("Pears")
    page.keyboard.press("Enter")
    page.get_by_role("article").get_by_role("link", name="Letters").first.click()
    expect(page.locator("h1")).to_have_text("Letters")
    page.go_back()
    expect(page.get_by_label("Search memory")).to_have_value("Pears")
    page.get_by_role("article").filter(has_text="Pears").get_by_role("button", name="Forget").click()
    expect(page.get_by_role("article").get_by_role("heading")).to_have_text(["Apples"])
    expect(page.get_by_role("status")).to_contain_text("Its text remains in")
    assert [memory["task"] for memory in service.get("/v1/memory").json()] == ["Apples"]
