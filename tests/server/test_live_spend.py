import json
import math
import threading

from tests.loop.reply_scripts import DONE_PLAN, make_plan, script_by_role


def test_live_views_separate_settled_spend_from_reservations(service, model, command):
    request_received = threading.Event()
    reply_allowed = threading.Event()

    def reply_when_allowed(request):
        request_received.set()
        assert reply_allowed.wait(30)
        return "Done."

    model.responder = script_by_role(plan=[make_plan("A"), DONE_PLAN], execute=reply_when_allowed)
    run_url = service.start_run()
    try:
        assert request_received.wait(30)
        detail = service.wait_for_run(run_url, lambda detail: not detail["planning"])
        # Not pytest.approx: it inspects numpy, which the service's thread may still be importing.
        assert detail["cost"] == detail["spend"]["dollars"] and math.isclose(detail["cost"], model.billed_dollars)
        assert detail["reserved"] > detail["cost"] > 0
        spent_event = next(event for _, event in service.stream_events(run_url) if event["type"] == "spent")
        assert (spent_event["spend"], spent_event["reserved"]) == (detail["spend"], detail["reserved"])
        record = json.loads(command("runs", "--json").out)
        assert (record["cost"], record["reserved"]) == (detail["cost"], detail["reserved"])
        assert f"${detail['cost']:.4f} (+ ${detail['reserved']:.4f} reserved)" in command("runs").out
    finally:
        reply_allowed.set()
    detail = service.wait_for_end(run_url)
    assert math.isclose(detail["cost"], model.billed_dollars) and detail["reserved"] == 0
