"""ASGI middleware that enforces Host, Origin, token, rate limit and body size."""

import math
import re
import secrets
import time

from fastapi import HTTPException, Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from babyagi.server.errors import make_error_response
from babyagi.service import ServiceOptions
from babyagi.service.uploads import MAX_FILE_BYTES

LOOPBACK_HOSTNAMES = ("localhost", "127.0.0.1", "::1")
MAX_BODY_BYTES = 4_000_000
MAX_UPLOAD_BYTES = 25_000_000
UPLOAD_CONTENT_TYPES = ("audio/", "video/", "multipart/form-data", "application/octet-stream")
# The static files and the OpenAPI schema contain no user data, so they need no token.
PUBLIC_PATH_PATTERN = re.compile(r"/|/openapi\.json|/page/[\w.-]+")
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src-attr 'unsafe-inline'; "
    "object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def _get_max_body_bytes(path: str, content_type: str) -> int:
    if path == "/v1/uploads":
        return MAX_FILE_BYTES
    return MAX_UPLOAD_BYTES if content_type.startswith(UPLOAD_CONTENT_TYPES) else MAX_BODY_BYTES


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, options: ServiceOptions) -> None:
        self._app = app
        self._requests_per_minute = options.rate
        self._hostnames = {name.lower().strip("[]") for name in (*LOOPBACK_HOSTNAMES, *options.hostnames)}
        self._bucket_tokens = float(options.rate)
        self._last_refill_time = time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        received_bytes = 0
        max_bytes = _get_max_body_bytes(scope["path"], headers.get("content-type", ""))
        size_error_message = f"The request's body is over {max_bytes // 1_000_000} MB."

        async def receive_with_limit() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            if received_bytes > max_bytes:
                raise HTTPException(413, size_error_message)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in SECURITY_HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        error_response = self._check_host_and_origin(headers) or self._check_token_and_rate(scope, headers)
        if not error_response and int(headers.get("content-length", 0)) > max_bytes:
            error_response = make_error_response(413, size_error_message)
        await (error_response or self._app)(scope, receive_with_limit, send_with_headers)

    def _check_host_and_origin(self, headers: Headers) -> Response | None:
        """Return an error response for an unknown Host (DNS rebinding) or a cross-site Origin (CSRF)."""
        host = headers.get("host", "").lower()
        if re.sub(r":\d+$", "", host).strip("[]") not in self._hostnames:
            return make_error_response(
                421, "The service does not answer to this host name: start it with --hostname NAME."
            )
        if "origin" in headers and headers["origin"].lower() not in (f"http://{host}", f"https://{host}"):
            return make_error_response(403, "Requests from another site's page are refused.")
        return None

    def _check_token_and_rate(self, scope: Scope, headers: Headers) -> Response | None:
        if PUBLIC_PATH_PATTERN.fullmatch(scope["path"]):
            return None
        scheme, _, provided_token = headers.get("authorization", "").partition(" ")
        if not (
            scheme.lower() == "bearer"
            and secrets.compare_digest(provided_token.encode(), scope["state"]["token"].encode())
        ):
            detail = "Send the token that `babyagi serve` printed, as the header Authorization: Bearer TOKEN."
            return make_error_response(401, detail, {"WWW-Authenticate": "Bearer"})
        # A token bucket. Only authenticated requests count, so that others cannot exhaust it.
        now = time.monotonic()
        tokens_per_second = self._requests_per_minute / 60
        self._bucket_tokens = min(
            self._requests_per_minute, self._bucket_tokens + (now - self._last_refill_time) * tokens_per_second
        )
        self._last_refill_time = now
        if self._bucket_tokens < 1:
            retry_after = str(math.ceil((1 - self._bucket_tokens) / tokens_per_second))
            return make_error_response(
                429,
                f"The limit of {self._requests_per_minute} requests a minute was reached.",
                {"Retry-After": retry_after},
            )
        self._bucket_tokens -= 1
        return None
