import json

import pytest
from langchain_core.messages import HumanMessage

from babyagi.agent.calling import NativeCalls
from babyagi.errors import ProviderError, SettingsError
from tests.models.harness import SCHEMA, TOOL, open_harness, request_text
from tests.models.local.http_helpers import serve_handler


def sign_prefix(body, message_count):
    """Return a signature that is valid only after the same tools and first `message_count` messages."""
    return str(hash(json.dumps([body.get("tools"), body.get("system"), body["messages"][:message_count]])))


def extract_thinking(body):
    """Return (message index, block) for each thinking block of a request."""
    contents = [message["content"] if isinstance(message["content"], list) else [] for message in body["messages"]]
    return [(index, block) for index, blocks in enumerate(contents) for block in blocks if block["type"] == "thinking"]


class FakeAnthropic:
    """The Messages API. It calls the weather tool until it has a result, and rejects stale thinking blocks."""

    def __init__(self):
        self.request_bodies = []
        self.queued_errors = []
        self.usage = {"input_tokens": 100, "output_tokens": 10}

    def handle_request(self, method, path, body):
        self.request_bodies.append(body)
        if any(block["signature"] != sign_prefix(body, index) for index, block in extract_thinking(body)):
            self.queued_errors.append((400, "invalid_request_error", "The block is bound to a different conversation."))
        if self.queued_errors:
            status, error_type, message = self.queued_errors.pop(0)
            return (
                status,
                {"type": "error", "error": {"type": error_type, "message": message}},
                {"retry-after": "0.001"},
            )
        blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": "It snows."})]
        stop_reason = "end_turn"
        if body.get("tools") and "tool_result" not in str(body["messages"]):
            tool_use = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {}}
            blocks = [(tool_use, {"type": "input_json_delta", "partial_json": '{"city": "Oslo"}'})]
            stop_reason = "tool_use"
        if "thinking" in body:
            signature = {"type": "signature_delta", "signature": sign_prefix(body, len(body["messages"]))}
            blocks.insert(0, ({"type": "thinking", "thinking": "", "signature": ""}, signature))
        message_fields = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "content": []}
        events = [{"type": "message_start", "message": message_fields | {"usage": self.usage | {"output_tokens": 0}}}]
        for index, (block, delta) in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
            events.append({"type": "content_block_stop", "index": index})
        events.append({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": self.usage})
        events.append({"type": "message_stop"})
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return 200, stream.encode(), {"Content-Type": "text/event-stream"}


REASONING_CLAUDE_MODEL = "anthropic:claude-sonnet-5-5"
CLAUDE_MODEL = "anthropic:claude-haiku-4-5"


@pytest.fixture
def anthropic(tmp_path, monkeypatch):
    fake_server = FakeAnthropic()
    for name in ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    with serve_handler(fake_server.handle_request) as host:
        (tmp_path / ".env").write_text(f"ANTHROPIC_API_KEY=sk-ant-0123456789\nANTHROPIC_BASE_URL=http://{host}\n")
        yield fake_server


async def test_anthropic_calls_tools_and_is_metered(anthropic):
    anthropic.queued_errors = [(529, "overloaded_error", "Overloaded")]
    async with open_harness(CLAUDE_MODEL, budget=0.5) as harness:
        first_reply, second_reply = await harness.run_tool_round_trip()
    assert (first_reply.calls[0]["args"], second_reply.text) == ({"city": "Oslo"}, "It snows.")
    assert "529: Overloaded" in harness.notices  # The gateway retried, and not the SDK.
    _, call_message, result_message = anthropic.request_bodies[-1]["messages"]
    assert call_message["content"] == [
        {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "Oslo"}}
    ]
    assert result_message["content"][0]["tool_use_id"] == "toolu_1"
    assert anthropic.request_bodies[-1]["max_tokens"] <= 15_000
    assert harness.spent.dollars == pytest.approx(2 * (100 * 1 + 10 * 5) / 1e6)


@pytest.mark.parametrize(
    ("error_response", "error_class", "expected_pattern"),
    [
        ((401, "authentication_error", "invalid x-api-key"), SettingsError, "check ANTHROPIC_API_KEY"),
        ((400, "invalid_request_error", "Your credit balance is too low"), ProviderError, "no credit"),
    ],
)
async def test_auth_and_credit_errors_are_explained(anthropic, error_response, error_class, expected_pattern):
    anthropic.queued_errors = [error_response]
    with pytest.raises(error_class, match=expected_pattern):
        await request_text(CLAUDE_MODEL)


async def test_missing_api_key_names_the_variable(anthropic, tmp_path):
    dotenv_path = tmp_path / ".env"
    dotenv_path.write_text(dotenv_path.read_text().partition("\n")[2])
    with pytest.raises(SettingsError, match="ANTHROPIC_API_KEY"):
        await request_text(CLAUDE_MODEL)


@pytest.mark.parametrize(
    ("first_prompt", "thinking_count"),
    [(["Today is Monday."], 1), (["Today is Sunday."], 0), (["Today is Monday.", "Try again."], 0)],
)
async def test_thinking_is_sent_back_only_after_an_unchanged_prefix(anthropic, first_prompt, thinking_count):
    async with open_harness(REASONING_CLAUDE_MODEL) as harness:
        turn = NativeCalls().turn(await harness(*first_prompt, tools=[TOOL]))
        turn.results = [{"text": "Snow"}]
        reply = await harness(HumanMessage("Today is Monday."), *NativeCalls().messages(turn), tools=[TOOL])
    assert reply.text == "It snows."
    assert [len(extract_thinking(body)) for body in anthropic.request_bodies] == [0, thinking_count]


async def test_requests_set_cache_control_effort_and_output_schema(anthropic):
    mapping_schema = {"type": "object", "additionalProperties": {"type": "string"}}
    async with open_harness(REASONING_CLAUDE_MODEL) as harness:
        await harness(tools=[TOOL])
        await harness(role="plan", schema=SCHEMA)
        await harness(role="plan", schema=mapping_schema)
    agent_body, plan_body, mapping_body = anthropic.request_bodies
    assert (agent_body["cache_control"], agent_body["output_config"]) == ({"type": "ephemeral"}, {"effort": "low"})
    assert "cache_control" not in plan_body
    assert plan_body["output_config"]["format"]["schema"]["required"] == ["answer"]
    assert "format" not in mapping_body["output_config"]
    assert "additionalProperties" in str(mapping_body["messages"])


async def test_cache_reads_and_writes_are_charged_at_their_rates(anthropic):
    anthropic.usage |= {"cache_read_input_tokens": 2000, "cache_creation_input_tokens": 1000}
    anthropic.usage |= {"cache_creation": {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 0}}
    async with open_harness(CLAUDE_MODEL) as harness:
        await harness()
    assert harness.spent.dollars == pytest.approx((100 + 2000 * 0.1 + 1000 * 1.25 + 10 * 5) / 1e6)
