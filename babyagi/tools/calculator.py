"""The `calculate` tool, whose result is a citable source with a derivation."""

from langchain_core.tools import tool

from babyagi.citations.arithmetic import evaluate_formula
from babyagi.events import Json
from babyagi.retrieval.labels import get_label_registry
from babyagi.run import get_current_run
from babyagi.tools.base import SOURCE_LABEL_KEY, reads


@reads
@tool(response_format="content_and_artifact")
async def calculate(expression: str) -> tuple[str, Json]:
    """Exact arithmetic, such as (1200 - 950) / 950 * 100."""
    return await calculate_expression(expression)


async def calculate_expression(expression: str) -> tuple[str, Json]:
    """Return the equation as text, and the artifact that holds its value and its label."""
    derivation = evaluate_formula(expression)
    text = f"{derivation.expression} = {derivation.result}"
    label = (await get_label_registry(get_current_run())).register_tool_output("calculate", text, derivation)
    return text, {"calculated": derivation.result, SOURCE_LABEL_KEY: label}
