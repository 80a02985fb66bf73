"""Measures start-up time, and how tokens, time, CPU and memory scale from 60 tasks to 600."""

import argparse
import os
import statistics
import subprocess
import time
from tempfile import TemporaryDirectory, TemporaryFile

from simulation.command import COMMAND, launch_cli, wait_for_model_request
from simulation.server import SimulationServer
from simulation.world import World

CONTEXT_WINDOW_TOKENS = 32_000
CHAIN_LENGTHS = {60: [3] * 20, 600: [6] * 100}  # By task count.


def measure_run(chain_lengths, seed=1):
    server = SimulationServer(World(chain_lengths, seed))
    with TemporaryDirectory() as directory, TemporaryFile("w+") as report:
        limits = ["--max-tasks", 1000, "--max-searches", 1000, "--budget", 5]
        start_time = time.monotonic()
        variables = {"BABYAGI_CONTEXT_TOKENS": str(CONTEXT_WINDOW_TOKENS)}
        process = launch_cli(
            server, directory, "--objective", server.world.objective, *limits, variables=variables, stdout=report
        )
        first_request_time = wait_for_model_request(server, process)
        usage = os.wait4(process.pid, 0)[2]
        report.seek(0)
        token_counts = [call.total_tokens for call in server.calls]
        return {
            "facts": server.world.compute_fact_recall(report.read()),
            "seconds": time.monotonic() - start_time,
            "start": first_request_time - start_time,
            "tokens": sum(token_counts),
            "largest": max(token_counts),
            "cpu": usage.ru_utime + usage.ru_stime,
            "megabytes": usage.ru_maxrss / 1024,
        }


def measure_help_seconds():
    start_time = time.monotonic()
    subprocess.run([*COMMAND, "--help"], capture_output=True, check=True)
    return time.monotonic() - start_time


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, nargs="+", default=list(CHAIN_LENGTHS), choices=list(CHAIN_LENGTHS))
    task_counts = parser.parse_args().tasks
    print(f"--help: {statistics.median(measure_help_seconds() for _ in range(9)):.2f} s")
    single_task_runs = [measure_run([1], seed) for seed in (1, 2, 3)]
    print(f"first model request: {statistics.median(run['start'] for run in single_task_runs):.2f} s")
    start_up_cpu = statistics.median(run["cpu"] for run in single_task_runs)
    for task_count in task_counts:
        run = measure_run(CHAIN_LENGTHS[task_count])
        print(
            f"{task_count} tasks: {run['facts']:.0%} of the facts, a task {run['tokens'] / task_count:,.0f} tokens, "
            f"{run['seconds'] / task_count:.2f} s and "
            f"{(run['cpu'] - start_up_cpu) / (task_count - 1) * 1000:.0f} ms of CPU; "
            f"largest call {run['largest']:,} of {CONTEXT_WINDOW_TOKENS:,} tokens; {run['megabytes']:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
