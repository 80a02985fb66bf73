"""Routes that start, read, stop, resume and delete runs."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from babyagi.api import run_control, runs
from babyagi.concurrency import run_in_thread
from babyagi.journal.copies import find_runs_with_copies
from babyagi.server.routes.dependencies import IdempotencyKey, RunDependency, ServiceDependency
from babyagi.server.run_detail import build_run_detail
from babyagi.server.schemas import RunDetail, RunSummary
from babyagi.service import Service
from babyagi.service.requests import FollowUpRequest, Limits, ObjectiveRequest

MAX_HEADER_RUN_COUNT = 100  # Proxies commonly limit response headers to 4 KB.
router = APIRouter(prefix="/runs", tags=["runs"])


async def load_run_summary(service: Service, run_id: str) -> RunSummary:
    return RunSummary(**vars(await run_in_thread(service.reader.find_run, run_id)))


@router.post("", status_code=202)
async def start_run(
    request: ObjectiveRequest, service: ServiceDependency, idempotency_key: IdempotencyKey = None
) -> RunSummary:
    """Starts a run for an objective."""
    return await load_run_summary(service, await service.submit_objective(request, idempotency_key))


@router.get("")
def list_runs(
    service: ServiceDependency,
    kind: Literal["objective", "flow", "chat", "assistant"] | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    offset: Annotated[int, Query(ge=0, le=1_000_000)] = 0,
) -> list[RunSummary]:
    """Lists runs, newest first, including those started from the CLI."""
    run_records = service.reader.list_runs(kind=kind, limit=offset + limit)[offset:]
    waiting_run_ids = run_control.find_runs_awaiting_approval(service.reader, run_records)
    return [RunSummary(**vars(run), waiting=run.id in waiting_run_ids) for run in run_records]


@router.get("/{run_id}")
def read_run(run: RunDependency, service: ServiceDependency) -> RunDetail:
    return build_run_detail(service, run)


@router.post("/{run_id}/stop", status_code=204)
def stop_run(run: RunDependency, service: ServiceDependency) -> None:
    """Requests a stop from the process that owns the run. A crashed run is excluded from recovery."""
    run_control.request_stop(service.journal, run)


@router.post("/{run_id}/resume", status_code=202)
async def resume_run(run: RunDependency, service: ServiceDependency, limits: Limits | None = None) -> RunSummary:
    """Resumes a stopped run, optionally with new limits. Completed steps are not billed again."""
    await service.resume_run(run.id, limits or Limits())
    return await load_run_summary(service, run.id)


@router.post("/{run_id}/follow-ups", status_code=202)
async def start_follow_up(run: RunDependency, request: FollowUpRequest, service: ServiceDependency) -> RunSummary:
    """Resumes a stopped run with a question, a revision request or a task. A refused request leaves nothing behind."""
    await service.resume_run(run.id, request)
    return await load_run_summary(service, run.id)


@router.delete("/{run_id}", status_code=204)
def delete_run(run: RunDependency, service: ServiceDependency, response: Response) -> None:
    """Deletes a stopped run with its prompts, sources and memories.

    If other runs hold copies of its results, the `Runs-With-Copies` header lists the newest 100 of their ids.
    """
    if copy_run_ids := find_runs_with_copies(service.journal, [run.id]):
        response.headers["Runs-With-Copies"] = ", ".join(copy_run_ids[:MAX_HEADER_RUN_COUNT])
    runs.delete_runs(service.journal, service.settings, [run.id])
