"""Options that several commands share, including those generated from `Settings` fields."""

import glob
import inspect
import os
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from babyagi.settings import Settings

LIMIT_SETTINGS = (
    "budget",
    "max_tasks",
    "max_searches",
    "max_tokens",
    "max_minutes",
    "workers",
    "model",
    "fallback_model",
)
PERMISSION_SETTINGS = (
    "yes",
    "allow_real_money",
    "enable_dangerous",
    "allow_network",
    "no_sandbox",
    "load_tools",
    "mcp",
)
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
QuietFlag = Annotated[bool, typer.Option("--quiet", help="Print only the result and errors.")]
RunArgument = Annotated[str | None, typer.Argument(help="A run's id or id suffix. Default: the latest run.")]
RunOption = Annotated[str | None, typer.Option("--run", help="A run's id or id suffix. Default: the latest run.")]


def add_setting_options[Command: Callable[..., None]](*names: str) -> Callable[[Command], Command]:
    """Return a decorator that adds an option for each setting in `names` to a command that accepts **flags."""

    def decorate_command(command: Command) -> Command:
        signature = inspect.signature(command)
        declared_parameters = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for parameter in signature.parameters.values()
            if parameter.name != "flags"
        ]
        parameters = [*map(_build_option_parameter, names), *declared_parameters]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate_command


def _build_option_parameter(name: str) -> inspect.Parameter:
    field = Settings.model_fields[name]
    # Options remain strings, so that `Settings` validates flags and variables with the same code.
    value_type: Any = (
        bool | None
        if field.annotation is bool
        else list[str] | None
        if name in Settings.repeatable_settings
        else str | None
    )
    default_help = f"Default: {field.default}." if field.default not in (None, False, []) else ""
    variable_help = "".join(
        f"[{variable_help}]" for variable_help in Settings.get_field_metadata(name)["variables"][:1]
    )
    help_text = " ".join(filter(None, [field.description, default_help, variable_help]))
    metavar = "|".join(get_args(field.annotation)) if get_origin(field.annotation) is Literal else "…"
    option = typer.Option(
        f"--{name.replace('_', '-')}", help=help_text, metavar=None if field.annotation is bool else metavar
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[value_type, option]
    )


def expand_file_arguments(arguments: list[str]) -> list[str]:
    """Give each value of `--files a b` its own flag, and expand glob patterns, which Windows shells pass unchanged."""
    expanded_arguments: list[str] = []
    is_file_value = False
    for argument in arguments:
        if argument.startswith("--files="):
            paths = _expand_glob(argument.removeprefix("--files="))
            is_file_value = False
        elif expanded_arguments[-1:] == ["--files"]:
            expanded_arguments.pop()
            paths = _expand_glob(argument)
            is_file_value = True
        elif is_file_value and not argument.startswith("-"):
            paths = _expand_glob(argument)
        else:
            expanded_arguments.append(argument)
            is_file_value = False
            continue
        expanded_arguments += [f"--files={path}" for path in paths]
    return expanded_arguments


def _expand_glob(pattern: str) -> list[str]:
    """Return the sorted matches, or `pattern` itself if it is an existing path or matches nothing."""
    path = os.path.expanduser(pattern)  # noqa: PTH111
    return [pattern] if os.path.lexists(path) else sorted(glob.glob(path, recursive=True)) or [pattern]  # noqa: PTH207
