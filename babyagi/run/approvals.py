"""Approval of tool calls that have side effects."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from babyagi.concurrency import run_in_thread
from babyagi.events import Json


@dataclass(frozen=True)
class Action:
    """A tool call that needs approval."""

    tool: str
    arguments: Json
    details: str  # The exact effect, as text for the user.
    each_time: bool = False  # If True, an earlier verdict with always=True does not apply.
    auto_approval_error: str = ""  # If set, `--yes` and `approve=True` refuse the action with this reason.


@dataclass(frozen=True)
class Verdict:
    """An approver's decision on an Action."""

    allowed: bool
    reason: str = ""  # Returned to the model in the tool result.
    always: bool = False  # Allow later calls of this tool without a prompt while the run is open.


Approver = bool | Callable[[Action], bool | Verdict | Awaitable[bool | Verdict]]


class ApprovalManager:
    """Serializes approval prompts without blocking the run's other tasks."""

    def __init__(self, approver: Approver) -> None:
        self._approver = approver
        self._prompt_lock = asyncio.Lock()
        self._always_allowed_tools: set[str] = set()

    async def request_verdict(self, action: Action) -> Verdict:
        if self._approver is True and action.auto_approval_error:
            return Verdict(False, action.auto_approval_error)
        if isinstance(self._approver, bool):
            return Verdict(self._approver, "" if self._approver else "nobody is there to approve it (see --yes)")
        async with self._prompt_lock:
            if action.tool in self._always_allowed_tools and not action.each_time:
                return Verdict(True)
            response = await run_in_thread(self._approver, action)
            response = await response if inspect.isawaitable(response) else response
            verdict = response if isinstance(response, Verdict) else Verdict(response is True)
            if verdict.allowed and verdict.always:
                self._always_allowed_tools.add(action.tool)
            return verdict
