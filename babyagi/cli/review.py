"""Implements --review: prompts for answers to the planner's questions and for edits to the first plan."""

from collections.abc import Sequence

import typer

from babyagi.cli.foreground import print_stderr
from babyagi.errors import RunInterruptedError
from babyagi.tasks import Brief, Task
from babyagi.ui.base import View
from babyagi.ui.escape import sanitize_for_terminal

PLAN_EDIT_HELP = "Enter starts. Or: add TEXT, drop N, edit N TEXT, first N, quit"


class TerminalReviewer:
    def __init__(self, view: View) -> None:
        self._view = view

    def answer(self, questions: Sequence[str]) -> list[str]:
        with self._view.pause_output():
            print_stderr("Before planning (Enter leaves it to the planner):")
            return [_prompt_user(question) for question in questions]

    def edit(self, brief: Brief, tasks: Sequence[Task]) -> list[str]:
        names = [task.name for task in tasks]
        with self._view.pause_output():
            for label, text in (("Deliverable", brief.deliverable), ("Assumed", "; ".join(brief.assumptions))):
                if text:
                    print_stderr(f"{label}: {text}")
            while True:
                print_stderr(
                    "\n".join([*(f"{number:3}. {name}" for number, name in enumerate(names, 1)), PLAN_EDIT_HELP])
                )
                if not (line := _prompt_user("Plan")):
                    return names
                _apply_plan_edit(names, line)


def _prompt_user(question: str) -> str:
    try:
        return str(
            typer.prompt(sanitize_for_terminal(question), "", show_default=False, prompt_suffix=" > ", err=True)
        ).strip()
    except typer.Abort:
        raise RunInterruptedError("The plan review was cancelled.") from None


def _apply_plan_edit(names: list[str], line: str) -> None:
    index_by_number = {str(number): number - 1 for number in range(1, len(names) + 1)}
    match line.split():
        case ["quit"]:
            raise RunInterruptedError("The plan review was cancelled.")
        case ["add", *words] if words:
            names.append(" ".join(words))
        case ["drop", *numbers] if numbers and index_by_number.keys() >= set(numbers):
            names[:] = [name for index, name in enumerate(names) if str(index + 1) not in numbers]
        case ["edit", number, *words] if words and number in index_by_number:
            names[index_by_number[number]] = " ".join(words)
        case ["first", number] if number in index_by_number:
            names.insert(0, names.pop(index_by_number[number]))
        case _:
            print_stderr(f"Not understood: {line}")
