"""Measures a CSV file from launch to the result of its first query, against DuckDB's own load of that file.

    python benchmarks/tables.py [--rows 1000000]

The command runs against a scripted model whose plan is one query. Start-up is the same run with a ten-row file.
Exits with status 1 if the run takes more than start-up plus MAX_LOAD_RATIO times DuckDB's load, or over MAX_MEMORY_MB.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import threading
import time
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import duckdb
import psutil

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from tests.fakes.model import FakeModel  # noqa: E402

MAX_LOAD_RATIO = 3
MAX_MEMORY_MB = 500
REPETITION_COUNT = 3


class Measurement(NamedTuple):
    seconds: float
    cpu_seconds: float
    memory_mb: float = 0


def write_sales(path: Path, row_count: int) -> Decimal:
    """Returns the sum of the amounts."""
    generator = random.Random(1)
    total_cents = 0
    path.parent.mkdir()
    with path.open("w") as file:
        file.write("id,date,region,product,quantity,amount\n")
        for index in range(row_count):
            cents = generator.randrange(100_000)
            total_cents += cents
            date = f"2024-{index % 12 + 1:02}-{index % 28 + 1:02}"
            file.write(f"{index + 1},{date},Region {index % 7},Product {index % 500},{index % 20},{cents / 100:.2f}\n")
    return Decimal(total_cents) / 100


def measure_duckdb(path: Path) -> Measurement:
    with duckdb.connect() as connection:
        start_time = time.perf_counter()
        start_cpu_seconds = time.process_time()
        connection.execute("CREATE TABLE sales AS FROM read_csv(?)", [str(path)])
        return Measurement(time.perf_counter() - start_time, time.process_time() - start_cpu_seconds)


def measure_command(path: Path, expected_total: Decimal) -> Measurement:
    """Measures until the model receives the query's result. CPU time and memory include the worker processes."""
    result_event = threading.Event()

    def reply(request):
        if request.role == "plan":
            return {"tasks": [{"name": "Add up the amounts", "query": "sql: SELECT sum(amount) AS total FROM sales"}]}
        result_event.set()
        model.shutdown_event.wait()
        return ""

    model = FakeModel(reply)
    cpu_seconds_by_pid = {}
    memory_mb = 0.0
    with TemporaryDirectory() as directory:
        start_time = time.perf_counter()
        process = psutil.Popen(
            [sys.executable, ROOT / "babyagi_chroma.py", "--objective", "Total sales", "--files", path],
            cwd=directory,
            env=os.environ | model.env | {"TMPDIR": directory},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        is_finished = False
        while not is_finished:
            is_finished = result_event.wait(0.02)
            if process.poll() is not None:
                sys.exit(f"The command exited with status {process.returncode} before its first query.")
            with suppress(psutil.NoSuchProcess):
                processes = [process, *process.children()]
                cpu_seconds_by_pid |= {member.pid: sum(member.cpu_times()[:2]) for member in processes}
                memory_mb = max(memory_mb, sum(member.memory_info().rss for member in processes) / 1e6)
        seconds = time.perf_counter() - start_time
        process.terminate()
        process.wait()
    model.close()
    if f"total\n{expected_total}" not in model.requests[-1].text:
        sys.exit(f"The model did not receive the total {expected_total}.")
    return Measurement(seconds, sum(cpu_seconds_by_pid.values()), memory_mb)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    row_count = parser.parse_args().rows
    with TemporaryDirectory() as directory:
        small_path, large_path = (Path(directory, name, "sales.csv") for name in ("small", "large"))
        small_total = write_sales(small_path, 10)
        large_total = write_sales(large_path, row_count)
        rounds = [
            (
                measure_duckdb(large_path),
                measure_command(small_path, small_total),
                measure_command(large_path, large_total),
            )
            for _ in range(REPETITION_COUNT)
        ]
    baseline, startup, command = (
        Measurement(*map(statistics.median, zip(*measurements, strict=True)))
        for measurements in zip(*rounds, strict=True)
    )
    for label, measurement in (("DuckDB's load", baseline), ("Start-up", startup), (f"{row_count:,} rows", command)):
        memory = f", {measurement.memory_mb:.0f} MB" if measurement.memory_mb else ""
        print(f"{label}: {measurement.seconds:.2f} s, {measurement.cpu_seconds:.2f} s of CPU{memory}")
    cpu_ratio = (command.cpu_seconds - startup.cpu_seconds) / baseline.cpu_seconds
    time_ratio = (command.seconds - startup.seconds) / baseline.seconds
    print(f"Beyond start-up: {time_ratio:.1f} times DuckDB's time, and {cpu_ratio:.1f} times its CPU time")
    if cpu_ratio > MAX_LOAD_RATIO or command.memory_mb > MAX_MEMORY_MB:
        sys.exit(1)


if __name__ == "__main__":
    main()
