"""TLS and proxy options for HTTP clients."""

import ipaddress
import ssl
from functools import cache
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

_tls_context_lock = Lock()


def is_loopback_url(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def get_http_options(url: str) -> dict[str, Any]:
    """Return httpx options for `url`. Loopback skips the proxy and, over HTTP, the 20 ms certificate load."""
    is_loopback_http = is_loopback_url(url) and url.startswith("http://")
    return {
        "trust_env": not is_loopback_url(url),
        "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if is_loopback_http else get_tls_context(),
    }


def get_tls_context() -> ssl.SSLContext:
    """Return the shared TLS context, loading it once even under concurrent calls."""
    with _tls_context_lock:
        return _load_tls_context()


@cache
def _load_tls_context() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()
