"""Kills a run at a random time, resumes it, and checks its report and that no completed step is repeated."""

import argparse
import json
import random
import sqlite3
import time
from contextlib import closing
from tempfile import TemporaryDirectory

from simulation.command import launch_cli
from simulation.server import SimulationServer
from simulation.world import WORKLOADS, World

SPEED_FACTOR = 12


def query_journal(directory, sql):
    with closing(sqlite3.connect(f"{directory}/.babyagi/journal.sqlite3")) as journal:
        return journal.execute(sql).fetchall()


def run_trial(seed, delay):
    """Kill a run `delay` seconds after its first request. Return the check results and the seconds that it ran."""
    server = SimulationServer(World(WORKLOADS["deep"], seed), speed_factor=SPEED_FACTOR)
    with TemporaryDirectory() as directory:
        process = launch_cli(server, directory, "--objective", server.world.objective)
        while not server.first_request_time:
            time.sleep(0.005)
        deadline = server.first_request_time + delay
        while process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.002)
        duration = time.monotonic() - server.first_request_time
        was_running = process.poll() is None
        process.kill()
        process.communicate()
        completed_steps_sql = "SELECT path, ended FROM steps WHERE result IS NOT NULL"
        completed_steps = set(query_journal(directory, completed_steps_sql))
        resume_process = launch_cli(server, directory, "resume")
        report = resume_process.communicate()[0]
        tasks = [
            json.loads(line) for line in launch_cli(server, directory, "tasks", "--json").communicate()[0].splitlines()
        ]
        ((dollars,),), ((memory_count,),) = (
            query_journal(directory, f"SELECT {expression}")
            for expression in ("SUM(dollars) FROM charges", "COUNT(*) FROM memories")
        )
        checks = {
            "killed while running": was_running,
            "resumed to a full report": resume_process.returncode == 0
            and server.world.compute_fact_recall(report) == 1,
            "no finished step done again": completed_steps <= set(query_journal(directory, completed_steps_sql)),
            "each task and memory once": len(tasks) == memory_count == len(server.world.companies),
            "spend recorded is at least the bill": dollars >= server.dollars - 1e-9,
        }
    server.shutdown()
    return checks, duration


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kill_count = parser.parse_args().kills
    _, run_duration = run_trial(0, 600)
    rng = random.Random(1)
    results = []
    seed = 0
    while len(results) < kill_count:
        seed += 1
        checks, _ = run_trial(seed, rng.uniform(0, run_duration))
        if checks["killed while running"]:
            results.append(checks)
        if failed_checks := [name for name, has_passed in list(checks.items())[1:] if not has_passed]:
            print(f"seed {seed} failed: {', '.join(failed_checks)}", flush=True)
    for name in results[0]:
        print(f"{sum(checks[name] for checks in results):3} of {kill_count}  {name}")


if __name__ == "__main__":
    main()
