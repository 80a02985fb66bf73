"""Routes that accept the files to attach to a run."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request
from starlette.requests import ClientDisconnect

from babyagi.concurrency import run_in_thread
from babyagi.server.routes.dependencies import ServiceDependency
from babyagi.server.schemas import Upload, UploadRows
from babyagi.service import uploads

FILE_REQUEST_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
router = APIRouter(prefix="/uploads", tags=["uploads"])


@router.post("", status_code=201, openapi_extra=FILE_REQUEST_BODY)
async def create_upload(
    request: Request,
    service: ServiceDependency,
    name: Annotated[str, Query(max_length=1000, description="The file name. Any directory in it is ignored.")],
) -> Upload:
    """Stores the body as a file. Name its `id` in a request's `uploads` within a day, or it is deleted."""
    try:
        data = await request.body()
    except ClientDisconnect:
        raise HTTPException(400, "The upload was interrupted.") from None
    return Upload(**vars(await run_in_thread(uploads.store_upload, service.journal, name, data)))


@router.get("/{upload_id}/rows")
def read_upload_rows(upload_id: str, service: ServiceDependency) -> UploadRows:
    """Reads an unattached CSV, Excel or other data file as the `rows` of a table job."""
    rows, notes = uploads.read_upload_rows(service.journal, upload_id)
    return UploadRows(rows=rows, notes=notes)


@router.delete("/{upload_id}", status_code=204)
def delete_upload(upload_id: str, service: ServiceDependency) -> None:
    """Deletes an upload that is not attached. An attached one is deleted with its run."""
    uploads.delete_upload(service.journal, upload_id)
