"""HTTP helpers: a loopback server backed by one function, and requests to a LocalEndpoint."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2


@contextlib.contextmanager
def serve_handler(handle_request):
    """Yield HOST:PORT. `handle_request(method, path, json_body)` returns (status, bytes or JSON value, headers)."""

    class CallbackHandler(BaseHTTPRequestHandler):
        def respond(self):
            request_body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, headers = handle_request(
                self.command, self.path.partition("?")[0], json.loads(request_body or "{}")
            )
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_GET = do_HEAD = do_POST = respond

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), CallbackHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def post_json(endpoint, path, **body):
    url = endpoint.base_url.removesuffix("/v1") + path
    headers = {"Authorization": f"Bearer {endpoint.api_key}"}
    return httpx2.post(url, json=body, headers=headers, trust_env=False, timeout=120).raise_for_status().json()


def send_chat(endpoint, *texts, max_tokens=16):
    """Return the completion for `texts`: an optional system message, then a user message."""
    messages = [
        {"role": role, "content": text} for role, text in zip(["system", "user"][-len(texts) :], texts, strict=True)
    ]
    return post_json(
        endpoint, "/v1/chat/completions", model=endpoint.model, messages=messages, temperature=0, max_tokens=max_tokens
    )
