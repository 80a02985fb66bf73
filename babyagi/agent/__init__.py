"""The tool-calling loop."""

from babyagi.agent.tool_execution import Turn
from babyagi.agent.tool_loop import ToolLoop
from babyagi.agent.tool_result import ToolResult

__all__ = ["ToolLoop", "ToolResult", "Turn"]
