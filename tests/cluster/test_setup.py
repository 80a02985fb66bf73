"""Behaviour when the cluster extra, settings or servers are missing."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fakes.process import CLI_SCRIPT
from tests.fakes.researcher import publish_town_pages, reply_as_researcher
from tests.fakes.servers import require_program

SERVER_VARIABLES = {
    "BABYAGI_DATABASE_URL": "postgresql://127.0.0.1:1/journal",
    "BABYAGI_TEMPORAL_ADDRESS": "127.0.0.1:1",
}
DETACH_ARGUMENTS = ["--objective", "Letters", "--detach"]
LIST_IMPORTS_SCRIPT = """
import sys
from babyagi.cli.app import run_command

status = run_command(sys.argv[1:])
open("imported", "w").write("\\n".join(list(sys.modules)))
sys.exit(status)
"""


@pytest.fixture
def server_variables(monkeypatch):
    for name, value in SERVER_VARIABLES.items():
        monkeypatch.setenv(name, value)


def test_cluster_modules_are_not_imported_without_cluster_settings(model, web):
    model.responder = reply_as_researcher
    (objective, _) = publish_town_pages(web, ["Townash"])
    command_line = [sys.executable, "-c", LIST_IMPORTS_SCRIPT, "--objective", objective]
    subprocess.run(command_line, check=True, capture_output=True)
    imported_modules = set(Path("imported").read_text().split())
    assert "babyagi.memory.local_index" in imported_modules
    assert not imported_modules & {
        "temporalio",
        "psycopg",
        "babyagi.cluster",
        "babyagi.memory.remote_index",
        "babyagi.journal.leases",
    }


@pytest.mark.parametrize("arguments", [["worker"], ["serve"], ["runs"], DETACH_ARGUMENTS])
def test_missing_extra_error_includes_install_command(server_variables, command, monkeypatch, arguments):
    for name in ("temporalio", "psycopg"):
        monkeypatch.setitem(sys.modules, name, None)
    status, _, stderr = command(*arguments)
    assert status == 2 and 'pip install ".[cluster]"' in stderr


@pytest.mark.parametrize("arguments", [["worker"], DETACH_ARGUMENTS])
def test_error_names_missing_server_variables(command, arguments):
    status, _, stderr = command(*arguments)
    assert status == 2 and "BABYAGI_DATABASE_URL and BABYAGI_TEMPORAL_ADDRESS" in stderr


@pytest.mark.parametrize("flag", [["--yes"], ["--output", "report.md"], ["--workspace", "here"], ["--review"]])
def test_local_only_flags_are_rejected_with_detach(server_variables, command, flag):
    status, _, stderr = command(*DETACH_ARGUMENTS, *flag)
    assert status == 2 and f"{flag[0]} does not go with --detach" in stderr


def test_worker_exits_when_tools_fail_to_load(server_variables, command, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *args: None)
    Path("tools.py").write_text("1 / 0")
    status, _, stderr = command("worker", "--load-tools", "tools.py")
    assert status == 2 and "line 1: ZeroDivisionError" in stderr


@pytest.mark.integration
def test_compose_file_is_valid_and_passes_keys_only_to_workers():
    Path("compose.yaml").write_text(CLI_SCRIPT.with_name("compose.yaml").read_text())
    config_command = [require_program("docker-compose"), "config", "--format", "json"]
    assert "POSTGRES_PASSWORD" in subprocess.run(config_command, capture_output=True, text=True).stderr
    Path(".env").write_text("POSTGRES_PASSWORD=0123abcd\nOPENAI_API_KEY=sk-only-for-workers\n")
    services = json.loads(subprocess.check_output(config_command))["services"]
    assert [name for name, service in services.items() if "sk-only-for-workers" in str(service)] == ["worker"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    for name in ("worker", "service"):
        assert {*SERVER_VARIABLES, "BABYAGI_CHROMA_URL"} <= services[name]["environment"].keys()
