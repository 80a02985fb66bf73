"""`babyagi memory`: list, search and forget stored results."""

import dataclasses
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from babyagi.cli.foreground import print_stderr
from babyagi.cli.runs import print_lines
from babyagi.text import collapse_whitespace, format_count, truncate_to_chars

if TYPE_CHECKING:
    from babyagi.events import Event
    from babyagi.journal import Journal
    from babyagi.memory import MemoryRecord
    from babyagi.settings import Settings

app = typer.Typer(help="List, search and forget stored results.")
MAX_PREVIEW_CHARS = 300
MAX_LISTED_RUN_COUNT = 10

TableOption = Annotated[str | None, typer.Option("--table-name", help="The memory's name.", show_default=False)]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
LimitOption = Annotated[int, typer.Option("--limit", min=1, help="The maximum number of results.")]
ObjectiveOption = Annotated[str | None, typer.Option("--objective", help="Only this objective's results.")]


@app.callback(invoke_without_command=True)
def apply_group_options(context: typer.Context, table_name: TableOption = None, as_json: JsonOption = False) -> None:
    # Accept these options both before and after a subcommand.
    group_options = {"table_name": table_name, "as_json": as_json}
    context.default_map = dict.fromkeys(("list", "search", "forget"), group_options)
    if context.invoked_subcommand is None:
        list_results(table_name=table_name, as_json=as_json)


@app.command("list")
def list_results(
    objective: ObjectiveOption = None,
    limit: LimitOption = 20,
    table_name: TableOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the newest results."""
    from babyagi.memory import list_memories

    with _open_memory_journal(table_name) as (settings, journal):
        records = list_memories(settings, journal, limit + 1, objective)
    _print_records(records[:limit], settings, as_json)
    if len(records) > limit:
        print_stderr("There are older results: raise --limit to see them.")


@app.command()
def search(
    query: Annotated[list[str], typer.Argument(help="What to look for.")],
    limit: LimitOption = 5,
    table_name: TableOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the results nearest in meaning, of any objective."""
    from babyagi.concurrency import run_blocking
    from babyagi.events import Notice
    from babyagi.memory import search_memories

    def print_notice(event: Event) -> None:
        if isinstance(event, Notice):
            print_stderr(event.text)

    with _open_memory_journal(table_name) as (settings, journal):
        records = run_blocking(search_memories(settings, journal, " ".join(query), limit, [print_notice]))
    _print_records(records, settings, as_json)


@app.command("forget")
def forget_results(
    ids: Annotated[list[int] | None, typer.Argument(help="Ids from `babyagi memory list`.")] = None,
    objective: ObjectiveOption = None,
    select_all: Annotated[bool, typer.Option("--all", help="Every result in the table; needs --yes.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm --all.")] = False,
    table_name: TableOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete results from memory permanently."""
    from babyagi.errors import SettingsError
    from babyagi.memory import forget

    if select_all and not yes:
        raise SettingsError("--all permanently deletes every result in the table: add --yes to confirm it.")
    with _open_memory_journal(table_name) as (settings, journal):
        result = forget(settings, journal, ids or [], objective=objective, everything=select_all)
    if as_json:
        print_lines([dataclasses.asdict(result)])
        return
    print_lines([f"Forgot {format_count(len(result.ids), 'result')}."])
    if result.runs:
        print_lines(["The text remains in the runs that produced or recalled it. To delete those too:"])
    for run_id in result.runs[:MAX_LISTED_RUN_COUNT]:
        print_lines([f"  babyagi runs delete {run_id}"])
    if len(result.runs) > MAX_LISTED_RUN_COUNT:
        print_lines([f"and so on for {len(result.runs) - MAX_LISTED_RUN_COUNT:,} more runs: see `babyagi runs`."])


@contextmanager
def _open_memory_journal(table_name: str | None) -> Iterator[tuple[Settings, Journal]]:
    from babyagi.api.runs import open_journal
    from babyagi.journal import Journal
    from babyagi.settings import Settings

    settings = Settings.load(table_name=table_name)
    # Use an in-memory journal if none exists, so that a query does not create the data directory.
    with open_journal(settings) if settings.database_url or settings.home.exists() else Journal.open(None) as journal:
        yield settings, journal


def _print_records(records: list[MemoryRecord], settings: Settings, as_json: bool) -> None:
    def format_preview(text: str) -> str:
        return truncate_to_chars(collapse_whitespace(text), MAX_PREVIEW_CHARS)

    if not records:
        location = "the shared journal" if settings.database_url else settings.home
        print_stderr(f"No results found in the memory {settings.table_name!r} of {location}.")
    for record in records:
        if as_json:
            print_lines([dataclasses.asdict(record)])
            continue
        date = time.strftime("%Y-%m-%d %H:%M", time.localtime(record.time))
        print_lines([f"{record.id}  {date}  run {record.run}{'  private' if record.private else ''}"])
        for label, text in (("Objective", record.objective), ("Task", record.task), ("Result", record.result)):
            print_lines([f"  {label + ':':<11}{format_preview(text)}"])
