"""The User-Agent, connection limit, Retry-After and robots.txt, against a loopback server that counts as public."""

import asyncio
import email.utils
import threading
import time

import pytest

from babyagi.errors import SettingsError, ToolError
from babyagi.settings import Settings
from babyagi.sources.fetcher import Fetcher, parse_retry_after
from babyagi.sources.politeness import MAX_CONNECTIONS_PER_HOST
from tests.fakes.web import WebResponse, make_article, make_redirect

FACT = "The Aurora costs 4,200 euros."
ROBOTS_TXT = "User-agent: *\nDisallow: /\n\nUser-agent: babyagi-chroma\nDisallow: /private\nAllow: /private/open$"


@pytest.fixture(autouse=True)
def public_loopback(web, monkeypatch):
    monkeypatch.setattr("babyagi.sources.fetcher.is_public_ip", lambda ip: ip == "127.0.0.1")
    web.pages |= dict.fromkeys(["/a", "/private/a", "/private/open"], make_article("Prices", FACT))


def get_paths(web):
    return [request.path for request in web.requests]


async def test_user_agent_has_the_contact_for_pages_and_searches(web, open_harness):
    web.results["aurora"] = ["/a"]
    async with open_harness(contact="Research desk desk@example.org") as harness:
        await harness.call_tool("web_search", "Aurora")
    expected_header = "Mozilla/5.0 (compatible; babyagi-chroma; Research desk desk@example.org)"
    assert [request.headers["User-Agent"] for request in web.requests] == [expected_header] * 2


@pytest.mark.parametrize("contact", ["a@example.org\r\nX-Other: 1", "nobody", "Jürgen j@example.org"])
def test_invalid_contact_is_rejected(contact):
    with pytest.raises(SettingsError, match="email address or a URL"):
        Settings.load(contact=contact)


async def test_robots_txt_applies_to_redirects_but_not_to_the_user_urls(web, open_harness):
    web.pages |= {"/robots.txt": ROBOTS_TXT, "/hop": make_redirect("/private/a"), "/given": make_redirect("/private/a")}
    async with open_harness(allow_hosts=[]) as harness:
        await asyncio.gather(*(harness.sources.read_document(web.url + path) for path in ("/a", "/private/open")))
        for path in ("/private/a", "/hop"):
            with pytest.raises(ToolError, match=r"robots\.txt disallows"):
                await harness.sources.read_document(web.url + path)
        assert web.count_requests("/private/a") == 0
        harness.sources.add_user_text(f"Read {web.url}/given and {web.url}/hop")
        for path in ("/given", "/hop"):
            assert FACT in await harness.call_tool("read_page", web.url + path)
    assert get_paths(web)[0] == "/robots.txt" and web.count_requests("/robots.txt") == 1


async def test_allow_listed_host_is_exempt(web, harness):
    web.pages |= {"/robots.txt": ROBOTS_TXT, "/busy": WebResponse(status=429, headers={"Retry-After": "60"})}
    with pytest.raises(ToolError, match="429"):
        await harness.sources.read_document(f"{web.url}/busy")
    await harness.sources.read_document(f"http://wiki.test:{web.server_port}/private/a")
    await harness.sources.read_document(f"{web.url}/a")
    assert get_paths(web) == ["/busy", "/private/a", "/a"]


@pytest.mark.parametrize("status", [200, 404, 403])
async def test_robots_txt_shares_the_page_connection(web, monkeypatch, status):
    monkeypatch.setattr(web.RequestHandlerClass, "protocol_version", "HTTP/1.1")
    web.pages["/robots.txt"] = WebResponse("# No rules", status)
    await Fetcher(proxies={}).get(f"{web.url}/a", obey_robots=True)
    assert get_paths(web) == ["/robots.txt", "/a"] and len({request.client_port for request in web.requests}) == 1


async def test_unavailable_robots_txt_defers_the_page(web, open_harness, monkeypatch):
    monkeypatch.setattr("babyagi.sources.politeness.ROBOTS_FAILURE_TTL_SECONDS", 0)
    web.pages["/robots.txt"] = WebResponse(status=503)
    async with open_harness(allow_hosts=[]) as harness:
        for _ in range(3):
            with pytest.raises(ToolError, match=r"robots\.txt could not be read.*503"):
                await harness.sources.read_document(f"{web.url}/a")
        assert web.count_requests("/a") == 0
        del web.pages["/robots.txt"]
        assert FACT in await harness.call_tool("read_page", f"{web.url}/a")


async def test_connections_to_one_host_are_limited(web):
    barrier = threading.Barrier(MAX_CONNECTIONS_PER_HOST)
    active_requests = []
    active_counts = []

    def serve_page(request):
        active_requests.append(request)
        barrier.wait(10)
        time.sleep(0.02)
        active_counts.append(len(active_requests))
        active_requests.remove(request)
        return "Text."

    web.pages |= {"/page": serve_page, "/hop": make_redirect("/page")}
    fetcher = Fetcher(proxies={})
    await asyncio.gather(*(fetcher.get(f"{web.url}/hop", obey_robots=True) for _ in range(30)))
    assert max(active_counts) == MAX_CONNECTIONS_PER_HOST


async def test_retry_after_delays_or_defers_every_page_of_the_host(web, open_harness):
    web.pages |= {f"/{delay}": WebResponse(status=429, headers={"Retry-After": delay}) for delay in ("1", "60")}
    async with open_harness(allow_hosts=[]) as harness:
        start_time = time.monotonic()
        for path in ("/1", "/60"):
            with pytest.raises(ToolError, match="429"):
                await harness.sources.read_document(web.url + path)
        assert time.monotonic() - start_time >= 1
        for path in ("/60", "/a"):
            with pytest.raises(ToolError, match="asked for no requests"):
                await harness.sources.read_document(web.url + path)
    assert get_paths(web) == ["/robots.txt", "/1", "/60"]


def test_retry_after_is_seconds_or_a_date():
    assert parse_retry_after(email.utils.formatdate(time.time() + 100, usegmt=True)) == pytest.approx(100, abs=5)
    assert [parse_retry_after(value) for value in ("7", "", "soon", "-1")] == [7, None, None, None]


async def test_bot_check_header_fails_the_read_without_a_retry(web, harness):
    web.pages["/a"] = WebResponse(make_article("Wait", "One moment."), 202, {"x-amzn-waf-action": "challenge"})
    for _ in range(2):
        with pytest.raises(ToolError, match="bot check"):
            await harness.sources.read_document(f"{web.url}/a")
    assert len(web.requests) == 1
