"""The `worker` command, and the commands for runs in other processes: watch, stop, approve and files."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from babyagi import events
from babyagi.cli.foreground import EXIT_CODES, format_error, get_program_name, print_stderr
from babyagi.cli.options import PERMISSION_SETTINGS, JsonFlag, QuietFlag, RunArgument, add_setting_options
from babyagi.cli.runs import open_configured_journal, print_lines
from babyagi.cli.submit import format_resume_command
from babyagi.errors import BabyAGIError, SettingsError
from babyagi.settings import Settings

if TYPE_CHECKING:
    from babyagi.events import InboxApprovalOpened
    from babyagi.journal import Journal, RunRecord

app = typer.Typer(rich_markup_mode=None)


@app.command()
@add_setting_options("model", "fallback_model", "daily_budget", *PERMISSION_SETTINGS)
def worker(
    max_runs: Annotated[int, typer.Option(min=1, help="The maximum number of concurrent new runs.")] = 8, **flags: Any
) -> None:
    """Take runs and flows from Temporal. Ctrl-C or SIGTERM hands them over to other workers."""
    import asyncio

    from babyagi.cluster.prerequisites import check_cluster_prerequisites

    check_cluster_prerequisites(settings := Settings.load(**flags), "A worker")

    from babyagi.cluster.worker import run_worker

    async def serve_until_signal() -> None:
        loop = asyncio.get_running_loop()
        stop_event = asyncio.Event()

        def handle_signal(signal_number: int, frame: object) -> None:
            signal.signal(signal_number, signal.SIG_DFL)  # A second signal terminates the process immediately.
            loop.call_soon_threadsafe(stop_event.set)

        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, handle_signal)
        await run_worker(settings, max_runs, stop_event, print_stderr)

    # On exit, `asyncio.run` would wait for pending calls to an unreachable server.
    asyncio.new_event_loop().run_until_complete(serve_until_signal())


@app.command()
def watch(run: RunArgument = None, as_json: JsonFlag = False, quiet: QuietFlag = False) -> None:
    """Follow a run until it stops, and print its report. Ctrl-C leaves it running."""
    from babyagi.api.event_stream import follow_events
    from babyagi.events import InboxApprovalOpened
    from babyagi.ui.factory import create_view

    with open_configured_journal() as journal:
        record = journal.find_run(run)
        if record.status == "new" and not (quiet or as_json):
            print_stderr(f"Run {record.id} is waiting to be taken up.")
        last_event = None
        try:
            with create_view("json" if as_json else "quiet" if quiet else "auto") as view:
                for last_event in follow_events(journal, record.id):
                    view(last_event)
                    if isinstance(last_event, InboxApprovalOpened) and not as_json:
                        approvals = _load_pending_approvals(journal, record.id)
                        approvals = [approval for approval in approvals if approval.question == last_event.question]
                        with view.pause_output():
                            _print_pending_approvals(record, approvals)
        except KeyboardInterrupt:
            print_stderr(f"The run goes on. To stop it: {get_program_name()} stop {record.id}")
            raise typer.Exit(EXIT_CODES["interrupted"]) from None
        record = journal.find_run(record.id)
    if record.status != "finished":
        if quiet or as_json or not isinstance(last_event, events.RunStopped):
            print_stderr(f"Stopped: {record.reason.rstrip('.') or record.status}.")
        print_stderr(f"To go on: {format_resume_command(record)}")
        raise typer.Exit(EXIT_CODES.get(record.status, 1))


@app.command()
def stop(run: RunArgument = None) -> None:
    """Stop a run that is in another process. It can be resumed."""
    from babyagi.api import run_control

    with open_configured_journal() as journal:
        run_control.request_stop(journal, record := journal.find_run(run))
    print_stderr(f"Asked run {record.id} to stop.")


@app.command()
def approve(
    run: RunArgument = None,
    question: Annotated[str | None, typer.Argument(help="The question to answer. Without it, each is shown.")] = None,
    refuse: Annotated[
        str | None, typer.Option(metavar="REASON", help="Refuse, and give the model this reason.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Allow or refuse the actions that a run of a worker or a service waits for."""
    from babyagi.api import run_control
    from babyagi.run import Action, Verdict
    from babyagi.ui.approval import is_interactive_terminal, prompt_on_terminal

    if refuse is not None and not question:
        raise SettingsError(f"--refuse needs a run and a question: `{get_program_name()} approve` lists them.")
    with open_configured_journal() as journal:
        record = journal.find_run(run)
        if question:
            run_control.answer_approval(journal, record, question, Verdict(refuse is None, refuse or ""))
            print_stderr("Allowed." if refuse is None else "Refused.")
        elif not (pending_approvals := _load_pending_approvals(journal, record.id)):
            print_stderr(f"Run {record.id} is not waiting for an approval.")
        elif as_json:
            print_lines(approval.to_json() for approval in pending_approvals)
        elif is_interactive_terminal():
            for approval in pending_approvals:
                verdict = prompt_on_terminal(Action(approval.tool, {}, approval.details))
                run_control.answer_approval(journal, journal.find_run(record.id), approval.question, verdict)
        else:
            _print_pending_approvals(record, pending_approvals)


def _load_pending_approvals(journal: Journal, run_id: str) -> list[InboxApprovalOpened]:
    from babyagi.api import run_control

    return run_control.list_pending_approvals(
        journal, journal.find_run(run_id), run_control.load_history(journal, run_id)
    )


def _print_pending_approvals(run: RunRecord, pending_approvals: list[InboxApprovalOpened]) -> None:
    from babyagi.run import Action
    from babyagi.ui.approval import format_action

    for approval in pending_approvals:
        print_stderr(format_action(Action(approval.tool, {}, approval.details)))
        print_stderr(
            f"To allow it: {get_program_name()} approve {run.id} {approval.question}  (or add --refuse REASON)"
        )


@app.command()
def files(
    run: RunArgument = None,
    to: Annotated[Path | None, typer.Option(help="The output directory. Default: babyagi-output/RUN.")] = None,
) -> None:
    """Save the files that a run made, wherever it ran, and print their paths. Nothing is replaced."""
    from babyagi.api.event_stream import export_output_file
    from babyagi.tools.output_files import read_output_files
    from babyagi.tools.workspace import DEFAULT_OUTPUT_DIRECTORY

    data_directory = Settings.load().home
    has_failures = False
    with open_configured_journal() as journal:
        run_id = journal.find_run(run).id
        if not (output_files := read_output_files(journal, run_id)):
            print_stderr(f"Run {run_id} has made no files.")
        output_directory = (to or Path(DEFAULT_OUTPUT_DIRECTORY, run_id)).expanduser()
        for name, file in output_files.items():
            try:
                print_lines([str(export_output_file(journal, name, file, output_directory, data_directory))])
            except BabyAGIError as error:
                print_stderr(format_error(error))
                has_failures = True
    if has_failures:
        raise typer.Exit(1)
