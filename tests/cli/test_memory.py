"""The `memory` commands."""

import json

import pytest
from typer.testing import CliRunner

from babyagi.cli.memory import app
from babyagi.concurrency import run_blocking
from babyagi.errors import SettingsError
from tests.memory.conftest import FRUIT_RESULTS, BagOfWordsEmbedder, MemoryHarness

SECRET = "the combination is \x1b[2Jquux-4417"


def invoke_memory_command(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def list_results(*arguments):
    return [json.loads(line)["result"] for line in invoke_memory_command(*arguments, "--json").stdout.splitlines()]


@pytest.fixture
def harness(tmp_path):
    harness = MemoryHarness(tmp_path / ".babyagi")
    with harness.journal:
        run_blocking(harness.populate_memory(FRUIT_RESULTS))
        run_blocking(harness.populate_memory([SECRET], "Safe", run="safe-run"))
        run_blocking(harness.populate_memory(["elsewhere"], table_name="Другая"))
        yield harness


def test_empty_memory_is_reported_without_creating_a_directory(tmp_path):
    for arguments in ([], ["search", "apples"]):
        result = invoke_memory_command(*arguments)
        assert result.stdout == ""
        assert "No results" in result.stderr
    assert "Forgot 0 results" in invoke_memory_command("forget", "--all", "--yes").stdout
    assert list(tmp_path.iterdir()) == []


def test_list_filters_by_objective_limit_and_table(harness, monkeypatch):
    assert list_results() == [SECRET, *reversed(FRUIT_RESULTS)]
    assert list_results("list", "--objective", "Garden", "--limit", "2") == [FRUIT_RESULTS[4], FRUIT_RESULTS[3]]
    assert (
        list_results("--table-name", "Другая", "list")
        == list_results("list", "--table-name", "Другая")
        == ["elsewhere"]
    )
    result = invoke_memory_command("list", "--limit", "1")
    assert "quux-4417" in result.stdout and "safe-run" in result.stdout and "\x1b" not in result.stdout
    assert "raise --limit" in result.stderr
    monkeypatch.setenv("TABLE_NAME", "Другая")
    assert list_results() == ["elsewhere"]


def test_search_embeds_what_is_missing_once_and_leaves_no_run(harness, model):
    runs = harness.journal.list_runs()
    assert list_results("search", "yellow", "bananas", "--limit", "1") == ["bananas are yellow"]
    assert list_results("search", "the combination is 4417")[0] == SECRET
    assert len(model.embedded_texts) == 6 + 2
    assert harness.journal.list_runs() == runs


def test_search_uses_local_embedder_for_locally_embedded_table(harness, model, monkeypatch):
    monkeypatch.delenv("EMBEDDING_MODEL")
    monkeypatch.setattr("babyagi.models.embeddings.is_openai_url", lambda base_url: True)
    monkeypatch.setattr("babyagi.models.minilm.MiniLM", BagOfWordsEmbedder)
    assert list_results("search", "bananas", "--limit", "1") == ["bananas are yellow"]
    assert model.embedded_texts == []


@pytest.mark.parametrize("selection_arguments", [["6"], ["--objective", "Safe"]])
def test_forget_erases_text_and_lists_its_run(harness, selection_arguments):
    assert "chroma.sqlite3" in harness.find_files_containing("quux-4417")
    assert "babyagi runs delete safe-run" in invoke_memory_command("forget", *selection_arguments).stdout
    assert harness.find_files_containing("quux-4417") == []
    run_blocking(harness.populate_memory([], "Safe", run="safe-run"))
    assert harness.list_documents() == sorted([*FRUIT_RESULTS, "elsewhere"])


def test_forget_validates_selection_and_affects_one_table(harness):
    for arguments, message in [
        ([], "one way"),
        (["1", "--objective", "Safe"], "one way"),
        (["--all"], "--yes"),
        (["1", "7", "9" * 30], "no memory 7, 999"),
        (["--objective", ""], "No memory"),
    ]:
        with pytest.raises(SettingsError, match=message):
            invoke_memory_command("forget", *arguments)
    assert json.loads(invoke_memory_command("forget", "--all", "--yes", "--json").stdout)["ids"] == [1, 2, 3, 4, 5, 6]
    assert harness.list_documents() == ["elsewhere"]
