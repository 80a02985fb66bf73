"""The public execute_task function, for programs that implement the task loop themselves."""

from __future__ import annotations  # inspect.signature() would otherwise evaluate the unimported VectorStore.

from typing import TYPE_CHECKING, Any

from langchain_core.runnables import Runnable

from babyagi.chains.base import get_task_name
from babyagi.chains.execution import format_memory_records
from babyagi.citations import extract_cited_uris
from babyagi.concurrency import run_blocking
from babyagi.events import Json
from babyagi.loop.executor import extract_output_text
from babyagi.memory import VectorStoreMemory
from babyagi.run import ensure_run
from babyagi.sources.privacy import record_text

if TYPE_CHECKING:
    from langchain_core.vectorstores import VectorStore


def execute_task(
    vectorstore: VectorStore, execution_chain: Runnable[Any, Any], objective: str, task_info: str | Json, k: int = 5
) -> str:
    """Execute one task with recalled context, and store its result.

    Args:
        vectorstore: Stores and retrieves task results.
        execution_chain: A runnable that takes `objective`, `task` and `context`.
        objective: The objective that the task belongs to.
        task_info: The task's name, or a dict that holds it.
        k: Number of similar results of this objective to recall.

    Returns:
        The result text.

    Raises:
        ModelError: The chain returned no text.
    """

    async def execute_and_store() -> str:
        name = get_task_name(task_info)
        memory = VectorStoreMemory(vectorstore, objective)
        memory_records = await memory.recall(name, k)
        async with ensure_run("execute_task", approve=getattr(execution_chain, "approve", False)) as run:
            values = {
                "objective": objective,
                "task": name,
                "context": format_memory_records(memory_records, include_dates=False),
            }
            record_text(run, "private", "\n".join(record.result for record in memory_records if record.private))
            if not run.scope:
                record_text(run, "user", f"{objective}\n{name}")
            result = extract_output_text(await execution_chain.ainvoke(values))
            await memory.store(run.scope or "task", name, result, extract_cited_uris(result), run.cost)
        return result

    return run_blocking(execute_and_store())
