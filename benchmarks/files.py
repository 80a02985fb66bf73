"""Measures the seconds from launch to the first model request with --files, with a cold and a warm index."""

import argparse
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from simulation.command import launch_cli, wait_for_model_request
from simulation.server import SimulationServer
from simulation.world import World


def measure_first_request_seconds(directory, files):
    server = SimulationServer(World([1], 1))
    start_time = time.monotonic()
    process = launch_cli(server, directory, "--objective", "Summarise", "--files", files, stdout=subprocess.DEVNULL)
    seconds = wait_for_model_request(server, process) - start_time
    process.terminate()
    process.wait()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", help="files or directories, each timed alone")
    for path in parser.parse_args().paths:
        with TemporaryDirectory() as directory:
            cold_seconds, warm_seconds = (measure_first_request_seconds(directory, path.resolve()) for _ in range(2))
        print(f"{path.name}: {cold_seconds:.1f} s, then {warm_seconds:.1f} s", flush=True)


if __name__ == "__main__":
    main()
