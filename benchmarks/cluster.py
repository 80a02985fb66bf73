"""Measures worker failover and throughput on real PostgreSQL, Temporal and Chroma servers."""

import argparse
import asyncio
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from simulation.command import COMMAND, ROOT
from simulation.server import SimulationServer
from simulation.world import World

from babyagi.api import run_control
from babyagi.api.runs import open_journal
from babyagi.cluster.submitter import WORKER_OWNER, Submitter
from babyagi.cluster.temporal import connect_client
from babyagi.settings import Settings

sys.path.insert(0, str(ROOT))
from tests.fakes.servers import ChromaServer, PostgresServer, TemporalServer, wait_until


class DurablePostgres(PostgresServer):
    fsync = "on"


class Trial:
    """An empty journal, idle workers, and one objective per run, each about three distinct companies."""

    def __init__(self, stack, servers, worker_count, max_concurrency, run_count):
        self.servers = servers
        self.simulation = SimulationServer(World([2, 1] * run_count, seed=1))
        stack.callback(self.simulation.shutdown)
        chains = sorted(self.simulation.world.chains, key=len)
        self.chain_pairs = list(zip(chains[:run_count], chains[run_count:], strict=True))
        server_settings = {
            "database_url": servers["PostgreSQL"].create_database(),
            "temporal_address": servers["Temporal"].address,
            "chroma_url": servers["Chroma"].url,
        }
        self.settings = Settings(**server_settings)
        self.journal = stack.enter_context(open_journal(self.settings))
        variables = self.simulation.env | {f"BABYAGI_{name.upper()}": value for name, value in server_settings.items()}
        self.workers = [stack.enter_context(start_worker(max_concurrency, variables)) for _ in range(worker_count)]

    def submit_runs(self):
        async def submit_run(client, chains):
            roots = ", ".join(chain[0].name for chain in chains)
            objective = f"Follow the chain of owners of {roots}, and report the staff of every company."
            submitter = Submitter(self.settings.copy_with(objective=objective), self.journal, client, print)
            return await submitter.submit_run("objective", objective, {})

        async def submit_all():
            client = await connect_client(self.settings)
            return [await submit_run(client, chains) for chains in self.chain_pairs]

        self.start_time = time.time()
        self.run_ids = asyncio.run(submit_all())

    def wait_for_runs(self, max_unfinished=0):
        """Block until at most `max_unfinished` runs are unfinished."""
        while len(self.journal.list_unfinished_run_ids(WORKER_OWNER)) > max_unfinished:
            assert time.time() < self.start_time + 900, "The runs did not end."
            time.sleep(0.2)

    def summarize_results(self):
        finished_count = found_count = expected_count = 0
        for run, chains in zip(self.run_ids, self.chain_pairs, strict=True):
            finished_count += self.journal.find_run(run).status == "finished"
            report = "".join(item.markdown for item in run_control.load_loop_state(self.journal, run).reports)
            facts = [company.fact for chain in chains for company in chain]
            found_count = found_count + sum(fact in report for fact in facts)
            expected_count = expected_count + len(facts)
        return f"{finished_count} of {len(self.run_ids)} runs finished, with {found_count} of {expected_count} facts"

    def get_event_times(self, run, event_type):
        return [event["time"] for event in self.journal.list_events(run) if event["type"] == event_type]

    def measure_cpu_seconds(self):
        server_seconds = {name: get_cpu_seconds(item.process) for name, item in self.servers.items()}
        return {"workers": sum(map(get_cpu_seconds, self.workers)), **server_seconds, "simulation": time.process_time()}


@contextmanager
def start_worker(max_concurrency, variables):
    with TemporaryDirectory() as directory, (log_path := Path(directory, "log")).open("w") as output:
        environment = {"PATH": os.environ["PATH"], "HOME": directory, "TMPDIR": directory, **variables}
        command = [*COMMAND, "worker", "--max-runs", str(max_concurrency)]
        with subprocess.Popen(command, cwd=directory, env=environment, stderr=output) as process:
            try:
                wait_until(lambda: "Taking up to" in log_path.read_text())
                yield process
            finally:
                process.kill()


def get_cpu_seconds(process):
    parent = psutil.Process(process.pid)
    while True:
        with suppress(psutil.NoSuchProcess):  # On retry, an exited child's time is included in its parent's.
            return sum(sum(item.cpu_times()[:4]) for item in [parent, *parent.children(recursive=True)])


def measure_failover(trial):
    trial.submit_runs()
    trial.wait_for_runs(max_unfinished=len(trial.run_ids) // 2)
    trial.workers[0].kill()
    trial.workers[0].wait()
    kill_time = time.time()
    query = trial.journal.database.query
    completed_steps_sql = "SELECT run, path, ended FROM steps WHERE result IS NOT NULL"
    completed_steps = set(query(completed_steps_sql))
    trial.wait_for_runs()
    print(f"{trial.summarize_results()}, in {time.time() - trial.start_time:.0f} s")
    delays = [
        starts[1] - kill_time for run in trial.run_ids if len(starts := trial.get_event_times(run, "run_started")) > 1
    ]
    if not delays:
        sys.exit("The killed worker was idle, so no run was taken over. Increase --runs.")
    print(f"{len(delays)} runs were taken over, {min(delays):.1f} to {max(delays):.1f} s after the kill")
    print(
        f"{len(completed_steps - set(query(completed_steps_sql)))} of the "
        f"{len(completed_steps)} steps finished by then were done again"
    )
    ((memory_count,),) = query("SELECT COUNT(*) FROM memories")
    ((dollars,),) = query("SELECT SUM(dollars) FROM charges")
    print(f"{memory_count} memories; ${dollars:.3f} recorded against a bill of ${trial.simulation.dollars:.3f}")


def measure_throughput(trial):
    cpu_before = trial.measure_cpu_seconds()
    psutil.cpu_percent()
    trial.submit_runs()
    trial.wait_for_runs()
    seconds = time.time() - trial.start_time
    cpu_percent = psutil.cpu_percent()
    cpu_after = trial.measure_cpu_seconds()
    run_count = len(trial.run_ids)
    durations = [
        trial.get_event_times(run, "run_stopped")[0] - trial.get_event_times(run, "run_started")[0]
        for run in trial.run_ids
    ]
    memory = max(psutil.Process(item.pid).memory_info().rss for item in trial.workers) / 1e6
    print(
        f"{len(trial.workers)} workers: {trial.summarize_results()}, in {seconds:.0f} s: "
        f"{run_count * 60 / seconds:.0f} a minute"
    )
    print(
        f"  median run {statistics.median(durations):.1f} s, machine {cpu_percent:.0f}% busy, "
        f"largest worker {memory:.0f} MB"
    )
    print(
        "  CPU ms a run:",
        ", ".join(
            f"{component} {(cpu_after[component] - cpu_before[component]) * 1000 / run_count:.0f}"
            for component in cpu_after
        ),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["kill", "throughput"])
    parser.add_argument("--runs", type=int, help="In all for kill (200), and for each worker for throughput (16).")
    parser.add_argument("--at-once", type=int, default=8, help="Each worker's --max-runs.")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4], help="For throughput.")
    options = parser.parse_args()
    with DurablePostgres() as postgres, TemporalServer() as temporal, ChromaServer() as chroma:
        servers = {"PostgreSQL": postgres, "Temporal": temporal, "Chroma": chroma}
        if options.what == "kill":
            measure = measure_failover
            sizes = [(3, options.runs or 200)]
        else:
            measure = measure_throughput
            sizes = [(count, count * (options.runs or 16)) for count in options.workers]
        for worker_count, run_count in sizes:
            with ExitStack() as stack:
                measure(Trial(stack, servers, worker_count, options.at_once, run_count))


if __name__ == "__main__":
    main()
