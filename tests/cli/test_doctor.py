"""The `doctor` command."""

from pathlib import Path

import pytest

from tests.fakes.model import API_KEY, FakeError


@pytest.fixture(autouse=True)
def healthy_services(model, web, monkeypatch):
    web.results[""] = ["/page"]
    monkeypatch.setattr("babyagi.tools.sandbox.get_sandbox_error", lambda: None)


def get_output_lines(result):
    return [" ".join(line.split()) for line in result.out.splitlines()]


def test_doctor_prints_setting_sources_and_runs_all_checks(command):
    Path(".env").write_text("FIRST_TASK=Look\nIMAP_PASSWORD=short\nALPACA_MARKETS_BASE_URL=http://me:hush@localhost\n")
    result = command("doctor", "--model", "flagged")
    assert result.status == 0
    assert {
        "--model flagged (an argument)",
        "FIRST_TASK Look (.env)",
        f"OPENAI_API_KEY set, {len(API_KEY)} characters (the environment)",
        "BABYAGI_MAX_TASKS 100 (default)",
    } <= set(get_output_lines(result))
    check_results = [line.partition(":")[0] for line in get_output_lines(result)[-7:]]
    assert check_results == ["ok Model", "ok Search", *["note Papers"] * 3, "ok Embeddings", "ok Sandbox"]
    assert not any(secret in result.out + result.err for secret in (API_KEY, "short", "hush"))
    assert not Path(".babyagi").exists()


def test_each_failure_names_the_setting_to_correct(command, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-wrong-0123456789")
    monkeypatch.setenv("SERPAPI_API_KEY", "wrong-0123456789")
    result = command("doctor")
    model, search, *_, embeddings, _ = get_output_lines(result)[-7:]
    assert result.status == 1
    for line, expected_hint in [(model, "OPENAI_API_KEY"), (search, "SERPAPI_API_KEY"), (embeddings, "OPENAI_API_KEY")]:
        assert line.startswith("FAILED")
        assert expected_hint in line
    assert "0123456789" not in result.out + result.err


def test_each_configured_engine_is_tried_without_a_fallback(command, web, monkeypatch):
    for engine_name in ("searxng", "serper", "brave", "tavily", "exa"):
        for name, value in web.get_engine_settings(engine_name).items():
            monkeypatch.setenv(name.upper(), value)
    monkeypatch.setenv("OPENALEX_URL", web.openalex_url)
    result = command("doctor")
    assert result.status == 0 and "0123456789" not in result.out
    assert "Papers: OpenAlex found nothing" in get_output_lines(result)[-5]
    monkeypatch.setenv("BRAVE_API_KEY", "wrong-0123456789")
    result = command("doctor")
    assert result.status == 1
    assert [" ".join(line.split()[:5]) for line in get_output_lines(result) if " Search: " in line] == [
        *(f"ok Search: {name} found 1" for name in ("SearXNG", "SerpAPI", "Serper")),
        "FAILED Search: Brave refused BRAVE_API_KEY",
        *(f"ok Search: {name} found 1" for name in ("Tavily", "Exa")),
    ]


def test_primary_and_named_clients_are_checked_separately(command, model):
    Path("babyagi.toml").write_text('[clients.spare]\nmodel = "good"\n[roles]\nfallback = "spare"')
    model.responder = lambda request: "OK" if request.body["model"] == "good" else FakeError(503)
    first_line, second_line = get_output_lines(command("doctor"))[-8:-6]
    assert first_line.startswith("FAILED Model: fake-1 keeps failing")
    assert second_line.startswith("ok Model spare: good answers")


def test_a_missing_sandbox_fails_only_where_it_is_needed(command, monkeypatch):
    monkeypatch.setattr("babyagi.tools.sandbox.get_sandbox_error", lambda: "bubblewrap is not installed")
    assert command("doctor").status == 0
    monkeypatch.setenv("BABYAGI_ENABLE_DANGEROUS", "1")
    result = command("doctor")
    assert result.status == 1
    assert "FAILED Sandbox: bubblewrap is not installed" in get_output_lines(result)[-1]
