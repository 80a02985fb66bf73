"""The start_objective tool, which delegates an objective from a chat to the task loop."""

from collections.abc import Awaitable, Callable

from langchain_core.tools import BaseTool

from babyagi.documents import FILE_SCHEME
from babyagi.errors import SettingsError, ToolError
from babyagi.events import DelegationFinished, DelegationStarted
from babyagi.run import get_current_run
from babyagi.sources.manager import SourceManager
from babyagi.sources.urls import extract_urls
from babyagi.tools.base import writes


def create_objective_tool(run_objective: Callable[[str], Awaitable[str]], source_manager: SourceManager) -> BaseTool:
    """Return the tool. `run_objective` runs an objective inside the current run and returns its report."""

    async def start_objective(objective: str) -> str:
        """Hand a big job, one that needs many searches or steps, to a team that returns a report with checked sources.
        It sees nothing of this chat, so state the whole objective."""
        # The task loop trusts the URLs in an objective as user-provided, so check these model-written ones first.
        for url in extract_urls(objective):
            if not url.startswith(FILE_SCHEME):
                objective = objective.replace(url, source_manager.access.authorize_url(url))
        get_current_run().emit_event(DelegationStarted(objective))
        try:
            report = await run_objective(objective)
        except SettingsError as error:
            raise ToolError(str(error)) from None
        finally:
            get_current_run().emit_event(DelegationFinished())
        return f"The user has just been shown this report, so do not repeat it.\n\n{report}"

    return writes(start_objective)
