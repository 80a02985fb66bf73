"""Helpers that send requests through a gateway inside a run."""

from contextlib import asynccontextmanager

from langchain_core.messages import HumanMessage, SystemMessage

from babyagi.agent.calling import NativeCalls
from babyagi.events import Notice
from babyagi.models.gateway import Request
from babyagi.models.registry import create_gateway
from babyagi.run import ensure_run
from babyagi.settings import Settings
from babyagi.text import truncate_to_tokens

PROVIDER_API_KEY = "own-key-0123456789"
SCHEMA = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}
TOOL = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "The weather in a city.",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
    },
}


class GatewayHarness:
    def __init__(self, run, gateway, events):
        self.run = run
        self.gateway = gateway
        self.events = events

    async def __call__(self, *messages, role="execute", **options):
        messages = [
            HumanMessage(message) if isinstance(message, str | list) else message for message in messages or ["Hello?"]
        ]
        return await self.gateway.request_reply(Request(role, lambda max_tokens: messages, **options))

    async def request_with_material(self, material):
        """Send a prompt whose objective is fixed and whose `material` is truncated to fit."""

        def build_prompt(max_tokens):
            return [
                SystemMessage("Be brief."),
                HumanMessage(f"THE OBJECTIVE\n{truncate_to_tokens(material, max_tokens - 60)}"),
            ]

        return await self.gateway.request_reply(Request("execute", build_prompt))

    async def run_tool_round_trip(self):
        """Run two turns with a tool result between them, and return both replies."""
        first_reply = await self("Weather in Oslo?", tools=[TOOL])
        turn = NativeCalls().turn(first_reply)
        turn.results = [{"text": "Snow"}]
        return first_reply, await self("Weather in Oslo?", *NativeCalls().messages(turn), tools=[TOOL])

    @property
    def client(self):
        return self.gateway.clients["execute"]

    @property
    def spent(self):
        return self.run.budget.settled_spend

    @property
    def notices(self):
        return "\n".join(event.text for event in self.events if isinstance(event, Notice))


@asynccontextmanager
async def open_harness(llm=None, fallback=None, *, clients=None, roles=None, **settings):
    settings = Settings.load(**settings)
    events = []
    async with ensure_run("test", settings, listeners=[events.append]) as run:
        yield GatewayHarness(
            run, await create_gateway(settings, llm, fallback, clients=clients or {}, roles=roles or {}), events
        )


async def request_text(llm=None, **settings):
    async with open_harness(llm, **settings) as harness:
        return (await harness()).text
