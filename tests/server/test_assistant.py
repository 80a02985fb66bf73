import json
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.fakes.model import FakeError
from tests.fakes.process import launch_cli
from tests.fakes.servers import wait_until
from tests.fakes.web import make_article
from tests.server.http_helpers import ConversationClient, declare_command, wrap_program

FIND_COMMAND = declare_command("find", "object", person="string")
SEND_COMMAND = declare_command("send", to="string", text="string")


def test_program_suspends_for_each_client_call_with_one_model_call(service, model, command):
    model.script = [
        wrap_program('who = find("Ana")\nsend(who["phone"], str(calculate("6*7") + 1))\nfinal_answer("<b>Sent")')
    ]
    conversation = ConversationClient(service, FIND_COMMAND, SEND_COMMAND)
    first_call = conversation.send_message("Text Ana")["pending"]
    assert (first_call["command"], first_call["arguments"], conversation.get_conversation()["state"]) == (
        "find",
        {"person": "Ana"},
        "waiting",
    )
    for invalid_value in ("555", None, [1]):
        assert "type object" in conversation.resolve_call(first_call, value=invalid_value)["detail"]
    second_call = conversation.resolve_call(first_call, value={"phone": "555"})["pending"]
    assert second_call["arguments"] == {"to": "555", "text": "43"}
    assert conversation.resolve_call(first_call, value={"phone": "555"})["pending"] == second_call
    assert "another value" in conversation.resolve_call(first_call, value={})["detail"]
    assert "not waiting" in conversation.resolve_call({"id": "other"})["detail"]
    result = conversation.resolve_call(second_call)
    (exchange,) = result["exchanges"]
    assert (result["state"], exchange["answer"], len(model.requests)) == ("ready", "<b>Sent", 1)
    assert [call["command"] for call in exchange["calls"]] == ["find", "calculate", "send"]
    assert "&lt;b&gt;" in exchange["html"]
    assert result["cost"] == pytest.approx(model.billed_dollars) == service.get("/v1/service").json()["spent_today"]
    assert "Text Ana" in command("show", conversation.id, "--prompts").out
    conversation.send_message("And again")
    assert "<b>Sent" in model.requests[1].text and '{"phone":"555"}' in model.requests[1].text
    assert (
        service.delete(f"/v1/runs/{conversation.id}").status_code == 204
        and service.get(conversation.path).status_code == 404
    )


def test_syntax_argument_and_client_errors_are_returned_to_model(service, model):
    model.script = [wrap_program("send("), wrap_program("send(5, 'x')"), wrap_program("send('Ana', 'x')"), "It failed."]
    conversation = ConversationClient(service, SEND_COMMAND)
    result = conversation.resolve_call(conversation.send_message()["pending"], error="No signal")
    expected_errors = ["does not parse", "to: 5 is not of type 'string'", "No signal"]
    assert [
        expected_error in request.last_text
        for expected_error, request in zip(expected_errors, model.requests[1:], strict=True)
    ] == [True] * 3
    assert result["exchanges"][0]["calls"][-1]["error"] == "No signal" and conversation.answer == "It failed."


def test_argument_names_and_values_round_trip(service, model):
    names = dict.fromkeys(["self", "config", "title", "run_manager", "callbacks", "type", "args"], "integer")
    model.script = [wrap_program("import json\nfinal_answer(json.dumps([open_(0 / 1, *range(1, 7)), text(), text()]))")]
    conversation = ConversationClient(
        service, declare_command("open", "array", **names), declare_command("text", "string")
    )
    pending_call = conversation.send_message()["pending"]
    assert repr(pending_call["arguments"]) == repr(dict(zip(names, range(7), strict=True)))
    values = [[1.5, None, {"é": True}], "", " 12\0\n"]
    for value in values:
        pending_call = conversation.resolve_call(pending_call, value=value)["pending"]
    assert json.loads(conversation.answer) == values


def test_only_relevant_commands_are_offered(service, model):
    filler_commands = [declare_command(f"spare{number}", cost=100 - number) for number in range(45)]
    trigger_commands = [
        declare_command("alarm", triggers=["Wake", "闹钟"], cost=500),
        declare_command("draw", triggers=["art"]),
    ]
    conversation = ConversationClient(service, *filler_commands, *trigger_commands, server_commands=["now"])

    def list_offered_commands(text):
        conversation.send_message(text)
        return re.findall(r"^(\w+)\(", model.requests[-1].messages[0]["content"], re.MULTILINE)

    assert list_offered_commands("Start") == ["now", *(f"spare{number}" for number in range(44, 4, -1)), "final_answer"]
    assert list_offered_commands("I need waking, so WAKE me")[:3] == ["now", "alarm", "spare44"]
    assert ["alarm" in list_offered_commands("Later still") for _ in range(4)] == [True, True, True, False]
    assert "alarm" in list_offered_commands("设个闹钟")


def test_server_commands_return_expected_values(service, model, web):
    web.pages["/moon"] = make_article("Moon", "The moon is 384,400 km away.")
    web.results["moon"] = ["/moon"]
    code = """final_answer([
        now("Asia/Kolkata")[-6:], convert_time("2027-07-01T09:00", "Asia/Tokyo"), calculate("0.1 + 0.2"),
        edit_text(translate("Hello", "Norwegian"), "shout"), write_code("print one", "C"),
        "384,400" in search("moon")])"""
    model.script = [
        wrap_program(code),
        "Hei",
        "HEI",
        "```c\nputs(1);\n```",
        wrap_program("now('Mars/Base')"),
        "Unknown.",
    ]
    conversation = ConversationClient(service, time_zone="Europe/Oslo")
    conversation.send_message()
    assert json.loads(conversation.answer) == ["+05:30", "2027-07-01T16:00:00+09:00", 0.3, "HEI", "puts(1);", True]
    assert "Norwegian" in model.requests[1].text and "Hei" in model.requests[2].last_text
    conversation.send_message()
    assert "no IANA time zone" in model.requests[-1].last_text


def test_objective_starts_once_after_client_approval(service, model):
    start_program = wrap_program("run = start_objective('Compare pumps')\nsend('me', run)\nfinal_answer(run)")
    model.script = [start_program, "Not started.", start_program]
    conversation = ConversationClient(service, SEND_COMMAND, budget=0.5)
    request = conversation.send_message()["pending"]
    assert request["kind"] == "approval" and "$0.5" in request["details"] and "Compare pumps" in request["details"]
    conversation.resolve_call(request, value=False)
    assert conversation.answer == "Not started." and not service.get("/v1/runs?kind=objective").json()
    conversation.resolve_call(conversation.resolve_call(conversation.send_message()["pending"], value=True)["pending"])
    (run,) = service.get("/v1/runs?kind=objective").json()
    assert run["id"] == conversation.answer and service.get(f"/v1/runs/{run['id']}").json()["limits"]["budget"] == 0.5


def test_auto_approval_starts_objective_with_unpriced_model(service_factory, model, monkeypatch):
    monkeypatch.delenv("BABYAGI_PRICE")
    service = service_factory(yes=True)
    model.script = [wrap_program("final_answer(start_objective('Compare pumps'))")]
    conversation = ConversationClient(service)
    assert conversation.send_message()["state"] == "ready"
    wait_until(lambda: any("Compare pumps" in request.text for request in model.get_requests("plan")))


def test_new_message_abandons_pending_exchange_and_informs_model(service, model):
    model.script = [wrap_program("send('Ana', 'Hi')\nfind('Bo')"), "Fine."]
    conversation = ConversationClient(service, FIND_COMMAND, SEND_COMMAND)
    pending_call = conversation.resolve_call(conversation.send_message()["pending"])["pending"]
    assert conversation.send_message("Never mind")["state"] == "ready" and 'send {"to":"Ana"' in model.requests[1].text
    assert "not waiting" in conversation.resolve_call(pending_call, value={})["detail"]


def test_conversation_resumes_after_budget_limit_or_failure(service, model):
    conversation = ConversationClient(service, budget=0)
    assert (
        "budget" in conversation.send_message()["detail"]
        and conversation.last_response.status_code == 429
        and not model.requests
    )
    assert (
        conversation.get_conversation()["state"] == "stopped" and "budget" in conversation.get_conversation()["reason"]
    )
    assert "at most 1" in conversation.post_json("resume", json={"budget": 2})["detail"]
    model.script = [FakeError(400, "Not today")]
    assert "Not today" in conversation.post_json("resume", json={"budget": 0.5})["detail"]
    assert conversation.post_json("resume")["state"] == "ready" and conversation.answer == "Hello."


def test_daily_budget_is_enforced(service_factory, model):
    conversation = ConversationClient(service_factory(daily_budget=0.000001))
    assert "daily budget" in conversation.send_message()["detail"] and not model.requests


def test_active_conversation_holds_run_slot_and_can_be_stopped(service_factory, model):
    service = service_factory(max_runs=1)
    release_event = threading.Event()
    model.responder = lambda request: release_event.wait(20) and "Late."
    busy_conversation = ConversationClient(service)
    other_conversation = ConversationClient(service)
    with ThreadPoolExecutor() as pool:
        first_response = pool.submit(service.post, f"{busy_conversation.path}/messages", json={"text": "Go"})
        wait_until(lambda: model.requests)
        assert (
            busy_conversation.get_conversation()["state"] == "working"
            and "earlier request" in busy_conversation.send_message()["detail"]
        )
        assert "1 runs at once" in other_conversation.send_message()["detail"]
        assert service.post("/v1/runs", json={"objective": "More"}).status_code == 429
        service.post(f"/v1/runs/{busy_conversation.id}/stop")
        assert first_response.result().json()["state"] == "stopped"
    release_event.set()
    assert other_conversation.send_message()["state"] == "ready"


def test_invalid_input_is_rejected_with_cause(service, model):
    for setup, cause in [
        ({"commands": [declare_command("now")]}, "rename yours"),
        ({"commands": [SEND_COMMAND, SEND_COMMAND]}, "two are named send"),
        ({"commands": [declare_command("a b")]}, "commands.0.name"),
        ({"time_zone": "../passwd"}, "no IANA time zone"),
        ({"time_zone": "Europe"}, "no IANA time zone"),
        ({"budget": 2}, "at most 1"),
        ({"yes": True}, "cannot set yes"),
    ]:
        assert cause in service.post("/v1/conversations", json=setup).json()["detail"]
    model.script = [wrap_program("find('Ana')")]
    conversation = ConversationClient(service, FIND_COMMAND)
    route = f"calls/{conversation.send_message()['pending']['id']}"
    for value in ["NaN", '"\\ud800"', "[" * 100 + "]" * 100, "[" * 5000 + "]" * 5000, f'"{"x" * 300_000}"']:
        conversation.post_json(
            route, content=f'{{"value": {{"a": {value}}}}}', headers={"Content-Type": "application/json"}
        )
        assert conversation.last_response.status_code in (400, 422)
    assert conversation.get_conversation()["state"] == "waiting"


@contextmanager
def launch_then_kill_service():
    with launch_cli("serve", "--port", "0") as process:
        try:
            base_url, token = re.search(r"(http\S+)/#token=(\S+)", process.stderr.readline()).groups()
            with httpx.Client(base_url=base_url, headers={"Authorization": f"Bearer {token}"}, timeout=60) as client:
                yield client, process
        finally:
            process.kill()


@pytest.mark.integration
def test_program_survives_kills_while_suspended_or_running(model, web):
    code = """import random, datetime
mark = f"{random.random()} {datetime.datetime.now()}"
greeting = translate("Hello", "Norwegian")
send(mark, greeting)
final_answer(f"{mark}|{edit_text(greeting, 'shout')}")"""
    model.script = [wrap_program(code), "Hei"]
    with launch_then_kill_service() as (client, _):
        conversation = ConversationClient(client, SEND_COMMAND)
        pending_call = conversation.send_message()["pending"]
    with launch_then_kill_service() as (conversation.service, process):
        assert conversation.get_conversation()["pending"] == pending_call
        model.responder = lambda request: (process.kill(), process.wait()) and "Lost"
        with pytest.raises(httpx.TransportError):
            conversation.resolve_call(pending_call)
    with launch_then_kill_service() as (conversation.service, _):
        assert conversation.get_conversation()["state"] == "stopped"
        model.script = ["HEI"]
        assert conversation.resolve_call(pending_call)["state"] == "ready"
        assert conversation.answer == f"{pending_call['arguments']['to']}|HEI"
    assert ["Edit the text" in request.text for request in model.requests] == [False, False, True, True]


@pytest.mark.integration
def test_schemathesis_finds_no_server_error_in_suspended_conversation(service_factory, model, caplog):
    model.responder = lambda request: wrap_program("find('Ana')")
    service = service_factory(rate=1_000_000)
    conversation = ConversationClient(service, FIND_COMMAND)
    call = conversation.send_message()["pending"]["id"]
    Path("schemathesis.toml").write_text(
        f'parameters = {{ "path.run_id" = "{conversation.id}", "path.call_id" = "{call}" }}'
    )
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    arguments = ["run", f"{service.url}/openapi.json", "--include-tag", "assistant", "--checks", checks, "--seed", "1"]
    arguments += ["--phases", "coverage,fuzzing", "--max-examples", "10"]
    arguments += ["--header", f"Authorization: Bearer {service.token}"]
    result = subprocess.run(
        [sys.executable, "-m", "schemathesis.cli", *arguments], capture_output=True, encoding="utf-8"
    )
    print(result.stdout, result.stderr)
    assert result.returncode == 0 and len(conversation.get_conversation()["exchanges"]) > 5
    assert not [record.message for record in caplog.records if record.levelname == "ERROR"]


def test_message_during_an_approval_records_that_the_action_did_not_run(service, model):
    model.script = [wrap_program("now()\nstart_objective('Compare pumps')"), "Understood."]
    conversation = ConversationClient(service)
    assert conversation.send_message()["pending"]["kind"] == "approval"
    exchange = conversation.send_message("Never mind")["exchanges"][0]
    assert exchange["answer"] == (
        "[Left unfinished. These were begun, and may have been done: now {}. "
        'This was not approved, and did not run: start_objective {"objective":"Compare pumps"}.]'
    )
    assert "not run" in exchange["calls"][1]["error"] and exchange["calls"][1]["run_id"] is None
    assert [(run["kind"], run["waiting"]) for run in service.get("/v1/runs").json()] == [("assistant", False)]


def test_resume_at_the_reached_budget_is_refused(service, model):
    conversation = ConversationClient(service, budget=0.000001)
    conversation.send_message()
    assert conversation.get_conversation()["reached_limit"] == "budget"
    assert "higher budget" in conversation.post_json("resume")["detail"]
    assert conversation.post_json("resume", json={"budget": 0.5})["state"] == "ready"
