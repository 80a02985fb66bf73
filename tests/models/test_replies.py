import io
from datetime import date
from types import SimpleNamespace

import pytest
from PIL import Image

from babyagi.errors import ModelError
from babyagi.models.images import MAX_IMAGE_BYTES, ImagesUnsupportedError, InvalidImageError, build_image_block
from babyagi.models.parsing import extract_json
from tests.fakes.model import FakeError, FakeReply, make_tool_call_reply
from tests.models.harness import SCHEMA, TOOL, open_harness, request_text


@pytest.mark.parametrize("ending", ["length", "reset"])
async def test_truncated_reply_is_continued_without_duplicate_text(model, ending):
    model.script = [FakeReply("The tower is", ending=ending), " 330 m tall."]
    streamed_pieces = []
    async with open_harness() as harness:
        reply = await harness(role="report", on_text=streamed_pieces.append)
    assert reply.text == "".join(streamed_pieces) == "The tower is 330 m tall."
    assert not reply.incomplete


async def test_reply_is_marked_incomplete_after_max_continuations(model):
    model.responder = lambda recorded_request: FakeReply(f"Part {len(model.requests)}. ", ending="length")
    async with open_harness() as harness:
        reply = await harness()
    assert reply.incomplete
    assert reply.text.startswith("Part 1. Part 2.")


async def test_reasoning_only_reply_raises_output_limit(model):
    model.script = [FakeReply(ending="length")]
    assert await request_text() == "Hello."
    assert model.requests[1].max_output_tokens > 2 * model.requests[0].max_output_tokens


@pytest.mark.parametrize("reply", ["", '<think>A draft: {"answer": "no"}'])
async def test_empty_reply_is_rejected(model, reply):
    model.responder = lambda recorded_request: reply
    with pytest.raises(ModelError, match="no usable reply"):
        await request_text()


async def test_only_the_final_json_is_used(model):
    model.script = ['<think>1. {"answer": "draft"} {</think>Here it is.\n```json\n{"answer": "a ```b``` c"}\n```']
    async with open_harness() as harness:
        reply = await harness(schema=SCHEMA, read=extract_json)
    assert reply.value == {"answer": "a ```b``` c"}
    assert "draft" not in reply.text


async def test_thinking_is_not_streamed(model):
    model.script = [f"<think>{'secret ' * 30}</think>\nThe answer."]
    streamed_pieces = []
    async with open_harness() as harness:
        await harness(on_text=streamed_pieces.append)
    assert "".join(streamed_pieces) == "The answer."


async def test_malformed_json_is_retried_with_error_message(model):
    model.script = ['{"answer": "cut', {"answer": "whole"}]
    async with open_harness() as harness:
        assert (await harness(schema=SCHEMA, read=extract_json)).value == {"answer": "whole"}
    assert "broken or cut off" in model.requests[1].last_text


async def test_truncated_tool_arguments_are_not_repaired(model):
    model.script = [FakeReply(calls=[("weather", '{"city": "Os')], ending="length")]
    async with open_harness() as harness:
        (tool_call,) = (await harness(tools=[TOOL])).calls
    assert tool_call["raw"] == '{"city": "Os'
    assert "args" not in tool_call


@pytest.mark.parametrize("option", ["temperature", "stream_options", "max_tokens", "response_format"])
async def test_rejected_option_is_omitted_from_later_requests(model, option):
    error_reply = FakeError(400, f"Unsupported parameter: '{option}'")
    model.responder = lambda recorded_request: error_reply if option in recorded_request.body else {"answer": "yes"}
    async with open_harness(temperature=0.5) as harness:
        assert (await harness(schema=SCHEMA, read=extract_json)).value == {"answer": "yes"}
        initial_request_count = len(model.requests)
        await harness(schema=SCHEMA)
    assert option in model.requests[0].body
    assert len(model.requests) == initial_request_count + 1
    assert model.requests[-1].max_output_tokens


async def test_openai_gets_stateless_responses_that_echo_their_reasoning(openai):
    openai.script = [make_tool_call_reply("weather", city="Oslo"), "It snows."]
    async with open_harness(temperature=0.7) as harness:
        first_reply, second_reply = await harness.run_tool_round_trip()
    assert (first_reply.calls[0]["args"], second_reply.text) == ({"city": "Oslo"}, "It snows.")
    for recorded_request in openai.requests:
        assert (recorded_request.path, recorded_request.body["model"], recorded_request.body["store"]) == (
            "/v1/responses",
            "gpt-6-luna",
            False,
        )
        assert recorded_request.body["include"] == ["reasoning.encrypted_content"]
        assert recorded_request.body["max_output_tokens"] > 3000
        assert not recorded_request.body.keys() & {"temperature", "top_p", "stop", "n", "previous_response_id"}
    _, reasoning, tool_call, result = openai.requests[1].messages
    assert (reasoning["type"], reasoning["encrypted_content"]) == ("reasoning", "sealed")
    assert (tool_call["call_id"], result["output"]) == (result["call_id"], "Snow")
    assert 0 < harness.spent.dollars < openai.billed_dollars  # At its listed price, which is below the fake's.


@pytest.mark.parametrize(
    ("name", "role", "depth", "effort"),
    [
        ("gpt-6-luna", "plan", "normal", "low"),
        ("gpt-6-luna", "report", "deep", "medium"),
        ("gpt-6-luna", "order", "deep", "none"),
        ("gpt-6.2-sol", "order", "normal", "low"),
    ],
)
async def test_reasoning_effort_depends_on_role_and_depth(openai, name, role, depth, effort):
    async with open_harness(name, depth=depth) as harness:
        await harness(role=role, schema=SCHEMA)
    assert (openai.requests[0].body["reasoning"]["effort"], openai.requests[0].schema) == (effort, SCHEMA)


@pytest.mark.parametrize("ending", ["reset", "drop", "error", "length"])
async def test_interrupted_response_is_completed(openai, ending):
    openai.script = [FakeReply("The tower", ending=ending), "The tower is tall."]
    assert await request_text() == "The tower is tall."


async def test_fallback_works_between_tool_turns(openai, secondary_server):
    openai.script = [make_tool_call_reply("weather", city="Oslo")]
    openai.responder = lambda recorded_request: FakeError(503)
    fallback_spec = {"model": "spare", "base_url": secondary_server.url.replace("127.0.0.1", "localhost")}
    async with open_harness(fallback="spare", clients={"spare": fallback_spec}) as harness:
        assert (await harness.run_tool_round_trip())[1].text == "From the other."
    _, tool_call, result = secondary_server.requests[0].messages
    assert tool_call["tool_calls"][0]["id"] == result["tool_call_id"]
    assert "sealed" not in str(secondary_server.requests[0].body)


async def test_retired_model_is_replaced_by_successor(openai):
    async with open_harness(model="gpt-3.5-turbo") as harness:
        assert harness.client.name == "gpt-6-luna"
    assert "retired gpt-3.5-turbo" in harness.notices


@pytest.mark.parametrize(
    ("current_date", "expected_model", "expected_notice"),
    [("2027-01-13", "gpt-4o-mini", "retires gpt-4o-mini on 2027-01-14"), ("2027-01-14", "gpt-6-luna", "has retired")],
)
async def test_model_is_used_until_retirement_date(openai, monkeypatch, current_date, expected_model, expected_notice):
    monkeypatch.setattr("babyagi.models.factory.date", SimpleNamespace(today=lambda: date.fromisoformat(current_date)))
    async with open_harness("gpt-4o-mini") as harness:
        assert harness.client.name == expected_model
    assert expected_notice in harness.notices


async def test_non_reasoning_model_omits_encrypted_reasoning(openai):
    error_reply = FakeError(400, "Encrypted content is not supported with this model.")
    openai.responder = lambda recorded_request: error_reply if "include" in recorded_request.body else "Hello."
    assert await request_text("ft:gpt-4.1-mini:shop") == "Hello."
    assert openai.requests[0].body["store"] is False


async def test_only_agent_prompts_are_cached(openai):
    async with open_harness() as harness:
        for role in ("execute", "plan", "report"):
            await harness(role=role)
        openai.script = [FakeError(400, "Unknown parameter: 'prompt_cache_options'.")]
        assert (await harness(role="plan")).text == "Hello."
    cache_modes = [
        recorded_request.body.get("prompt_cache_options", {}).get("mode") for recorded_request in openai.requests
    ]
    assert cache_modes == [None, "explicit", "explicit", "explicit", None]


@pytest.mark.parametrize("ending", ["insufficient_system_resource", "network_error", "model_context_window_exceeded"])
async def test_provider_specific_finish_reasons_are_recognized(model, ending):
    model.script = [FakeReply("The tower", ending=ending), "The tower is tall."]
    assert await request_text() == "The tower is tall."


@pytest.mark.parametrize("ending", ["content_filter", "sensitive"])
async def test_filtered_reply_does_not_raise_output_limit(model, ending):
    model.responder = lambda recorded_request: FakeReply(ending=ending)
    with pytest.raises(ModelError, match="filter"):
        await request_text()
    assert len({recorded_request.max_output_tokens for recorded_request in model.requests}) == 1


def create_image_bytes(image_format="PNG"):
    Image.new("RGB", (8, 8)).save(data := io.BytesIO(), image_format)
    return data.getvalue()


@pytest.mark.parametrize("image_format", ["PNG", "JPEG", "GIF", "WEBP"])
def test_image_type_is_detected_from_bytes(image_format):
    assert build_image_block(create_image_bytes(image_format))["mime_type"] == f"image/{image_format.lower()}"


def test_unsupported_image_is_rejected():
    for data, expected_pattern in [
        (b"", "none of them"),
        (create_image_bytes("BMP"), "image/bmp"),
        (bytes(MAX_IMAGE_BYTES + 1), "over 20 MB"),
    ]:
        with pytest.raises(InvalidImageError, match=expected_pattern):
            build_image_block(data)


@pytest.mark.parametrize("server", ["model", "openai"])
async def test_large_image_fits_limits_and_is_not_logged(request, monkeypatch, server):
    server = request.getfixturevalue(server)
    block = build_image_block(create_image_bytes() + bytes(500_000))
    log_entries = []
    async with open_harness(context_tokens=4096, budget=0.02) as harness:
        monkeypatch.setattr(
            harness.run.journal_writer, "begin_step", lambda path, log_entry: log_entries.append(log_entry)
        )
        await harness([{"type": "text", "text": "What is this?"}, block])
    assert f"data:image/png;base64,{block['base64']}" in str(server.requests[0].body)
    assert log_entries[0]["messages"] == [{"role": "human", "content": "What is this?", "images": 1}]


@pytest.mark.parametrize(
    "error_reply",
    [
        FakeError(400, "Invalid content type. image_url is only supported by certain models."),
        FakeError(404, "No endpoints found that support image input"),
        FakeError(500, "image input is not supported - hint: you may need to provide the mmproj"),
    ],
)
async def test_image_rejection_disables_image_support(model, error_reply):
    model.script = [error_reply]
    async with open_harness() as harness:
        for _ in range(2):
            with pytest.raises(ImagesUnsupportedError, match="fake-1 cannot see images"):
                await harness([build_image_block(create_image_bytes())])
        assert (len(model.requests), harness.client.supports_images, (await harness()).text) == (1, False, "Hello.")


async def test_corrupt_image_does_not_disable_image_support(model):
    model.script = [FakeError(400, "You uploaded an unsupported image. Please make sure your image is valid.")]
    async with open_harness() as harness:
        with pytest.raises(ModelError, match="unsupported image"):
            await harness([build_image_block(create_image_bytes())])
        assert harness.client.supports_images is None
