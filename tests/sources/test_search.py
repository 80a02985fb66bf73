import asyncio
import datetime
import time
import traceback
from dataclasses import replace

import pytest

from babyagi.errors import SettingsError, ToolError
from babyagi.events import Notice
from babyagi.sources.search.keyless import KeylessEngine
from tests.fakes.web import SERPAPI_KEY, WebResponse

pytestmark = pytest.mark.usefixtures("keyless_terms")


async def search_paths(harness, query, **options):
    return [hit_template.address.rpartition("/")[2] for hit_template in await harness.sources.search(query, **options)]


async def test_transient_errors_are_retried_as_one_search(web, harness):
    web.results["pumps"] = ["/a", "/a#again", "javascript:alert(1)", "/b"]
    web.search_faults = [WebResponse({"error": "Slow down"}, 429), WebResponse("<html>Gateway", 502)]
    assert await search_paths(harness, "pumps") == ["a", "b"]
    assert harness.run.budget.settled_spend.searches == 1


@pytest.mark.parametrize(
    "fault_response",
    [
        WebResponse({"error": f"Trouble with {SERPAPI_KEY}"}, 500),
        WebResponse({"search_metadata": {"status": "Error"}, "error": "Failed"}, 503),
        WebResponse("<html>Sign in to this network</html>"),
        WebResponse("", headers={"Content-Length": "99"}),
    ],
)
async def test_failed_search_raises_without_the_key_and_is_not_cached(web, harness, fault_response):
    web.results["pumps"] = ["/a"]
    web.search_faults = [fault_response] * 3
    with pytest.raises(ToolError, match=r"SerpAPI failed.*says nothing about what exists") as exc_info:
        await harness.call_tool("web_search", "pumps")
    assert SERPAPI_KEY not in "".join(traceback.format_exception(exc_info.value))
    assert await search_paths(harness, "pumps") == ["a"]


async def test_the_key_stays_out_of_debug_logs(harness, caplog):
    caplog.set_level("DEBUG")
    await harness.call_tool("web_search", "pumps")
    assert "q=pumps" in caplog.text
    assert SERPAPI_KEY not in caplog.text


async def test_serpapi_request_times_out(web, harness, monkeypatch):
    monkeypatch.setattr("babyagi.sources.search.client.SEARCH_TIMEOUT_SECONDS", 0.03)
    web.pages["/search"] = lambda _: web.closing.wait() and ""
    with pytest.raises(ToolError, match="no answer"):
        await harness.call_tool("web_search", "pumps")


async def test_invalid_key_raises_settings_error(web, open_harness):
    async with open_harness(serpapi_api_key="wrong-key-0123456789") as harness:
        with pytest.raises(SettingsError, match="SERPAPI_API_KEY") as exc_info:
            await harness.call_tool("web_search", "pumps")
    assert "wrong-key" not in str(exc_info.value)
    assert len(web.searches) == 1


async def test_exhausted_quota_falls_back_to_keyless_with_a_notice(web, harness, keyless_terms):
    keyless_terms += ["pumps", "roofs"]
    web.search_faults = [WebResponse({"error": "Your account has run out of searches."}, 429)]
    assert await search_paths(harness, "pumps") + await search_paths(harness, "roofs") == ["pumps", "roofs"]
    assert web.searches == ["pumps"]
    assert [event.text for event in harness.events if isinstance(event, Notice)] == [
        "SerpAPI gives no more searches (Your account has run out of searches).",
        "Searching with keyless search in place of SerpAPI.",
    ]


async def test_hourly_limit_falls_back_to_keyless(web, harness, keyless_terms):
    keyless_terms += ["pumps", "roofs"]
    web.search_faults = [WebResponse({"error": f"Account {SERPAPI_KEY} has been throttled."}, 429)] * 6
    assert await search_paths(harness, "pumps") + await search_paths(harness, "roofs") == ["pumps", "roofs"]
    notice = " ".join(event.text for event in harness.events if isinstance(event, Notice))
    assert "keyless" in notice and SERPAPI_KEY not in notice and "roofs" not in web.searches


async def test_keyless_timeout_raises_instead_of_returning_no_hits(web, open_harness, monkeypatch):
    monkeypatch.setattr("babyagi.sources.search.keyless.SEARCH_TIMEOUT_SECONDS", 1)
    original_handler = web.pages["/ddg"]
    web.pages["/ddg"] = lambda request: (
        web.closing.wait() and "" if "pumps" in request.query["q"] else original_handler(request)
    )
    async with open_harness(serpapi_api_key=None) as harness:
        with pytest.raises(ToolError, match="no answer"):
            await harness.call_tool("web_search", "pumps")


async def test_keyless_distinguishes_no_hits_from_blocking(web, open_harness):
    async with open_harness(serpapi_api_key=None) as harness:
        assert "No results" in await harness.call_tool("web_search", "pumps")
        web.pages["/ddg"] = WebResponse("Are you a robot?", 202)
        with pytest.raises(ToolError, match="refuse requests"):
            await harness.call_tool("web_search", "roofs")


async def test_keyless_searches_are_rate_limited(web, open_harness, keyless_terms, monkeypatch):
    monkeypatch.setattr(KeylessEngine, "traits", replace(KeylessEngine.traits, min_interval_seconds=0.1, burst_size=2))
    async with open_harness(serpapi_api_key=None) as harness:
        start_time = time.monotonic()
        await asyncio.gather(*(search_paths(harness, f"weather {index}") for index in range(4)))
    assert time.monotonic() - start_time >= 0.19


async def test_an_answer_box_is_shown_and_citable(web, harness):
    answer_box = {"title": "Marathon", "answer": "42.195 km", "link": f"{web.url}/m"}
    web.search_faults = [WebResponse({"search_metadata": {"status": "Success"}, "answer_box": [answer_box]})]
    assert f"Source: {web.url}/m | Marathon\n42.195 km" in await harness.call_tool("web_search", "How long is it?")
    assert (await harness.sources.get_document(f"{web.url}/m")).passages[0].text == "42.195 km"


async def test_preferred_sites_come_first_and_hits_are_dated(web, open_harness):
    web.results["pumps"] = ["http://a.test/a", {"link": "http://b.test/b", "date": "2 days ago"}, "http://c.test/c"]
    async with open_harness(sites="+b.test,-c.test") as harness:
        assert await search_paths(harness, "pumps") == ["b", "a"]
        date = (await harness.sources.search("pumps"))[0].date
    assert date == str(datetime.date.today() - datetime.timedelta(days=2))
    assert web.searches == ["pumps -site:c.test"]


async def test_searxng_returns_hits_and_reports_errors(web, open_harness):
    web.results["pumps"] = ["/a"]
    async with open_harness(searxng_url=web.searxng_url, allow_hosts=[]) as harness:
        harness.sources.access.set_policy(
            harness.sources.access.policy.restrict(since=datetime.date.today() - datetime.timedelta(days=3))
        )
        assert await search_paths(harness, "pumps") == ["a"]
        assert web.requests[0].query == {"q": "pumps", "format": "json", "time_range": "week"}
        assert await search_paths(harness, "nothing") == []
        web.search_faults = [WebResponse({"results": [], "unresponsive_engines": [["google", "CAPTCHA"]]})] * 3
        with pytest.raises(ToolError, match="did not answer"):
            await search_paths(harness, "roofs")
        web.search_faults = [WebResponse(status=403)]
        with pytest.raises(SettingsError, match=r"search\.formats"):
            await search_paths(harness, "roofs")


async def test_scholarly_abstracts_are_citable_without_a_fetch(web, harness):
    abstract = "In the trial the drug cut the risk by 12%."
    web.papers["metformin"] = [
        {
            "link": f"/{index}",
            "title": f"Trial {index}",
            "abstract": abstract,
            "date": "2025-02-01",
            "journal": "Ageing",
        }
        for index in range(7)
    ]
    harness.sources.access.set_policy(harness.sources.access.policy.restrict(since="2024"))
    output = await harness.call_tool("web_search", "Does metformin work?", scholarly=True)
    assert f"Source: {web.url}/0 | Trial 0 | Ageing | 2025-02-01\n{abstract}" in output
    assert f"Source: {web.url}/6" not in output
    assert f"Source: {web.url}/6" in await harness.call_tool("web_search", "Does metformin work?", scholarly=True)
    assert (await harness.sources.get_document(f"{web.url}/0")).publisher == "Ageing"
    assert [request.query["filter"] for request in web.requests] == [
        "is_retracted:false,from_publication_date:2024-01-01"
    ]


async def test_openalex_gets_its_key_in_a_header(web, open_harness):
    async with open_harness(openalex_api_key="papers-0123456789") as harness:
        await search_paths(harness, "metformin", scholarly=True)
    assert web.requests[0].headers["Authorization"] == "Bearer papers-0123456789"


async def test_exhausted_openalex_quota_falls_back_to_web_search(web, harness):
    web.results["metformin"] = ["/a"]
    web.search_faults = [WebResponse({"error": "Rate limit exceeded"}, 429)] * 3
    for query in ("metformin", "metformin dose"):
        assert await search_paths(harness, query, scholarly=True) == ["a"]
    assert [request.path for request in web.requests] == ["/openalex/works"] * 3 + ["/search"] * 2
    assert ["OPENALEX_API_KEY" in event.text for event in harness.events if isinstance(event, Notice)] == [True]


async def test_searxng_rate_limit_error_names_the_limiter(web, open_harness):
    web.search_faults = [WebResponse(status=429)] * 3
    async with open_harness(searxng_url=web.searxng_url) as harness:
        with pytest.raises(ToolError, match="limiter"):
            await search_paths(harness, "roofs")
