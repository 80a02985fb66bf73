"""Concatenates results into a report without a model call, because a small model drops and alters facts."""

from collections.abc import Callable, Sequence
from itertools import groupby

from babyagi.chains.prompt_builder import Goal
from babyagi.chains.small_model.planner import is_every_result_empty
from babyagi.models.gateway import Gateway
from babyagi.tasks import Task
from babyagi.text import collapse_whitespace


async def write_report(gateway: Gateway, goal: Goal, results: Sequence[Task], on_text: Callable[[str], None]) -> None:
    if goal.question:  # Earlier results were reported already.
        latest_cycle = max(task.cycle for task in results)
        results = [task for task in results if task.cycle == latest_cycle]
    if is_every_result_empty(results[:-1]) and results[-1].name == collapse_whitespace(goal.question or goal.objective):
        results = results[-1:]  # The retry with the original objective replaces the failed subquestions.
    sections = [
        (title, "\n\n".join(task.result for task in tasks)) for title, tasks in groupby(results, _get_section_title)
    ]
    on_text(sections[0][1] if len(sections) == 1 else "\n\n".join(f"## {title}\n\n{text}" for title, text in sections))


def _get_section_title(task: Task) -> str:
    """Return the section title for `task`. All parts of one document share a title."""
    return task.name.removeprefix("Read ").rsplit(", part ", 1)[0] if task.read else task.name
