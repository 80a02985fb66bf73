"""Measures the cost a row of a table job from 100 rows to 1,000, and checks the table after a kill and a resume."""

import csv
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.fakes.model import FakeModel  # noqa: E402
from tests.fakes.table_worker import list_row_requests, publish_company, script_table  # noqa: E402
from tests.fakes.web import FakeWeb  # noqa: E402

COLUMNS = "Headquarters, Staff (number), ISO 27001 (yes/no), Founded (date)"
START_ARGUMENTS = ["--objective", "Supplier review", "--rows", "rows.csv", "--columns", COLUMNS, "--output", "out.csv"]


def publish_rows(web, directory, row_count):
    """Write the rows file, with a private column, and serve one page a row. Return the expected table."""
    expected_rows = []
    for number in range(row_count):
        name = "Firm" + "".join(chr(97 + int(digit)) for digit in f"{number:04}")
        date = f"{1900 + number % 120}-03-04"
        facts = ["is based in Oslo", f"employs {100 + number} people", "is ISO 27001 certified: yes"]
        publish_company(web, name, *facts, f"was founded on {date}")
        expected_rows.append([name, f"Contract {number}", "Oslo", str(100 + number), "true", date])
    lines = ["Supplier,Note", *(",".join(row[:2]) for row in expected_rows)]
    Path(directory, "rows.csv").write_text("\n".join(lines), encoding="utf-8")
    return expected_rows


def launch_cli(directory, model, web, *arguments):
    fallback_urls = dict.fromkeys(("OLLAMA_HOST", "WIKIPEDIA_URL", "ARXIV_URL", "EUROPE_PMC_URL"), web.url)
    environment = {"PATH": os.environ["PATH"], "HOME": directory, **fallback_urls, **model.env, **web.env}
    command = [sys.executable, str(ROOT / "babyagi_chroma.py"), *arguments, "--budget", "5"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(command, cwd=directory, env=environment, **pipes)


def measure_run(row_count, kill_request_count=None):
    """Run a job. With `kill_request_count`, send SIGKILL after that many model requests, and resume it."""
    with (
        TemporaryDirectory() as directory,
        closing(FakeModel(script_table())) as model,
        closing(FakeWeb()) as web,
    ):
        expected_rows = publish_rows(web, directory, row_count)
        start_time = time.monotonic()
        process = launch_cli(directory, model, web, *START_ARGUMENTS)
        if kill_request_count:
            while len(model.requests) < kill_request_count:
                if process.poll() is not None:
                    raise SystemExit("The run ended before the kill.")
                time.sleep(0.01)
            process.kill()
            process.wait()
            process = launch_cli(directory, model, web, "resume")
        _, wait_status, usage = os.wait4(process.pid, 0)
        lines = Path(directory, "out.csv").read_text(encoding="utf-8-sig").splitlines()
        rows = [[*row[:4], row[4].lower(), row[5]] for row in csv.reader(lines[1:])]
        with closing(sqlite3.connect(Path(directory, ".babyagi/journal.sqlite3"))) as journal:
            (memory_count,) = journal.execute("SELECT COUNT(*) FROM memories").fetchone()
        return {
            "rows": row_count,
            "exit status": os.waitstatus_to_exitcode(wait_status),
            "table is exact": rows == expected_rows,
            "memories": memory_count,
            "row requests": len(list_row_requests(model)),
            "searches": len(web.searches),
            "cents a row": round(100 * model.billed_dollars / row_count, 4),
            "seconds": round(time.monotonic() - start_time, 1),
            "CPU seconds": round(usage.ru_utime + usage.ru_stime, 2),
            "megabytes": round(usage.ru_maxrss / 1024),
        }


def main():
    print(start_up := measure_run(1), flush=True)
    for row_count in (100, 1000):
        run = measure_run(row_count)
        row_milliseconds = 1000 * (run["CPU seconds"] - start_up["CPU seconds"]) / (row_count - 1)
        print(run | {"CPU ms a row": round(row_milliseconds)}, flush=True)
    print("killed and resumed:", measure_run(1000, kill_request_count=500))


if __name__ == "__main__":
    main()
