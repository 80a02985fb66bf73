"""The loopback server of a world: OpenAI chat completions and embeddings, SerpAPI search, and the pages.

`python -m benchmarks.simulation.server [WORKLOAD]` prints a .env file and serves for an hour.
"""

import base64
import json
import re
import struct
import sys
import threading
import time
import uuid
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

from .model import Json, Reply, SimulatedModel, get_message_text
from .world import HIT_COUNT, MEDIAN_SEARCH_SECONDS, WORKLOADS, Company, World

FIRST_TOKEN_SECONDS = 0.5
INPUT_TOKENS_PER_SECOND = 10_000
OUTPUT_TOKENS_PER_SECOND = 80
EMBEDDING_SECONDS = 0.15
EMBEDDING_DIMENSIONS = 256
CHARS_PER_TOKEN = 4
CACHE_BLOCK_CHARS = 128 * CHARS_PER_TOKEN
MIN_CACHED_TOKENS = 1024
# Dollars per million tokens.
INPUT_PRICE = 0.40
CACHED_INPUT_PRICE = 0.10
OUTPUT_PRICE = 1.60
EMBEDDING_PRICE = 0.02
STREAM_CHUNK_PATTERN = re.compile(r"(?s).{1,8}")
NOT_FOUND_BODY = {"error": {"message": "Not found"}}


def count_tokens(text: str) -> int:
    return len(text) // CHARS_PER_TOKEN + 1


@dataclass
class ModelCall:
    role: str
    uncached_tokens: int
    cached_tokens: int
    output_tokens: int

    @property
    def total_tokens(self) -> int:
        return self.uncached_tokens + self.cached_tokens + self.output_tokens

    @property
    def dollars(self) -> float:
        input_cost = self.uncached_tokens * INPUT_PRICE + self.cached_tokens * CACHED_INPUT_PRICE
        return (input_cost + self.output_tokens * OUTPUT_PRICE) / 1e6


class SimulationServer(ThreadingHTTPServer):
    """Serves `world` on a daemon thread, and meters its requests. Every latency is divided by `speed_factor`."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(
        self,
        world: World,
        model_class: type[SimulatedModel] = SimulatedModel,
        handler_class: type[RequestHandler] | None = None,
        speed_factor: float = 1,
    ) -> None:
        super().__init__(("127.0.0.1", 0), handler_class or RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.world = world
        self.model = model_class(world, self.url)
        self.speed_factor = speed_factor
        self.calls: list[ModelCall] = []
        self.embedded_tokens = 0
        self.first_request_time: float | None = None
        self._prefix_hashes: set[int] = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def env(self) -> dict[str, str]:
        return {
            "OPENAI_API_KEY": "sk-simulated-0123456789abcdef",
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "LLM_MODEL": "simulated",
            "BABYAGI_PRICE": f"{INPUT_PRICE},{CACHED_INPUT_PRICE},{OUTPUT_PRICE}",
            "BABYAGI_CONTEXT_TOKENS": "1000000",
            "EMBEDDING_MODEL": "text-embedding-3-small",
            "SERPAPI_API_KEY": "serp-simulated-0123456789abcdef",
            "SERPAPI_BASE_URL": self.url,
            "BABYAGI_ALLOW_HOSTS": "127.0.0.1",
            "OLLAMA_HOST": self.url,
            "OPENALEX_URL": self.url,
        }

    @property
    def dollars(self) -> float:
        return sum(call.dollars for call in self.calls) + self.embedded_tokens * EMBEDDING_PRICE / 1e6

    def compute_reference_seconds(self) -> float:
        """Return the slowest chain's time at one call, search and page a company, plus one streamed answer."""
        world = self.world

        def compute_lookup_seconds(company: Company) -> float:
            call_seconds = FIRST_TOKEN_SECONDS + count_tokens(company.query) / OUTPUT_TOKENS_PER_SECOND
            return call_seconds + world.get_search_latency(company) + world.get_page_latency(company.fact_path)

        companies = list(world.companies.values())
        answer = self.model.format_facts(companies, " ".join(company.fact for company in companies))
        chain_seconds = max(sum(map(compute_lookup_seconds, chain)) for chain in world.chains)
        return chain_seconds + FIRST_TOKEN_SECONDS + count_tokens(answer) / OUTPUT_TOKENS_PER_SECOND

    def update_prefix_cache(self, prompt: str) -> int:
        """Cache the blocks of `prompt`, and return the number of its tokens that were already cached."""
        prefix_hash = cached_tokens = 0
        for end in range(CACHE_BLOCK_CHARS, len(prompt) + 1, CACHE_BLOCK_CHARS):
            prefix_hash = hash((prefix_hash, prompt[end - CACHE_BLOCK_CHARS : end]))
            if prefix_hash in self._prefix_hashes:
                cached_tokens = end // CHARS_PER_TOKEN
            self._prefix_hashes.add(prefix_hash)
        return cached_tokens if cached_tokens >= MIN_CACHED_TOKENS else 0

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: SimulationServer

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self.server.first_request_time = self.server.first_request_time or time.monotonic()
        url = urlsplit(self.path)
        world = self.server.world
        if url.path.startswith("/search"):
            return self.handle_search(parse_qs(url.query).get("q", [""])[0])
        if (match := re.fullmatch(r"/p/(\w+)/(\d)", url.path)) and match[1].title() in world.companies:
            self._simulate_latency(world.get_page_latency(url.path))
            return self.send_body(world.render_page(world.companies[match[1].title()], int(match[2])))
        self.send_body(NOT_FOUND_BODY, 404)

    def do_POST(self) -> None:
        self.server.first_request_time = self.server.first_request_time or time.monotonic()
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/v1/chat/completions":
            return self.handle_chat(request)
        if self.path == "/v1/embeddings":
            return self.handle_embeddings(request)
        self.send_body(NOT_FOUND_BODY, 404)

    def handle_search(self, query: str) -> None:
        metadata = {"search_metadata": {"status": "Success"}}
        if not (companies := self.server.world.find_companies(query)):
            self._simulate_latency(MEDIAN_SEARCH_SECONDS)
            return self.send_body(metadata | {"error": "Google hasn't returned any results for this query."})
        company = companies[0]
        self._simulate_latency(self.server.world.get_search_latency(company))
        snippet = f"Read about the products, markets, history and strategy of {company.name} in this article."
        hits = [
            {
                "position": rank + 1,
                "title": f"{company.name} in the news",
                "link": self.server.url + company.get_page_path(rank),
                "snippet": snippet,
            }
            for rank in range(HIT_COUNT)
        ]
        self.send_body(metadata | {"organic_results": hits})

    def handle_embeddings(self, request: Json) -> None:
        texts = [request["input"]] if isinstance(request["input"], str) else list(map(str, request["input"]))
        data = []
        for index, text in enumerate(texts):
            vector = embed_text(text)
            encoded_vector = base64.b64encode(struct.pack(f"<{EMBEDDING_DIMENSIONS}f", *vector)).decode()
            embedding = encoded_vector if request.get("encoding_format") == "base64" else vector
            data.append({"object": "embedding", "index": index, "embedding": embedding})
        token_count = sum(map(count_tokens, texts))
        self.server.embedded_tokens += token_count
        self._simulate_latency(EMBEDDING_SECONDS)
        usage = {"prompt_tokens": token_count, "total_tokens": token_count}
        self.send_body({"object": "list", "model": request["model"], "data": data, "usage": usage})

    def handle_chat(self, request: Json) -> None:
        reply = self.server.model.create_reply(request)
        prompt = json.dumps([request.get("tools"), request.get("response_format")])
        prompt += "\n".join(map(get_message_text, request["messages"]))
        functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in reply.tool_calls]
        tool_calls = [
            {"id": f"call_{uuid.uuid4().hex[:12]}", "type": "function", "function": item} for item in functions
        ]
        prompt_tokens = count_tokens(prompt)
        cached_tokens = self.server.update_prefix_cache(prompt)
        output_tokens = count_tokens(reply.text + "".join(item["name"] + item["arguments"] for item in functions))
        call = ModelCall(reply.role, prompt_tokens - cached_tokens, cached_tokens, output_tokens)
        self.server.calls.append(call)
        self._simulate_latency(FIRST_TOKEN_SECONDS + call.uncached_tokens / INPUT_TOKENS_PER_SECOND)
        usage = {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": output_tokens,
            "total_tokens": call.total_tokens,
            "prompt_tokens_details": {"cached_tokens": cached_tokens},
        }
        metadata = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": request["model"]}
        finish_reason = "tool_calls" if tool_calls else "stop"
        if request.get("stream"):
            final_chunks: list[Json] = [{"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]}]
            if (request.get("stream_options") or {}).get("include_usage"):
                final_chunks.append({"choices": [], "usage": usage})
            return self._stream_reply(iterate_deltas(reply, tool_calls), final_chunks, metadata)
        self._simulate_latency(output_tokens / OUTPUT_TOKENS_PER_SECOND)
        message = {"role": "assistant", "content": reply.text or (None if tool_calls else "")}
        message |= {"tool_calls": tool_calls} if tool_calls else {}
        choices = [{"index": 0, "message": message, "finish_reason": finish_reason}]
        self.send_body(metadata | {"object": "chat.completion", "usage": usage, "choices": choices})

    def _stream_reply(self, deltas: Iterator[tuple[Json, int]], final_chunks: list[Json], metadata: Json) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        metadata = metadata | {"object": "chat.completion.chunk"}
        due_time = time.monotonic()
        for delta, char_count in deltas:
            due_time += char_count / CHARS_PER_TOKEN / OUTPUT_TOKENS_PER_SECOND / self.server.speed_factor
            time.sleep(max(0, due_time - time.monotonic()))
            self.send_event(json.dumps(metadata | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}))
        for chunk in final_chunks:
            self.send_event(json.dumps(metadata | chunk))
        self.send_event("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def send_event(self, data: str) -> None:
        line = f"data: {data}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))

    def send_body(self, body: Json | str, status: int = 200, headers: dict[str, str] | None = None) -> None:
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8" if isinstance(body, str) else "application/json")
        self.send_header("Content-Length", str(len(data)))
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def _simulate_latency(self, seconds: float) -> None:
        time.sleep(seconds / self.server.speed_factor)


def embed_text(text: str) -> list[float]:
    """Return the normalized counts of the hashed words of `text`."""
    vector = [0.0] * EMBEDDING_DIMENSIONS
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % EMBEDDING_DIMENSIONS] += 1
    norm = sum(value * value for value in vector) ** 0.5 or 1
    return [value / norm for value in vector]


def iterate_deltas(reply: Reply, tool_calls: list[Json]) -> Iterator[tuple[Json, int]]:
    """Yield each streamed delta with its number of generated characters."""
    yield {"role": "assistant", "content": ""}, 0
    for chunk in STREAM_CHUNK_PATTERN.findall(reply.text):
        yield {"content": chunk}, len(chunk)
    for index, call in enumerate(tool_calls):
        name = call["function"]["name"]
        yield {"tool_calls": [{**call, "index": index, "function": {"name": name, "arguments": ""}}]}, len(name)
        for chunk in STREAM_CHUNK_PATTERN.findall(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": chunk}}]}, len(chunk)


if __name__ == "__main__":
    server = SimulationServer(World(WORKLOADS[sys.argv[1] if sys.argv[1:] else "deep"], seed=1))
    for variable, value in (server.env | {"OBJECTIVE": server.world.objective}).items():
        print(f'{variable}="{value}"', flush=True)
    time.sleep(3600)
