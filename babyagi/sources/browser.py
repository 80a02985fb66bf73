"""Rendering of JavaScript-only pages in a headless browser. Requires the `browser` extra."""

import asyncio
import contextlib
import importlib.util
import os
import shutil
import socket
from functools import cache
from typing import TYPE_CHECKING, Any

from babyagi import redaction
from babyagi.concurrency import run_in_thread
from babyagi.errors import ToolError
from babyagi.sources.fetcher import MAX_DOWNLOAD_BYTES, Download, Fetcher
from babyagi.sources.protected import remove_secrets
from babyagi.sources.urls import get_host

if TYPE_CHECKING:
    from playwright.async_api import Route

BROWSER_EXECUTABLES = (
    *("chromium", "chromium-browser", "google-chrome", "chrome", "msedge"),
    # On macOS and Windows, a browser is not on PATH.
    *(f"/Applications/{name}.app/Contents/MacOS/{name}" for name in ("Google Chrome", "Chromium", "Microsoft Edge")),
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)
ALLOWED_RESOURCE_TYPES = ("document", "script", "xhr", "fetch", "stylesheet")
MAX_REQUEST_COUNT = 150
NETWORK_IDLE_TIMEOUT_SECONDS = 8
RENDER_TIMEOUT_SECONDS = 30
BROWSER_FLAGS = (
    "--disable-quic",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
)


def find_browser() -> str | None:
    if importlib.util.find_spec("playwright") is None:
        return None
    return next(filter(None, map(shutil.which, BROWSER_EXECUTABLES)), None)


@cache
def _import_playwright() -> Any:
    # Playwright passes os.environ, secrets included, to its driver process and has no option to override it.
    transport: Any = importlib.import_module("playwright._impl.transport")
    get_original_environment = transport.get_driver_env
    transport.get_driver_env = lambda: remove_secrets(get_original_environment())
    return importlib.import_module("playwright.async_api")


async def render_page(initial_download: Download, fetcher: Fetcher, executable: str) -> bytes:
    """Return the page's UTF-8 HTML after its scripts have run. All requests go through `fetcher`."""
    api = await run_in_thread(_import_playwright)
    public_fetcher = fetcher.copy_without_allowlist()
    request_count = 0
    total_bytes = 0

    async def handle_route(route: Route) -> None:
        nonlocal request_count, total_bytes
        request = route.request
        request_count += 1
        with contextlib.suppress(api.Error):
            if request.method != "GET" or request.resource_type not in ALLOWED_RESOURCE_TYPES:
                return await route.abort()
            if request_count > MAX_REQUEST_COUNT or total_bytes > 2 * MAX_DOWNLOAD_BYTES:
                return await route.abort()
            # The host allowlist applies only to same-host requests, so other sites' scripts cannot use it.
            is_same_host = get_host(request.url) == get_host(initial_download.url)
            try:
                download = (
                    initial_download
                    if request_count == 1
                    else await (fetcher if is_same_host else public_fetcher).get(request.url)
                )
            except ToolError:
                return await route.abort()
            total_bytes += len(download.data)
            await route.fulfill(body=download.data, content_type=download.content_type)

    environment = redaction.get_minimal_environment()
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox does not start for root.
    # Traffic that bypasses `route`, such as a WebSocket, goes to a proxy port that accepts no connections.
    with socket.socket() as proxy_socket:
        proxy_socket.bind(("127.0.0.1", 0))
        proxy = {"server": f"http://127.0.0.1:{proxy_socket.getsockname()[1]}", "bypass": "<-loopback>"}
        try:
            async with api.async_playwright() as playwright, asyncio.timeout(RENDER_TIMEOUT_SECONDS):
                browser = await playwright.chromium.launch(
                    executable_path=executable,
                    args=BROWSER_FLAGS,
                    proxy=proxy,
                    env=environment,
                    chromium_sandbox=not is_root,
                )
                page = await browser.new_page(service_workers="block", accept_downloads=False)
                await page.context.route("**/*", handle_route)
                with contextlib.suppress(api.TimeoutError):
                    await page.goto(
                        initial_download.url, wait_until="networkidle", timeout=NETWORK_IDLE_TIMEOUT_SECONDS * 1000
                    )
                return str(await page.content()).encode(errors="replace")[:MAX_DOWNLOAD_BYTES]
        except (api.Error, TimeoutError) as error:
            reason = str(error).partition("\n")[0] or "it took too long"
            raise ToolError(f"the page needs JavaScript, and the browser failed ({reason})") from None
