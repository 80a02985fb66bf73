"""The Run class: nested scopes, journaled steps, budget reservations and events."""

import asyncio
import copy
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

from babyagi import redaction
from babyagi.errors import BabyAGIError
from babyagi.events import ApprovalAnswered, ApprovalRequested, Event, Notice, RunMarkedPrivate, SpendUpdated
from babyagi.journal import InboxMessage, Journal, JournalWriter
from babyagi.run.approvals import Action, ApprovalManager, Verdict
from babyagi.run.budget import Budget, Spend

Listener = Callable[[Event], None]
CURRENT_RUN: ContextVar[Run | None] = ContextVar("run", default=None)


class Inbox:
    """The in-memory copy of the messages that other processes have posted to a run."""

    def __init__(self, messages: list[InboxMessage]) -> None:
        self.messages = messages
        self._message_event = asyncio.Event()

    @property
    def last_message_id(self) -> int:
        return self.messages[-1].id if self.messages else 0

    def add_messages(self, messages: list[InboxMessage]) -> None:
        if new_messages := [message for message in messages if message.id > self.last_message_id]:
            self.messages += new_messages
            self._message_event.set()

    async def wait_for_message(self, predicate: Callable[[InboxMessage], bool]) -> InboxMessage:
        """Return the first message that satisfies `predicate`, waiting until one arrives if necessary."""
        while (message := next(filter(predicate, self.messages), None)) is None:
            self._message_event.clear()
            await self._message_event.wait()
        return message


class UnknownOutcomeError(BabyAGIError):
    """A step with effect=True started before a crash and has no recorded result."""


@dataclass
class Charge:
    """A budget reservation. It is settled in full unless the caller lowers `actual`."""

    reserved_amount: Spend
    actual_amount: Spend


@dataclass
class RunState:
    """The state shared by all scopes of a run."""

    journal: Journal
    journal_writer: JournalWriter
    budget: Budget
    approvals: ApprovalManager
    inbox: Inbox
    listeners: list[Listener]
    history: list[Event]  # The events recorded before this process claimed the run.
    step_states: dict[str, bool]
    is_private: bool
    root_task: asyncio.Task[Any]
    # A single thread preserves write order, so awaiting one write also awaits all earlier ones.
    write_executor: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "journal"))
    final_status: tuple[str, str] = ("finished", "")
    abort_error: BaseException | None = None
    is_closing: bool = False
    emitted_notices: set[str] = field(default_factory=set)
    services: dict[type, Any] = field(default_factory=dict)  # Per-run singletons of higher layers, by class.


class Run:
    """One scope of a run. Steps, events and charges are recorded under its `scope` path."""

    def __init__(self, state: RunState) -> None:
        self.state = state
        self.id = state.journal_writer.run_id
        self.journal = state.journal
        self.journal_writer = state.journal_writer
        self.budget = state.budget
        self.inbox = state.inbox
        self.scope = ""
        self.spend = Spend()  # Settled in this scope, by this process.
        self.required_budget = Spend()  # The smallest budget that would have granted every reservation in this scope.
        self._parent: Run | None = None
        self._reserved_fraction = self._start_time = 0.0
        self._child_name_counts: Counter[str] = Counter()

    @property
    def cost(self) -> float:
        return float(self.spend.dollars)

    def create_child(self, name: str, *, reserved_fraction: float | None = None) -> Run:
        """Return a child scope that may not spend the last `reserved_fraction` of the budget (default: inherited).

        A repeated `name` gets the suffix ~N, so concurrent steps need distinct names or a deterministic order.
        """
        self._child_name_counts[name] += 1
        child_run = copy.copy(self)
        child_run.scope = self._get_step_path(
            name if self._child_name_counts[name] == 1 else f"{name}~{self._child_name_counts[name]}"
        )
        child_run._parent = self
        child_run._child_name_counts = Counter()
        child_run.spend = child_run.required_budget = Spend()
        if reserved_fraction is not None:
            child_run._reserved_fraction = reserved_fraction
            child_run._start_time = time.monotonic()
        return child_run

    def _get_step_path(self, name: str) -> str:
        return f"{self.scope}/{name}" if self.scope else name

    @contextmanager
    def activate_scope(self) -> Iterator[Run]:
        """Make this scope the one that `get_current_run` returns within the context."""
        context_token = CURRENT_RUN.set(self)
        try:
            yield self
        finally:
            CURRENT_RUN.reset(context_token)

    async def run_step[T](
        self, name: str, operation: Callable[[], Awaitable[T]], *, request: Any = None, effect: bool = False
    ) -> T:
        """Execute `operation` and journal its result, or return the result that an earlier owner recorded.

        Args:
            name: The step's name within this scope.
            operation: A coroutine function whose result is JSON-serializable.
            request: The step's input, recorded for inspection.
            effect: Whether the operation has a side effect that must not be repeated.

        Returns:
            The new or recorded result.

        Raises:
            UnknownOutcomeError: `effect` is True, and an earlier owner started the step but recorded no result.
        """
        step_run = self.create_child(name)
        path = step_run.scope
        has_result = self.state.step_states.get(step_run.scope)
        if has_result:
            return cast(T, await self.call_journal(self.journal.get_step_result, self.id, path))
        if effect and has_result is not None:
            raise UnknownOutcomeError(
                f"Step {path!r} of run {self.id} has effect=True and no recorded result; not retried."
            )
        self.enqueue_write(self.journal_writer.begin_step, path, request)
        if effect:
            await self.call_journal(self.journal.database.flush)
        try:
            with step_run.activate_scope():
                result = await operation()
        except Exception as error:
            self.enqueue_write(self.journal_writer.fail_step, path, redaction.describe_error(error))
            raise
        await self.call_journal(self.journal_writer.end_step, path, result)
        return result

    def has_started_step(self, name: str) -> bool:
        """Return whether an earlier owner started the first step called `name` in this scope."""
        return self._get_step_path(name) in self.state.step_states

    @asynccontextmanager
    async def reserve_spend(self, *amounts: Spend) -> AsyncIterator[Charge]:
        """Reserve the first affordable of `amounts`, or raise LimitReachedError. After a crash it counts in full."""
        reserved_amount = await self.budget.reserve_amount(amounts, self._reserved_fraction, self._start_time)
        charge = Charge(reserved_amount, Spend())
        charge_id = secrets.token_hex(8)
        try:
            await self.call_journal(
                partial(self.journal_writer.record_charge, pending=True),
                charge_id,
                self.scope,
                reserved_amount._asdict(),
            )
            if reserved_amount.dollars:
                self._emit_spend()
            charge.actual_amount = reserved_amount
            yield charge
        finally:
            self.budget.settle_reservation(reserved_amount, charge.actual_amount)
            self.enqueue_write(self.journal_writer.record_charge, charge_id, self.scope, charge.actual_amount._asdict())
            ancestor: Run | None = self
            while ancestor:
                required_amount = ancestor.spend.add_amounts(amounts[-1])
                ancestor.required_budget = Spend._make(map(max, ancestor.required_budget, required_amount, strict=True))
                ancestor.spend = ancestor.spend.add_amounts(charge.actual_amount)
                ancestor = ancestor._parent
            self._emit_spend()

    def _emit_spend(self) -> None:
        self.emit_event(
            SpendUpdated(
                self.budget.settled_spend._asdict(), self.budget.limits._asdict(), self.budget.reserved_dollars
            )
        )

    def emit_event(self, event: Event) -> None:
        """Journal `event` and pass it to the listeners. Must be called on the event loop's thread."""
        event.scope = self.scope
        if event.is_journaled:
            self.enqueue_write(self.journal_writer.add_event, event.to_json())
        for listener in self.state.listeners:
            listener(event)

    def notify_once(self, text: str) -> None:
        if text not in self.state.emitted_notices:
            self.state.emitted_notices.add(text)
            self.emit_event(Notice(text))

    @property
    def history(self) -> list[Event]:
        """The events of this scope that earlier owners recorded."""
        return [event for event in self.state.history if event.scope == self.scope]

    @property
    def is_private(self) -> bool:
        """Whether the run has read private data, such as files or mail, that must not be sent in a URL."""
        return self.state.is_private

    def mark_private(self) -> None:
        if not self.state.is_private:
            self.state.is_private = True
            self.emit_event(RunMarkedPrivate())

    async def request_approval(self, action: Action) -> Verdict:
        self.emit_event(ApprovalRequested(action.tool, action.details))
        with self.activate_scope():
            verdict = await self.state.approvals.request_verdict(action)
        self.emit_event(ApprovalAnswered(action.tool, verdict.allowed, verdict.reason))
        return verdict

    async def read_inbox(self) -> None:
        self.inbox.add_messages(
            await self.call_journal(self.journal.list_messages, self.id, self.inbox.last_message_id)
        )

    async def call_journal[T](self, function: Callable[..., T], *args: Any) -> T:
        """Await a blocking journal call on the writer thread. It completes even if the caller is cancelled."""
        result = await asyncio.shield(asyncio.wrap_future(self.state.write_executor.submit(function, *args)))
        if self.state.abort_error and not self.state.is_closing:
            raise asyncio.CancelledError
        return result

    def enqueue_write(self, function: Callable[..., Any], *args: Any) -> None:
        """Queue a journal write without waiting for it. A failure aborts the run."""
        event_loop = self.state.root_task.get_loop()

        def abort_on_error(future: Future[Any]) -> None:
            if error := future.exception():
                event_loop.call_soon_threadsafe(self.abort_run, error)

        self.state.write_executor.submit(function, *args).add_done_callback(abort_on_error)

    def abort_run(self, error: BaseException) -> None:
        """Cancel the run's root task, so that `open_run` raises `error`."""
        if self.state.abort_error is None:
            self.state.abort_error = error
            if not self.state.is_closing:
                self.state.root_task.cancel()

    def set_final_status(self, status: str, reason: str) -> None:
        """Set the status and reason to record if the run ends without an error. Ignored in a child scope."""
        if not self.scope:
            self.state.final_status = (status, reason)


def get_current_run() -> Run:
    if (run := CURRENT_RUN.get()) is None:
        raise RuntimeError("No run is active in this context: call this from a tool, chain or flow step.")
    return run
