"""Evaluation of arithmetic expressions with Decimal."""

import ast
import math
import operator
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal, DecimalException, localcontext
from typing import Any

from simpleeval import InvalidExpression, SimpleEval

from babyagi.errors import ToolError
from babyagi.reports import Derivation
from babyagi.text import collapse_whitespace

MAX_EXPRESSION_CHARS = 2000
_EVALUATION_CONTEXT = Context(prec=60, Emax=999, Emin=-999, rounding=ROUND_HALF_UP)
_DISPLAY_CONTEXT = Context(prec=12, rounding=ROUND_HALF_UP)
_SYMBOL_TRANSLATIONS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-", "$": "", "€": "", "£": ""})
_THOUSANDS_SEPARATOR_PATTERN = r"(?<=\d),(?=\d{3}\b)"
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: lambda a, b: Decimal(math.floor(a / b)),
    ast.Mod: lambda a, b: a - b * math.floor(a / b),
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Decimal]] = {
    "sqrt": Decimal.sqrt,
    "exp": Decimal.exp,
    "ln": Decimal.ln,
    "log": lambda x, base=None: x.ln() if base is None else x.ln() / base.ln(),
    "log10": Decimal.log10,
    "abs": abs,
    "min": min,
    "max": max,
    "round": lambda x, places=0: x.quantize(Decimal(1).scaleb(-places)),
    "floor": lambda x: Decimal(math.floor(x)),
    "ceil": lambda x: Decimal(math.ceil(x)),
}
_CONSTANTS = {"pi": Decimal(math.pi), "e": Decimal(math.e)}


def evaluate_formula(expression: str) -> Derivation:
    """Return the derivation that holds the value of `expression`. Its operands are not yet resolved.

    Raises:
        ToolError: `expression` is invalid, or its value is undefined.
    """
    if len(expression) > MAX_EXPRESSION_CHARS:
        raise ToolError(f"An expression may have at most {MAX_EXPRESSION_CHARS:,} characters.")
    expression = collapse_whitespace(expression).rstrip("= ")
    try:
        value = _evaluate_expression(expression)
    except ZeroDivisionError:
        raise ToolError("That divides by zero.") from None
    except DecimalException:
        raise ToolError("The result is undefined or too large.") from None
    except InvalidExpression, SyntaxError, TypeError, ValueError, RecursionError:
        raise ToolError(f"Use only numbers, + - * / ** % ( ) and {', '.join(_FUNCTIONS)}.") from None
    return Derivation("formula", expression, _format_decimal(value))


def _evaluate_expression(expression: str) -> Decimal:
    source = re.sub(
        rf"[$€£]\d+(?:{_THOUSANDS_SEPARATOR_PATTERN}\d+)+",
        lambda amount_match: amount_match[0].replace(",", ""),
        expression,
    )
    source = source.translate(_SYMBOL_TRANSLATIONS).strip()
    if not re.search(r"(?:min|max|round|log)\s*\(", source):  # In these calls a comma separates arguments.
        source = re.sub(_THOUSANDS_SEPARATOR_PATTERN, "", source)
    elif ", " in source and re.search(_THOUSANDS_SEPARATOR_PATTERN, source):
        raise ToolError("Write the numbers without thousands separators.")
    source = re.sub(r"([\d.]+)\s?%(?!\s*[\d(.])", r"(\1/100)", source)

    def parse_constant(node: ast.Constant) -> Decimal:
        if type(node.value) not in (int, float):
            raise TypeError
        return Decimal(source.encode()[node.col_offset : node.end_col_offset].decode())

    evaluator: Any = SimpleEval(operators=_OPERATORS, functions=_FUNCTIONS, names=_CONSTANTS)
    evaluator.nodes = {
        node_type: evaluator.nodes[node_type] for node_type in (ast.BinOp, ast.UnaryOp, ast.Call, ast.Name)
    }
    evaluator.nodes[ast.Constant] = parse_constant
    with localcontext(_EVALUATION_CONTEXT):
        value: Decimal = +evaluator.eval(source, ast.parse(source, mode="eval").body)
    if not value.is_finite():
        raise DecimalException
    return value


def _format_decimal(value: Decimal) -> str:
    normalized_value = value.normalize(Context(prec=50))
    if len(normalized_value.as_tuple().digits) > (
        40 if normalized_value == normalized_value.to_integral_value() else 20
    ):
        normalized_value = value.normalize(_DISPLAY_CONTEXT)
    return f"{normalized_value:f}" if -20 < normalized_value.adjusted() < 40 else f"{normalized_value:e}"
