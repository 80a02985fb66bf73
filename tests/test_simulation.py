"""The benchmarks' simulation drives the command to a complete report."""

import pytest

from benchmarks.simulation.command import launch_cli
from benchmarks.simulation.server import SimulationServer
from benchmarks.simulation.world import WORKLOADS, World


@pytest.fixture
def server():
    with SimulationServer(World(WORKLOADS["deep"], seed=1), speed_factor=20) as server:
        yield server
        server.shutdown()


def test_report_has_every_fact_of_the_deep_workload(server, tmp_path):
    process = launch_cli(server, tmp_path, "--objective", server.world.objective)
    report = process.communicate(timeout=120)[0]

    assert process.returncode == 0
    assert server.world.compute_fact_recall(report) == 1
    assert {"plan", "execute", "write"} <= {call.role for call in server.calls}


def test_prefix_cache_needs_an_identical_prefix_of_1024_tokens(server):
    prefix = "word" * 1024

    assert server.update_prefix_cache(prefix + "first") == 0
    assert server.update_prefix_cache(prefix + "second") == 1024
    assert server.update_prefix_cache(prefix[:-1] + "third") == 0
