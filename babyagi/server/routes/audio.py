"""The audio transcription route."""

import secrets
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from babyagi.models.transcription import (
    MAX_RECORDING_BYTES,
    UnsupportedAudioError,
    detect_audio_format,
    request_transcription,
)
from babyagi.server.routes.dependencies import ServiceDependency

_BINARY_SCHEMA = {"schema": {"type": "string", "format": "binary"}}
RECORDING_REQUEST_BODY = {
    "requestBody": {
        "required": True,
        "content": {"audio/*": _BINARY_SCHEMA, "application/octet-stream": _BINARY_SCHEMA},
    }
}
router = APIRouter(tags=["assistant"])


class Transcription(BaseModel):
    text: str
    cost: float


async def _read_recording(request: Request) -> bytes:
    audio = bytearray()
    try:
        async for chunk in request.stream():
            audio += chunk
            if len(audio) > MAX_RECORDING_BYTES:
                raise HTTPException(413, f"The recording is over {MAX_RECORDING_BYTES // 1_000_000} MB.")
        detect_audio_format(recording := bytes(audio))
    except ClientDisconnect:
        raise HTTPException(400, "The recording was cut off.") from None
    except UnsupportedAudioError as error:
        raise HTTPException(415, str(error)) from None
    return recording


RecordingDependency = Annotated[bytes, Depends(_read_recording)]


@router.post("/transcriptions", openapi_extra=RECORDING_REQUEST_BODY)
async def transcribe_audio(recording: RecordingDependency, service: ServiceDependency) -> Transcription:
    """Transcribes the audio in the body. It counts against the daily budget; neither audio nor text is stored."""
    async with service.hold_run_slot(secrets.token_hex(8)), service.open_transient_run("transcription") as run:
        return Transcription(
            text=await request_transcription(service.settings, recording), cost=run.budget.settled_spend.dollars
        )
