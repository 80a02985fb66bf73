import asyncio
from dataclasses import replace
from functools import partial

import pytest

from babyagi.sources.search.keyless import KeylessEngine
from tests.sources.harness import open_source_harness


@pytest.fixture
def open_harness(web, tmp_path, monkeypatch):
    monkeypatch.setattr("babyagi.sources.search.pacing.RETRY_DELAYS_SECONDS", (0, 0))
    monkeypatch.setattr("babyagi.sources.browser.BROWSER_EXECUTABLES", ())
    return partial(open_source_harness, web, tmp_path)


@pytest.fixture
async def harness(open_harness):
    # A run must be closed by the task that opened it, but fixture setup and teardown run in different tasks.
    harness_future = asyncio.Future()
    teardown_event = asyncio.Event()

    async def keep_harness_open():
        async with open_harness() as harness:
            harness_future.set_result(harness)
            await teardown_event.wait()

    owner_task = asyncio.create_task(keep_harness_open())
    await asyncio.wait([harness_future, owner_task], return_when=asyncio.FIRST_COMPLETED)
    yield owner_task.result() if owner_task.done() else harness_future.result()
    teardown_event.set()
    await owner_task


@pytest.fixture
def keyless_terms(web, monkeypatch):
    """Restrict ddgs to one engine on loopback, which returns one hit per matching term in the returned list."""
    from ddgs.engines import ENGINES

    engine = ENGINES["text"]["duckduckgo"]
    indexed_terms = ["weather"]
    monkeypatch.setitem(ENGINES, "text", {"duckduckgo": engine})
    monkeypatch.setattr(engine, "search_url", f"{web.url}/ddg")
    monkeypatch.setattr(KeylessEngine, "traits", replace(KeylessEngine.traits, min_interval_seconds=0))
    hit_template = "<div class='result__body'><h2>Title</h2><a href='{}/{}'>Snippet</a></div>"
    web.pages["/ddg"] = lambda request: (
        "<p>Results</p>"
        + "".join(hit_template.format(web.url, word) for word in indexed_terms if word in request.query["q"])
    )
    return indexed_terms
