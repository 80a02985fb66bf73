import json
import threading

import httpx
import pytest

from babyagi.server.http_server import ApiServer, bind_socket
from babyagi.server.token import load_token
from babyagi.service import ServiceOptions
from babyagi.settings import Settings
from tests.fakes.servers import wait_until
from tests.server.browser import browser, page_factory  # noqa: F401  (fixtures)


class ApiClient(httpx.Client):
    def __init__(self, url, token):
        self.url = url
        self.token = token
        headers = {"Authorization": f"Bearer {token}"}
        super().__init__(base_url=url, headers=headers, timeout=60, verify=False)  # Skips loading CA certificates.

    def start_run(self, objective="Letters", **fields):
        """Start a run and return its URL path."""
        response = self.post("/v1/runs", json={"objective": objective, **fields})
        assert response.status_code == 202, response.text
        return f"/v1/runs/{response.json()['id']}"

    def wait_for_run(self, run_path, condition):
        """Return the run's details once they satisfy `condition`."""
        return wait_until(lambda: condition(detail := self.get(run_path).json()) and detail)

    def wait_for_end(self, run_path):
        return self.wait_for_run(run_path, lambda detail: detail["status"] not in ("new", "running"))

    def stream_events(self, run_path, **headers):
        """Yield (id, event) pairs from the run's event stream."""
        with self.stream("GET", f"{run_path}/events", headers=headers) as response:
            fields = {}
            for line in response.iter_lines():
                if line and not line.startswith(":"):
                    fields.update([line.split(": ", 1)])
                elif fields:
                    yield fields.pop("id", None), json.loads(fields.pop("data"))


class InProcessService(ApiClient):
    """A real server on loopback in this process, combined with an authenticated client."""

    def __init__(self, port=0, **overrides):
        options = ServiceOptions(
            **{name: overrides.pop(name) for name in ServiceOptions.__dataclass_fields__ if name in overrides}
        )
        self.settings = Settings.load(**overrides)
        listener = bind_socket("127.0.0.1", port)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        ready_event = threading.Event()
        self._server = ApiServer(self.settings, options, ready_event.set)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        assert ready_event.wait(20)
        super().__init__(url, load_token(self.settings))

    def stop(self):
        self._server.should_exit = True
        self._thread.join(20)
        self.close()
        assert not self._thread.is_alive()


@pytest.fixture
def service_factory(model, web):
    """A function that starts a service from settings and options. All services in a test share one journal."""
    services = []

    def start_service(**overrides):
        services.append(InProcessService(**overrides))
        return services[-1]

    yield start_service
    for server in services:
        server.stop()


@pytest.fixture
def service(service_factory):
    return service_factory()
