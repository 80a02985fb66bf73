"""User control of the task loop: review of the first plan, and inbox commands while it runs."""

from collections.abc import Callable, Sequence
from typing import Protocol

from babyagi import events
from babyagi.chains.plan_schema import TaskProposal
from babyagi.concurrency import run_in_thread
from babyagi.journal import InboxMessage
from babyagi.loop.context import LoopContext
from babyagi.tasks import Brief, Task
from babyagi.text import collapse_whitespace

COMMAND_KINDS = ("tell", "add", "drop", "promote")
MAX_QUESTION_COUNT = 3


class Reviewer(Protocol):
    """Reviews the first plan before any task starts. Its methods run on a worker thread and may block."""

    def answer(self, questions: Sequence[str]) -> list[str]:
        """Return one answer per question. An empty string leaves the decision to the planner."""

    def edit(self, brief: Brief, tasks: Sequence[Task]) -> list[str]:
        """Return the names of the tasks to run, in order. A name that is not in `tasks` creates a task."""


class CommandHandler:
    """Applies the user's input to the loop. `add_user_text` marks a text as the user's, for the privacy checks."""

    def __init__(self, context: LoopContext, add_user_text: Callable[[str], None]) -> None:
        self._context = context
        self._state = context.state
        self._add_user_text = add_user_text

    async def ask_questions(self, reviewer: Reviewer) -> bool:
        """Ask the brief's questions. If any is answered, restart the cycle with the answers and return True."""
        if not (questions := self._state.brief.questions[:MAX_QUESTION_COUNT]):
            return False
        replies = await run_in_thread(reviewer.answer, questions)
        self._add_user_text("\n".join(replies))
        pairs = zip(questions, replies, strict=True)
        if answers := [f"{question} {answer.strip()}" for question, answer in pairs if answer.strip()]:
            self._context.record_event(events.GuidanceAdded("\n".join(answers)))
            self._context.start_cycle(self._state.cycle.cycle, since=self._state.cycle.since)
        return bool(answers)

    async def review_tasks(self, reviewer: Reviewer) -> None:
        task_names = await run_in_thread(reviewer.edit, self._state.brief, list(self._state.queue))
        selected_ids = [task.id for name in task_names if (task := self._add_user_task(name))]
        for task in self._state.get_tasks_in_state("pending"):
            if task.id not in selected_ids:
                self._context.record_event(events.TaskDropped(task.id))
        self._context.record_event(events.TasksOrdered(selected_ids))
        self._context.record_event(events.PlanReviewed())

    def get_unread_commands(self) -> list[InboxMessage]:
        """Return the unread commands. A loop nested in a flow or chat gets none, since commands address the root."""
        run = self._context.run
        return [
            message
            for message in ([] if run.scope else run.inbox.messages)
            if message.kind in COMMAND_KINDS and message.id > self._state.last_read_message_id
        ]

    async def wait_for_command(self) -> None:
        await self._context.run.inbox.wait_for_message(lambda message: message in self.get_unread_commands())

    async def listen_for_commands(self) -> None:
        while True:
            await self.wait_for_command()
            self.apply_commands()

    def apply_commands(self) -> None:
        record_event = self._context.record_event
        for message in self.get_unread_commands():
            task = self._state.tasks.get(message.data.get("task", 0))
            match message.kind:
                case "tell" if message.data["text"] not in self._state.guidance[-1:]:
                    self._add_user_text(message.data["text"])
                    record_event(events.GuidanceAdded(message.data["text"]))
                case "add":
                    self._add_user_task(message.data["text"])
                case "drop" if task and task.is_open:
                    record_event(events.TaskDropped(task.id))
                case "promote" if task and task.state == "pending":
                    record_event(events.TaskPromoted(task.id))
            record_event(events.InboxRead(message.id))

    def _add_user_task(self, name: str) -> Task | None:
        self._add_user_text(name)
        return self._context.add_task(TaskProposal(collapse_whitespace(name)), by_user=True)
