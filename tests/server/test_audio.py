import pytest

from tests.conftest import yield_fake_server
from tests.fakes.model import API_KEY, FakeError
from tests.fakes.transcriber import FakeTranscriber, make_silent_wav
from tests.server.http_helpers import ConversationClient

OGG_BYTES = b"OggS" + bytes(74_996)
HEADERS = {"Content-Type": "audio/wav"}


@pytest.fixture
def transcriber(monkeypatch):
    yield from yield_fake_server(FakeTranscriber(), monkeypatch)


def post_audio(service, audio):
    return service.post("/v1/transcriptions", content=audio, headers=HEADERS)


def test_audio_is_transcribed_and_billed_by_duration(transcriber, service):
    assert post_audio(service, make_silent_wav(59)).json() == {"text": "Hello there.", "cost": pytest.approx(0.0045)}
    assert (
        transcriber.requests[0]["file"] == make_silent_wav(59) and transcriber.requests[0]["model"] == b"gpt-transcribe"
    )
    transcriber.script = [FakeError(503), {"text": "Hi", "usage": {"type": "duration", "seconds": 20}}]
    assert post_audio(service, OGG_BYTES).json()["cost"] == pytest.approx(0.0015)
    assert post_audio(service, OGG_BYTES).json()["cost"] == pytest.approx(
        0.0075
    )  # Billed at its maximum duration, 100 s.
    assert [form["filename"] for form in transcriber.requests[:2]] == ["speech.wav", "speech.ogg"]
    assert service.get("/v1/service").json()["spent_today"] == pytest.approx(0.0135)
    assert not service.get("/v1/runs").json()


def test_invalid_oversized_or_over_budget_audio_is_rejected(service_factory, transcriber):
    service = service_factory(daily_budget=0.001)
    responses = [
        post_audio(service, audio)
        for audio in (b"", b"%PDF-1.7", make_silent_wav(501), make_silent_wav(30), b"RIFF\0\0\0\0WAVE" + OGG_BYTES)
    ]
    assert [response.status_code for response in responses] == [415, 415, 413, 429, 429] and not transcriber.requests


def test_transcription_is_charged_to_conversation(transcriber, service, model):
    conversation = ConversationClient(service)
    result = conversation.post_json("audio", content=make_silent_wav(59), headers=HEADERS)
    assert result["exchanges"][0]["message"] == model.requests[0].last_text == "Hello there."
    assert result["cost"] == pytest.approx(0.0045 + model.billed_dollars)
    transcriber.script = [{"text": " "}, {"other": "shape"}, FakeError(400, "Corrupt")]
    assert "No words" in conversation.post_json("audio", content=make_silent_wav(), headers=HEADERS)["detail"]
    assert [post_audio(service, make_silent_wav()).status_code for _ in range(2)] == [502, 502]
    assert conversation.get_conversation()["state"] == "ready"


@pytest.mark.parametrize("case", ["another address", "its own key", "the same address"])
def test_api_key_is_sent_only_to_its_base_url(service_factory, transcriber, monkeypatch, case):
    if case == "its own key":
        monkeypatch.setenv("TRANSCRIPTION_API_KEY", "speech-key")
    if case == "the same address":
        monkeypatch.setenv("OPENAI_BASE_URL", transcriber.url)
        monkeypatch.delenv("TRANSCRIPTION_BASE_URL")
    post_audio(service_factory(), make_silent_wav())
    key = transcriber.requests[0]["key"]
    assert (key == API_KEY, key == "speech-key") == (case == "the same address", case == "its own key")
