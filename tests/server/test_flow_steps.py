import json
from pathlib import Path

STEPS = ["Say {{ text }}", {"name": "check", "prompt": "Check {{ text }}", "validate": {"contains": "good"}}, "End"]


def test_steps_of_each_input_have_their_state_and_latest_output(service_factory, model):
    Path("flows.json").write_text(json.dumps({"flows": {"say": {"steps": STEPS}}}))
    model.responder = lambda request: request.last_text.splitlines()[0] + " again" * ("rejected" in request.last_text)
    service = service_factory()
    response = service.post("/v1/flows/say/runs", json={"input": [{"text": "good"}, {"text": "bad"}]})
    service.wait_for_end(run_path := f"/v1/runs/{response.json()['id']}")
    first, second = (service.get(f"{run_path}/flow-steps?input_number={number}").json()["steps"] for number in (1, 2))
    assert [step["outputs"] for step in first] == [["Say good"], ["Check Say good"], ["End"]]
    assert [step["state"] for step in first + second] == ["done"] * 4 + ["failed", "unstarted"]
    assert second[1]["outputs"] == ["Check Say bad again"] and "good" in second[1]["error"]
    assert service.get(f"{run_path}/flow-steps?input_number=3").status_code == 404
    assert service.get(f"{service.start_run()}/flow-steps").status_code == 404
