"""Measures through the command how often the evidence for a question is in its tasks' first execution prompts.

    python benchmarks/prompt_evidence.py DIRECTORY

DIRECTORY is as for documents.py, and each question also has an `id` of digits. The simulated planner creates one task
for each search. This measures what a model is shown, not whether its answer is right.
"""

import argparse
import json
import re
import statistics
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from documents import contains_evidence
from simulation.command import launch_cli
from simulation.model import Json, Reply, SimulatedModel
from simulation.server import SimulationServer, count_tokens
from simulation.world import World

TASK_ID_PATTERN = re.compile(r"\bQ\d+S\d\b")


def collect_prompts(path: Path, questions: list[Json]) -> tuple[dict[str, str], float]:
    """Run one task for each search on `path`. Return the first prompt by task id, and the seconds to the earliest."""
    tasks = [
        {"name": f"Q{question['id']}S{index} {search}", "search": search, "query": search}
        for question in questions
        for index, search in enumerate(question["searches"])
    ]
    plans = iter([tasks])
    prompts: dict[str, str] = {}
    request_times: list[float] = []

    class RecordingModel(SimulatedModel):
        def create_plan(self, prompt: str) -> Json:
            return {"tasks": next(plans, []), "done": False}

        def execute_task(self, prompt: str, user_text: str, tools: dict[str, Json]) -> Reply:
            request_times.append(time.monotonic())
            if task_ids := TASK_ID_PATTERN.findall(user_text):
                prompts.setdefault(task_ids[-1], prompt)
            return Reply("execute", "Noted.")

    server = SimulationServer(World([1], seed=1), RecordingModel)
    with TemporaryDirectory() as directory:
        start_time = time.monotonic()
        arguments = ["--objective", "Answer these questions from the file.", "--files", path]
        launch_cli(server, directory, *arguments).communicate()
    server.shutdown()
    return prompts, min(request_times, default=time.monotonic()) - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory.resolve()
    questions_by_file = defaultdict(list)
    for question in map(json.loads, (directory / "questions.jsonl").read_text().splitlines()):
        questions_by_file[question["file"]].append(question)
    has_evidence, token_counts, durations = [], [], []
    for file_name, questions in questions_by_file.items():
        prompts, seconds = collect_prompts(directory / "pdfs" / file_name, questions)
        durations.append(seconds)
        for question in questions:
            text = "\n".join(prompt for key, prompt in prompts.items() if key.startswith(f"Q{question['id']}S"))
            has_evidence.append(contains_evidence(text, question["evidence"]))
            token_counts.append(count_tokens(text))
            print("hit " if has_evidence[-1] else "miss", question["id"], file_name, token_counts[-1], flush=True)
    print(
        f"evidence for {statistics.mean(has_evidence):.0%} of {len(has_evidence)} questions, "
        f"{statistics.mean(token_counts):,.0f} tokens a question, "
        f"{statistics.mean(durations):.1f} s a file to the first execution request"
    )


if __name__ == "__main__":
    main()
