import subprocess
import sys
from pathlib import Path

import pytest

from tests.fakes.transcriber import FakeTranscriber, make_silent_wav
from tests.server.http_helpers import wrap_program

ROOT = Path(__file__).parents[2]


def test_example_accepts_audio_and_text_and_writes_valid_ics(service_factory, model):
    transcriber = FakeTranscriber(lambda form: {"text": "Book lunch with Ana"})
    service = service_factory(transcription_base_url=transcriber.url)
    title = "Lunch; tea, \\ cake\nEND:VEVENT " + "ø" * 60
    Path("said.wav").write_bytes(make_silent_wav())
    model.script = [
        wrap_program(f"final_answer(add_event({title!r}, '2027-07-01T12:00', minutes=90))"),
        wrap_program("add_note('Refused')"),
        wrap_program("add_note('Milk')\nfinal_answer('\\x1b[2J' + read_notes()[-1])"),
    ]
    arguments = [sys.executable, ROOT / "examples/assistant.py", "--url", service.url, "--zone", "Europe/Oslo"]
    stdin_text = "/audio missing.wav\n/audio said.wav\ny\nTake a note\nn\ny\n"
    result = subprocess.run(arguments, input=stdin_text, capture_output=True, encoding="utf-8", timeout=60)
    transcriber.close()
    path, note = result.stdout.splitlines()
    assert result.returncode == 0 and "Heard: Book lunch with Ana" in result.stderr and "missing.wav" in result.stderr
    assert note == "?[2JMilk" and Path("assistant-files/notes.txt").read_text() == "Milk\n"
    assert "add_note" not in model.requests[0].text
    ics_bytes = Path(path).read_bytes()
    assert max(map(len, ics_bytes.split(b"\r\n"))) <= 75
    lines = ics_bytes.decode().replace("\r\n ", "").split("\r\n")
    assert lines[0] == "BEGIN:VCALENDAR" and lines[-3:] == ["END:VEVENT", "END:VCALENDAR", ""]
    fields = dict(line.split(":", 1) for line in lines[:-1])
    assert (fields["DTSTART"], fields["DTEND"]) == ("20270701T100000Z", "20270701T113000Z")
    assert fields["SUMMARY"] == r"Lunch\; tea\, \\ cake\nEND:VEVENT " + "ø" * 60
    assert fields.keys() >= {"VERSION", "PRODID", "UID", "DTSTAMP"}


@pytest.mark.integration
def test_program_runs_three_commands_with_one_model_call():
    result = subprocess.run([sys.executable, "-m", "benchmarks.assistant"], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
