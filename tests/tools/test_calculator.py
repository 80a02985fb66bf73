import pytest

from babyagi.errors import ToolError
from babyagi.run import ensure_run
from babyagi.tools.base import get_tool_effect
from babyagi.tools.calculator import calculate


@pytest.mark.parametrize(
    ("expression", "expected_value"),
    [
        ("0.1 + 0.2", "0.3"),
        ("1/3*3", "1"),
        ("2/3", "0.666666666667"),
        ("2^64", "18446744073709551616"),
        ("$1,200 × 15%", "180"),
        ("min($1,200, $950)", "950"),
        ("round(2.675, 2)", "2.68"),
        ("max(1,200) + sqrt(16) + -7 % 3", "206"),
    ],
)
async def test_expression_evaluates_to_expected_value(expression, expected_value):
    async with ensure_run("test"):
        message = await calculate.ainvoke(
            {"type": "tool_call", "id": "1", "name": "calculate", "args": {"expression": expression}}
        )
    assert message.content == f"{expression} = {expected_value}"
    assert message.artifact == {"calculated": expected_value, "source_label": "S1"}
    assert get_tool_effect(calculate) == "reads"


@pytest.mark.parametrize(
    "expression",
    ["9**9**9**9", "1/0", "sqrt(-1)", "'a'*9", "(1).real", "x", "", "sqrt", "1,5", "min(1,200, 950)", "1+" * 2000],
)
async def test_invalid_expression_raises_tool_error(expression):
    with pytest.raises(ToolError):
        await calculate.ainvoke({"expression": expression})
