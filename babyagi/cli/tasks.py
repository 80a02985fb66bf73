"""The `tasks` and `tell` commands, which list or change a run's tasks from another process."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from babyagi.cli.foreground import print_stderr
from babyagi.cli.objective import resume
from babyagi.cli.options import LIMIT_SETTINGS, PERMISSION_SETTINGS, JsonFlag, QuietFlag, RunOption, add_setting_options
from babyagi.cli.runs import open_configured_journal, print_lines, save_report_file
from babyagi.cli.submit import format_resume_command, is_worker_run
from babyagi.settings import Settings

if TYPE_CHECKING:
    from babyagi.journal import RunRecord

app = typer.Typer(rich_markup_mode=None)
TaskArgument = Annotated[int, typer.Argument(help="The task's number.")]


@app.callback(invoke_without_command=True)
def list_tasks(context: typer.Context, run: RunOption = None, as_json: JsonFlag = False) -> None:
    """List a run's tasks, the waiting ones last and in their order; or add, drop or promote one."""
    from babyagi.api.run_control import load_loop_state

    context.obj = run
    if context.invoked_subcommand:
        return
    with open_configured_journal() as journal:
        state = load_loop_state(journal, run_id := journal.find_run(run).id)
    if not state.tasks and not as_json:
        print_stderr(f"Run {run_id} has no tasks.")
    ordered_tasks = [*(task for task in state.tasks.values() if task.state != "pending"), *state.queue]
    print_lines(vars(task) if as_json else f"{task.id:4}  {task.state:8} {task.name}" for task in ordered_tasks)


@app.command()
def add(context: typer.Context, task: str, run: RunOption = None) -> None:
    """Add a task."""
    _print_acknowledgement(_send_to_run(run or context.obj, "add", task))


@app.command()
def drop(context: typer.Context, task: TaskArgument, run: RunOption = None) -> None:
    """Drop a waiting or running task."""
    _print_acknowledgement(_send_to_run(run or context.obj, "drop", task))


@app.command()
def promote(context: typer.Context, task: TaskArgument, run: RunOption = None) -> None:
    """Move a waiting task, with those that it needs, to the front."""
    _print_acknowledgement(_send_to_run(run or context.obj, "promote", task))


@add_setting_options(*LIMIT_SETTINGS, *PERMISSION_SETTINGS, "output")
def tell(text: str, run: RunOption = None, as_json: JsonFlag = False, quiet: QuietFlag = False, **flags: Any) -> None:
    """Give a run guidance, or ask a finished one a question, for a revision, or to save its report."""
    Settings.load(**flags)  # Validate the flags before sending the message.
    if not (as_json or flags.get("output")) and _save_stored_report(run, text):
        return
    record = _send_to_run(run, "tell", text)
    if record.status == "finished":
        resume(record.id, as_json, quiet, detach=is_worker_run(record), **flags)
    else:
        _print_acknowledgement(record)


def _save_stored_report(run_id: str | None, text: str) -> bool:
    """If `text` only asks for files and the run has stopped with a report, save them here and return True."""
    from babyagi.api.event_stream import is_run_active
    from babyagi.api.reports import load_reports
    from babyagi.export.file_names import find_requested_names, is_save_request

    if not is_save_request(text):
        return False
    with open_configured_journal() as journal:
        record = journal.find_run(run_id)
        reports = [] if is_run_active(record) else load_reports(journal, record)
    for name in find_requested_names(text) if reports else ():
        save_report_file(reports[-1], Path(name))
    return bool(reports)


def _send_to_run(run_id: str | None, kind: str, value: str | int) -> RunRecord:
    from babyagi.api import run_control

    with open_configured_journal() as journal:
        record = journal.find_run(run_id)
        if isinstance(value, str):
            run_control.send_message(journal, record, kind, value)
        else:
            run_control.change_task(journal, record, kind, value)
    return record


def _print_acknowledgement(run: RunRecord) -> None:
    from babyagi.api.event_stream import is_run_active

    resume_hint = "" if is_run_active(run) else f" It is not running, so this waits for: {format_resume_command(run)}"
    print_stderr(f"Sent to run {run.id}.{resume_hint}")
