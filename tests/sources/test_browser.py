import os

import pytest

from babyagi.sources.browser import find_browser
from tests.fakes.web import WebResponse
from tests.sources.harness import open_source_harness

PAGE_SCRIPT = """
new WebSocket(`ws://${location.host}/socket`);
new Image().src = "/image";
fetch("/post", {method: "POST"});
fetch(`http://inner.test:${location.port}/other-host`);
fetch("/prices").then(reply => reply.json()).then(prices => {
    document.getElementById("root").innerHTML = `<h1>Plans</h1><p>The Team plan costs ${prices.team} € a month.</p>`;
});
"""


@pytest.mark.integration
@pytest.mark.skipif(not find_browser() and not os.environ.get("CI"), reason="Needs the browser extra and Chromium")
async def test_javascript_page_is_rendered_under_the_network_rules(web, tmp_path):
    web.pages["/app"] = "<html><body><div id='root'></div><script src='/app.js'></script></body></html>"
    web.pages["/app.js"] = WebResponse(PAGE_SCRIPT, headers={"Content-Type": "text/javascript; charset=utf-8"})
    web.pages["/prices"] = {"team": 49}
    async with open_source_harness(web, tmp_path) as harness:
        assert "The Team plan costs 49 € a month." in await harness.call_tool("read_page", f"{web.url}/app")
    assert [request.path for request in web.requests] == ["/app", "/app.js", "/prices"]
    assert all("babyagi" in request.headers["User-Agent"] for request in web.requests)
