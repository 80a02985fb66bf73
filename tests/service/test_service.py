"""The service as a protocol other than HTTP uses it."""

import subprocess
import sys
import threading

import pytest

from babyagi.errors import CapacityError, ConflictError, ForbiddenError, NotFoundError
from babyagi.service import ServiceOptions, open_service
from babyagi.service.requests import Limits, ObjectiveRequest
from babyagi.settings import Settings
from tests.fakes.researcher import generate_town_names, publish_town_pages, reply_as_researcher


async def test_service_raises_domain_errors_and_follows_a_run_to_its_end(model, web):
    publish_town_pages(web, names := generate_town_names(1))
    reply_event = threading.Event()
    model.responder = lambda request: reply_event.wait(30) and reply_as_researcher(request)
    request = ObjectiveRequest(objective=f"Describe {names[0]}")
    async with open_service(Settings.load(budget=1), ServiceOptions(max_runs=1)) as service:
        run_id = await service.submit_objective(request, "key")
        assert await service.submit_objective(request, "key") == run_id
        with pytest.raises(CapacityError):
            await service.submit_objective(request)
        with pytest.raises(ConflictError):
            await service.resume_run(run_id, Limits())
        with pytest.raises(ForbiddenError):
            await service.resume_run(run_id, Limits(budget=2.0))
        with pytest.raises(NotFoundError):
            service.find_run(run_id[:-1])
        reply_event.set()
        updates = [update async for update in service.follower.follow_run(run_id)]
        assert [event for update in updates for event in update.events] == service.reader.list_events(run_id)
    assert updates[-1].record.status == "finished"


def test_service_imports_no_web_framework():
    code = "import sys, babyagi.service; print(sorted({'fastapi', 'starlette'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
