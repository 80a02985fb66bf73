"""Starting, resuming and deleting runs of any kind."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

from babyagi.api.attachments import delete_attachment_directory, open_attachments
from babyagi.api.drafts import create_draft_recorder
from babyagi.concurrency import run_in_thread
from babyagi.errors import BabyAGIError, LimitReachedError, ProviderError, SettingsError, create_missing_extra_error
from babyagi.events import Json
from babyagi.journal import Journal, RunRecord
from babyagi.run import Approver, Listener, Run, get_spend_limits, open_run
from babyagi.run.daily_budget import DailyBudget
from babyagi.settings import Settings
from babyagi.ui.base import print_essential_notice
from babyagi.ui.factory import create_view

# Executes or resumes a run from its spec.
type RunFunction[T] = Callable[[Run, Settings, Json], Awaitable[T]]
# The run function of each kind that can resume without Python objects from its caller. Imported on first use.
RUN_FUNCTION_NAMES = {
    "objective": "babyagi.api.objective.execute_objective",
    "flow": "babyagi.api.flows.execute_flow",
    "verification": "babyagi.api.verification.execute_verification",
}
RUN_KIND_MODULES = {kind: name.rpartition(".")[0] for kind, name in RUN_FUNCTION_NAMES.items()}
OUTAGE_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class RunHooks:
    """A run's approver, event listeners and daily budget. They belong to this process and are never stored."""

    approve: Approver = False
    listeners: Sequence[Listener] = ()
    daily_budget: DailyBudget | None = None

    @contextmanager
    def add_listeners(self, *listeners: Listener, verbose: bool) -> Iterator[RunHooks]:
        """Yield a copy with `listeners` added, and a progress view or, unless `verbose`, only essential notices."""
        with create_view("auto") if verbose else nullcontext(print_essential_notice) as view:
            yield replace(self, listeners=[*self.listeners, view, *listeners])


def open_journal(settings: Settings, outage_timeout_seconds: float = OUTAGE_TIMEOUT_SECONDS) -> Journal:
    if settings.database_url is None:
        return Journal.open(settings.home)
    if find_spec("psycopg") is None:
        raise create_missing_extra_error("cluster", "BABYAGI_DATABASE_URL")
    from babyagi.journal.postgres import PostgresDatabase

    return Journal(PostgresDatabase(settings.database_url.get_secret_value(), outage_timeout_seconds))


@asynccontextmanager
async def open_journal_async(settings: Settings) -> AsyncIterator[Journal]:
    journal = await run_in_thread(open_journal, settings)
    try:
        yield journal
    finally:
        await run_in_thread(journal.close)


def create(journal: Journal, settings: Settings, kind: str, title: str, spec: Json, **options: Any) -> str:
    """Record a new run, which this or another process can execute.

    Args:
        journal: The journal to write to.
        settings: Their persisted fields are stored with the run.
        kind: The run kind, such as "objective" or "flow".
        title: The title in run listings.
        spec: The JSON input of the kind's run function.
        **options: Passed to the journal: the run's id and owner.

    Returns:
        The run id.
    """
    return journal.create_run(kind, title, spec | {"settings": settings.get_persisted_values()}, **options)


async def start_run[T](
    settings: Settings, kind: str, title: str, spec: Json, run_function: RunFunction[T], hooks: RunHooks
) -> T:
    async with open_journal_async(settings) as journal:
        run_id = await run_in_thread(create, journal, settings, kind, title, spec)
        try:
            return await execute_run(journal, run_id, settings, hooks, run_function)
        except SettingsError:
            if not any((await run_in_thread(journal.get_step_states, run_id)).values()):
                await run_in_thread(journal.delete_runs, run_id)  # With no step, it must not become the latest run.
            raise


async def resume_run(settings: Settings, run_name: str | None, hooks: RunHooks) -> Any:
    async with open_journal_async(settings) as journal:
        record = await run_in_thread(journal.find_run, run_name)
        return await execute_run(journal, record.id, settings, hooks)


async def execute_run[T](
    journal: Journal, run_id: str, settings: Settings, hooks: RunHooks, run_function: RunFunction[T] | None = None
) -> T:
    """Execute a new or stopped run. A value in `settings` overrides a stored one of equal or lower precedence."""
    record = await run_in_thread(journal.find_run, run_id)
    settings = settings.merge_persisted_values(record.spec["settings"])
    run_function = run_function or get_run_function(record)
    limits = get_spend_limits(settings)
    try:
        async with open_run(
            journal, run_id, limits, approve=hooks.approve, listeners=hooks.listeners, daily_budget=hooks.daily_budget
        ) as run:
            stored_spec = record.spec | {"settings": settings.get_persisted_values()}
            stored_spec.pop("reached_limit", None)
            run.enqueue_write(run.journal_writer.set_spec, stored_spec)
            if record.kind == "objective":
                run.state.listeners.append(create_draft_recorder(run))
            try:
                async with open_attachments(run, settings) as run_settings:
                    return await run_function(run, run_settings, record.spec)
            except LimitReachedError as error:
                run.enqueue_write(run.journal_writer.set_spec, stored_spec | {"reached_limit": error.limit})
                raise
            except SettingsError as error:
                # A key revoked mid-run leaves paid steps to resume, so it is not reported as a settings error.
                has_paid_work = run.budget.settled_spend.tokens and not run.history
                raise ProviderError(str(error)) if has_paid_work else error from None
    except BabyAGIError as error:
        error.run = run_id
        raise


def get_run_function(record: RunRecord) -> RunFunction[Any]:
    if record.kind == "chat":
        raise SettingsError(f"Run {record.id} is a chat: go on with `babyagi chat --continue`.")
    if record.spec.get("in_code") or record.kind not in RUN_KIND_MODULES:
        raise SettingsError(f"Run {record.id} uses objects of the program that started it: resume it from there.")
    run_function: RunFunction[Any] = resolve_name(RUN_FUNCTION_NAMES[record.kind])
    return run_function


def delete_runs(journal: Journal, settings: Settings, run_ids: Sequence[str]) -> None:
    """Delete runs with their memories, sources and index entries. Their output files remain."""
    from babyagi.memory import purge_index
    from babyagi.sources.manager import prune_index

    try:
        journal.delete_runs(*run_ids)
        for run_id in run_ids:
            delete_attachment_directory(journal, run_id)
    finally:
        purge_index(settings, journal)
        prune_index(journal)
