"""The `runs`, `runs delete` and `show` commands."""

import math
import re
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from babyagi.cli.foreground import get_program_name, print_stderr
from babyagi.cli.options import JsonFlag, RunArgument
from babyagi.errors import BabyAGIError, SettingsError
from babyagi.settings import Settings
from babyagi.text import collapse_whitespace, format_count, to_json
from babyagi.ui.base import create_text_writer
from babyagi.ui.escape import sanitize_for_terminal
from babyagi.ui.output import write_stream

if TYPE_CHECKING:
    from babyagi.journal import Journal
    from babyagi.reports import Report

SECONDS_PER_DAY = 86_400
app = typer.Typer(rich_markup_mode=None)


def open_configured_journal() -> Journal:
    from babyagi.api.runs import open_journal

    return open_journal(Settings.load())


def print_lines(lines: Iterable[Any]) -> None:
    """Write each item to stdout: strings with control characters escaped, and other values as JSON."""
    for line in lines:
        write_stream(sys.stdout, sanitize_for_terminal(line if isinstance(line, str) else to_json(line)) + "\n")


def _print_markdown(markdown: str, run_kind: str) -> None:
    writer = create_text_writer(run_kind)
    writer.write_text(f"{markdown}\n")
    writer.end_text()


@app.callback(invoke_without_command=True)
def list_runs(context: typer.Context, as_json: JsonFlag = False) -> None:
    """List runs, newest first, or delete them."""
    if context.invoked_subcommand:
        return
    with open_configured_journal() as journal:
        records = journal.list_runs()
    if not records and not as_json:
        print_stderr("There are no runs here yet.")
    for run in records:
        created_text = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.created))
        cost_text = "unknown" if run.cost is None else f"${run.cost:.4f}"
        cost_text += f" (+ ${run.reserved:.4f} reserved)" if run.reserved else ""
        line = (
            f"{run.id}  {created_text}  {run.status:11}  {cost_text}  {run.kind:9} "
            f" {collapse_whitespace(run.title)[:70]}"
        )
        fields = {name: value for name, value in vars(run).items() if name != "spec"}
        print_lines([fields if as_json else line])


@app.command()
def delete(
    run: Annotated[list[str] | None, typer.Argument(help="Run ids, or their prefixes or suffixes.")] = None,
    select_all: Annotated[bool, typer.Option("--all", help="Delete every run.")] = False,
    older_than: Annotated[
        str | None, typer.Option(metavar="DAYS", help="Delete the runs with no activity in this many days: 30 or 30d.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
) -> None:
    """Delete runs with their prompts, sources and memories. Their output files are not deleted."""
    if [bool(run), select_all, older_than is not None].count(True) != 1:
        raise SettingsError("Select the runs in one way: by id, with --older-than DAYS, or with --all.")
    cutoff_time = math.inf if older_than is None else time.time() - _parse_days(older_than) * SECONDS_PER_DAY
    with open_configured_journal() as journal:
        if run:
            records = list({record.id: record for record in map(journal.find_run, run)}.values())
        else:
            records = [record for record in journal.list_runs() if record.updated < cutoff_time]
        run_ids = [record.id for record in records if record.status != "running"]
        if run_ids and not (run or yes or _ask_confirmation(f"Delete {format_count(len(run_ids), 'run')}?")):
            raise SettingsError(f"Nothing was deleted: pass --yes to delete {format_count(len(run_ids), 'run')}.")
        _delete_runs(journal, run_ids, can_prompt=not yes)
    if running_ids := [record.id for record in records if record.status == "running"]:
        raise SettingsError(
            f"Not deleted, as still running: {', '.join(running_ids)}. Use `{get_program_name()} stop` first."
        )


def _delete_runs(journal: Journal, run_ids: list[str], *, can_prompt: bool) -> None:
    """Delete `run_ids`, then list the runs that contain copies of their results and offer to delete those."""
    from babyagi.api import runs
    from babyagi.journal.copies import find_runs_with_copies

    copy_run_ids = find_runs_with_copies(journal, run_ids)
    if run_ids:
        runs.delete_runs(journal, Settings.load(), run_ids)
    print_stderr(f"Deleted {format_count(len(run_ids), 'run')}.")
    if not copy_run_ids:
        return
    print_stderr(
        f"Copies of the deleted results remain in {format_count(len(copy_run_ids), 'run')} that recalled them:"
    )
    for record in map(journal.find_run, copy_run_ids):
        print_stderr(f"  {record.id}  {collapse_whitespace(record.title)[:70]}")
    if can_prompt and _ask_confirmation(f"Delete {format_count(len(copy_run_ids), 'run')} too?"):
        _delete_runs(journal, copy_run_ids, can_prompt=True)
    else:
        print_stderr(f"To delete the copies: {get_program_name()} runs delete {' '.join(copy_run_ids)}")


def _parse_days(text: str) -> float:
    """Accept days only: "6m" could mean minutes or months, and a deletion cannot be undone."""
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:d|days?)?", text.strip(), re.IGNORECASE)):
        raise SettingsError(f"--older-than is {text!r}: it should be a number of days, such as 30 or 30d.")
    return float(match[1])


def _ask_confirmation(question: str) -> bool:
    return sys.stdin.isatty() and typer.confirm(question, err=True)


def show(
    run: RunArgument = None,
    tasks: Annotated[bool, typer.Option("--tasks", help="Each task with its result.")] = False,
    prompts: Annotated[
        bool, typer.Option("--prompts", help="Every prompt, reply and tool call, as JSON Lines.")
    ] = False,
    all_reports: Annotated[
        bool, typer.Option("--all", help="The report of each cycle and follow-up, in order.")
    ] = False,
    version: Annotated[
        int | None, typer.Option(min=1, help="Which version of the report; the latest by default.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(help="Save the report to this .md, .html, .docx, .pdf, .xlsx, .csv, .json or .bib file."),
    ] = None,
    html: Annotated[bool, typer.Option("--html", help="The report as one self-contained page.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="The run's events, or with --tasks its tasks.")] = False,
) -> None:
    """Print a run's report, tasks or prompts, or what was said in a chat."""
    from babyagi.api.reports import load_report
    from babyagi.api.run_control import build_loop_state, load_display_history
    from babyagi.export import export_report

    if (output or version) and (tasks or prompts or all_reports or as_json):
        raise SettingsError("--output and --version cannot be combined with --tasks, --prompts, --all or --json.")
    with open_configured_journal() as journal:
        record = journal.find_run(run)
        state = build_loop_state(load_display_history(journal, record))
        if prompts:
            print_lines(step for step in journal.list_steps(record.id) if step["request"])
        elif tasks and as_json:
            print_lines(map(vars, state.tasks.values()))
        elif tasks:
            task_sections = (
                f"## {task.id}. {task.name} ({task.state})\n\n{task.result or task.error}\n"
                for task in state.tasks.values()
            )
            if state.tasks:
                _print_markdown("\n".join(task_sections), record.kind)
        elif as_json:
            print_lines(journal.list_events(record.id))
        elif not state.reports:
            suggested_command = f"{get_program_name()} show {record.id} {'--tasks' if state.tasks else '--prompts'}"
            raise BabyAGIError(f"Run {record.id} is {record.status} and has no report: see `{suggested_command}`.")
        elif output:
            save_report_file(load_report(journal, record, version), output)
        elif all_reports and not html:
            texts = (report.markdown.rstrip("\n") for report in state.last_reports.values())
            _print_markdown("\n\n---\n\n".join(texts), record.kind)
        else:
            exported_file = export_report(load_report(journal, record, version), "html" if html else "md")
            text = exported_file.data.decode().rstrip("\n")
            if html:
                print_lines([text])
            else:
                _print_markdown(text, record.kind)


def save_report_file(report: Report, path: Path) -> None:
    from babyagi.export.files import save_report

    saved_file = save_report(report, path.expanduser().absolute())
    for line in (*saved_file.notices, f"Saved {saved_file.path}"):
        print_stderr(line)
