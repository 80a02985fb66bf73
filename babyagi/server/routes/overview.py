"""Routes that span all runs: memory, and the service's limits."""

from typing import Annotated

from fastapi import APIRouter, Query

from babyagi.concurrency import run_in_thread
from babyagi.export.html import render_result
from babyagi.journal.daily_spend import get_spent_today
from babyagi.memory.admin import ForgetResult, forget, list_memories, search_memories
from babyagi.models.images import MAX_IMAGE_BYTES
from babyagi.server.routes.dependencies import ServiceDependency
from babyagi.server.schemas import About, Memory
from babyagi.service.limits import get_limit_values
from babyagi.service.requests import Limits
from babyagi.service.uploads import MAX_FILE_BYTES, MAX_FILES_PER_RUN

router = APIRouter(tags=["service"])


@router.get("/service")
def read_service(service: ServiceDependency) -> About:
    """Returns the maximum limits of a request, and today's spend."""
    return About(
        limits=Limits(**get_limit_values(service.settings)),
        max_runs=service.options.max_runs,
        max_file_bytes=MAX_FILE_BYTES,
        max_image_bytes=MAX_IMAGE_BYTES,
        max_files_per_run=MAX_FILES_PER_RUN,
        daily_budget=service.daily_budget.limit_dollars,
        spent_today=get_spent_today(service.reader.database),
    )


@router.get("/memory")
async def search_memory(
    service: ServiceDependency,
    query: Annotated[str, Query(max_length=2000)] = "",
    limit: Annotated[int, Query(ge=1, le=100)] = 10,
) -> list[Memory]:
    """Returns the stored results most similar to `query`, or the newest if it is empty."""
    if query.strip():
        async with service.open_transient_run("search"):
            memory_records = await search_memories(service.settings, service.journal, query, limit)
    else:
        memory_records = await run_in_thread(list_memories, service.settings, service.reader, limit)
    return await run_in_thread(
        lambda: [Memory(**vars(record), html=render_result(record.result, record.sources)) for record in memory_records]
    )


@router.delete("/memory/{memory_id}")
def forget_memory(memory_id: int, service: ServiceDependency) -> ForgetResult:
    """Deletes a stored result and its vectors. The response lists the runs that still contain its text."""
    return forget(service.settings, service.journal, [memory_id])
