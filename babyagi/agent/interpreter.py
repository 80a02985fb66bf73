"""Execution of model-written Python in Monty: a subprocess without files, network or environment."""

import asyncio
import datetime
import math
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import pydantic_monty as monty

from babyagi.errors import ToolError
from babyagi.events import Json

MAX_VALUE_CHARS = 1_000_000  # Limit on a program's stdout and on each value that it passes. Each item adds 10.
MAX_VALUE_DEPTH = 50
# Returns a host function's value. The program can catch a ToolError; any other error ends it and propagates.
HostFunctionHandler = Callable[[str, list[Any], Json], Awaitable[Any]]


class ProgramError(Exception):
    """A program failed. The message is returned to the model that wrote it."""


@dataclass(frozen=True)
class _HostCall:
    name: str
    positional_arguments: list[Any]
    keyword_arguments: Json


class ProgramInterpreter:
    """Runs one program. The clock is frozen at `now` and `random` uses `seed`, so a replay is deterministic."""

    def __init__(self, timeout_seconds: float, max_memory_megabytes: int, now: datetime.datetime, seed: str) -> None:
        self._limits: monty.ResourceLimits = {
            "max_feed_duration_secs": timeout_seconds,
            "max_memory": max_memory_megabytes * 1_000_000,
            "max_suspensions": 100_000,
        }
        self._policy: monty.OSPolicy = {"datetime": now, "sleep": "zero", "random_start": {"seed": seed}}
        if zone := getattr(now.tzinfo, "key", None):
            self._policy["timezone"] = zone
        self._output_collector = monty.CollectString(MAX_VALUE_CHARS)
        self._exit_stack = ExitStack()
        self._snapshot: Any = None

    @property
    def stdout(self) -> str:
        return self._output_collector.output

    async def run_program(
        self, code: str, function_names: Collection[str], call_host_function: HostFunctionHandler
    ) -> Any:
        """Run `code` and return the value of its last expression."""
        # Monty's own async API can abort the process as Python exits, so the blocking one gets a thread.
        executor = ThreadPoolExecutor(1, "program")

        async def advance_in_thread(transition: Callable[..., Any], *args: Any) -> Any:
            return await asyncio.wrap_future(
                executor.submit(self._advance_to_host_call, function_names, transition, *args)
            )

        try:
            outcome = await advance_in_thread(self._start_program, code)
            while isinstance(outcome, _HostCall):
                try:
                    reply = {
                        "return_value": await call_host_function(
                            outcome.name, outcome.positional_arguments, outcome.keyword_arguments
                        )
                    }
                except ToolError as error:
                    reply = {"exception": RuntimeError(str(error))}
                outcome = await advance_in_thread(self._snapshot.resume, reply)
            return outcome
        finally:
            executor.submit(self._exit_stack.close)
            executor.shutdown(wait=False)

    def _start_program(self, code: str) -> Any:
        pool = self._exit_stack.enter_context(monty.Monty(min_processes=0, max_processes=1))
        session = pool.checkout(script_name="program", limits=self._limits, os_policy=self._policy)
        return self._exit_stack.enter_context(session).feed_start(code, print_callback=self._output_collector)

    def _advance_to_host_call(self, function_names: Collection[str], transition: Callable[..., Any], *args: Any) -> Any:
        """Resume the program until it calls one of `function_names` or completes."""
        try:
            state = transition(*args)
            while not isinstance(state, monty.MontyComplete):
                if isinstance(state, monty.NameLookupSnapshot):  # A function as a value, as in map(f, items).
                    name = state.variable_name
                    state = (
                        state.resume(value=_create_stub_function(name)) if name in function_names else state.resume()
                    )
                elif state.is_os_function:
                    state = state.resume_not_handled()
                elif state.function_name not in function_names:
                    error_message = (
                        f"there is no function {state.function_name}. There are: {', '.join(function_names)}"
                    )
                    state = state.resume({"exception": NameError(error_message)})
                else:
                    self._snapshot = state
                    return _HostCall(state.function_name, *_convert_to_json([state.args, state.kwargs]))
            return _convert_to_json(state.output)
        except monty.MontySyntaxError as error:
            raise ProgramError(f"The program does not parse, so none of it ran.\n{error.display()}") from None
        except monty.MontyRuntimeError as error:
            raise ProgramError(error.display()) from None
        except (monty.MontyError, ValueError) as error:
            raise ProgramError(f"The program was stopped: {error}") from None


def _create_stub_function(name: str) -> Callable[[], None]:
    def stub_function() -> None:
        """Monty reads only `__name__`, and reports calls under that name."""

    stub_function.__name__ = name
    return stub_function


def _convert_to_json(root_value: Any) -> Any:
    """Convert to JSON values, checking the size incrementally: shared references can expand exponentially."""
    remaining_chars = MAX_VALUE_CHARS

    def convert_value(value: Any, depth: int) -> Any:
        nonlocal remaining_chars
        remaining_chars -= 10 + (len(value) if isinstance(value, str) else 0)
        if remaining_chars < 0 or depth > MAX_VALUE_DEPTH or (isinstance(value, int) and value.bit_length() > 10_000):
            raise ValueError("a value is too large to pass on")
        match value:
            case float() if not math.isfinite(value):
                raise ValueError(f"{value} cannot be passed on")
            case None | str() | int() | float():
                return value
            case dict():
                return {
                    str(convert_value(key, depth + 1)): convert_value(item, depth + 1) for key, item in value.items()
                }
            case list() | tuple() | set() | frozenset():
                return [convert_value(item, depth + 1) for item in value]
            case datetime.date() | datetime.time():
                return value.isoformat()
            case datetime.timedelta():
                return str(value)
        raise ValueError(f"a {type(value).__name__} cannot be passed on: use text, numbers, lists and dicts")

    return convert_value(root_value, 0)
