"""The command-line interface. Its modules import large libraries inside commands, so that --help is fast."""

import gc
import threading

from babyagi.garbage_collection import reduce_gc_frequency

GC_DELAY_SECONDS = 4


def main() -> None:
    # Garbage collection during imports takes a third of the start-up time and frees nothing.
    gc.disable()
    timer = threading.Timer(GC_DELAY_SECONDS, _enable_infrequent_gc)
    timer.daemon = True
    timer.start()
    from babyagi.cli.app import run_and_exit

    run_and_exit()


def _enable_infrequent_gc() -> None:
    gc.freeze()  # Exclude the objects created by imports from all later collections.
    reduce_gc_frequency()
    gc.enable()
