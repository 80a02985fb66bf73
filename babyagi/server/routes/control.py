"""Routes for a run's tasks, guidance and approvals. Changes apply once the run's owner reads its inbox."""

from typing import Literal

from fastapi import APIRouter

from babyagi.api import run_control
from babyagi.export.html import render_result
from babyagi.run import Verdict
from babyagi.server.routes.dependencies import RunDependency, ServiceDependency
from babyagi.server.schemas import Answer, Message, Step, TaskDetail

router = APIRouter(prefix="/runs/{run_id}", tags=["steering"])


@router.get("/tasks/{task_id}")
def read_task(run: RunDependency, task_id: int, service: ServiceDependency) -> TaskDetail:
    """Returns a task with its result, its sources, and the model and tool calls of its latest attempt."""
    task = run_control.find_task(service.reader, run, task_id)
    steps = service.reader.list_steps(run.id, f"{task.step_path}/")
    return TaskDetail(task=task, html=render_result(task.result, task.sources), steps=[Step(**step) for step in steps])


@router.post("/tasks", status_code=204)
def add_task(run: RunDependency, message: Message, service: ServiceDependency) -> None:
    run_control.send_message(service.journal, run, "add", message.text, remote=True)


@router.post("/tasks/{task_id}/{change}", status_code=204)
def change_task(
    run: RunDependency, task_id: int, change: Literal["drop", "promote"], service: ServiceDependency
) -> None:
    run_control.change_task(service.journal, run, change, task_id)


@router.post("/tell", status_code=204)
def tell(run: RunDependency, message: Message, service: ServiceDependency) -> None:
    """Sends guidance to an active run. For a finished run it is a follow-up, answered when the run is resumed."""
    run_control.send_message(service.journal, run, "tell", message.text, remote=True)


@router.post("/approvals/{approval_id}", status_code=204)
def answer_approval(run: RunDependency, approval_id: str, answer: Answer, service: ServiceDependency) -> None:
    """Allows or refuses one of the run's `approvals`."""
    with service.admission_lock:
        run_control.answer_approval(service.journal, run, approval_id, Verdict(**answer.model_dump()))
