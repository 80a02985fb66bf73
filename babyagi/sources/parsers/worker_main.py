"""The entry point of a parser worker: reads pickled jobs from stdin and writes pickled messages to stdout."""

import faulthandler
import gc
import os
import pickle
import sys
import time
from contextlib import suppress

from babyagi.sources.parsers.errors import UnreadableContentError

_MAX_MEMORY_BYTES = 4 << 30


def serve_jobs(orphan_timeout_seconds: float) -> None:
    """Runs jobs until an exception ends the process: EOFError when stdin closes, or a crash of the job."""
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # A lower limit is already set.
            resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    gc.set_threshold(100_000)  # Parsers allocate many small objects and few cycles.
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Keeps what libraries print out of the message stream.
    timer_start_time = time.monotonic()

    def send_message(kind: str, payload: object = None) -> None:
        nonlocal timer_start_time
        pickle.dump((kind, payload), output)
        output.flush()
        if time.monotonic() - timer_start_time > orphan_timeout_seconds / 100:  # Each restart creates a thread.
            timer_start_time = time.monotonic()
            faulthandler.dump_traceback_later(orphan_timeout_seconds, exit=True)

    # Ends a stalled worker whose parent was killed.
    faulthandler.dump_traceback_later(orphan_timeout_seconds, exit=True)
    while True:
        function, args = pickle.load(sys.stdin.buffer)
        try:
            for item in function(*args):
                send_message("item", item)
        except UnreadableContentError as error:
            send_message("unreadable", error.reason)
        else:
            send_message("end")


if __name__ == "__main__":
    serve_jobs(float(sys.argv[1]))
