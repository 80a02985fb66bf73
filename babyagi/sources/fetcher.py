"""HTTP downloads restricted to public IP addresses, with size and time limits."""

import asyncio
import contextlib
import email.utils
import ipaddress
import socket
import ssl
import time
import urllib.request
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx2

from babyagi.concurrency import run_in_thread
from babyagi.errors import ToolError
from babyagi.net.transport import get_tls_context, is_loopback_url
from babyagi.sources.politeness import PRODUCT_TOKEN, HostLimiter, RequestNotSentError, RobotsCache

MAX_DOWNLOAD_BYTES = 25_000_000
DOWNLOAD_TIMEOUT_SECONDS = 30.0
CONNECT_TIMEOUT_SECONDS = 5.0
MAX_REDIRECT_COUNT = 10
MAX_ROBOTS_BYTES = 512_000  # The minimum that RFC 9309 requires a client to parse.
ROBOTS_TIMEOUT_SECONDS = 10.0
MAX_ERROR_BODY_BYTES = 4096
DEFAULT_RETRY_DELAY_SECONDS = 2.0  # After a 429 without Retry-After.
ACCEPT_HEADER = "text/html,application/xhtml+xml,application/pdf;q=0.9,*/*;q=0.8"
BOT_CHECK_HEADERS = ("cf-mitigated", "x-amzn-waf-action")
CONTACT_REQUIRED_DOMAINS = (".wikipedia.org", ".wikimedia.org", ".wikidata.org", ".sec.gov")
FAKE_DNS_NETWORK = ipaddress.ip_network("198.18.0.0/15")  # Some VPNs resolve every public name into it.
NAT64_NETWORK = ipaddress.ip_network("64:ff9b::/96")
LOCAL_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home", ".corp", ".arpa")

Resolver = Callable[[str], Awaitable[list[str]]]


class UnreachableError(ToolError):
    """No usable response was received. The error is transient."""


class HttpStatusError(ToolError):
    """An error response. `retry_delay` is its Retry-After in seconds; `body` is read only for an API request."""

    def __init__(self, status: int, retry_delay: float | None = None, body: str = "", hint: str = "") -> None:
        reason = f"the site answered {status} {httpx2.codes.get_reason_phrase(status)}".strip()
        super().__init__(f"{reason} ({hint})" if hint else reason)
        self.status = status
        self.retry_delay = retry_delay
        self.body = body


def parse_retry_after(value: str) -> float | None:
    """Return the delay in seconds for a Retry-After value, which is a number or an HTTP date."""
    if value.isdecimal():
        return float(value)
    try:
        return max(0.0, email.utils.parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError, OverflowError:
        return None


def is_transient_error(error: ToolError) -> bool:
    """Return whether a retry could succeed."""
    if isinstance(error, HttpStatusError):
        return error.status in (408, 429) or error.status >= 500
    return isinstance(error, UnreachableError)


@dataclass(frozen=True)
class Download:
    url: str  # After redirects.
    data: bytes
    content_type: str
    truncation_reason: str = ""  # Empty if `data` is complete.


def is_public_ip(ip_address: str) -> bool:
    ip = ipaddress.ip_address(ip_address)
    if isinstance(ip, ipaddress.IPv6Address):
        nat64_ip = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in NAT64_NETWORK else None
        if embedded_ip := ip.ipv4_mapped or ip.sixtofour or nat64_ip:
            return is_public_ip(str(embedded_ip))
        if ip.is_site_local:
            return False
    return ip.is_global and not ip.is_multicast and not ip.is_reserved


async def resolve_host(host: str) -> list[str]:
    address_infos = await run_in_thread(socket.getaddrinfo, host, None, 0, socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in address_infos))


@dataclass
class _Route:
    """The validated connection to one origin."""

    transport: httpx2.AsyncHTTPTransport
    ip_addresses: list[str]  # Empty behind a proxy, which resolves the host itself.
    is_exempt: bool  # The host is allow-listed, so the per-host rules do not apply.


@dataclass
class _Session:
    """The connections of one download. Its robots.txt request and its redirects reuse them."""

    stack: contextlib.AsyncExitStack
    routes: dict[tuple[str, bytes], _Route] = field(default_factory=dict)


@dataclass(frozen=True)
class ApiOptions:
    """Marks a request as an API call. `headers` are sent only to the origin of its URL; `json` makes it a POST."""

    headers: Mapping[str, str] = field(default_factory=dict)
    json: Any = None


class Fetcher:
    """An HTTP client that validates the IP address of every request and redirect. It keeps no connection open.

    Args:
        allow_hosts: Host names, IP addresses and CIDR ranges that are allowed although they are not public. They are
            exempt from the connection limit, Retry-After and robots.txt.
        resolve: Resolves a host name to IP addresses.
        proxies: Proxy URLs by scheme. None uses the system's settings.
        contact: An email address or URL for the User-Agent header.
    """

    def __init__(
        self,
        allow_hosts: Iterable[str] = (),
        resolve: Resolver = resolve_host,
        proxies: Mapping[str, str] | None = None,
        *,
        contact: str | None = None,
    ) -> None:
        self._contact = contact
        self._host_limiter = HostLimiter()
        self._robots_cache = RobotsCache()
        self._resolve = resolve
        self._custom_proxies = proxies
        self._allowed_hosts = {host.strip().lower().rstrip(".") for host in allow_hosts}
        self._allowed_networks = []
        for name in self._allowed_hosts:
            with contextlib.suppress(ValueError):
                self._allowed_networks.append(ipaddress.ip_network(name.strip("[]"), strict=False))
        self._ssl_context: ssl.SSLContext | None = None
        self._proxies: Mapping[str, str] = {}

    def copy_without_allowlist(self) -> Fetcher:
        fetcher = Fetcher((), self._resolve, self._custom_proxies, contact=self._contact)
        fetcher._host_limiter = self._host_limiter
        return fetcher

    async def get(
        self,
        url: str,
        *,
        max_bytes: int = MAX_DOWNLOAD_BYTES,
        timeout: float = DOWNLOAD_TIMEOUT_SECONDS,
        obey_robots: bool = False,
        api: ApiOptions | None = None,
    ) -> Download:
        """Download `url`. The body is truncated after `max_bytes` bytes or `timeout` seconds.

        Raises:
            ToolError: `url` is invalid or not allowed, or the request failed. The message is the reason alone.
        """
        async with contextlib.AsyncExitStack() as stack:
            return await self._download(url, _Session(stack), max_bytes, timeout, obey_robots=obey_robots, api=api)

    async def _download(
        self,
        url: str,
        session: _Session,
        max_bytes: int,
        timeout: float,
        *,
        obey_robots: bool = False,
        api: ApiOptions | None = None,
    ) -> Download:
        data = bytearray()
        response = None
        truncation_reason = ""
        try:
            async with asyncio.timeout(timeout) as deadline, contextlib.AsyncExitStack() as request_stack:

                async def send_request(request: httpx2.Request) -> httpx2.Response:
                    route = await self._get_route(request.url, session)
                    if not route.is_exempt:
                        with _suspend_timeout(deadline):
                            if obey_robots:
                                await self._robots_cache.check_url(
                                    request.url, lambda robots_url: self._download_robots(robots_url, session)
                                )
                            await request_stack.enter_async_context(self._host_limiter.acquire_slot(request.url.host))
                    return await _send_on_route(request, route)

                response = await self._follow_redirects(url, api, send_request, request_stack)
                await self._check_response(response, read_body=api is not None or response.url.path == "/robots.txt")
                async for chunk in response.aiter_bytes():  # Decompresses at most 1 MB at a time.
                    data += chunk
                    if len(data) > max_bytes:
                        del data[max_bytes:]
                        truncation_reason = f"shortened: the download stopped at {max_bytes / 1e6:g} MB"
                        break
        except TimeoutError:
            truncation_reason = f"shortened: the download stopped after {timeout:g} s"
            if not data:
                raise UnreachableError(f"no answer within {timeout:g} s") from None
        except httpx2.InvalidURL, UnicodeError:
            raise ToolError("the address is not valid") from None
        except (httpx2.HTTPError, OSError) as error:
            truncation_reason = "shortened: the connection broke"
            if not data:
                raise UnreachableError(f"the connection failed ({str(error) or type(error).__name__})") from None
        assert response is not None
        return Download(str(response.url), bytes(data), response.headers.get("content-type", ""), truncation_reason)

    async def _download_robots(self, url: str, session: _Session) -> bytes:
        """Return the robots.txt at `url`. As in RFC 9309, a missing or refused one is empty, and an outage raises."""
        try:
            return (await self._download(url, session, MAX_ROBOTS_BYTES, ROBOTS_TIMEOUT_SECONDS)).data
        except ToolError as error:
            if is_transient_error(error) or isinstance(error, RequestNotSentError):
                raise
            return b""

    async def _follow_redirects(
        self,
        url: str,
        api: ApiOptions | None,
        send_request: Callable[[httpx2.Request], Awaitable[httpx2.Response]],
        request_stack: contextlib.AsyncExitStack,
    ) -> httpx2.Response:
        # Follow redirects manually, because the client would read their bodies without a size limit.
        user_agent = f"Mozilla/5.0 (compatible; {'; '.join(filter(None, [PRODUCT_TOKEN, self._contact]))})"
        client = httpx2.AsyncClient(
            transport=_ValidatingTransport(send_request),
            headers={"User-Agent": user_agent, "Accept": ACCEPT_HEADER},
            timeout=httpx2.Timeout(None, connect=CONNECT_TIMEOUT_SECONDS),
            trust_env=False,
        )
        api = api or ApiOptions()
        request = client.build_request("GET" if api.json is None else "POST", url, headers=api.headers, json=api.json)
        origin = _get_origin(request.url)
        for _ in range(MAX_REDIRECT_COUNT + 1):
            response = await client.send(request, stream=True)
            request_stack.push_async_callback(response.aclose)
            if response.next_request is None:
                return response
            await request_stack.aclose()  # Releases the host's slot, which the next request may need.
            request = response.next_request
            if _get_origin(request.url) not in (origin, ("https", origin[1])):
                for name in api.headers:
                    request.headers.pop(name, None)
        raise ToolError(f"it redirects more than {MAX_REDIRECT_COUNT} times")

    async def _check_response(self, response: httpx2.Response, *, read_body: bool) -> None:
        """Raise HttpStatusError for an error response. Reading a short body also keeps the connection reusable."""
        status = response.status_code
        host = response.url.host
        if any(name in response.headers for name in BOT_CHECK_HEADERS):
            raise HttpStatusError(403, hint="a bot check")
        if response.is_success:
            return
        retry_delay = parse_retry_after(response.headers.get("retry-after", ""))
        if status == 429 or (status == 503 and retry_delay):
            self._host_limiter.defer_requests(host, DEFAULT_RETRY_DELAY_SECONDS if retry_delay is None else retry_delay)
        body = b""
        if read_body:
            async for chunk in response.aiter_bytes():
                if len(body := body + chunk) > MAX_ERROR_BODY_BYTES:
                    break
        needs_contact = status in (403, 429) and not self._contact and f".{host}".endswith(CONTACT_REQUIRED_DOMAINS)
        hint = "it requires a contact, which the user can set in BABYAGI_CONTACT" if needs_contact else ""
        raise HttpStatusError(status, retry_delay, body[:MAX_ERROR_BODY_BYTES].decode(errors="replace"), hint)

    async def _get_route(self, url: httpx2.URL, session: _Session) -> _Route:
        host = url.raw_host.decode()
        if url.scheme not in ("http", "https") or not host or not 0 < (url.port or 80) < 65536:
            raise ToolError("only valid http and https addresses can be fetched")
        if route := session.routes.get(_get_origin(url)):
            return route
        ssl_context = self._ssl_context or await run_in_thread(self._initialize_transport)
        proxy = await self._select_proxy(url)
        ip_addresses = await self._resolve_and_validate(host, url.port, is_proxied=proxy is not None)
        try:
            transport = httpx2.AsyncHTTPTransport(verify=ssl_context, proxy=proxy)
        except ImportError, ValueError:
            raise ToolError("the proxy's kind is not supported (SOCKS needs the socksio package)") from None
        await session.stack.enter_async_context(transport)
        is_exempt = self._is_name_allowed(host, url.port) or any(
            self._is_ip_listed(ip) and ipaddress.ip_address(ip) not in FAKE_DNS_NETWORK for ip in ip_addresses
        )
        ip_addresses = sorted(ip_addresses, key=lambda ip: ":" in ip)  # IPv4 first: IPv6 is more often misconfigured.
        route = session.routes[_get_origin(url)] = _Route(transport, [] if proxy else ip_addresses, is_exempt)
        return route

    def _initialize_transport(self) -> ssl.SSLContext:
        import httpcore2  # noqa: F401  (The transport would load it on the event loop.)

        self._proxies = urllib.request.getproxies() if self._custom_proxies is None else self._custom_proxies
        self._ssl_context = get_tls_context()
        return self._ssl_context

    async def _select_proxy(self, url: httpx2.URL) -> str | None:
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        # On Windows and macOS, proxy_bypass reads system settings and may block on a DNS lookup.
        if (
            not proxy
            or is_loopback_url(str(url))
            or await run_in_thread(urllib.request.proxy_bypass, url.netloc.decode())
        ):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    async def _resolve_and_validate(self, host: str, port: int | None, *, is_proxied: bool) -> list[str]:
        name = host.rstrip(".")
        is_allowed = self._is_name_allowed(host, port)
        try:
            ip_addresses = [str(ipaddress.ip_address(host))]
        except ValueError:
            try:
                ip_addresses = await self._resolve(host)
            except OSError:
                ip_addresses = []
        if not ip_addresses:
            # On some networks only the proxy can resolve external hosts.
            is_public_name = "." in name and name.rpartition(".")[2][:1].isalpha() and not name.endswith(LOCAL_SUFFIXES)
            if not (is_proxied and (is_allowed or is_public_name)):
                raise UnreachableError(f"the host {host} was not found")
        if not is_allowed and not all(is_public_ip(ip) or self._is_ip_listed(ip) for ip in ip_addresses):
            raise ToolError(f"{host} is not a public address (the user can allow it in BABYAGI_ALLOW_HOSTS)")
        return ip_addresses

    def _is_name_allowed(self, host: str, port: int | None) -> bool:
        name = host.rstrip(".")
        return name in self._allowed_hosts or f"{name}:{port}" in self._allowed_hosts

    def _is_ip_listed(self, ip: str) -> bool:
        return any(ipaddress.ip_address(ip) in network for network in self._allowed_networks)


def _get_origin(url: httpx2.URL) -> tuple[str, bytes]:
    return url.scheme, url.netloc


@contextlib.contextmanager
def _suspend_timeout(deadline: asyncio.Timeout) -> Iterator[None]:
    """Exclude the time spent in the block from `deadline`."""
    clock = asyncio.get_running_loop().time
    remaining_seconds = (deadline.when() or 0) - clock()
    deadline.reschedule(None)
    yield
    deadline.reschedule(clock() + remaining_seconds)


async def _send_on_route(request: httpx2.Request, route: _Route) -> httpx2.Response:
    if not route.ip_addresses:
        return await route.transport.handle_async_request(request)
    extensions = {**request.extensions, "sni_hostname": request.url.raw_host.decode()}
    while True:
        # Connect to the validated IP address, to prevent DNS rebinding.
        url = request.url.copy_with(host=route.ip_addresses[0])
        try:
            return await route.transport.handle_async_request(
                httpx2.Request(
                    request.method, url, headers=request.headers, stream=request.stream, extensions=extensions
                )
            )
        except httpx2.ConnectError, httpx2.ConnectTimeout:
            if len(route.ip_addresses) == 1:
                raise
            del route.ip_addresses[0]


@dataclass
class _ValidatingTransport(httpx2.AsyncBaseTransport):
    send: Callable[[httpx2.Request], Awaitable[httpx2.Response]]

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        return await self.send(request)
