"""Routes that list and start the service's flows, and read the steps of a flow run."""

import base64
from typing import Annotated

from fastapi import APIRouter, Query

from babyagi.api.flows import FLOW_RUN_KIND, Context, format_run_title
from babyagi.concurrency import run_in_thread
from babyagi.errors import InvalidInputError, NotFoundError
from babyagi.events import Json
from babyagi.flows.progress import FlowProgress, get_step_name, load_flow_progress
from babyagi.journal import Journal
from babyagi.server.routes.dependencies import IdempotencyKey, RunDependency, ServiceDependency
from babyagi.server.routes.runs import load_run_summary
from babyagi.server.schemas import FlowInput, FlowRequest, FlowSummary, RunSummary
from babyagi.service.uploads import get_upload

router = APIRouter(tags=["flows"])


@router.get("/flows")
def list_flows(service: ServiceDependency) -> list[FlowSummary]:
    catalog = service.flows.catalog
    return [
        FlowSummary(
            name=name,
            description=flow.description,
            inputs=flow.inputs,
            memory=flow.memory,
            needs_text=catalog.is_text_required(name),
            step_names=list(map(get_step_name, flow.steps)),
        )
        for name, flow in catalog.flows.items()
    ]


@router.post("/flows/{name}/runs", status_code=202)
async def start_flow(
    name: str, request: FlowRequest, service: ServiceDependency, idempotency_key: IdempotencyKey = None
) -> RunSummary:
    """Starts a flow as a run. Its result is that run's report."""
    if name not in service.flows.catalog.flows:
        raise NotFoundError("There is no such flow.")

    def build_spec() -> Json:
        if isinstance(request.input, list):
            return service.flows.spec(name, [_to_flow_context(service.reader, item) for item in request.input])
        return service.flows.spec(name, _to_flow_context(service.reader, request.input))

    spec = await run_in_thread(build_spec)
    run_id = await service.submit_run(FLOW_RUN_KIND, format_run_title(spec), spec, request, idempotency_key)
    return await load_run_summary(service, run_id)


@router.get("/runs/{run_id}/flow-steps")
def read_flow_steps(
    run: RunDependency, service: ServiceDependency, input_number: Annotated[int, Query(ge=1)] = 1
) -> FlowProgress:
    """Returns the state and output of each step of a flow run. `input_number` selects one input of a batch."""
    return load_flow_progress(service.reader, run, input_number)


def _to_flow_context(journal: Journal, flow_input: FlowInput) -> Context:
    try:
        images = [base64.b64decode(image, validate=True) for image in flow_input.images]
    except ValueError:
        raise InvalidInputError("An image must be given as its bytes in base64.") from None
    for upload_id in flow_input.image_uploads or []:
        images.append(journal.get_blob(get_upload(journal, upload_id).content_hash) or b"")
    return Context(text=flow_input.text, memory=flow_input.memory, images=images)
