"""A harness that calls the retrieval tools over a SourceManager in a real run."""

from contextlib import asynccontextmanager

from babyagi.journal import Journal
from babyagi.run import get_spend_limits, open_run
from babyagi.settings import Settings
from babyagi.sources.fetcher import Fetcher
from babyagi.sources.manager import SourceManager
from babyagi.tools.base import TOOL_CONTEXT, ToolContext
from babyagi.tools.retrieval import create_retrieval_tools
from tests.fakes.web import SERPAPI_KEY


async def _resolve_test_host(host):
    if not host.endswith(".test"):
        raise OSError("no such name")
    return ["127.0.0.1"]


class SourceHarness:
    def __init__(self, sources, run, events):
        self.sources = sources
        self.run = run
        self.events = events
        self.tools = {tool.name: tool for tool in create_retrieval_tools(sources)}
        self.tool_context = ToolContext()

    async def call_tool(self, tool, *positional_arguments, **arguments):
        arguments |= dict(zip(self.tools[tool].args, positional_arguments, strict=False))
        token = TOOL_CONTEXT.set(self.tool_context)
        try:
            with self.run.activate_scope():
                call = {"type": "tool_call", "id": "1", "name": tool, "args": arguments}
                message = await self.tools[tool].ainvoke(call)
        finally:
            TOOL_CONTEXT.reset(token)
        self.tool_context.artifacts.append(message.artifact)
        return message.content


@asynccontextmanager
async def open_source_harness(web, directory, run_id="run", part_tokens=8000, **overrides):
    """Open a harness; reusing `run_id` resumes that run. Hosts under .test resolve to loopback."""
    services = {"serpapi_api_key": SERPAPI_KEY, "serpapi_base_url": web.url, "openalex_url": web.openalex_url}
    if not overrides.get("serpapi_api_key", SERPAPI_KEY):  # With SerpAPI, an index without a setting is not used.
        services |= {"arxiv_url": f"{web.url}/arxiv", "europe_pmc_url": f"{web.url}/europe-pmc"}
    services["wikipedia_url"] = f"{web.url}/wikipedia"
    settings = Settings(**{"home": directory / "home", "allow_hosts": ["127.0.0.1"], **services, **overrides})
    fetcher = Fetcher(settings.allow_hosts, _resolve_test_host, proxies={}, contact=settings.contact)
    events = []
    with Journal.open(settings.home) as journal:
        journal.create_run("objective", "Test", {}, run=run_id)
        async with (
            open_run(journal, run_id, get_spend_limits(settings), listeners=[events.append]) as run,
            SourceManager(settings, run, part_tokens=part_tokens, fetcher=fetcher) as sources,
        ):
            yield SourceHarness(sources, run, events)
