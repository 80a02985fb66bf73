"""Admission and submission of runs."""

import threading
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, field

from babyagi.api import run_control, runs
from babyagi.api.event_stream import RunFollower
from babyagi.api.flows import Flows
from babyagi.concurrency import run_in_thread
from babyagi.errors import CapacityError, ConflictError, LimitReachedError, NotFoundError
from babyagi.events import Json
from babyagi.journal import Journal, RunRecord
from babyagi.run import Run, ensure_run
from babyagi.run.daily_budget import DailyBudget
from babyagi.service.dispatch import Dispatcher, open_dispatcher
from babyagi.service.limits import (
    check_limit_raised,
    clamp_run_settings,
    get_limit_values,
    validate_limits,
)
from babyagi.service.options import ServiceOptions
from babyagi.service.requests import FollowUpRequest, Limits, ObjectiveRequest
from babyagi.service.uploads import attach_uploads
from babyagi.settings import Settings
from babyagi.text import compute_digest

NON_SETTING_FIELDS = ("input", "uploads")


@dataclass(frozen=True)
class Service:
    """A running service, created by `open_service`. Its methods block unless they are coroutines."""

    settings: Settings  # Its limits are the maximum that a request may set.
    options: ServiceOptions
    journal: Journal
    reader: Journal  # A second connection, so that reads do not queue behind a blocked write.
    follower: RunFollower
    daily_budget: DailyBudget  # Pass it to every run that is opened within a request.
    flows: Flows
    dispatcher: Dispatcher
    # Makes a check and the write that depends on it atomic.
    admission_lock: threading.Lock = field(default_factory=threading.Lock)
    held_slots: set[str] = field(default_factory=set)  # Ids of the work executing within requests.

    def find_run(self, run_id: str) -> RunRecord:
        """Return the run with exactly this id, or raise NotFoundError. Unlike the CLI, it rejects id prefixes."""
        with suppress(NotFoundError):
            if (run := self.reader.find_run(run_id)).id == run_id:
                return run
        raise NotFoundError("There is no such run.")

    async def submit_objective(self, request: ObjectiveRequest, idempotency_key: str | None = None) -> str:
        return await self.submit_run("objective", request.objective, {}, request, idempotency_key)

    async def submit_run(self, kind: str, title: str, spec: Json, request: Limits, idempotency_key: str | None) -> str:
        """Create a run and dispatch it, without waiting for it to execute.

        Args:
            kind: The run kind, such as "objective" or "flow".
            title: The title in run listings.
            spec: The JSON input of the kind's run function.
            request: Each field but `input` and `uploads` overrides the setting of the same name.
            idempotency_key: A request that is repeated with its key starts one run.

        Returns:
            The run id.

        Raises:
            ForbiddenError: A limit in `request` exceeds the service's.
            ConflictError: `idempotency_key` was used for another request.
            CapacityError: `max_runs` runs are active.
            LimitReachedError: The daily budget is spent.
        """
        requested_values = request.model_dump(exclude_none=True)
        validate_limits(self.settings, requested_values)
        settings = self.settings.copy_with(
            **{name: value for name, value in requested_values.items() if name not in NON_SETTING_FIELDS}
        )
        spec = spec | {"saves_named_file": False, "request": compute_digest(kind, title, requested_values)}
        spec["limits"] = get_limit_values(settings)  # The service may restart with other defaults.
        journal = self.journal
        idempotent_run_id = compute_digest("idempotency key", idempotency_key) if idempotency_key else None

        def create_run() -> tuple[str, bool]:
            with self.admission_lock:
                if idempotent_run_id and journal.get_run_versions([idempotent_run_id]):
                    if journal.find_run(idempotent_run_id).spec["request"] != spec["request"]:
                        raise ConflictError("This Idempotency-Key was used for another request.")
                    return idempotent_run_id, False
                self._check_capacity()
                with journal.database.transaction():
                    options = {"run": idempotent_run_id, "owner": self.options.owner}
                    run_id = runs.create(journal, settings, kind, title, spec, **options)
                    attach_uploads(journal, run_id, requested_values.get("uploads", []))
                return run_id, True

        run_id, is_new = await run_in_thread(create_run)
        if is_new:
            await self.dispatcher.dispatch_run(run_id)
        return run_id

    async def resume_run(self, run_id: str, limits: Limits) -> None:
        """Dispatch a stopped run with new `limits`. Raises as `submit_run` does, or if the run is not resumable.

        If `limits` is a FollowUpRequest, its text and uploads are recorded only if the run is admitted.
        """
        requested_values = limits.model_dump(exclude_none=True, include=set(Limits.model_fields))
        validate_limits(self.settings, requested_values)

        def requeue_run() -> None:
            with self.admission_lock:
                run = self.journal.find_run(run_id)
                if run.status in run_control.ACTIVE_STATUSES:
                    raise ConflictError(f"Run {run.id} is still running.")
                if not run_control.is_resumable(run):
                    raise ConflictError(f"Run {run.id} can be resumed only by the program that started it.")
                self._check_capacity()
                settings = clamp_run_settings(self.settings, run, requested_values)
                check_limit_raised(run, run_control.load_history(self.journal, run.id), settings)
                run.spec["limits"] = get_limit_values(settings)
                if isinstance(limits, FollowUpRequest):
                    self._record_follow_up(run, limits)
                run_control.reassign_run(self.journal, run, settings, self.options.owner)

        await run_in_thread(requeue_run)
        await self.dispatcher.dispatch_run(run_id)

    def _record_follow_up(self, run: RunRecord, request: FollowUpRequest) -> None:
        with self.journal.database.transaction():
            attach_uploads(self.journal, run.id, request.uploads or [])
            run_control.send_message(self.journal, run, "add" if request.is_task else "tell", request.text, remote=True)

    @asynccontextmanager
    async def hold_run_slot(self, slot_id: str) -> AsyncIterator[None]:
        """Occupy one of the `max_runs` slots for work that executes within a request."""

        def acquire_slot() -> None:
            with self.admission_lock:
                if slot_id in self.held_slots:
                    raise ConflictError("It is still working on an earlier request.")
                self._check_capacity()
                self.held_slots.add(slot_id)

        await run_in_thread(acquire_slot)
        try:
            yield
        finally:
            self.held_slots.remove(slot_id)

    def open_transient_run(self, name: str) -> AbstractAsyncContextManager[Run]:
        """Open a run that is not stored, so that a request's model calls count against the daily budget."""
        return ensure_run(name, self.settings, daily_budget=self.daily_budget)

    def _check_capacity(self) -> None:
        spent_dollars = self.daily_budget.get_spent_dollars()
        if spent_dollars and spent_dollars >= (limit_dollars := self.daily_budget.limit_dollars):
            raise LimitReachedError(
                "daily_budget", f"The daily budget of ${limit_dollars:g} is spent. It renews at midnight UTC."
            )
        max_runs = self.options.max_runs
        unfinished_ids = self.journal.list_unfinished_run_ids(self.options.owner)
        available_slots = max_runs - len(self.held_slots)
        if (
            len(unfinished_ids) >= available_slots
            and sum(self.journal.find_run(run).status != "crashed" for run in unfinished_ids) >= available_slots
        ):
            raise CapacityError(f"The limit of {max_runs} runs at once was reached: wait for one to end, or stop one.")


@asynccontextmanager
async def open_service(
    settings: Settings, options: ServiceOptions, flows: Flows | None = None
) -> AsyncIterator[Service]:
    """Start the service and resume its unfinished runs. On exit, active runs are queued for its next start.

    Args:
        settings: The defaults of every run, and the maximum limits of a request.
        options: The service's own options.
        flows: The flows to offer; by default those of `options.flows` and the working directory.
    """
    flows = flows or await run_in_thread(Flows, settings, options.flows)
    async with (
        runs.open_journal_async(settings) as journal,
        runs.open_journal_async(settings) as reader,
        open_dispatcher(settings, options) as dispatcher,
    ):
        daily_budget = DailyBudget(journal.database, settings.daily_budget)
        yield Service(settings, options, journal, reader, RunFollower(reader), daily_budget, flows, dispatcher)
