"""Each web search engine against its fake, and the fallbacks between them."""

import socket
import time

import pytest

from babyagi import BabyAGI
from babyagi.errors import SettingsError, ToolError
from babyagi.events import Notice
from babyagi.redaction import redact_secrets
from babyagi.sources.search.locale import detect_locale
from tests.fakes import search_apis
from tests.fakes.model import ModelRequestHandler, make_tool_call_reply
from tests.fakes.researcher import publish_town_pages, reply_as_researcher
from tests.fakes.search_apis import SEARCH_KEY
from tests.fakes.web import WebResponse, make_article, make_error_response, make_redirect
from tests.loop.reply_scripts import DONE_PLAN, make_plan, script_by_role

ENGINE_NAMES = ["searxng", "serpapi", "serper", "brave", "tavily", "exa"]
BLOCKED_RESPONSE = WebResponse("Are you a robot?", 202)

pytestmark = pytest.mark.usefixtures("keyless_terms")


@pytest.fixture
def open_engines(web, open_harness):
    def open_with_engines(*names, **overrides):
        settings = {name: value for engine in names for name, value in web.get_engine_settings(engine).items()}
        return open_harness(**{"serpapi_api_key": None} | settings | overrides)

    return open_with_engines


async def search_paths(harness, query):
    return [hit.address.rpartition("/")[2] for hit in await harness.sources.search(query)]


def get_notices(harness):
    return " ".join(event.text for event in harness.events if isinstance(event, Notice))


@pytest.mark.parametrize("name", ENGINE_NAMES)
async def test_engine_returns_hits_or_none(web, open_engines, name):
    web.results["pumps"] = [
        {"link": "/a", "title": "Pumps &amp; <strong>pipes</strong>", "date": "2026-03-04T10:00:00"}
    ]
    async with open_engines(name) as harness:
        (hit,) = await harness.sources.search("pumps")
        assert (hit.address, hit.title, hit.date) == (f"{web.url}/a", "Pumps & pipes", "2026-03-04")
        assert await harness.sources.search("roofs") == []
        assert harness.sources.tracker.describe_engines().lower() == f"searched with {name}."
    assert len(web.requests) == 2


@pytest.mark.parametrize(
    ("name", "expected_parameters"),
    [
        ("serpapi", {"q": "pumps site:a.test", "tbs": "cdr:1,cd_min:01/01/2024,cd_max:12/31/2025"}),
        ("serper", {"q": "pumps site:a.test", "tbs": "cdr:1,cd_min:01/01/2024,cd_max:12/31/2025"}),
        ("brave", {"q": "pumps site:a.test", "freshness": "2024-01-01to2025-12-31"}),
        ("tavily", {"include_domains": ["a.test"], "start_date": "2024-01-01", "end_date": "2025-12-31"}),
        ("exa", {"includeDomains": ["a.test"], "startPublishedDate": "2024-01-01T00:00:00.000Z"}),
    ],
)
async def test_sites_and_dates_are_sent_in_the_engine_format(web, open_engines, name, expected_parameters):
    async with open_engines(name, sites="a.test") as harness:
        harness.sources.access.set_policy(harness.sources.access.policy.restrict(since="2024", until="2025"))
        await harness.sources.search("pumps")
    parameters = web.requests[0].json or web.requests[0].query
    assert {key: parameters.get(key) for key in expected_parameters} == expected_parameters


@pytest.mark.parametrize("name", ENGINE_NAMES)
async def test_second_page_is_requested_only_if_the_policy_rejects_the_first(web, open_engines, name):
    web.results["pumps"] = [*(f"http://ads.test/{index}" for index in range(10)), "/a"]
    web.results["roofs"] = [f"/{index}" for index in range(15)]
    has_pages = name not in ("tavily", "exa")
    async with open_engines(name, sites="-ads.test") as harness:
        assert await search_paths(harness, "pumps") == ["a"] * has_pages
        assert len(await search_paths(harness, "roofs")) == 10
        assert len(web.searches) == harness.run.budget.settled_spend.searches == 2 + has_pages


@pytest.mark.parametrize("name", ENGINE_NAMES)
async def test_throttled_search_is_retried(web, open_engines, name):
    web.results["pumps"] = ["/a"]
    web.search_faults = [make_error_response(name, "rate")]
    async with open_engines(name) as harness:
        assert await search_paths(harness, "pumps") == ["a"]
    assert len(web.searches) == 2 and not get_notices(harness)


async def test_short_retry_after_is_awaited_and_a_long_one_selects_the_next_engine(web, open_engines):
    web.results[""] = ["/a"]
    async with open_engines("tavily", "exa") as harness:
        web.search_faults = [make_error_response("tavily", "rate", **{"Retry-After": "1"})]
        start_time = time.monotonic()
        await harness.sources.search("pumps")
        assert time.monotonic() - start_time >= 1
        web.search_faults = [make_error_response("tavily", "rate", **{"Retry-After": "60"})]
        assert await search_paths(harness, "roofs") == await search_paths(harness, "walls") == ["a"]
    assert [request.path.split("/")[1] for request in web.requests] == ["tavily"] * 3 + ["exa"] * 2


@pytest.mark.parametrize("kind", ["key", "quota"])
@pytest.mark.parametrize("name", ["serper", "brave", "tavily", "exa"])
async def test_refused_engine_is_disabled_with_a_notice(web, open_engines, keyless_terms, name, kind):
    keyless_terms += ["pumps", "roofs"]
    web.search_faults = [make_error_response(name, kind)]
    async with open_engines(name) as harness:
        assert await search_paths(harness, "pumps") + await search_paths(harness, "roofs") == ["pumps", "roofs"]
    assert web.searches == ["pumps"]
    assert (f"refused {name.upper()}_API_KEY" if kind == "key" else "gives no more searches") in get_notices(harness)
    assert redact_secrets(SEARCH_KEY) == "[key]"


@pytest.mark.parametrize("name", ["searxng", "serpapi"])
async def test_refusal_by_serpapi_or_searxng_stops_the_run(web, open_engines, name):
    web.search_faults = [make_error_response(name, "key")]
    async with open_engines(name, "tavily") as harness:
        with pytest.raises(SettingsError, match=name.upper()):
            await harness.sources.search("pumps")


@pytest.mark.parametrize("index", range(len(ENGINE_NAMES)))
async def test_first_configured_engine_is_used(open_engines, index):
    async with open_engines(*ENGINE_NAMES[index:]) as harness:
        await harness.sources.search("pumps")
        assert harness.sources.tracker.describe_engines().lower() == f"searched with {ENGINE_NAMES[index]}."


async def test_outage_of_a_configured_engine_contacts_no_other_service(web, open_engines):
    web.search_faults = [WebResponse(status=503)] * 3
    async with open_engines("serpapi") as harness:
        with pytest.raises(ToolError, match="503"):
            await harness.sources.search("pumps")
    assert {request.path for request in web.requests} == {"/search"}


async def test_key_header_is_not_sent_to_another_origin(web, open_engines):
    other_web = type(web)()
    web.pages["/brave/res/v1/web/search"] = make_redirect(f"{other_web.url}/moved")
    other_web.pages["/moved"] = {"type": "search"}
    async with open_engines("brave") as harness:
        await harness.sources.search("pumps")
    other_web.close()
    assert SEARCH_KEY in str(web.requests[0].headers) and SEARCH_KEY not in str(other_web.requests[0].headers)


@pytest.mark.parametrize("name", ["tavily", "exa"])
async def test_page_text_from_the_engine_replaces_the_fetch(web, open_engines, name):
    web.results["aurora"] = [{"link": "/a", "title": "Prices", "text": "# Aurora\n\nIt costs 4,200 euros."}, "/b"]
    web.pages["/b"] = make_article("Noise", "The Aurora is quiet.")
    async with open_engines(name) as harness:
        output = await harness.call_tool("web_search", "Aurora")
    assert "4,200" in output and "quiet" in output
    async with open_engines(name) as harness:
        assert (await harness.sources.read_document(f"{web.url}/a")).title == "Prices"
    assert (web.count_requests("/a"), web.count_requests("/b")) == (0, 1)


@pytest.mark.parametrize("scholarly", [False, True])
@pytest.mark.parametrize("name", [*ENGINE_NAMES, "keyless"])
async def test_private_query_reaches_no_engine(web, open_engines, tmp_path, name, scholarly):
    (tmp_path / "plan.txt").write_text("We will acquire Quorvanta next spring.")
    async with open_engines(*{name} - {"keyless"}, files=[tmp_path / "plan.txt"]) as harness:
        with pytest.raises(ToolError, match="was not sent"):
            await harness.call_tool("web_search", "price of Quorvanta", scholarly=scholarly)
    assert web.requests == []


@pytest.mark.parametrize(
    ("settings", "expected_region"),
    [
        ({"objective": "Wie hoch ist die Miete in Köln?"}, "de-de"),
        ({"objective": "東京の人口はどれくらいですか"}, "jp-jp"),
        ({"objective": "What is the rent in Cologne?"}, "us-en"),
        ({"objective": "Wie hoch ist die Miete?", "search_locale": "en_GB"}, "uk-en"),
    ],
)
async def test_keyless_search_uses_the_objective_locale(web, open_engines, settings, expected_region):
    async with open_engines(**settings) as harness:
        await harness.sources.search("weather")
    assert web.requests[0].query["l"] == expected_region


def test_uncertain_language_is_english():
    assert detect_locale("metformin dose") == ("en", "us")


async def test_blocked_keyless_search_falls_back_to_wikipedia_and_pauses(web, open_engines):
    web.pages["/ddg"] = BLOCKED_RESPONSE
    web.pages["/fr/w/api.php"] = lambda request: search_apis.serve_wikipedia(
        request, web.find_hits(request.query["srsearch"])
    )
    web.results["pompe"] = [{"link": "/", "title": "Pompe à eau", "snippet": '<span class="searchmatch">Pompe</span>'}]
    async with open_engines(search_locale="fr", wikipedia_url=f"{web.url}/{{language}}") as harness:
        (hit,) = await harness.sources.search("pompe")
        assert (hit.address, hit.snippet) == (f"{web.url}/fr/wiki/Pompe_%C3%A0_eau", "Pompe")
        with pytest.raises(ToolError, match=r"refuse requests.*no article matches.*says nothing about what exists"):
            await harness.sources.search("toit")
        assert harness.sources.tracker.describe_engines() == "Searched with Wikipedia."
    assert web.count_requests("/ddg") == 2  # The first query and its probe.


@pytest.fixture
def provider_searches(model, web, monkeypatch):
    """Serve OpenAI's web search tool, block keyless search, and return the list of the tool's requests."""
    requests = []
    send_reply = ModelRequestHandler.send_reply

    def send_search_or_reply(handler, request, reply):
        if not is_search(request):
            return send_reply(handler, request, reply)
        requests.append(request)
        return handler.send_json(search_apis.serve_openai_web_search(request, web.find_hits(request.last_text)))

    def is_search(request):
        return request.body.get("tools", [{}])[0].get("type") == "web_search"

    monkeypatch.setattr(ModelRequestHandler, "send_reply", send_search_or_reply)
    monkeypatch.setenv("LLM_MODEL", "gpt-6-luna")
    monkeypatch.setenv("WIKIPEDIA_URL", f"{web.url}/wikipedia")
    monkeypatch.delenv("SERPAPI_API_KEY")
    model.responder = reply_as_researcher
    web.pages["/ddg"] = BLOCKED_RESPONSE
    return requests


def test_run_with_only_an_openai_key_finds_every_fact_within_its_budget(model, web, provider_searches):
    web.pages["/wikipedia/w/api.php"] = WebResponse(status=403)
    objective, facts = publish_town_pages(web, ["Townash", "Townbirch"], ["Towncedar"])
    outcome = BabyAGI(objective=objective, budget=0.5).run()
    assert outcome.status == "finished" and all(fact in outcome.report for fact in facts), outcome.report
    assert "Searched with the web search of gpt-6-luna." in outcome.report
    assert not any("999 bridges" in request.text for request in model.requests)
    assert {source["address"] for source in outcome.sources} == {
        f"{web.url}/town{name}" for name in ("ash", "birch", "cedar")
    }
    search_dollars = 0.01 + (8000 * 0.4 + 200 * 1.6) / 1e6
    assert len(provider_searches) == 3 and outcome.cost == pytest.approx(
        model.billed_dollars + 3 * search_dollars, 0.01
    )
    assert all(request.body["max_tool_calls"] == 1 and not request.body["store"] for request in provider_searches)


def test_unaffordable_provider_search_is_skipped(web, provider_searches):
    objective, facts = publish_town_pages(web, ["Townash"])
    web.results["Townash "] = [{"link": "/townash", "title": "Townash"}]
    web.pages["/wikipedia/wiki/Townash"] = make_redirect("/townash")
    outcome = BabyAGI(objective=objective, budget=0.06).run()
    assert facts[0] in outcome.report and "Searched with Wikipedia." in outcome.report and not provider_searches


def test_web_search_with_only_a_model_and_serpapi_contacts_no_other_service(model, web, monkeypatch):
    looked_up_hosts = set()
    getaddrinfo = socket.getaddrinfo  # It resolves only loopback names.
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *args, **kwargs: looked_up_hosts.add(host) or getaddrinfo(host, *args, **kwargs),
    )
    for name in ("OPENALEX_URL", "ARXIV_URL", "EUROPE_PMC_URL", "WIKIPEDIA_URL"):
        monkeypatch.delenv(name)
    web.results["bridges"] = ["/paper"]
    web.pages["/paper"] = make_article("Bridges", "Townash has 11 bridges.")
    answer = f"Townash has 11 bridges. ({web.url}/paper)"
    search_call = make_tool_call_reply("web_search", query="bridges")
    model.responder = script_by_role(plan=[make_plan("Count"), DONE_PLAN], execute=[search_call, answer], write=answer)
    (source,) = BabyAGI(objective="Count the bridges").run().sources
    assert source["address"] == f"{web.url}/paper"
    assert looked_up_hosts <= {"127.0.0.1", b"127.0.0.1"}
