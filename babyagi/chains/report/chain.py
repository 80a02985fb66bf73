"""The chain that writes the report from the results."""

from collections.abc import Sequence

from babyagi.chains import prompts, small_model
from babyagi.chains.base import Chain
from babyagi.chains.prompt_builder import Goal
from babyagi.chains.report.long_report import LongReportWriter
from babyagi.chains.report.section_writer import SectionWriter
from babyagi.chains.report.stream import TextCallback
from babyagi.errors import RequestTooLargeError
from babyagi.events import Json
from babyagi.models.gateway import Gateway
from babyagi.settings import Settings
from babyagi.tasks import Task
from babyagi.text import count_tokens

# At or above any of these thresholds, the report is outlined and its sections are written concurrently.
LONG_REPORT_RESULT_COUNT = 8
LONG_REPORT_REQUIREMENT_COUNT = 12
LONG_REPORT_TOKENS = 8000


class ReportChain(Chain[str]):
    """Writes a report from task results.

    `invoke` takes a dict with `objective` and `results`, a list of strings. It returns Markdown whose citations have
    not been verified.
    """

    required_inputs = ("objective", "results")

    async def write_report(
        self, gateway: Gateway, goal: Goal, results: Sequence[Task], on_text: TextCallback, previous_reports: str = ""
    ) -> None:
        """Stream the report to `on_text`, omitting what `previous_reports` already says."""
        writer = SectionWriter(gateway, goal, previous_reports)
        if len(results) == 1 and not (goal.question or goal.guidance or previous_reports):
            return on_text(results[0].result)
        if gateway.get_capabilities("report").is_small:
            return await small_model.write_report(gateway, goal, results, on_text)
        token_count = sum(count_tokens(task.result) for task in results)
        if (
            len(results) < LONG_REPORT_RESULT_COUNT
            and len(goal.brief.requirements) < LONG_REPORT_REQUIREMENT_COUNT
            and token_count < LONG_REPORT_TOKENS
        ) or (goal.question or previous_reports):
            try:
                return await writer.write_section(
                    prompts.REPORT_PROMPT, results, on_text, writer.requirements_text, can_split=False
                )
            except RequestTooLargeError:
                pass
        await LongReportWriter(writer, results).write_report(on_text)

    async def _run_standalone(self, inputs: Json, gateway: Gateway, settings: Settings) -> str:
        chunks: list[str] = []
        results = [Task(task_id, "Result", result=str(text)) for task_id, text in enumerate(inputs["results"], 1)]
        await self.write_report(gateway, Goal(inputs["objective"]), results, chunks.append)
        return "".join(chunks).strip()
