import gzip
import itertools
import ssl
import subprocess
import tracemalloc

import pytest

from babyagi.errors import ToolError
from babyagi.sources import fetcher
from babyagi.sources.fetcher import Fetcher, HttpStatusError, UnreachableError, is_public_ip
from tests.fakes.web import WebResponse, make_redirect


def make_resolver(**names):
    async def resolve(host):
        if host.removesuffix(".test") not in names:
            raise OSError("no such name")
        return names[host.removesuffix(".test")]

    return resolve


def make_loopback_fetcher():
    return Fetcher(["127.0.0.1"], make_resolver(), proxies={})


@pytest.mark.parametrize(
    "ip_address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1"),
        *(
            "::",
            "::1",
            "fe80::1",
            "fc00::1",
            "fec0::1",
            "::ffff:10.0.0.1",
            "64:ff9b::a00:1",
            "2002:a00:1::1",
            "::10.0.0.1",
        ),
    ],
)
def test_internal_ips_are_not_public(ip_address):
    assert not is_public_ip(ip_address)


@pytest.mark.parametrize("ip_address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
def test_global_ips_are_public(ip_address):
    assert is_public_ip(ip_address)


@pytest.mark.parametrize("host", ["127.0.0.1", "inner.test"])
async def test_a_private_host_gets_no_request(web, host):
    with pytest.raises(ToolError, match=r"not a public address.*BABYAGI_ALLOW_HOSTS"):
        await Fetcher([], make_resolver(inner=["127.0.0.1"]), {}).get(f"http://{host}:{web.server_port}/")
    assert not web.requests


async def test_every_redirect_is_checked(web):
    web.pages["/out"] = make_redirect(f"http://inner.test:{web.server_port}/secret")
    fetcher = Fetcher(["site.test"], make_resolver(site=["127.0.0.1"], inner=["127.0.0.1"]), {})
    with pytest.raises(ToolError, match=r"inner\.test is not a public"):
        await fetcher.get(f"http://site.test:{web.server_port}/out")
    assert [request.path for request in web.requests] == ["/out"]


async def test_connection_is_pinned_to_the_validated_ip(web):
    """Only the fake resolver resolves this host, so a second DNS lookup by the connection would fail."""
    web.pages |= {"/a": make_redirect("/b"), "/b": "Hello"}
    site = f"site.test:{web.server_port}"
    download = await Fetcher(["127.0.0.0/8"], make_resolver(site=["127.0.0.1"]), {}).get(f"http://{site}/a")
    assert (download.url, download.data, download.truncation_reason) == (f"http://{site}/b", b"Hello", "")
    assert web.requests[-1].headers["Host"] == site


async def test_behind_a_proxy_the_destination_is_checked(web):
    web.pages["/page"] = "By proxy"
    fetcher = Fetcher([], make_resolver(inner=["127.0.0.1"]), {"http": web.url})
    assert (await fetcher.get("http://outside.test/page")).data == b"By proxy"
    for host in ["inner.test", "127.0.0.1", "intranet", "wiki.internal", "0x7f.1"]:
        with pytest.raises(ToolError):
            await fetcher.get(f"http://{host}/page")
    assert [request.headers["Host"] for request in web.requests] == ["outside.test"]


@pytest.mark.parametrize("host", ["127.0.0.1", "inner.test"])
async def test_loopback_and_bypassed_hosts_skip_the_proxy(web, stub_server_url, monkeypatch, host):
    monkeypatch.setattr("urllib.request.proxy_bypass", lambda netloc: netloc.startswith("inner.test"))
    web.pages["/page"] = "Direct"
    fetcher = Fetcher(["127.0.0.1"], make_resolver(inner=["127.0.0.1"]), {"http": stub_server_url})
    assert (await fetcher.get(f"http://{host}:{web.server_port}/page")).data == b"Direct"


async def test_cookie_persists_across_a_redirect(web):
    web.pages["/a"] = WebResponse(status=302, headers={"Location": "/b", "Set-Cookie": "seen=1"})
    web.pages["/b"] = lambda request: request.headers["Cookie"]
    assert (await make_loopback_fetcher().get(f"{web.url}/a")).data == b"seen=1"


@pytest.mark.parametrize(
    "url",
    ["file:///notes.txt", "ftp://site.test/", "http://", "http://[", "http://127.0.0.1:99999/", "http://a\0b/"],
)
async def test_invalid_urls_raise_tool_error(web, url):
    web.pages["/"] = make_redirect(url)
    for initial_url in [url, web.url]:
        with pytest.raises(ToolError):
            await make_loopback_fetcher().get(initial_url)


async def test_error_status_and_redirect_loop_raise(web):
    web.pages |= {"/no": WebResponse("Verify that you are human", 403), "/loop": make_redirect("/loop")}
    with pytest.raises(HttpStatusError, match="403 Forbidden"):
        await make_loopback_fetcher().get(f"{web.url}/no")
    with pytest.raises(ToolError, match="redirects more than"):
        await make_loopback_fetcher().get(f"{web.url}/loop")


async def test_infinite_body_is_truncated(web):
    web.pages["/"] = WebResponse(itertools.repeat(b"x" * 65536))
    download = await make_loopback_fetcher().get(web.url, max_bytes=1_000_000)
    assert len(download.data) == 1_000_000
    assert "shortened" in download.truncation_reason


async def test_a_redirects_body_is_not_read(web):
    web.pages |= {"/": WebResponse(itertools.repeat(b"x" * 65536), 302, {"Location": "/b"}), "/b": "Here"}
    assert (await make_loopback_fetcher().get(web.url, timeout=2)).data == b"Here"


async def test_max_bytes_applies_after_decompression(web):
    web.pages["/"] = WebResponse(gzip.compress(bytes(40_000_000), 1), headers={"Content-Encoding": "gzip"})
    await make_loopback_fetcher().get(web.url, max_bytes=1)
    tracemalloc.start()
    download = await make_loopback_fetcher().get(web.url, max_bytes=1_000_000)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(download.data) == 1_000_000
    assert peak_bytes < 10_000_000


async def test_download_times_out(web):
    def stream_then_stall():
        yield b"The start"
        web.closing.wait()

    web.pages |= {"/stalls": WebResponse(stream_then_stall()), "/silent": lambda _: web.closing.wait() and ""}
    download = await make_loopback_fetcher().get(f"{web.url}/stalls", timeout=0.3)
    assert download.data == b"The start"
    assert "shortened" in download.truncation_reason
    with pytest.raises(UnreachableError, match="no answer"):
        await make_loopback_fetcher().get(f"{web.url}/silent", timeout=0.05)


@pytest.mark.integration
async def test_a_certificate_is_checked_against_the_name_and_not_the_pinned_address(web, tmp_path, monkeypatch):
    request = "req -x509 -newkey rsa:2048 -nodes -keyout k -out c -subj /CN=t -addext subjectAltName=DNS:site.test"
    subprocess.run(["openssl", *request.split()], cwd=tmp_path, check=True, capture_output=True)
    server_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    server_context.load_cert_chain(tmp_path / "c", tmp_path / "k")
    web.get_request = lambda: (server_context.wrap_socket(web.socket.accept()[0], server_side=True), ("127.0.0.1", 0))
    web.pages["/"] = "Secure"
    names = make_resolver(site=["127.0.0.1"], other=["127.0.0.1"])
    with pytest.raises(UnreachableError, match="CERTIFICATE_VERIFY_FAILED"):
        await Fetcher(["127.0.0.1"], names, {}).get(f"https://site.test:{web.server_port}/")
    monkeypatch.setattr(fetcher, "get_tls_context", lambda: ssl.create_default_context(cafile=tmp_path / "c"))
    trusting_fetcher = Fetcher(["127.0.0.1"], names, {})
    assert (await trusting_fetcher.get(f"https://site.test:{web.server_port}/")).data == b"Secure"
    with pytest.raises(UnreachableError, match="mismatch"):
        await trusting_fetcher.get(f"https://other.test:{web.server_port}/")
