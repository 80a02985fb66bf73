"""Python functions as steps and validators. Their parameters are bound by name to the template variables."""

import copy
import inspect
from collections.abc import Callable, Collection
from typing import Any, TypeGuard, cast

from langchain_core.tools import StructuredTool
from pydantic_core import to_jsonable_python

from babyagi.concurrency import run_in_thread
from babyagi.events import Json
from babyagi.text import compute_digest
from babyagi.tools.base import get_tool_effect

FlowFunction = Callable[..., Any] | StructuredTool  # `babyagi.reads` wraps a function in a tool.


def is_function(value: object) -> TypeGuard[FlowFunction]:
    return callable(value) or isinstance(value, StructuredTool)


def is_read_only(function: FlowFunction) -> bool:
    return isinstance(function, StructuredTool) and get_tool_effect(function) == "reads"


def get_function_name(function: FlowFunction) -> str:
    return function.name if isinstance(function, StructuredTool) else getattr(function, "__name__", "function")


def _get_callable(function: FlowFunction) -> Callable[..., Any]:
    if isinstance(function, StructuredTool):
        return cast(Callable[..., Any], function.func or function.coroutine)
    return function


def _get_parameters(function: FlowFunction) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(_get_callable(function)).parameters.values()
    except ValueError:  # Some built-in functions have no signature.
        return [inspect.Parameter("text", inspect.Parameter.POSITIONAL_ONLY)]
    return [
        parameter for parameter in parameters if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def has_parameter(function: FlowFunction, name: str) -> bool:
    return any(parameter.name == name for parameter in _get_parameters(function))


def get_unbound_parameters(function: FlowFunction, variable_names: Collection[str]) -> list[str]:
    return [
        parameter.name
        for parameter in _get_parameters(function)[1:]
        if parameter.name not in variable_names and parameter.default is parameter.empty
    ]


def _bind_arguments(function: FlowFunction, variables: Json) -> tuple[list[Any], Json]:
    """Match parameters to `variables` by name. An unmatched first parameter with no default receives `text`."""
    args: list[Any] = []
    kwargs: Json = {}
    for index, parameter in enumerate(_get_parameters(function)):
        if parameter.name in variables or (index == 0 and parameter.default is parameter.empty):
            value = variables.get(parameter.name, variables["text"])
            if parameter.kind is parameter.POSITIONAL_ONLY:
                args.append(value)
            else:
                kwargs[parameter.name] = value
    return args, kwargs


def hash_arguments(function: FlowFunction, variables: Json) -> str:
    return compute_digest(to_jsonable_python(_bind_arguments(function, variables), bytes_mode="base64", fallback=repr))


async def call_function(function: FlowFunction, variables: Json) -> Any:
    """Call `function` in a thread with copies of its arguments, because a resumed run would not replay a mutation."""
    args, kwargs = copy.deepcopy(_bind_arguments(function, variables))
    result = await run_in_thread(lambda: _get_callable(function)(*args, **kwargs))
    return await result if inspect.isawaitable(result) else result
