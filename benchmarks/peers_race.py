"""Runs babyagi and peer frameworks on the same simulated work, and prints the speed and cost ratios to the best peer.

The peers are installed once, with `uv`, into virtual environments in the temporary directory.
`--peers` with no value runs babyagi alone. `--peers classic` is LangChain's original BabyAGI.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from simulation.command import COMMAND, launch_process
from simulation.server import SimulationServer
from simulation.world import WORKLOADS, World

PRODUCT_NAME = "babyagi"
PEER_SCRIPT = Path(__file__).resolve().parent / "simulation" / "peers.py"
DEFAULT_PEERS = ["langchain", "smolagents", "deepagents"]
PACKAGES_BY_ENVIRONMENT = {
    "current": ["deepagents", "smolagents[openai]", "langchain-openai"],
    "classic": ["langchain-experimental<0.4", "langchain<1", "langchain-openai<1"],
}
RUN_TIMEOUT_SECONDS = 1800


@dataclass
class Score:
    seconds: float
    start_up_seconds: float
    dollars: float
    call_count: int
    total_tokens: int
    max_call_tokens: int
    fact_recall: float


def install_peer(name: str) -> Path:
    """Return the peer's interpreter. It has this Python version, so that start-up times are comparable."""
    environment_name = "classic" if name == "classic" else "current"
    venv = Path(tempfile.gettempdir(), f"babyagi-peers-{environment_name}")
    if not (venv / "ready").exists():
        packages = PACKAGES_BY_ENVIRONMENT[environment_name]
        subprocess.run(["uv", "venv", "-q", "--clear", "-p", sys.executable, venv], check=True)
        subprocess.run(["uv", "pip", "install", "-q", "--compile-bytecode", "-p", venv, *packages], check=True)
        (venv / "ready").touch()
    return venv / "bin/python"


def measure_command(command: list[str], server: SimulationServer) -> Score:
    with tempfile.TemporaryDirectory() as directory:
        start_time = time.monotonic()
        process = launch_process(command, server, directory, stderr=subprocess.PIPE)
        try:
            stdout, stderr = process.communicate(timeout=RUN_TIMEOUT_SECONDS)
        finally:
            process.kill()
        seconds = time.monotonic() - start_time
    if process.returncode:
        print(f"exit {process.returncode}: {stderr[-800:]}", file=sys.stderr)
    token_counts = [call.total_tokens for call in server.calls]
    return Score(
        seconds,
        (server.first_request_time or start_time) - start_time,
        server.dollars,
        len(token_counts),
        sum(token_counts),
        max(token_counts, default=0),
        server.world.compute_fact_recall(stdout),
    )


def run_race(world: World, peers: list[str]) -> dict[str, Score]:
    """Run babyagi alone, then `peers`. The peers mostly wait, so they overlap after each one's start-up."""
    peer_commands = {
        name: [str(install_peer(name)), str(PEER_SCRIPT), name, world.objective, str(len(world.companies))]
        for name in peers
    }
    server = SimulationServer(world)
    scores = {PRODUCT_NAME: measure_command([*COMMAND, "--objective", world.objective], server)}
    futures = {}
    with ThreadPoolExecutor() as pool:
        for name, command in peer_commands.items():
            server = SimulationServer(world)
            futures[name] = pool.submit(measure_command, command, server)
            while not server.calls and not futures[name].done():
                time.sleep(0.05)
    scores |= {name: future.result() for name, future in futures.items()}
    print(
        f"\n{len(world.companies)} companies, seed {world.seed}, reference {server.compute_reference_seconds():.1f} s"
    )
    print(f"{'':12}{'seconds':>9}{'start':>7}{'cents':>8}{'calls':>7}{'tokens':>10}{'largest':>9}{'facts':>7}")
    for name, score in scores.items():
        print(
            f"{name:12}{score.seconds:9.1f}{score.start_up_seconds:7.1f}{score.dollars * 100:8.2f}{score.call_count:7}"
            f"{score.total_tokens:10,}{score.max_call_tokens:9,}{score.fact_recall:7.0%}",
            flush=True,
        )
    return scores


def compute_ratios(scores: dict[str, Score]) -> tuple[float, float]:
    """Return how many times faster and cheaper babyagi is than the best peer on each, or 0 if it missed a fact."""
    product_score = scores[PRODUCT_NAME]
    if product_score.fact_recall < 1:
        return 0, 0
    peer_scores = [score for name, score in scores.items() if name != PRODUCT_NAME and score.fact_recall == 1]
    return (
        min(score.seconds for score in peer_scores) / product_score.seconds,
        min(score.dollars for score in peer_scores) / product_score.dollars,
    )


def format_ratios(ratios: tuple[float, ...], label: str) -> str:
    return f"{statistics.median(ratios):.2f}x {label} ({min(ratios):.2f} to {max(ratios):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    parser.add_argument("--workloads", nargs="+", default=list(WORKLOADS), choices=list(WORKLOADS))
    parser.add_argument("--peers", nargs="*", default=DEFAULT_PEERS, choices=[*DEFAULT_PEERS, "classic"])
    arguments = parser.parse_args()
    for workload in arguments.workloads:
        races = [run_race(World(WORKLOADS[workload], seed), arguments.peers) for seed in arguments.seeds]
        seconds = statistics.median(scores[PRODUCT_NAME].seconds for scores in races)
        cents = statistics.median(scores[PRODUCT_NAME].dollars for scores in races) * 100
        summary = f"{seconds:.1f} s, {cents:.2f} cents"
        if arguments.peers:
            speed_ratios, cost_ratios = zip(*map(compute_ratios, races), strict=True)
            summary += f"; {format_ratios(speed_ratios, 'faster')}, {format_ratios(cost_ratios, 'cheaper')}"
        print(f"\n== {workload}: {summary}", flush=True)


if __name__ == "__main__":
    main()
