"""Sandboxed Jinja templates and expressions. An undefined variable is an error."""

import re
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, meta, nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from babyagi.events import Json
from babyagi.text import to_json

MAX_REPETITION_LENGTH = 100_000


class _TemplateSandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Prefer dict keys to attributes, so that `invoice.items` is the field and not `dict.items`."""
        return obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":
            return float(left) ** right  # A float overflows at once; an integer would exhaust memory.
        for sequence, repeat_count in ((left, right), (right, left)):
            if isinstance(sequence, str | list | tuple) and len(sequence) * repeat_count > MAX_REPETITION_LENGTH:
                raise SecurityError(f"a repetition is longer than {MAX_REPETITION_LENGTH:,}")
        return left * right


def _format_value(value: Any) -> Any:
    return to_json(value) if isinstance(value, dict | list) else value


_environment = _TemplateSandbox(undefined=StrictUndefined, finalize=_format_value, trim_blocks=True, lstrip_blocks=True)
_environment.filters["tojson"] = to_json
_environment.globals["zip"] = zip
_compile_template = lru_cache(1024)(_environment.from_string)
_compile_expression = lru_cache(1024)(_environment.compile_expression)


def render_template(template: str, variables: Json) -> str:
    return _compile_template(template).render(variables).strip()


def evaluate_expression(expression: str, variables: Json) -> Any:
    value = _compile_expression(strip_braces(expression), False)(variables)
    return str(value) if isinstance(value, StrictUndefined) else value  # str() raises UndefinedError with the name.


def strip_braces(expression: str) -> str:
    """Remove the optional `{{ }}` around `expression`."""
    return re.sub(r"(?s)^\s*\{\{(.*)\}\}\s*$", r"\1", expression)


def find_required_names(template: str) -> tuple[set[str], set[str]]:
    """Return the variables and `memory` fields that `template` uses without a `defined` test or `default` filter."""
    tree = _environment.parse(template)
    _compile_template(template)  # An unknown filter is detected only at compile time.
    guards = [
        *(test.node for test in tree.find_all(nodes.Test) if test.name in ("defined", "undefined")),
        *(node.node for node in tree.find_all(nodes.Filter) if node.name in ("default", "d")),
    ]
    optional_names = {getattr(node, "name", None) or getattr(node, "attr", None) for node in guards}
    fields = {node.attr for node in tree.find_all(nodes.Getattr) if getattr(node.node, "name", "") == "memory"}
    return meta.find_undeclared_variables(tree) - optional_names, fields - optional_names - set(dir(dict))
