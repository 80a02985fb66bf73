"""Compares the duration of `flow run --each` with the ideal for the model's latency and the worker count.

    python -m benchmarks.flows --inputs 1000 --workers 32 --latency 1

It times the whole command, start-up included, against a fake model that waits `latency` seconds for each reply.
It fails if a result is wrong, or if the time is more than 20% over the ideal.
"""

import argparse
import json
import math
import os
import sys
import tempfile
import time
from pathlib import Path

from tests.fakes.model import FakeModel
from tests.fakes.process import launch_cli

FLOW = {"flows": {"shout": {"steps": [{"prompt": "{{ text }}", "validate": {"regex": r"LINE \d+"}}]}}}
MAX_OVERHEAD_RATIO = 0.2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=int, default=1000)
    parser.add_argument("--workers", type=int, default=32)
    parser.add_argument("--latency", type=float, default=1)
    options = parser.parse_args()
    arrival_times = []

    def reply_to_request(request):
        arrival_times.append(time.perf_counter())
        time.sleep(options.latency)
        return request.last_text.upper()

    model = FakeModel(reply_to_request)
    lines = [f"line {number}" for number in range(options.inputs)]
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "flows.json").write_text(json.dumps(FLOW))
        Path(directory, "inputs.txt").write_text("\n".join(lines))
        arguments = ["flow", "run", "shout", "--each", "inputs.txt", "--workers", str(options.workers)]
        start_time = time.perf_counter()
        process = launch_cli(
            *arguments, cwd=directory, env=os.environ | model.env | {"BABYAGI_HOME": f"{directory}/home"}
        )
        stdout, stderr = process.communicate()
        seconds = time.perf_counter() - start_time
    if process.returncode or [json.loads(line)["text"] for line in stdout.splitlines()] != [
        line.upper() for line in lines
    ]:
        sys.exit(f"The results are wrong:\n{stderr}")
    ideal_seconds = math.ceil(options.inputs / options.workers) * options.latency
    overhead_ratio = seconds / ideal_seconds - 1
    print(
        f"{seconds:.1f} s for {len(model.requests):,} requests, "
        f"{overhead_ratio:.0%} over the ideal {ideal_seconds:.1f} s"
    )
    print(f"The first request came after {arrival_times[0] - start_time:.1f} s")
    sys.exit(overhead_ratio > MAX_OVERHEAD_RATIO)


if __name__ == "__main__":
    main()
