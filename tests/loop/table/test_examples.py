"""Runs the examples of docs/tables.md."""

import re
import shlex
from pathlib import Path

from tests.fakes.table_worker import publish_company, script_table

PAGE_TEXT = (Path(__file__).parents[3] / "docs/tables.md").read_text(encoding="utf-8")


def list_blocks(language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", PAGE_TEXT)


def publish_examples(web):
    publish_company(web, "Acme", "is based in Oslo", "employs 120 people", "is ISO 27001 certified: yes")
    publish_company(web, "Bolt", "is based in Rome", "employs 45 people", "was founded on 1987-05-04")


def test_the_commands_run_and_print_the_table_shown(command, model, web):
    publish_examples(web)
    model.responder = script_table(update={"columns": [{"name": "Founded", "type": "date"}]})
    Path("suppliers.csv").write_text(list_blocks("csv")[0])
    Path("contracts").mkdir()
    Path("contracts/lease.txt").write_text("Termination requires notice of 3 months.")
    lines = "".join(list_blocks("sh")).replace("\\\n", "").splitlines()
    results = [command(*shlex.split(line)[1:]) for line in lines]
    assert [result.status for result in results] == [0] * len(lines)
    output = "".join(result.out for result in results)
    assert list_blocks("markdown")[0] in output and "1987-05-04 [2]" in output and "| lease.txt | 90 [1] |" in output
    assert Path("review.xlsx").exists() and Path("terms.xlsx").exists()


def test_the_python_example_runs(model, web, capsys):
    publish_examples(web)
    model.responder = script_table()
    (code,) = list_blocks("python")
    exec(code, {})
    assert capsys.readouterr().out.splitlines()[0] == re.search(r"# (\{.*)", code)[1]
