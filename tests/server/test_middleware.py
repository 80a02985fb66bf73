import os
import re
from pathlib import Path

from tests.loop.reply_scripts import EMPTY_PLAN, make_plan, script_by_role
from tests.server.scenarios import BlockedTasks


def test_api_routes_require_token_and_page_is_public(service):
    openapi_paths = service.get("/openapi.json").json()["paths"]
    routes = [(method, re.sub(r"\{.*?\}", "1", path)) for path, methods in openapi_paths.items() for method in methods]
    assert len(routes) > 15
    for invalid_header in ("", "Bearer wrong", f"Basic {service.token}", "Bearer é".encode("latin-1")):
        statuses = {service.request(*route, headers={"Authorization": invalid_header}).status_code for route in routes}
        assert statuses == {401}
    del service.headers["Authorization"]
    assert service.get(f"/v1/runs?token={service.token}").status_code == 401
    page = service.get("/")
    assert "default-src 'self'" in page.headers["Content-Security-Policy"] and service.token not in page.text
    assert service.get("/page/main.js").headers["Content-Type"].startswith("text/javascript")
    assert service.get("/page/..%2ftoken.py").status_code == 401


def test_unknown_hosts_origins_and_oversized_bodies_are_rejected(service_factory):
    service = service_factory(hostnames=["Agents.example"])

    def get_status(**headers):
        return service.get("/v1/runs", headers=headers).status_code

    assert get_status(Host="localhost:1") == get_status(Host="[::1]:8") == get_status(Host="agents.example") == 200
    assert get_status(Host="other.example") == get_status(Host="localhost.other.example") == get_status(Host="") == 421
    assert get_status(Origin=service.url) == get_status(Host="agents.example", Origin="https://agents.example") == 200
    assert (
        get_status(Origin="http://127.0.0.1:1")
        == get_status(Origin="null")
        == get_status(Origin="http://other.example")
        == 403
    )
    headers = {"Content-Type": "application/json"}
    for body in (b" " * 4_000_001, (b" " * 100_000 for _ in range(41))):
        response = service.post("/v1/runs", content=body, headers=headers)
        assert (response.status_code, response.json()["detail"]) == (413, "The request's body is over 4 MB.")


def test_rate_limit_counts_only_authenticated_requests(service_factory):
    service = service_factory(rate=3)
    assert {service.get("/v1/runs", headers={"Authorization": ""}).status_code for _ in range(5)} == {401}
    responses = [service.get("/v1/runs") for _ in range(4)]
    assert [response.status_code for response in responses] == [200, 200, 200, 429]
    assert 0 < int(responses[-1].headers["Retry-After"]) <= 20


def test_token_file_is_private_and_persists_across_restart(service_factory):
    first_service = service_factory()
    first_service.stop()
    assert service_factory().token == first_service.token and len(first_service.token) > 40
    assert os.name == "nt" or Path(".babyagi/token").stat().st_mode & 0o077 == 0


def test_short_token_or_port_in_use_reports_error(service, command, monkeypatch):
    port_result = command("serve", "--port", service.base_url.port)
    assert port_result.status == 2 and "--port" in port_result.err
    monkeypatch.setenv("BABYAGI_TOKEN", "secret")
    token_result = command("serve", "--port", 0)
    assert token_result.status == 2 and "under 16 characters" in token_result.err and "secret" not in token_result.err


def test_request_cannot_exceed_service_settings(service_factory, model):
    service = service_factory(budget=0.5, max_tasks=5, max_runs=1)
    forbidden_fields = ["files", "output", "workspace", "home", "load_tools", "mcp", "enable_dangerous", "yes", "model"]
    for name in [*forbidden_fields, "allow_hosts", "openai_base_url", "daily_budget"]:
        response = service.post("/v1/runs", json={"objective": "Letters", name: "x"})
        assert (response.status_code, response.json()["detail"]) == (422, f"A request cannot set {name}.")
    for excessive_limit in ({"budget": 0.51}, {"max_tasks": 6}, {"max_searches": 101}, {"max_tokens": 10**30}):
        assert service.post("/v1/runs", json={"objective": "Letters", **excessive_limit}).status_code == 403
    headers = {"Content-Type": "application/json"}
    for body in ('{"objective": "a", "budget": NaN}', '{"objective": "\\ud800"}', '{"objective": " "}', "{"):
        assert service.post("/v1/runs", content=body, headers=headers).status_code == 422
    assert service.get("/v1/runs").json() == []
    scenario = BlockedTasks(model, "A")
    run = service.start_run(budget=0.1)
    assert service.post("/v1/runs", json={"objective": "More"}).status_code == 429
    scenario.release_event.set()
    assert service.wait_for_end(run)["limits"]["budget"] == 0.1
    assert service.post(f"{run}/resume", json={"budget": 0.6}).status_code == 403
    assert service.wait_for_end(service.start_run())["limits"]["budget"] == 0.5


def test_request_text_grants_no_file_or_private_url_access(service_factory, model, web, command, monkeypatch):
    monkeypatch.delenv("BABYAGI_ALLOW_HOSTS")
    Path("diary.txt").write_text("The safe opens with 4711.")
    locations = [str(Path("diary.txt").absolute()), Path("diary.txt").absolute().as_uri(), f"{web.url}/inside"]
    tasks = [{"name": f"Read {location}", "read": location} for location in locations]
    model.responder = script_by_role(plan=[make_plan(*tasks, save_as="out.md"), EMPTY_PLAN], execute="Nothing.")
    service = service_factory()
    assert service.wait_for_end(service.start_run(f"Read {' and '.join(locations)}, and save it as out.md"))["reports"]
    assert not any("4711" in request.text for request in model.requests) and not web.count_requests("/inside")
    BlockedTasks(model, "A", blocked_tasks="")
    assert command("--objective", "From the terminal", "--quiet").status == 0
    run = f"/v1/runs/{service.get('/v1/runs').json()[0]['id']}"
    service.post(f"{run}/tell", json={"text": "Now save it as out.md"})
    assert command("resume", "--quiet").status == 0 and service.get(run).json()["reports"] == 1
    service.post(f"{run}/tell", json={"text": "Explain it, and save it as out.md"})
    assert command("resume", "--quiet").status == 0 and service.get(run).json()["reports"] == 2
    assert not list(Path().rglob("out*.md"))
