"""Measures a run in which 30% of the model, embedding and search requests fail."""

import argparse
import json
import random
import socket
import struct
import time
from collections import Counter
from tempfile import TemporaryDirectory

from simulation.command import launch_cli
from simulation.server import RequestHandler, SimulationServer
from simulation.world import WORKLOADS, World

FAULT_RATE = 0.3
TIMEOUT_SECONDS = 5
FAULTS = ["429", "500", "reset", "stall", "cut-off"]


def create_faulty_handler(rng, fault_counts):
    class FaultInjectingHandler(RequestHandler):
        fault = None

        def inject_fault(self, faults):
            self.fault = rng.choice(faults) if rng.random() < FAULT_RATE else None
            self.event_count = 0
            fault_counts[self.fault or "served"] += 1
            if self.fault in ("429", "500"):
                self.send_body({"error": {"message": "Try again"}}, int(self.fault), {"Retry-After": "1"})
            return self.fault not in ("429", "500")

        def reset_connection(self):
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            raise ConnectionError

        def handle_search(self, query):
            if self.inject_fault(["500", "reset"]):  # SerpAPI's 429 means an exhausted quota, which is permanent.
                self.reset_connection() if self.fault else super().handle_search(query)

        def handle_embeddings(self, request):
            if self.inject_fault(["429", "500", "reset"]):
                self.reset_connection() if self.fault else super().handle_embeddings(request)

        def handle_chat(self, request):
            if self.inject_fault(FAULTS):
                self.fault_event_index = rng.randrange(2, 6)
                super().handle_chat(request)

        def send_event(self, data):
            self.event_count += 1
            if self.fault and self.event_count >= self.fault_event_index:
                if self.fault == "stall":
                    time.sleep(TIMEOUT_SECONDS + 2)
                if self.fault == "cut-off":
                    super().send_event(json.dumps({"choices": [{"index": 0, "delta": {}, "finish_reason": "length"}]}))
                    self.wfile.write(b"0\r\n\r\n")
                    self.close_connection = True
                    raise ConnectionError
                self.reset_connection()
            super().send_event(data)

    return FaultInjectingHandler


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", default="large", choices=list(WORKLOADS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12, 13])
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        fault_counts = Counter()
        start_time = time.monotonic()
        world = World(WORKLOADS[arguments.workload], seed)
        server = SimulationServer(world, handler_class=create_faulty_handler(random.Random(seed), fault_counts))
        with TemporaryDirectory() as directory:
            process = launch_cli(
                server,
                directory,
                "--objective",
                world.objective,
                variables={"BABYAGI_TIMEOUT": str(TIMEOUT_SECONDS)},
            )
            report = process.communicate()[0]
        print(
            f"seed {seed}: exit {process.returncode}, {server.world.compute_fact_recall(report):.0%} of the facts, "
            f"{time.monotonic() - start_time:.0f} s, {server.dollars * 100:.1f} cents, requests {dict(fault_counts)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
