import json
import threading

import pytest

from babyagi import Agent, BabyAGI, Verdict
from tests.conftest import yield_fake_server
from tests.fakes.alpaca import API_SECRET, DROP_CONNECTION, FakeAlpaca
from tests.fakes.model import make_tool_call_reply
from tests.server.conftest import InProcessService
from tests.tools.helpers import (
    ENTRY_POINTS,
    ProcessKiller,
    ScriptedApprover,
    get_tool_results,
    run_tool_calls,
    script_tool_calls,
)

BUY_CALL = make_tool_call_reply("place_order", symbol="msft", side="buy", qty=2, limit_price=99.5)


@pytest.fixture
def alpaca(monkeypatch):
    monkeypatch.setattr("babyagi.tools.alpaca.RETRY_DELAYS_SECONDS", (0, 0, 0))
    yield from yield_fake_server(FakeAlpaca(), monkeypatch)


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_reads_need_no_approval_and_order_matches_its_preview(model, alpaca, entry_point):
    approver = ScriptedApprover(True)
    account, positions, order = run_tool_calls(
        model,
        make_tool_call_reply("show_account"),
        make_tool_call_reply("list_positions"),
        BUY_CALL,
        entry_point=entry_point,
        approve=approver,
    )
    assert '"cash":"10000"' in account and '"symbol":"AAPL"' in positions and '"status":"accepted"' in order
    ((summary, order_json),) = map(str.splitlines, approver.previews)
    assert summary.startswith("Buy 2 of MSFT in the paper account")
    expected_order = {
        "symbol": "MSFT",
        "side": "buy",
        "type": "limit",
        "time_in_force": "day",
        "qty": "2",
        "limit_price": "99.5",
    }
    assert (
        json.loads(order_json) == expected_order
        and expected_order.items() <= alpaca.orders[0].items()
        and len(alpaca.orders) == 1
    )
    assert not any(API_SECRET in request.text for request in model.requests)


def test_always_verdict_does_not_approve_the_next_order(model, alpaca):
    approver = ScriptedApprover(Verdict(True, always=True), Verdict(False, "one is enough"), True)
    assert "one is enough" in run_tool_calls(model, BUY_CALL, BUY_CALL, BUY_CALL, approve=approver)[1]
    assert len(approver.previews) == 3 and len(alpaca.orders) == 2


def test_preview_warns_of_real_money_and_short_sale(model, alpaca):
    approver = ScriptedApprover(False)
    run_tool_calls(
        model,
        make_tool_call_reply("place_order", symbol="AAPL", side="sell", qty=6),
        approve=approver,
        alpaca_live=True,
    )
    assert "REAL MONEY" in approver.previews[0] and "You hold 5, so this may open a short" in approver.previews[0]
    assert alpaca.orders == []


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_auto_approval_places_a_live_order_only_with_allow_real_money(model, alpaca, entry_point):
    assert (
        "--allow-real-money"
        in run_tool_calls(model, BUY_CALL, entry_point=entry_point, approve=True, alpaca_live=True)[0]
    )
    assert (
        "It was not run"
        in run_tool_calls(
            model, BUY_CALL, entry_point=entry_point, approve=False, alpaca_live=True, allow_real_money=True
        )[0]
    )
    assert alpaca.orders == []
    run_tool_calls(model, BUY_CALL, entry_point=entry_point, approve=True, alpaca_live=True, allow_real_money=True)
    assert len(alpaca.orders) == 1


def test_live_order_approved_by_the_user_needs_no_flag_but_auto_approved_cancellation_does(model, alpaca):
    run_tool_calls(model, BUY_CALL, approve=ScriptedApprover(True), alpaca_live=True)
    (order,) = alpaca.orders
    assert (
        "--allow-real-money"
        in run_tool_calls(model, make_tool_call_reply("cancel_order", id=order["id"]), alpaca_live=True)[0]
    )
    assert order["status"] == "accepted"


def test_live_key_behind_a_proxy_is_treated_as_real_money(model, alpaca, monkeypatch):
    monkeypatch.setattr("tests.fakes.alpaca.API_KEY", "AKFAKE0123456789")
    assert (
        "--allow-real-money" in run_tool_calls(model, BUY_CALL, alpaca_key="AKFAKE0123456789")[0]
        and alpaca.orders == []
    )


@pytest.mark.parametrize("flags", [[], ["--quiet"]])
def test_yes_flag_needs_allow_real_money_and_prints_the_full_order(model, alpaca, command, monkeypatch, flags):
    monkeypatch.setenv("ALPACA_MARKETS_LIVE", "true")
    script_tool_calls(model, BUY_CALL)
    assert "--allow-real-money" in command("--objective", "Buy", "--yes").err and alpaca.orders == []
    stderr = command("--objective", "Buy", "--yes", "--allow-real-money", *flags).err
    (order,) = alpaca.orders
    assert f"Order {order['client_order_id']}: Buy 2 of MSFT in the LIVE account, REAL MONEY" in stderr
    assert '"type":"limit","time_in_force":"day","qty":"2","limit_price":"99.5"}' in stderr


@pytest.mark.parametrize("verbose", [False, True])
def test_python_run_prints_each_order_once(model, alpaca, capsys, verbose):
    script_tool_calls(model, BUY_CALL)
    BabyAGI(approve=True, verbose=verbose).run("Buy")
    (order,) = alpaca.orders
    assert capsys.readouterr().err.count(f"Order {order['client_order_id']}: Buy 2 of MSFT") == 1


@pytest.mark.parametrize("allow_real_money", [False, True])
def test_service_with_yes_places_a_live_order_only_with_allow_real_money(model, alpaca, allow_real_money):
    script_tool_calls(model, BUY_CALL)
    service = InProcessService(yes=True, alpaca_live=True, allow_real_money=allow_real_money)
    try:
        assert service.post("/v1/runs", json={"objective": "Buy", "allow_real_money": True}).status_code == 422
        service.wait_for_end(service.start_run("Buy"))
    finally:
        service.stop()
    assert len(alpaca.orders) == int(allow_real_money)
    assert ("--allow-real-money" in get_tool_results(model)[0]) != allow_real_money


def test_cancellation_requires_an_order_id(model, alpaca):
    def build_cancel_call(results):
        return make_tool_call_reply("cancel_order", id=json.loads(results[0])["id"])

    *_, empty_id_result, _, order_list = run_tool_calls(
        model,
        BUY_CALL,
        make_tool_call_reply("cancel_order", id=""),
        build_cancel_call,
        make_tool_call_reply("list_orders"),
    )
    assert empty_id_result.startswith("Error") and '"status":"canceled"' in order_list


def test_invalid_orders_return_specific_errors(model, alpaca):
    amounts = ({"qty": 1000}, {"qty": -1}, {"qty": 1, "notional": 5})
    oversized_result, negative_result, conflicting_result = run_tool_calls(
        model, *(make_tool_call_reply("place_order", symbol="A", side="buy", **amount) for amount in amounts)
    )
    assert (
        "insufficient buying power" in oversized_result
        and "greater than 0" in negative_result
        and "either qty or notional" in conflicting_result
    )
    assert alpaca.orders == []


def test_invalid_or_incomplete_credentials_are_reported(model, alpaca, monkeypatch):
    assert (
        "paper and live keys differ"
        in run_tool_calls(model, make_tool_call_reply("show_account"), alpaca_secret="wrong")[0]
    )
    monkeypatch.delenv("ALPACA_MARKETS_SECRET_KEY")
    events = []
    assert "no tool named" in run_tool_calls(model, BUY_CALL, on_event=events.append)[0]
    assert any("ALPACA_MARKETS_SECRET_KEY is not set" in getattr(event, "text", "") for event in events)


@pytest.mark.parametrize(
    "faults",
    [
        {"faults_after_order": [DROP_CONNECTION]},
        {"faults_after_order": [504], "stale_lookup_count": 2},
        {"faults_before_order": [429, DROP_CONNECTION]},
        {"faults_before_order": [500], "faults_after_order": [DROP_CONNECTION]},
    ],
    ids=["answer lost", "answer lost and slow to show", "never arrived", "both"],
)
def test_order_is_placed_once_despite_http_faults(model, alpaca, faults):
    vars(alpaca).update(faults)
    assert '"status":"accepted"' in run_tool_calls(model, BUY_CALL)[0] and len(alpaca.orders) == 1


def test_order_is_placed_once_after_a_timeout(model, alpaca, monkeypatch):
    monkeypatch.setattr("babyagi.tools.alpaca.REQUEST_TIMEOUT_SECONDS", 0.5)
    release_event = threading.Event()
    alpaca.faults_after_order = [lambda: release_event.wait(30) and DROP_CONNECTION]
    assert '"status":"accepted"' in run_tool_calls(model, BUY_CALL)[0] and len(alpaca.orders) == 1
    release_event.set()


def test_retry_of_an_unconfirmed_order_returns_the_original(model, alpaca):
    alpaca.faults_after_order = [lambda: setattr(alpaca, "is_down", True)]
    agent = Agent(approve=True, quiet=True)
    model.script = [BUY_CALL, "It may exist.", BUY_CALL, "It does."]
    agent.run("Buy")
    assert "The order may exist" in get_tool_results(model)[0]
    alpaca.is_down = False
    agent.run("Try again")
    assert "not a second one" in get_tool_results(model)[-1] and len(alpaca.orders) == 1


@pytest.mark.integration
@pytest.mark.parametrize("kill_point", ["before", "after"])
def test_order_is_placed_once_after_kill_and_resume(model, alpaca, command, kill_point):
    script_tool_calls(model, BUY_CALL)
    setattr(alpaca, f"faults_{kill_point}_order", [killer := ProcessKiller()])
    killer.run_until_killed("--objective", "Buy", "--yes")
    assert len(alpaca.orders) == (kill_point == "after")
    # An order that exists needs no second approval.
    assert command("resume", *["--yes"] * (kill_point == "before")).status == 0
    assert '"status":"accepted"' in get_tool_results(model)[0] and len(alpaca.orders) == 1


@pytest.mark.integration
def test_outage_during_resume_does_not_duplicate_the_order(model, alpaca, command):
    script_tool_calls(model, BUY_CALL, lambda results: setattr(alpaca, "is_down", False) or BUY_CALL)
    alpaca.faults_after_order = [killer := ProcessKiller()]
    killer.run_until_killed("--objective", "Buy", "--yes")
    alpaca.is_down = True
    command("resume", "--yes")
    assert (
        "503" in get_tool_results(model)[0]
        and "not a second one" in get_tool_results(model)[1]
        and len(alpaca.orders) == 1
    )
