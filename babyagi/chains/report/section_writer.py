"""Writes one section of a report from a subset of the results."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from babyagi.chains import prompts
from babyagi.chains.prompt_builder import DataSection, Goal, build_prompt, format_numbered_item
from babyagi.chains.report.stream import TextCallback
from babyagi.citations.model_verifier import VERIFICATION_BUDGET_FRACTION
from babyagi.errors import LimitReachedError, ModelError, RequestTooLargeError
from babyagi.models.gateway import Gateway, Reply, Request
from babyagi.run import Run, get_current_run
from babyagi.tasks import Task
from babyagi.text import compute_digest, wrap_in_tag


@dataclass
class SectionWriter:
    gateway: Gateway
    goal: Goal
    previous_reports: str
    run: Run = field(default_factory=get_current_run)  # Captured so that sections do not nest in the outline's step.

    @property
    def requirements_text(self) -> str:
        return "\n".join(f"Requirement: {text}" for text in self.goal.brief.requirements)

    async def request_reply(
        self, system_prompt: str, results: Sequence[Task], instruction: str, **options: Any
    ) -> Reply:
        """Call the report model in a scope named by the prompt's hash, so that changed results are not replayed."""
        extra_instructions = [
            prompts.REPORT_DEPTH_INSTRUCTIONS[self.goal.depth],
            self.previous_reports and prompts.ONLY_NEW_INSTRUCTION,
        ]
        results_text = wrap_in_tag(
            "results", "\n".join(format_numbered_item(task.id, task.name, task.result) for task in results)
        )
        parts = DataSection("already_reported", self.previous_reports), results_text, instruction
        messages = build_prompt(" ".join(filter(None, [system_prompt, *extra_instructions])), str(self.goal), *parts)
        prompt_hash = compute_digest(system_prompt, results_text, instruction, self.goal.guidance, self.goal.question)
        writer_run = self.run.create_child(f"report-{prompt_hash}", reserved_fraction=VERIFICATION_BUDGET_FRACTION)
        with writer_run.activate_scope():
            return await self.gateway.request_reply(Request("report", messages, **options))

    async def write_section(
        self,
        system_prompt: str,
        results: Sequence[Task],
        on_text: TextCallback,
        instruction: str,
        *,
        can_split: bool = True,
    ) -> None:
        """Stream text written from `results`. If a limit is reached or the model fails, emit them verbatim."""
        try:
            if not (await self.request_reply(system_prompt, results, instruction, on_text=on_text)).incomplete:
                return
        except RequestTooLargeError:
            if not can_split:
                raise
            if halves := _split_in_half(results):
                for half in halves:
                    await self.write_section(system_prompt, half, on_text, instruction)
                    on_text("\n" if system_prompt == prompts.TABLE_ROWS_PROMPT else "\n\n")
                return
        except (LimitReachedError, ModelError) as error:
            get_current_run().notify_once(f"Part of the report gives results as they were found: {error}")
        on_text("".join(f"\n\n### {task.name}\n\n{task.result}\n" for task in results))


def _split_in_half(results: Sequence[Task]) -> list[Sequence[Task]]:
    if len(results) > 1:
        return [results[: len(results) // 2], results[len(results) // 2 :]]
    text = results[0].result
    if len(text) < 1000:
        return []
    split_index = next(
        (index for separator in ("\n", " ") if (index := text.find(separator, len(text) // 2, -200)) > 0),
        len(text) // 2,
    )
    return [[replace(results[0], result=half)] for half in (text[:split_index], text[split_index:])]
