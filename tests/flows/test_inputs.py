"""The files that `flow run --each` reads."""

import json
from pathlib import Path

import pytest


@pytest.fixture
def run_each(command):
    Path("steps.py").write_text("def get_functions():\n    return {'echo': lambda text: text}\n")
    Path("flows.yaml").write_text("flows: {f: {steps: [{function: echo, input: '{{ text }}'}]}}")

    def run_each(name, content, encoding="utf-8"):
        Path(name).write_bytes(content.encode(encoding))
        status, stdout, stderr = command("flow", "run", "f", "--each", name, "--load-tools", "steps.py")
        return status, [json.loads(line) for line in stdout.splitlines()], stderr

    return run_each


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_byte_order_mark_selects_the_encoding(run_each, encoding):
    _, results, _ = run_each("in.txt", "\ufeffCafé Müller\r\nQuay, Ltd\r\n", encoding)
    assert [result["input"] for result in results] == ["Café Müller", "Quay, Ltd"]


def test_csv_header_is_reported_and_is_not_an_input(run_each):
    _, results, stderr = run_each("in.csv", 'Company\n"Quay, Ltd"\nMill Ltd\n')
    assert [result["input"] for result in results] == ["Quay, Ltd", "Mill Ltd"]
    assert "line 1 is the header, and the column 'Company'" in stderr


@pytest.mark.parametrize(
    "content", ["Company\nQuay, Ltd\nMill\n", "Suppliers;\nCompany;Spend\nQuay, Ltd;1\nMill;2\nTotal;3\n"]
)
def test_titles_and_totals_are_not_inputs(run_each, content):
    _, results, stderr = run_each("in.csv", content)
    assert [result["input"] for result in results] == ["Quay, Ltd", "Mill"]
    assert ("row 5 (Total)" in stderr) == ("Total" in content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.csv", 'city,Text\r\nOslo,"a,\r\nb"\r\n,\r\n,c\r\n'),
        ("IN.CSV", '\ncity;text;\nOslo;"a,\nb";\n;c;\n'),
        ("in.csv", 'sep=|\ncity|text\nOslo|"a,\nb"\n|c'),
        ("in.tsv", 'text\tcity\n"a,\nb"\tOslo\nc\n'),
    ],
)
def test_columns_other_than_text_are_stored_in_memory(run_each, name, content):
    _, results, _ = run_each(name, content)
    inputs = [(result["input"], result["memory"]) for result in results]
    assert inputs == [("a,\nb", {"city": "Oslo"}), ("c", {"city": ""})]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,city\na,b\nQuay, Ltd,Oslo\n", "line 3, has a value in a column that the header on line 1 does not name"),
        ('name\n"a\nb\n', "line 2 is not valid CSV: a quotation mark is not closed"),
        ("name,name\na,b\n", "two columns named 'name'"),
        ("name,city\n,Oslo\n", "line 2, has no value for 'name'"),
        ("name\n", "no inputs"),
        ("", "no table"),
    ],
)
def test_malformed_csv_is_rejected_with_its_cause(run_each, content, message):
    status, results, stderr = run_each("in.csv", content)
    assert (status, results) == (2, []) and message in stderr
