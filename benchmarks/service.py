"""Starts concurrent runs on `babyagi serve`, streams their events, and measures read latency until all have ended."""

import argparse
import asyncio
import json
import random
import statistics
import subprocess
import time
from collections import defaultdict
from tempfile import TemporaryDirectory

import aiohttp
import psutil
from simulation.command import launch_cli
from simulation.server import SimulationServer
from simulation.world import WORKLOADS, World

READ_ROUTES = ("/runs", "/runs/{}", "/runs/{}/tasks/1", "/service")
READS_PER_SECOND = 20


async def follow_events(client, run):
    """Return the run's event ids and its final status."""
    event_ids = []
    async with client.get(f"/v1/runs/{run}/events") as response:
        async for line in response.content:
            if line.startswith(b"id: "):
                event_ids.append(int(line[4:]))
            elif line.startswith(b"data: "):
                last_event = json.loads(line[6:])
    return event_ids, last_event.get("status")


async def time_reads(client, runs, streams_future):
    """Return read latencies by route. Reads start on a fixed schedule, which avoids coordinated omission."""
    latencies = defaultdict(list)
    rng = random.Random(1)
    read_tasks = []

    async def time_read(route, due_time):
        async with client.get(f"/v1{route.format(rng.choice(runs))}") as response:
            await response.read()
            assert response.status in (200, 404), response.status  # A run has no task until its plan begins.
        latencies[route].append(time.monotonic() - due_time)

    due_time = time.monotonic()
    while not streams_future.done():
        read_tasks.append(asyncio.create_task(time_read(rng.choice(READ_ROUTES), due_time)))
        due_time += 1 / READS_PER_SECOND
        await asyncio.sleep(due_time - time.monotonic())
    await asyncio.gather(*read_tasks)
    return latencies


async def measure_service(client, server, run_count):
    async def get_json(path):
        async with client.get(f"/v1{path}") as response:
            return await response.json()

    async def start_run(number):
        async with client.post("/v1/runs", json={"objective": f"{server.world.objective} ({number})"}) as response:
            return (await response.json())["id"]

    start_time = time.monotonic()
    runs = [await start_run(0)]

    async def start_and_follow(number):
        runs.append(run := await start_run(number))
        return run, await follow_events(client, run)

    streams_future = asyncio.gather(follow_events(client, runs[0]), *map(start_and_follow, range(1, run_count)))
    latencies = await time_reads(client, runs, streams_future)
    first_stream, *other_streams = streams_future.result()
    runs, streams = zip((runs[0], first_stream), *other_streams, strict=True)
    print(f"{run_count} runs took {time.monotonic() - start_time:.1f} s")
    details = [await get_json(f"/runs/{run}") for run in runs]
    reports = [(await get_json(f"/runs/{run}/report")).get("markdown", "") for run in runs]
    replayed_streams = [await follow_events(client, run) for run in runs]
    checks = {
        "under way together": [detail["updated"] > max(item["created"] for item in details) for detail in details],
        "finished": [status == "finished" for _, status in streams],
        "reports with every fact": [server.world.compute_fact_recall(report) == 1 for report in reports],
        "streams with every event, once": [
            event_ids == stored_ids == list(range(1, len(event_ids) + 1))
            for (event_ids, _), (stored_ids, _) in zip(streams, replayed_streams, strict=True)
        ],
    }
    for name, results in checks.items():
        print(f"{sum(results):4} of {run_count}  {name}")
    recorded_dollars = sum(detail["cost"] for detail in details)
    daily_dollars = (await get_json("/service"))["spent_today"]
    print(f"billed ${server.dollars:.4f}, recorded ${recorded_dollars:.4f}, counted for the day ${daily_dollars:.4f}")
    for route, seconds in {
        **latencies,
        "all": [item for route_latencies in latencies.values() for item in route_latencies],
    }.items():
        percentiles = statistics.quantiles(seconds, n=100, method="inclusive")
        summary = (
            f"median {percentiles[49] * 1000:4.0f} ms, p95 {percentiles[94] * 1000:4.0f} ms, "
            f"most {max(seconds) * 1000:4.0f} ms"
        )
        print(f"{route:18} {len(seconds):5} reads: {summary}")


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--workload", choices=WORKLOADS, default="single")
    options = parser.parse_args()
    server = SimulationServer(World(WORKLOADS[options.workload], 1))
    arguments = ["serve", "--port", "0", "--max-runs", str(options.runs), "--daily-budget", "100"]
    with TemporaryDirectory() as directory:
        service = launch_cli(server, directory, *arguments, stderr=subprocess.PIPE)
        try:
            base_url, token = service.stderr.readline().split()[1].split("/#token=")
            headers = {"Authorization": f"Bearer {token}"}
            connector = aiohttp.TCPConnector(limit=0)
            async with aiohttp.ClientSession(base_url, headers=headers, connector=connector) as client:
                await measure_service(client, server, options.runs)
            process_tree = [psutil.Process(service.pid), *psutil.Process(service.pid).children(recursive=True)]
            memory = sum(item.memory_info().rss for item in process_tree)
            cpu_seconds = sum(sum(item.cpu_times()[:2]) for item in process_tree)
            print(f"the service holds {memory / 1e6:.0f} MB, and used {cpu_seconds:.0f} s of processor time")
        finally:
            service.terminate()
            print(service.communicate()[1], end="")


if __name__ == "__main__":
    asyncio.run(main())
