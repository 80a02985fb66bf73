"""Speech to text through an OpenAI-compatible API, priced per minute."""

import io
import math
import wave
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import filetype

from babyagi.concurrency import run_in_thread
from babyagi.errors import BabyAGIError, SettingsError
from babyagi.models.client import MeteredEndpoint
from babyagi.models.openai_client import create_sdk_client, get_display_url
from babyagi.models.pricing import Usage
from babyagi.models.providers import OPENAI_BASE_URL, get_provider_for_url, is_openai_url
from babyagi.models.retry import call_with_retry
from babyagi.run import Spend
from babyagi.settings import Settings

if TYPE_CHECKING:
    from openai import AsyncOpenAI

AUDIO_FORMATS = ("flac", "m4a", "mp3", "mp4", "ogg", "wav", "webm")
MAX_RECORDING_BYTES = 8_000_000  # At the lowest bit rate, its cost still fits the default budget.
MIN_BYTES_PER_SECOND = 750  # Opus at its lowest rate.
MAX_ATTEMPTS = 3


class UnsupportedAudioError(BabyAGIError):
    """The bytes are in no format that can be transcribed."""


@dataclass(kw_only=True, eq=False)
class _PerMinuteEndpoint(MeteredEndpoint):
    """An endpoint whose `Usage.input_tokens` holds seconds of audio."""

    dollars_per_minute: float

    def compute_spend(self, usage: Usage, elapsed_seconds: float) -> Spend:
        return Spend(usage.input_tokens * self.dollars_per_minute / 60)


async def request_transcription(settings: Settings, audio: bytes) -> str:
    """Return the transcript of `audio`. The current run reserves the cost of its maximum possible duration."""
    file_name = f"speech.{detect_audio_format(audio)}"
    max_seconds = _compute_max_duration(audio)
    sdk, endpoint = await run_in_thread(_create_endpoint, settings)

    async def send_request(max_output_tokens: int) -> tuple[str, Usage | None]:
        response = await sdk.audio.transcriptions.create(
            model=endpoint.name, file=(file_name, audio), response_format="json"
        )
        seconds = getattr(response.usage, "seconds", None)
        is_duration_valid = isinstance(seconds, int | float) and 0 <= seconds < math.inf
        return response.text.strip(), Usage(math.ceil(seconds or 0) if is_duration_valid else max_seconds)

    async with sdk:
        return await call_with_retry(
            endpoint, send_request, {endpoint.compute_max_spend(max_seconds): 0}, max_attempts=MAX_ATTEMPTS
        )


def detect_audio_format(audio: bytes) -> str:
    """Detect the file extension from `audio`: APIs rely on it, and browsers report unreliable ones."""
    extension: str | None = "mp4" if audio[4:8] == b"ftyp" else filetype.guess_extension(audio) if audio else None
    if extension is None or extension not in AUDIO_FORMATS:
        raise UnsupportedAudioError(f"Send a recording's own bytes, as one of {', '.join(AUDIO_FORMATS)}.")
    return extension


def _compute_max_duration(audio: bytes) -> int:
    bytes_per_second = MIN_BYTES_PER_SECOND
    with suppress(wave.Error, EOFError, RuntimeError), wave.open(io.BytesIO(audio)) as wave_file:
        bytes_per_second = (
            wave_file.getframerate() * wave_file.getnchannels() * wave_file.getsampwidth() or bytes_per_second
        )
    return math.ceil(len(audio) / bytes_per_second)


def _create_endpoint(settings: Settings) -> tuple[AsyncOpenAI, MeteredEndpoint]:
    configured_url = settings.openai_base_url or OPENAI_BASE_URL
    api_key = settings.transcription_api_key
    base_url = settings.transcription_base_url or (OPENAI_BASE_URL if api_key else configured_url)
    uses_openai_key = not api_key and base_url == configured_url  # OPENAI_API_KEY is sent only to its own base URL.
    api_key = settings.openai_api_key if uses_openai_key else api_key
    if not api_key and is_openai_url(base_url):
        raise SettingsError("Speech needs OPENAI_API_KEY, TRANSCRIPTION_API_KEY or TRANSCRIPTION_BASE_URL: set one.")
    sdk = create_sdk_client(base_url, api_key, settings.timeout, settings)
    return sdk, _PerMinuteEndpoint(
        name=settings.transcription_model,
        dollars_per_minute=settings.transcription_price,
        base_url=get_display_url(sdk),
        provider=get_provider_for_url(base_url),
        key_setting="OPENAI_API_KEY" if uses_openai_key else "TRANSCRIPTION_API_KEY",
        model_setting="TRANSCRIPTION_MODEL and TRANSCRIPTION_BASE_URL",
    )
