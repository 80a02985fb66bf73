"""Reads and controls runs through the journal, from a process that need not own them."""

import secrets
from collections.abc import Iterable, Sequence

from babyagi import events
from babyagi.api.runs import RUN_KIND_MODULES
from babyagi.errors import ConflictError, InvalidInputError, NotFoundError
from babyagi.journal import Journal, RunRecord
from babyagi.loop.state import LoopState
from babyagi.run import Action, Verdict, get_current_run
from babyagi.settings import Settings
from babyagi.tasks import Task, normalize_task_name

MAX_MESSAGE_CHARS = 20_000
ACTIVE_STATUSES = ("new", "running")
CONVERSATION_KINDS = ("chat", "assistant")
SUSPENSION_REASON = "waiting for the client"  # Starts the stored reason of a conversation with a pending call.


def load_history(journal: Journal, run_id: str) -> list[events.Event]:
    return events.parse_events(journal.list_events(run_id))


def load_display_history(journal: Journal, run: RunRecord) -> list[events.Event]:
    """Return a run's events. A conversation has no report, so its transcript is appended as one."""
    if run.kind not in CONVERSATION_KINDS:
        return load_history(journal, run.id)
    text = _format_transcript(history := load_history(journal, run.id))
    return [*history, events.ReportWritten(f"{text}\n", text, [], "")] if text else history


def build_loop_state(history: Iterable[events.Event]) -> LoopState:
    return LoopState(event for event in history if not event.scope)


def load_loop_state(journal: Journal, run_id: str) -> LoopState:
    return build_loop_state(load_history(journal, run_id))


def find_task(journal: Journal, run: RunRecord, task_id: int) -> Task:
    if (task := load_loop_state(journal, run.id).tasks.get(task_id)) is None:
        raise NotFoundError(f"Run {run.id} has no task {task_id}: see `babyagi tasks`.")
    return task


def send_message(journal: Journal, run: RunRecord, kind: str, text: str, *, remote: bool = False) -> None:
    """Post guidance (`kind="tell"`) or a new task (`kind="add"`). A `remote` sender cannot name an output file."""
    _check_steerable(run)
    if not normalize_task_name(text) or len(text) > MAX_MESSAGE_CHARS:
        raise InvalidInputError(f"The text must have words, and at most {MAX_MESSAGE_CHARS:,} characters.")
    journal.post_message(run.id, kind, {"text": text.strip(), "remote": remote})


def change_task(journal: Journal, run: RunRecord, kind: str, task_id: int) -> None:
    """Post a "drop" or "promote" message. Raise ConflictError if the task's state does not allow it."""
    _check_steerable(run)
    task = find_task(journal, run, task_id)
    if not (task.is_open if kind == "drop" else task.state == "pending"):
        raise ConflictError(f"Task {task_id} is {task.state}, so it is too late to {kind} it.")
    journal.post_message(run.id, kind, {"task": task_id})


def is_resumable(run: RunRecord) -> bool:
    """Return whether `run` has stopped, and needs no object of the program that started it."""
    return run.kind in RUN_KIND_MODULES and not run.spec.get("in_code") and run.status not in ACTIVE_STATUSES


def request_stop(journal: Journal, run: RunRecord) -> None:
    if run.status not in (*ACTIVE_STATUSES, "crashed"):
        raise ConflictError(f"Run {run.id} is {run.status}, so there is nothing to stop.")
    journal.post_message(run.id, "stop", {})  # A process that resumes a crashed run concurrently also receives this.
    if run.status == "crashed":
        journal.interrupt_crashed_run(run.id)


async def request_approval_via_inbox(action: Action) -> Verdict:
    """Approver for unattended runs: emit the question, and wait for `answer_approval` to post a verdict."""
    # The id is random, so an answer to an earlier question cannot match it.
    run = get_current_run()
    question_id = secrets.token_hex(8)
    run.emit_event(events.InboxApprovalOpened(question_id, action.tool, action.details))
    try:
        message = await run.inbox.wait_for_message(lambda message: message.data.get("question") == question_id)
    finally:
        run.emit_event(events.InboxApprovalClosed(question_id))
    return Verdict(**message.data["verdict"])


def list_pending_approvals(
    journal: Journal, run: RunRecord, history: Iterable[events.Event]
) -> list[events.InboxApprovalOpened]:
    """Return the approval requests in `history` that are still open and unanswered."""
    if run.status != "running":
        return []
    open_questions: dict[str, events.InboxApprovalOpened] = {}
    for event in history:
        if isinstance(event, events.RunStarted):
            open_questions.clear()
        elif isinstance(event, events.InboxApprovalOpened):
            open_questions[event.question] = event
        elif isinstance(event, events.InboxApprovalClosed):
            open_questions.pop(event.question, None)
    answered_ids = (
        {message.data.get("question") for message in journal.list_messages(run.id)} if open_questions else set()
    )
    return [event for event in open_questions.values() if event.question not in answered_ids]


def find_runs_awaiting_approval(journal: Journal, runs: Sequence[RunRecord]) -> set[str]:
    """Return the ids of the `runs` that have a pending approval request, or wait for their client."""
    running_runs = {run.id: run for run in runs if run.status == "running"}
    suspended_ids = {run.id for run in runs if run.status == "finished" and run.reason.startswith(SUSPENSION_REASON)}
    return suspended_ids | {
        run_id
        for run_id in journal.filter_runs_with_event(running_runs, events.InboxApprovalOpened.type)
        if list_pending_approvals(journal, running_runs[run_id], load_history(journal, run_id))
    }


def answer_approval(journal: Journal, run: RunRecord, question_id: str, verdict: Verdict) -> None:
    if question_id not in (
        event.question for event in list_pending_approvals(journal, run, load_history(journal, run.id))
    ):
        raise ConflictError(f"Run {run.id} is not waiting for that approval.")
    journal.post_message(run.id, "approval", {"question": question_id, "verdict": vars(verdict)})


def restore_run_settings(settings: Settings, run: RunRecord) -> Settings:
    """Return the settings for `run` in a service or worker: the run's stored values override the process's flags."""
    persisted_values = run.spec["settings"]
    remaining_origins = {name: origin for name, origin in settings.origins.items() if name not in persisted_values}
    return settings.model_copy(update={"origins": remaining_origins}).merge_persisted_values(persisted_values)


def reassign_run(journal: Journal, run: RunRecord, settings: Settings, owner: str) -> None:
    """Queue a stopped run for `owner`, and store `settings` with it."""
    writer = journal.claim_run(run.id)
    try:
        with writer.owner_transaction():
            writer.set_spec(run.spec | {"settings": settings.get_persisted_values()})
            writer.set_status("new", "")
            writer.set_owner(owner)
    finally:
        writer.release_lock()


def _check_steerable(run: RunRecord) -> None:
    if run.kind != "objective":
        raise ConflictError(f"Run {run.id} is a {run.kind}, which has no tasks to steer: name another with --run.")


def _format_transcript(history: Iterable[events.Event]) -> str:
    """Return Markdown with user messages as block quotes, and each objective's report before the reply to it."""
    parts = []
    for event in history:
        match event:
            case events.MessageSent():
                parts.append("\n".join(f"> {line}" for line in event.text.splitlines()))
            case events.ReportWritten():
                parts.append(event.markdown.strip())
            case events.MessageAnswered():
                parts.append(event.text.strip())
    return "\n\n".join(filter(None, parts))
