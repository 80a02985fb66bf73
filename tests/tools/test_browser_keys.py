import contextlib
import os

import psutil
import pytest

from babyagi.sources.browser import find_browser
from tests.fakes.model import API_KEY, make_tool_call_reply
from tests.fakes.web import WebResponse
from tests.tools.helpers import run_tool_calls


@pytest.mark.integration
@pytest.mark.skipif(not find_browser() and not os.environ.get("CI"), reason="Needs the browser extra and Chromium")
def test_browser_and_driver_do_not_inherit_api_keys(model, web):
    existing_processes = set(psutil.Process().children(recursive=True))
    environments = {}

    def serve_script(request):
        for child in set(psutil.Process().children(recursive=True)) - existing_processes:
            with contextlib.suppress(psutil.Error):
                environments[" ".join(child.cmdline())] = child.environ()
        return WebResponse("document.body.innerText = 'It is drawn.'", headers={"Content-Type": "text/javascript"})

    web.pages["/app"] = "<html><body><div id='root'></div><script src='/app.js'></script></body></html>"
    web.pages["/app.js"] = serve_script
    assert "It is drawn." in run_tool_calls(model, make_tool_call_reply("read_page", url=f"{web.url}/app"))[0]
    assert (
        any("run-driver" in command and "PATH" in variables for command, variables in environments.items())
        and len(environments) > 1
    )
    assert not any({API_KEY, web.env["SERPAPI_API_KEY"]} & {*variables.values()} for variables in environments.values())
