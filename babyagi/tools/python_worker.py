"""The Python tool's worker process: executes each JSON-encoded line of stdin as code, then writes a sentinel."""

import ast
import json
import linecache
import os
import sys
import traceback
import types
import warnings
from typing import Any


def execute_code(code: str, filename: str, namespace: dict[str, Any]) -> None:
    """Execute `code` in `namespace`, and print the value of a trailing expression as a notebook does."""
    linecache.cache[filename] = (len(code), None, code.splitlines(keepends=True), filename)
    try:
        tree = ast.parse(code, filename)
        last_expression = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, filename, "exec"), namespace)
        if isinstance(last_expression, ast.Expr):
            sys.displayhook(eval(compile(ast.Expression(last_expression.value), filename, "eval"), namespace))
    except BaseException as error:
        traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)


def serve_requests(sentinel: bytes) -> None:
    requests = os.fdopen(os.dup(0), "rb")
    reply_fd = os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    warnings.filterwarnings("ignore", ".*non-interactive")
    main_module = sys.modules["__main__"] = types.ModuleType("__main__")  # Makes the code's definitions picklable.
    worker_pid = os.getpid()
    for call_index, line in enumerate(requests):
        execute_code(json.loads(line), f"<call {call_index}>", vars(main_module))
        if os.getpid() != worker_pid:
            os._exit(0)
        os.write(reply_fd, sentinel)


if __name__ == "__main__":
    serve_requests(sys.argv.pop().encode())
