"""FastAPI dependencies shared by the routes."""

from typing import Annotated

from fastapi import Depends, Header, Request

from babyagi.journal import RunRecord
from babyagi.service import Service


async def _get_service(request: Request) -> Service:
    service: Service = request.state.service
    return service


ServiceDependency = Annotated[Service, Depends(_get_service)]


def _find_run(run_id: str, service: ServiceDependency) -> RunRecord:
    return service.find_run(run_id)


RunDependency = Annotated[RunRecord, Depends(_find_run)]
IdempotencyKey = Annotated[
    str | None, Header(max_length=255, description="A request that is repeated with its key starts one run.")
]
