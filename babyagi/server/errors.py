"""Maps exceptions to JSON responses whose `detail` is a message for the user."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from babyagi import redaction
from babyagi.errors import (
    BabyAGIError,
    CapacityError,
    ConflictError,
    ForbiddenError,
    InvalidInputError,
    LimitReachedError,
    ModelError,
    NotFoundError,
    ProviderError,
    StorageError,
)
from babyagi.text import to_json, truncate_to_tokens

STATUS_BY_ERROR_TYPE = {
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    InvalidInputError: 422,
    CapacityError: 429,
    LimitReachedError: 429,
    ModelError: 502,
    ProviderError: 502,
    StorageError: 503,
    BabyAGIError: 400,
}


class Problem(BaseModel):
    detail: str


ERROR_RESPONSE_SCHEMAS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request was refused."},
    "5XX": {"model": Problem, "description": "The model's provider or the journal failed."},
}


def make_error_response(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    body = to_json({"detail": truncate_to_tokens(redaction.redact_secrets(detail), 2000)}).encode(errors="replace")
    return Response(body, status, headers, "application/json")


def register_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(BabyAGIError)
    async def handle_domain_error(request: Request, error: BabyAGIError) -> Response:
        return make_error_response(
            next(status for error_type, status in STATUS_BY_ERROR_TYPE.items() if isinstance(error, error_type)),
            str(error),
            {"Retry-After": "5"} if isinstance(error, CapacityError) else None,
        )

    @app.exception_handler(HTTPException)
    async def handle_http_error(request: Request, error: HTTPException) -> Response:
        return make_error_response(error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def handle_validation_error(request: Request, error: RequestValidationError) -> Response:
        return make_error_response(422, " ".join(map(_format_validation_error, error.errors()[:5])))


def _format_validation_error(error: Mapping[str, Any]) -> str:
    location = ".".join(map(str, error["loc"][1:] or error["loc"]))
    if error["type"] == "json_invalid":
        return f"The body is not valid JSON, at character {location}."
    if error["type"] == "extra_forbidden":
        return f"A request cannot set {location}."
    return f"{location}: {error['msg'].removeprefix('Value error, ').rstrip('.')}."
