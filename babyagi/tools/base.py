"""The interface between `Agent` and its tools: effects, approval policy and per-task context."""

import math
from base64 import b64encode
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any, Literal, cast

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool, StructuredTool

from babyagi.events import Json
from babyagi.run import get_current_run
from babyagi.sources.parsers import is_image
from babyagi.text import compute_digest

if TYPE_CHECKING:
    from babyagi.sources.manager import SourceManager

Effect = Literal["reads", "writes", "acts"]
ToolLike = Runnable[Any, Any] | Callable[..., Any]
EFFECT_STEP = "effect"
SOURCE_LABEL_KEY = "source_label"  # The artifact key under which a tool returns the label that it registered.


@dataclass
class ToolContext:
    """The state that tools can read while one agent executes one task."""

    task: str = ""
    max_result_tokens: int = 8000
    artifacts: list[Json] = field(default_factory=list)  # Of earlier calls, including those replayed on resume.
    affordable_tokens: float = math.inf  # What one search may add to the prompt, given the remaining budget.
    source_manager: SourceManager | None = None  # Records the URLs and images that custom tools return.

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Make this the context that `get_tool_context` returns. LangChain has no argument that passes it to a tool."""
        token = TOOL_CONTEXT.set(self)
        try:
            yield
        finally:
            TOOL_CONTEXT.reset(token)


@dataclass(frozen=True)
class ToolGroup:
    """Tools that are offered to a task only if its plan names the group."""

    purpose: str
    tools: list[BaseTool]


@dataclass(frozen=True)
class ToolPolicy:
    """The approval and retry policy of a built-in tool."""

    # Takes the tool's arguments. Returns the text for the approval prompt, or None if the call needs no approval.
    preview: Callable[..., Awaitable[str | None]] | None = None
    is_idempotent: bool = False  # The call may be repeated after a crash.
    requires_approval_per_call: bool = False  # A verdict of "always" does not cover later calls.
    auto_approval_error: str = ""  # If set, `--yes` and `approve=True` refuse its calls with this reason.


TOOL_CONTEXT: ContextVar[ToolContext | None] = ContextVar("tool_context", default=None)


def get_tool_context() -> ToolContext:
    return TOOL_CONTEXT.get() or ToolContext()


def get_call_key() -> str:
    """Return an id of the current tool call that is the same in its preview, in its effect and after a resume."""
    run = get_current_run()
    return compute_digest(run.id, run.scope.removesuffix(f"/{EFFECT_STEP}"))


def build_image_content(data: bytes) -> Json:
    """Return an image content block for a tool's result."""
    return {"type": "image", "base64": b64encode(data).decode()}


def _convert_image_output(output: Any) -> Any:
    """Convert image bytes or a Pillow image to a content block, because LangChain would use their repr."""
    data = output._repr_png_() if hasattr(output, "_repr_png_") else output
    return [build_image_content(data)] if isinstance(data, bytes) and is_image(data) else output


class VerbatimTool(StructuredTool):
    """Forwards every argument, including one named `config`, which StructuredTool would intercept."""

    def _run(self, /, *args: Any, **kwargs: Any) -> Any:
        assert self.func
        return self.func(*args, **kwargs)

    async def _arun(self, /, *args: Any, **kwargs: Any) -> Any:
        assert self.coroutine
        return await self.coroutine(*args, **kwargs)


def _rebuild_tool(tool: StructuredTool, **callables: Any) -> BaseTool:
    tool_class = VerbatimTool if "config" in tool.args else StructuredTool
    return tool_class(name=tool.name, description=tool.description, args_schema=tool.args_schema, **callables)


def as_tool(tool: ToolLike) -> BaseTool:
    """Return a LangChain tool unchanged, or convert a Runnable or typed function to one."""
    if isinstance(tool, BaseTool):
        return tool
    if isinstance(tool, Runnable):
        return tool.as_tool()
    description = tool.__doc__ or tool.__name__.replace("_", " ")
    if iscoroutinefunction(tool):

        @wraps(tool)
        async def async_wrapper(*args: Any, **kwargs: Any) -> Any:
            return _convert_image_output(await tool(*args, **kwargs))

        return _rebuild_tool(
            StructuredTool.from_function(coroutine=tool, description=description), coroutine=async_wrapper
        )
    sync_wrapper = wraps(tool)(lambda *args, **kwargs: _convert_image_output(tool(*args, **kwargs)))
    return _rebuild_tool(StructuredTool.from_function(tool, description=description), func=sync_wrapper)


def create_builtin_tool(
    function: Callable[..., Awaitable[Any]], effect: Effect, policy: ToolPolicy | None = None
) -> BaseTool:
    """Create a tool from `function`, which returns its content or a (content, artifact) tuple."""

    async def call_with_artifact(**arguments: Any) -> Any:
        output = await function(**arguments)
        return output if isinstance(output, tuple) else (output, {})

    metadata = {"effect": effect, "conduct": policy or ToolPolicy()}
    base_tool = StructuredTool.from_function(
        coroutine=function, response_format="content_and_artifact", metadata=metadata
    )
    return base_tool.model_copy(update={"coroutine": call_with_artifact})


def get_tool_policy(tool: BaseTool) -> ToolPolicy | None:
    """Return a built-in tool's policy, or None for a custom tool."""
    return cast(ToolPolicy | None, (tool.metadata or {}).get("conduct"))


def _declare_effect(tool: ToolLike, effect: Effect) -> BaseTool:
    base_tool = as_tool(tool)
    return base_tool.model_copy(update={"metadata": {**(base_tool.metadata or {}), "effect": effect}})


def reads(tool: ToolLike) -> BaseTool:
    """Declare that a tool or a flow's function has no side effects, so it needs no approval and may be repeated.

    Args:
        tool: A typed function or a LangChain tool.

    Returns:
        A LangChain tool with the effect "reads".
    """
    return _declare_effect(tool, "reads")


def writes(tool: ToolLike) -> BaseTool:
    """Declare that a tool modifies only the workspace.

    Args:
        tool: A typed function or a LangChain tool.

    Returns:
        A LangChain tool with the effect "writes".
    """
    return _declare_effect(tool, "writes")


def get_tool_effect(tool: BaseTool) -> Effect:
    """Return the tool's declared effect, or "acts" if it declares none."""
    return cast(Effect, (tool.metadata or {}).get("effect", "acts"))
