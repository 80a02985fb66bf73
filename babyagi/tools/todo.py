"""The `todo` tool, with which a task proposes subtasks."""

from langchain_core.tools import BaseTool

from babyagi.events import Json
from babyagi.tools.base import reads

MAX_SUBTASK_COUNT = 10


async def todo(tasks: list[str]) -> tuple[str, Json]:
    """Propose subtasks for other workers, if yours is too big."""
    return "Queued. Now give your own result.", {"proposed": tasks[:MAX_SUBTASK_COUNT]}


todo_tool: BaseTool = reads(todo).model_copy(
    update={"response_format": "content_and_artifact", "metadata": {"effect": "reads", "is_source": False}}
)
