"""An OpenAI-compatible transcription server on loopback."""

import email
import email.policy
import io
import wave

from tests.fakes.model import FakeError, FakeModel, ModelRequestHandler


def make_silent_wav(seconds=1):
    with wave.open(file := io.BytesIO(), "wb") as wav_writer:
        wav_writer.setparams((1, 2, 8000, 0, "NONE", ""))
        wav_writer.writeframes(bytes(16000 * seconds))
    return file.getvalue()


class FakeTranscriber(FakeModel):
    """Records each request's form fields, and responds with `answer(form)`, which is JSON or a failure."""

    def __init__(self, answer=lambda form: {"text": " Hello there. "}):
        super().__init__(answer)
        self.RequestHandlerClass = _TranscriptionHandler

    @property
    def env(self):
        return {"TRANSCRIPTION_BASE_URL": self.url}


class _TranscriptionHandler(ModelRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != "/v1/audio/transcriptions":
            return self.send_fake_error(FakeError(404))
        mime_header = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        form = {"key": self.headers["Authorization"].removeprefix("Bearer ")}
        for part in email.message_from_bytes(mime_header + body, policy=email.policy.HTTP).iter_parts():
            form[part.get_param("name", header="content-disposition")] = part.get_payload(decode=True)
            form["filename"] = part.get_filename() or form.get("filename")
        self.server.requests.append(form)
        reply = self.server.script.pop(0) if self.server.script else self.server.responder(form)
        self.send_fake_error(reply) if isinstance(reply, FakeError) else self.send_json(reply)
