"""Interface: a tool with one text argument and a text result."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

from babyagi.concurrency import run_in_thread
from babyagi.errors import SettingsError
from babyagi.tools.base import Effect, ToolLike, as_tool


class Interface:
    """A text-to-text tool. Pass the attributes as arguments, or set them in a subclass.

    Args:
        name: The tool's name, which must contain Latin letters or digits.
        explanation: The description that the model reads.
        execute: The function to call, blocking or async.
        effect: "reads", "writes" or "acts". With "acts", the default, each call needs approval.
    """

    name: str = ""
    explanation: str = ""
    effect: Effect = "acts"
    _function: Callable[[str], Any] | None = None

    def __init__(
        self,
        name: str = "",
        explanation: str = "",
        execute: Callable[[str], Any] | None = None,
        effect: Effect | None = None,
    ) -> None:
        self.name = name or self.name
        self.explanation = explanation or self.explanation
        self.effect = effect or self.effect
        self._function = execute

    def execute(self, text: str) -> Any:
        """Return the tool's result for `text`. An override may be blocking or async."""
        assert self._function
        return self._function(text)

    def as_tool(self) -> BaseTool:
        """Return a LangChain tool. Raises SettingsError if an attribute is missing or invalid."""
        name = re.sub(r"[^a-z0-9]+", "_", self.name.lower()).strip("_")
        if not (name and self.explanation and (self._function or type(self).execute is not Interface.execute)):
            raise SettingsError(
                f"{self.name or type(self).__name__} needs a name in Latin letters, an explanation and execute(text)."
            )
        if self.effect not in ("reads", "writes", "acts"):
            raise SettingsError(f"The effect of {self.name} is {self.effect!r}: choose reads, writes or acts.")

        async def invoke_interface(text: str) -> str:
            result = await run_in_thread(self.execute, text)
            result = await result if inspect.isawaitable(result) else result
            return "" if result is None else str(result)

        return StructuredTool.from_function(
            coroutine=invoke_interface, name=name, description=self.explanation, metadata={"effect": self.effect}
        )


AnyTool = ToolLike | Interface


def convert_custom_tools(tools: Sequence[AnyTool]) -> list[BaseTool]:
    converted_tools = [tool.as_tool() if isinstance(tool, Interface) else as_tool(tool) for tool in tools]
    names = [tool.name for tool in converted_tools]
    if duplicate_names := [name for name in names if names.count(name) > 1]:
        raise SettingsError(f"Two tools are named {duplicate_names[0]}: rename one.")
    return converted_tools
