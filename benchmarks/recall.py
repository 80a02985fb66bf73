"""Measures recall latency and memory use with many stored results of other objectives.

    python benchmarks/recall.py build DIRECTORY --results 100000
    python benchmarks/recall.py time DIRECTORY

The embedder is a random number generator, so the figures leave out the embedding model's own time.
"""

import argparse
import asyncio
import json
import resource
import secrets
import statistics
import subprocess
import sys
import time
from pathlib import Path

from babyagi.journal import Journal
from babyagi.journal.memories import MemoryRepository
from babyagi.memory import open_memory
from babyagi.memory.base import compute_scope
from babyagi.memory.chroma_directory import ChromaDirectory
from babyagi.run import get_spend_limits, open_run
from babyagi.settings import Settings

RESULT_TEXT = "The unit heats 140 square metres at a seasonal efficiency of 4.2 and costs 9,800 euros installed. " * 8
RESULTS_PER_OBJECTIVE = 100


class RandomEmbedder:
    name = "random"

    def __init__(self, dimensions):
        self.dimensions = dimensions

    async def embed(self, texts):
        import numpy

        return numpy.random.default_rng().standard_normal((len(texts), self.dimensions)).tolist()


def get_peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10)


async def build_store(options):
    embedder = RandomEmbedder(options.dimensions)
    with Journal.open(options.directory) as journal:
        for number in range(options.results // RESULTS_PER_OBJECTIVE):
            objective = f"Objective {number}"
            writer = journal.claim_run(journal.create_run("objective", objective, {}))
            repository = MemoryRepository(journal.database, "babyagi", compute_scope(objective))
            with journal.database.transaction():
                for task in range(RESULTS_PER_OBJECTIVE):
                    repository.add_record(
                        writer, f"task-{task}", objective, "Look it up", RESULT_TEXT, [], 0.001, False
                    )
                memory_records = repository.list_newest(RESULTS_PER_OBJECTIVE)
                repository.add_vectors(embedder.name, memory_records, await embedder.embed(memory_records))
            writer.release_lock()
        start_time = time.perf_counter()
        chroma_directory = ChromaDirectory(options.directory, journal.database)
        chroma_directory.try_acquire()
        while chroma_directory.sync_batch():
            pass
        chroma_directory.release_lock(is_consistent=True)
        print(f"Chroma was built in {time.perf_counter() - start_time:.0f} s, within {get_peak_megabytes()} MB")


async def record_loop_lag(delays):
    while True:
        start_time = time.perf_counter()
        await asyncio.sleep(0.005)
        delays.append(time.perf_counter() - start_time - 0.005)


async def measure_recall(options):
    """Simulate one run: wait as for a first model call, then recall and store once per task."""
    settings = Settings(home=options.directory, recall=options.recall)
    objective = secrets.token_hex()
    embedder = RandomEmbedder(options.dimensions)
    recall_seconds = []
    delays = []
    start_time = time.perf_counter()
    with Journal.open(settings.home) as journal:
        async with (
            open_run(journal, journal.create_run("objective", objective, {}), get_spend_limits(settings)) as run,
            open_memory(settings, run, objective, embedder) as memory,
        ):
            open_seconds = time.perf_counter() - start_time
            memory.warm_up()
            await embedder.embed([""])
            await asyncio.sleep(1.5)
            watcher = asyncio.create_task(record_loop_lag(delays))
            cpu_seconds = time.process_time()
            for task in range(options.tasks):
                start_time = time.perf_counter()
                await memory.recall("What does it cost?", 5)
                recall_seconds.append(time.perf_counter() - start_time)
                await asyncio.sleep(0.02)
                await memory.store(f"task-{task}", "Look it up", RESULT_TEXT, [], 0.001)
            cpu_seconds = time.process_time() - cpu_seconds
            watcher.cancel()
            start_time = time.perf_counter()
        close_seconds = time.perf_counter() - start_time
    seconds = {
        "open": open_seconds,
        "recall median": statistics.median(recall_seconds),
        "recall p95": statistics.quantiles(recall_seconds, n=20, method="inclusive")[-1],
        "recall max": max(recall_seconds),
        "CPU a task": cpu_seconds / options.tasks,
        "longest stall": max(delays),
        "close": close_seconds,
    }
    print(
        json.dumps(
            {name: round(value * 1000, 1) for name, value in seconds.items()} | {"peak MB": get_peak_megabytes()}
        )
    )


def time_processes(options):
    def start_process(task_count):
        flags = [f"--tasks={task_count}", f"--dimensions={options.dimensions}", f"--recall={options.recall}"]
        return subprocess.Popen(
            [sys.executable, __file__, "measure", options.directory, *flags], stdout=subprocess.PIPE
        )

    print("Times are in ms.")
    print("alone  ", start_process(options.tasks).communicate()[0].decode(), end="")
    owner = start_process(options.tasks * 2)
    time.sleep(1)
    print("second ", start_process(options.tasks).communicate()[0].decode(), end="")
    owner.communicate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["build", "time", "measure"])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--results", type=int, default=100_000)
    parser.add_argument("--dimensions", type=int, default=1536)
    parser.add_argument("--tasks", type=int, default=100)
    parser.add_argument("--recall", choices=["objective", "all"], default="objective")
    options = parser.parse_args()
    if options.action == "time":
        time_processes(options)
    else:
        asyncio.run({"build": build_store, "measure": measure_recall}[options.action](options))
