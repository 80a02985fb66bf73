import asyncio

import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_openai import ChatOpenAI

from babyagi.concurrency import run_blocking
from babyagi.errors import ProviderError, SettingsError
from babyagi.models.gateway import NativeToolsUnsupportedError
from babyagi.models.parsing import extract_json
from tests.fakes.model import API_KEY, FakeError
from tests.models.harness import SCHEMA, TOOL, open_harness, request_text


def create_custom_model(model, **options):
    return ChatOpenAI(model="own", base_url=model.url, api_key=API_KEY, **options)


async def test_custom_model_has_retries_disabled_without_mutation(model):
    llm = create_custom_model(model, max_retries=5, temperature=0.3)
    model.script = [FakeError(429, code="insufficient_quota")]
    with pytest.raises(ProviderError, match="no credit"):
        await request_text(llm)
    assert len(model.requests) == 1
    assert (llm.root_async_client.max_retries, llm.temperature) == (5, 0.3)


async def test_sampling_options_are_sent_until_rejected(model):
    def reject_sampling_options(request):
        sent_options = sorted(request.body.keys() & {"stop", "temperature", "top_p"})
        return FakeError(400, f"Unsupported parameter: '{sent_options[0]}'") if sent_options else "Plain."

    model.responder = reject_sampling_options
    assert (
        await request_text(create_custom_model(model, temperature=0.3, top_p=0.9, stop=["END"], max_tokens=77))
        == "Plain."
    )
    assert [model.requests[0].body[name] for name in ("temperature", "top_p", "stop")] == [0.3, 0.9, ["END"]]
    assert [request.max_output_tokens for request in model.requests] == [77] * 4


async def request_without_retry(llm):
    async with open_harness(llm) as harness:
        text = (await harness()).text
    assert harness.notices == ""  # Every retry emits a notice.
    return text


def test_custom_model_works_across_event_loops(model):
    llm = create_custom_model(model)
    assert asyncio.run(llm.ainvoke("Hi")).text == "Hello."
    assert [
        run_coroutine(request_without_retry(llm))
        for run_coroutine in (run_blocking, asyncio.run, asyncio.run, run_blocking)
    ] == ["Hello."] * 4


class NonStreamingModel(BaseChatModel):
    """It neither streams nor reports usage."""

    @property
    def _llm_type(self):
        return "plain"

    def _generate(self, messages, stop=None, run_manager=None, tools=None):
        return ChatResult(generations=[ChatGeneration(message=self.build_reply(messages[-1], tools))])

    def build_reply(self, last_message, tools):
        if tools and not isinstance(last_message, ToolMessage):
            return AIMessage("", tool_calls=[{"id": "1", "name": "weather", "args": {"city": "Oslo"}}])
        return AIMessage('{"answer": "yes"}' if '"answer"' in last_message.text else f"You said {last_message.text}")


class ToolCallingModel(NonStreamingModel):
    def bind_tools(self, tools):
        return self.bind(tools=tools)


class UnimplementedToolsModel(NonStreamingModel):
    def bind_tools(self, tools):
        raise NotImplementedError


@pytest.mark.parametrize("model_class", [NonStreamingModel, UnimplementedToolsModel])
async def test_model_without_tools_returns_text_and_json(model_class):
    async with open_harness(model_class()) as harness:
        assert (await harness("Hi")).text == "You said Hi"
        assert (await harness(schema=SCHEMA, read=extract_json)).value == {"answer": "yes"}
        with pytest.raises(NativeToolsUnsupportedError):
            await harness(tools=[TOOL])
    assert str(harness.spent).startswith("cost unknown")


async def test_custom_model_calls_tools():
    async with open_harness(ToolCallingModel()) as harness:
        first_reply, second_reply = await harness.run_tool_round_trip()
    assert (first_reply.calls[0]["args"], second_reply.text) == ({"city": "Oslo"}, "You said Snow")


async def test_invalid_model_type_is_rejected():
    with pytest.raises(SettingsError, match="not int"):
        await request_text(3)
