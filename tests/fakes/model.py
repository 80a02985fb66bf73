"""An OpenAI-compatible server on loopback, whose replies a test scripts."""

import json
import re
import sys
import threading
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

API_KEY = "sk-fake-0123456789abcdef"
PRICE_RATES = (0.4, 0.1, 1.6)
RESPONSE_FIELDS = {"id": "resp_1", "object": "response", "created_at": 1, "model": "fake", "parallel_tool_calls": True}
RESPONSE_FIELDS |= {"tool_choice": "auto", "tools": []}


@dataclass
class FakeReply:
    """A successful response. `ending` is a finish reason, or a failure after the text: reset, drop, stall or error."""

    text: str = ""
    calls: list = field(default_factory=list)  # (name, arguments) pairs
    ending: str = "stop"
    usage: bool | tuple = True  # Or (input, output) tokens to report.
    error: dict | None = None  # What the ending "error" sends in place of a server error.
    reasoning: str = ""  # Streamed as reasoning_content, and counted against the output limit.
    hidden_reasoning_tokens: int = 0  # Counted only in total_tokens, as by Gemini.
    refusal: str = ""
    preceding_messages: list = field(default_factory=list)  # (phase, text) pairs, in the Responses API.
    service_tier: str | None = None
    extra_usage: dict = field(default_factory=dict)  # Merged into the usage object.
    repeats_usage: bool = False  # Every chunk carries a running total, as from Gemini.
    repeats_finish_reason: bool = False  # The usage chunk carries it again, as from OpenRouter.
    ignores_output_limit: bool = False


@dataclass
class ErrorEvent:
    """A 200 response of the Responses API whose stream fails before any output. It is not billed."""

    code: str
    message: str = "Something went wrong"
    style: str = "nested"  # A "nested" or "flat" error event, or "failed" for response.failed.
    headers: dict = field(default_factory=dict)

    def build_events(self):
        error = {"code": self.code, "message": self.message}
        response = RESPONSE_FIELDS | {"status": "in_progress", "output": []}
        event_by_style = {
            "nested": {"type": "error", "error": error | {"type": "tokens", "headers": self.headers}},
            "flat": {"type": "error", **error},
            "failed": {"type": "response.failed", "response": response | {"status": "failed", "error": error}},
        }
        return [{"type": "response.created", "response": response}, event_by_style[self.style]]


@dataclass
class FakeError:
    status: int
    message: str = "Something went wrong"
    code: str | None = None
    type: str | None = None
    headers: dict = field(default_factory=lambda: {"retry-after-ms": "1"})
    body: object = None  # Replaces OpenAI's error body.


def make_tool_call_reply(name, **arguments):
    return FakeReply(calls=[(name, arguments)])


@dataclass
class RecordedRequest:
    """One chat request."""

    body: dict
    headers: dict
    path: str

    @property
    def messages(self):
        return self.body.get("messages") or self.body["input"]

    @property
    def text(self):
        return "\n".join(map(get_message_text, self.messages))

    @property
    def last_text(self):
        """The last message, without the label that opens a tool's output."""
        return re.sub(r"^\[S\d+\] ", "", get_message_text(self.messages[-1]))

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    @property
    def schema(self):
        response_format = self.body.get("response_format", {}).get("json_schema") or self.body.get("text", {}).get(
            "format", {}
        )
        return response_format.get("schema", {})

    @property
    def max_output_tokens(self):
        return next(
            filter(None, map(self.body.get, ["max_tokens", "max_completion_tokens", "max_output_tokens"])), None
        )

    @property
    def task(self):
        """The task name in an execution request."""
        task_names = re.findall(r"^Your task: (.*)", self.text, re.MULTILINE)
        return task_names[-1] if task_names else None

    @property
    def claims(self):
        """The claims of a verification request, by id."""
        return {int(claim_id): text for claim_id, text in re.findall(r"^C(\d+): (.*)", self.text, re.MULTILINE)}

    @property
    def role(self):
        fields = self.schema.get("properties", {})
        role_by_field = {"tasks": "plan", "order": "order", "sections": "outline", "supported": "judge"}
        role_by_field["unsupported"] = "verify"
        return next(
            (role for name, role in role_by_field.items() if name in fields), "execute" if self.task else "write"
        )


def get_message_text(message):
    content = message.get("content") or message.get("output") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def count_fake_tokens(text):
    return len(text) // 4 + 1


class FakeModel(ThreadingHTTPServer):
    """A scriptable model server.

    Attributes:
        responder: Maps a RecordedRequest to a str, a dict (sent as JSON), a FakeReply, a FakeError or an ErrorEvent.
        script: Replies for the next requests, one each, used before `responder`.
        requests: Every chat request received, except those of the claim verifier.
        verifier: Like `responder`, for the claim verifier's requests. By default every claim is supported.
        verifier_requests: The claim verifier's requests.
        embedded_texts: Every text received for embedding.
        billed_dollars: What a provider would have charged.
    """

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, responder=lambda requests: "Hello."):
        super().__init__(("127.0.0.1", 0), ModelRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.responder = responder
        self.script = []
        self.requests = []
        self.verifier = lambda request: {"unsupported": []}
        self.verifier_requests = []
        self.embedded_texts = []
        self.charges = []
        self.api_key = API_KEY
        self.embedding_error = None
        self.max_batch_size = 2048
        self.routes = {}  # Fixed JSON for further paths, such as Ollama's own.
        self.disconnect_event = threading.Event()  # Set once a client closes its connection during a reply.
        self.shutdown_event = threading.Event()  # A stalled reply waits for this event.
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    @property
    def env(self):
        """The environment variables that select this server."""
        return {
            "OPENAI_API_KEY": API_KEY,
            "OPENAI_BASE_URL": self.url,
            "LLM_MODEL": "fake-1",
            "BABYAGI_PRICE": ",".join(map(str, PRICE_RATES)),
            "EMBEDDING_MODEL": "text-embedding-3-small",
        }

    @property
    def billed_dollars(self):
        return sum(self.charges)

    def get_requests(self, role):
        return [request for request in self.requests if request.role == role]

    def close(self):
        self.shutdown_event.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if isinstance(sys.exception(), ConnectionError):
            self.disconnect_event.set()
        else:
            super().handle_error(request, client_address)


class ModelRequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_GET(self):
        self.send_json(self.server.routes.get(self.path, {}), 200 if self.path in self.server.routes else 404)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path in self.server.routes:
            return self.do_GET()
        if self.server.api_key and self.headers["Authorization"] != f"Bearer {self.server.api_key}":
            return self.send_fake_error(
                FakeError(401, f"Incorrect API key: {self.headers['Authorization']}", "invalid_api_key")
            )
        if self.path.endswith("/embeddings"):
            return self.send_embeddings(body)
        request = RecordedRequest(body, dict(self.headers), self.path)
        if request.role == "verify":
            self.server.verifier_requests.append(request)
            reply = self.server.verifier(request)
        else:
            self.server.requests.append(request)
            reply = self.server.script.pop(0) if self.server.script else self.server.responder(request)
        if isinstance(reply, FakeError):
            return self.send_fake_error(reply)
        if isinstance(reply, ErrorEvent):
            self.start_stream()
            self.send_events(reply.build_events())
            return self.wfile.write(b"0\r\n\r\n")
        if not isinstance(reply, FakeReply):
            reply = FakeReply(reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False))
        self.send_reply(request, reply)

    def send_json(self, body, status=200, headers=()):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def send_fake_error(self, fake_error):
        error = {"message": fake_error.message, "type": fake_error.type, "code": fake_error.code, "param": None}
        self.send_json(fake_error.body or {"error": error}, fake_error.status, fake_error.headers)

    def send_embeddings(self, body):
        if self.server.embedding_error:
            return self.send_fake_error(self.server.embedding_error)
        if len(body["input"]) > self.server.max_batch_size:
            return self.send_fake_error(FakeError(400, "Too many inputs"))
        self.server.embedded_texts += body["input"]
        data = []
        token_count = sum(map(count_fake_tokens, body["input"]))
        for index, text in enumerate(body["input"]):
            vector = [0.001] * 64
            for word in re.findall(r"[a-z0-9]+|\w", text.lower()):
                vector[zlib.crc32(word.encode()) % 64] += 1
            norm = sum(component * component for component in vector) ** 0.5
            data.append(
                {"object": "embedding", "index": index, "embedding": [component / norm for component in vector]}
            )
        self.server.charges.append(token_count * 0.02 / 1e6)
        self.send_json(
            {"data": data, "model": body["model"], "usage": {"prompt_tokens": token_count, "total_tokens": token_count}}
        )

    def send_reply(self, request, reply):
        text = reply.text
        ending = reply.ending
        max_text_tokens = (
            request.max_output_tokens
            and not reply.ignores_output_limit
            and max(1, request.max_output_tokens - len(reply.reasoning) // 4)
        )
        if max_text_tokens and count_fake_tokens(text) > max_text_tokens:
            text = text[: max_text_tokens * 4 - 4]
            ending = "length"
        calls = [
            (f"call_{len(self.server.requests)}_{index}", name, args if isinstance(args, str) else json.dumps(args))
            for index, (name, args) in enumerate(reply.calls)
        ]
        token_counts = (
            count_fake_tokens(request.text + json.dumps([request.body.get("tools"), request.schema])),
            count_fake_tokens(text + str(calls or "")),
        )
        token_counts = (
            reply.usage
            if isinstance(reply.usage, tuple)
            else (token_counts[0], token_counts[1] + len(reply.reasoning) // 4)
        )
        if ending != "error" or text or calls:
            self.server.charges.append(
                (token_counts[0] * PRICE_RATES[0] + (token_counts[1] + reply.hidden_reasoning_tokens) * PRICE_RATES[2])
                / 1e6
            )
        if not request.body.get("stream"):
            return self.send_json(build_completion(text, calls, ending, token_counts))
        self.start_stream()
        build_events = build_response_events if self.path.endswith("/responses") else build_completion_chunks
        includes_usage = build_events is build_response_events or request.body.get("stream_options", {}).get(
            "include_usage"
        )
        pieces, final_events = build_events(
            reply, text, calls, ending, token_counts if reply.usage and includes_usage else None
        )
        self.send_events(pieces)
        if ending == "stall":
            self.server.shutdown_event.wait()
        if ending in ("reset", "stall"):
            self.close_connection = True
            return
        if ending == "error":
            self.send_events([{"error": reply.error or {"message": "The server had an error", "type": "server_error"}}])
        elif ending != "drop":
            self.send_events(final_events)
        self.wfile.write(b"0\r\n\r\n")

    def start_stream(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def send_events(self, events):
        for event in events:
            line = f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))


def split_into_pieces(text):
    return re.findall(r"(?s).{1,40}", text)


def build_chat_usage(token_counts):
    return {"prompt_tokens": token_counts[0], "completion_tokens": token_counts[1], "total_tokens": sum(token_counts)}


def build_chat_tool_calls(calls):
    return [
        {"index": index, "id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for index, (call_id, name, arguments) in enumerate(calls)
    ]


def build_completion(text, calls, ending, token_counts):
    message = {"role": "assistant", "content": text, "tool_calls": build_chat_tool_calls(calls) or None}
    choice = {"index": 0, "message": message, "finish_reason": ending}
    return {"id": "chat-1", "object": "chat.completion", "choices": [choice], "usage": build_chat_usage(token_counts)}


def build_completion_chunks(reply, text, calls, ending, token_counts):
    def build_chunk(delta, finish_reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return {"id": "chat-1", "object": "chat.completion.chunk", "choices": [choice]}

    pieces = [build_chunk({"role": "assistant", "content": None})]
    for api_key, value in {"reasoning_content": reply.reasoning, "content": text, "refusal": reply.refusal}.items():
        pieces += [build_chunk({api_key: piece}) for piece in split_into_pieces(value)]
    pieces += [
        build_chunk({"tool_calls": [make_tool_call_reply]}) for make_tool_call_reply in build_chat_tool_calls(calls)
    ]
    finish_reason = "tool_calls" if calls and ending == "stop" else ending
    usage = []
    if token_counts:
        totals = (
            build_chat_usage(token_counts)
            | {"total_tokens": sum(token_counts) + reply.hidden_reasoning_tokens}
            | reply.extra_usage
        )
        last_chunk = (
            build_chunk({}, finish_reason) if reply.repeats_finish_reason else build_chunk({}) | {"choices": []}
        )
        usage = [last_chunk | {"usage": totals, "service_tier": reply.service_tier}]
        for index, piece in enumerate(pieces if reply.repeats_usage else []):
            piece["usage"] = build_chat_usage((token_counts[0], token_counts[1] * index // len(pieces)))
    return pieces, [build_chunk({}, finish_reason), *usage, "[DONE]"]


def build_response_events(reply, text, calls, ending, token_counts):
    response_fields = RESPONSE_FIELDS | {"service_tier": reply.service_tier}
    items = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}]
    items += [
        {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": tool_name, "arguments": arguments}
        for call_id, tool_name, arguments in calls
    ]
    messages = [*reply.preceding_messages, *([("final_answer", text)] if text else [])]
    parts = [(phase, {"type": "output_text", "text": value, "annotations": []}) for phase, value in messages]
    parts += [(None, {"type": "refusal", "refusal": reply.refusal})] if reply.refusal else []
    for number, (phase, part) in enumerate(parts, 1):
        message = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed"}
        items.append(message | {"phase": phase, "content": [part]})
    pieces = [{"type": "response.created", "response": {**response_fields, "status": "in_progress", "output": []}}]
    for index, item in enumerate(items):
        position_fields = {"output_index": index, "item_id": item["id"], "content_index": 0}
        initial_item = {
            **item,
            **{name: empty_value for name, empty_value in [("arguments", ""), ("content", [])] if name in item},
        }
        pieces.append({"type": "response.output_item.added", **position_fields, "item": initial_item})
        part = item.get("content", [{}])[0]
        kind = part.get("type", "function_call_arguments")
        streamed_text = part.get("text") or item.get("arguments")
        if kind == "refusal":
            pieces.append({"type": "response.refusal.done", **position_fields, "refusal": part["refusal"]})
        pieces += [
            {"type": f"response.{kind}.delta", **position_fields, "delta": piece}
            for piece in split_into_pieces(streamed_text or "")
        ]
        pieces.append({"type": "response.output_item.done", **position_fields, "item": item})
    status = "incomplete" if ending == "length" else "completed"
    final_response = {**response_fields, "status": status, "output": items}
    if ending == "length":
        final_response["incomplete_details"] = {"reason": "max_output_tokens"}
    if token_counts:
        final_response["usage"] = {
            "input_tokens": token_counts[0],
            "output_tokens": token_counts[1],
            "total_tokens": sum(token_counts),
        } | {
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        final_response["usage"] |= reply.extra_usage
    return pieces, [{"type": f"response.{status}", "response": final_response}]
