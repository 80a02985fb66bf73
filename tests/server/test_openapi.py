import json
import subprocess
import sys
from pathlib import Path

import pytest

from babyagi.server.app import create_app
from babyagi.service import ServiceOptions
from babyagi.settings import Settings
from tests.fakes.transcriber import FakeTranscriber
from tests.server.scenarios import BlockedTasks

OPENAPI_PATH = Path(__file__).parents[2] / "openapi.json"


def test_committed_openapi_schema_is_current():
    current_schema = create_app(Settings(), ServiceOptions()).openapi()
    assert json.loads(OPENAPI_PATH.read_text()) == current_schema, "Run: python -m babyagi.server > openapi.json"


@pytest.mark.integration
def test_schemathesis_finds_no_server_error(service_factory, model, caplog, request):
    request.addfinalizer((transcriber := FakeTranscriber()).close)
    BlockedTasks(model, "AB", blocked_tasks="")
    Path("flows.json").write_text(json.dumps({"flows": {"say": {"steps": ["Say {{ text }}"]}}}))
    service = service_factory(rate=1_000_000, max_runs=4, max_tasks=4, transcription_base_url=transcriber.url)
    run = service.wait_for_end(service.start_run())["id"]
    # With ids that exist, requests get past the 404s.
    Path("schemathesis.toml").write_text(
        f"""
        parameters = {{ "path.run_id" = "{run}" }}
        [[operations]]
        include-operation-id = "start_flow"
        parameters = {{ "path.name" = "say" }}
        [[operations]]
        include-operation-id = "delete_run"
        parameters = {{ "path.run_id" = "other" }}
        """
    )
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance,ignored_auth"
    arguments = ["run", f"{service.url}/openapi.json", "--checks", checks, "--max-examples", "15", "--seed", "1"]
    arguments += ["--phases", "coverage,fuzzing", "--header", f"Authorization: Bearer {service.token}"]
    command = [sys.executable, "-m", "schemathesis.cli", *arguments, "--request-timeout", "60"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=400)
    print(result.stdout, result.stderr)
    assert result.returncode == 0 and len(service.get("/v1/runs").json()) > 5
    operation_count = sum(map(len, service.get("/openapi.json").json()["paths"].values()))
    assert f"Tested: {operation_count}" in result.stdout
    assert not [record.message for record in caplog.records if record.levelname == "ERROR"]
