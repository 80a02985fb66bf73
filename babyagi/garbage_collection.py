"""Garbage collector tuning for the processes that execute runs."""

import gc


def reduce_gc_frequency() -> None:
    gc.set_threshold(200_000, 20, 100)
