"""A terminal client of `babyagi serve`: an assistant that stores calendar events and notes in a directory.

    python examples/assistant.py "Put lunch with Ana in my calendar, tomorrow at noon"
    python examples/assistant.py --audio request.wav
    python examples/assistant.py        # A conversation, in which /audio FILE sends a recording.

It needs only httpx, and takes the token from BABYAGI_TOKEN or ./.babyagi/token.
"""

import argparse
import inspect
import os
import re
import sys
import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx

JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", None: "void"}
RETRY_TIMEOUT_SECONDS = 60  # How long to retry while the service is busy or restarting.


def register_command(*triggers, needs_confirmation=False):
    """Expose a method as a command, offered when a message contains one of `triggers`."""

    def decorate(method):
        method.triggers = list(triggers)
        method.needs_confirmation = needs_confirmation
        return method

    return decorate


class PersonalCommands:
    def __init__(self, directory, zone):
        self.directory = directory
        self.zone = zone

    @register_command(
        "calendar", "event", "meeting", "appointment", "schedule", "remind", "book", needs_confirmation=True
    )
    def add_event(self, title: str, start: str, minutes: int = 60, place: str = "") -> str:
        """Adds an event to the calendar. `start` is an ISO 8601 date and time. Gives the path of its .ics file."""
        if minutes < 1:
            raise ValueError("An event lasts at least a minute.")
        start_time = datetime.fromisoformat(start)
        name = uuid.uuid4().hex
        start_time = (start_time if start_time.tzinfo else start_time.replace(tzinfo=self.zone)).astimezone(UTC)
        times = {"DTSTAMP": datetime.now(UTC), "DTSTART": start_time, "DTEND": start_time + timedelta(minutes=minutes)}
        lines = ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//babyagi-chroma//assistant//EN", "BEGIN:VEVENT"]
        lines += [f"UID:{name}", *(f"{field}:{timestamp:%Y%m%dT%H%M%SZ}" for field, timestamp in times.items())]
        lines += [
            f"{field}:{escape_ical_text(text)}" for field, text in [("SUMMARY", title), ("LOCATION", place)] if text
        ]
        path = self._prepare_path(f"{start_time:%Y-%m-%d}-{name[:8]}.ics")
        path.write_bytes("".join(map(fold_ical_line, [*lines, "END:VEVENT", "END:VCALENDAR"])).encode())
        return str(path)

    @register_command("note", "remember", "write down", "jot", needs_confirmation=True)
    def add_note(self, text: str) -> None:
        """Adds a line to the user's notes."""
        with self._prepare_path("notes.txt").open("a", encoding="utf-8") as notes:
            notes.write(" ".join(text.split()) + "\n")

    @register_command("note", "remember")
    def read_notes(self) -> list:
        """The user's notes, oldest first."""
        path = self.directory / "notes.txt"
        return path.read_text(encoding="utf-8").splitlines() if path.exists() else []

    def _prepare_path(self, name):
        self.directory.mkdir(parents=True, exist_ok=True)
        return self.directory / name


def escape_ical_text(text):
    """Escape `text` as an RFC 5545 TEXT value."""
    return replace_control_chars("\\n".join(re.sub(r"([\\;,])", r"\\\1", text).splitlines()))


def fold_ical_line(line):
    """Fold `line` into segments of at most 75 bytes, as RFC 5545 requires."""
    segments = [""]
    for character in line:
        if len((segments[-1] + character).encode()) > 75:
            segments.append(" ")
        segments[-1] += character
    return "\r\n".join(segments) + "\r\n"


def replace_control_chars(text):
    """Replace control characters, so that model output cannot inject terminal escape sequences."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def build_declaration(method):
    signature = inspect.signature(method)
    return {
        "name": method.__name__,
        "description": method.__doc__,
        "arguments": [
            {"name": name, "type": JSON_TYPES[parameter.annotation], "required": parameter.default is parameter.empty}
            for name, parameter in signature.parameters.items()
        ],
        "returns": JSON_TYPES[signature.return_annotation],
        "triggers": method.triggers,
    }


class RequestFailedError(Exception):
    pass


class Assistant:
    def __init__(self, http_client, personal_commands, auto_approve):
        self.http_client = http_client
        self.auto_approve = auto_approve
        self.commands = {
            name: method for name, method in inspect.getmembers(personal_commands) if hasattr(method, "triggers")
        }
        setup = {
            "commands": list(map(build_declaration, self.commands.values())),
            "time_zone": personal_commands.zone.key,
        }
        self.path = f"/v1/conversations/{self.post_json('/v1/conversations', json=setup)['id']}"

    def post_json(self, path, *, is_idempotent=False, **body):
        deadline = time.monotonic() + RETRY_TIMEOUT_SECONDS * is_idempotent
        while True:
            try:
                response = self.http_client.post(path, **body)
                if response.is_success:
                    return response.json()
                is_json = "json" in response.headers.get("content-type", "")
                error_message = (
                    response.json()["detail"] if is_json else f"The service answered {response.status_code}."
                )
                if "retry-after" not in response.headers:
                    raise RequestFailedError(error_message)
            except httpx.TransportError as error:
                error_message = f"{self.http_client.base_url} cannot be reached ({error}). Is `babyagi serve` running?"
            if time.monotonic() >= deadline:
                raise RequestFailedError(error_message)
            time.sleep(1)

    def send_message(self, message):
        """Send `message`, which is text or the path of an audio file, resolve its calls and print the answer."""
        if isinstance(message, Path):
            headers = {"Content-Type": "application/octet-stream"}
            conversation = self.post_json(f"{self.path}/audio", content=message.read_bytes(), headers=headers)
            print(replace_control_chars(f"Heard: {conversation['exchanges'][-1]['message']}"), file=sys.stderr)
        else:
            conversation = self.post_json(f"{self.path}/messages", json={"text": message})
        while call := conversation["pending"]:
            conversation = self.post_json(
                f"{self.path}/calls/{call['id']}", json=self.resolve_call(call), is_idempotent=True
            )
        if conversation["state"] != "ready":
            raise RequestFailedError(f"It stopped: {conversation['reason']}.")
        print(replace_control_chars(conversation["exchanges"][-1]["answer"]), flush=True)

    def resolve_call(self, call):
        if call["kind"] == "approval":
            return {"value": self.confirm_action(call["details"])}
        method = self.commands[call["command"]]
        if method.needs_confirmation and not self.confirm_action(f"{call['command']} {call['arguments']}"):
            return {"error": "The user said no."}
        try:
            return {"value": method(**call["arguments"])}
        except (ValueError, OverflowError, OSError) as error:
            return {"error": str(error)[:2000]}

    def confirm_action(self, details):
        print(replace_control_chars(details), file=sys.stderr)
        return self.auto_approve or (read_line("Allow it? [y/N] ") or "").lower() in ("y", "yes")


def read_line(prompt):
    print(prompt, end="", file=sys.stderr, flush=True)
    return line.strip() if (line := sys.stdin.readline()) else None


def get_local_zone():
    """Return the IANA zone name from TZ or the /etc/localtime symlink. The standard library does not expose it."""
    return os.environ.get("TZ") or str(Path("/etc/localtime").resolve()).partition("zoneinfo/")[2] or "UTC"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("message", nargs="?")
    parser.add_argument("--audio", type=Path, help="A recording to send as the message.")
    parser.add_argument("--url", default="http://127.0.0.1:8420")
    parser.add_argument("--folder", type=Path, default=Path("assistant-files"), help="For events and notes.")
    parser.add_argument("--zone", default=get_local_zone(), help="Your IANA time zone.")
    parser.add_argument("--yes", action="store_true", help="Allow every command without asking.")
    options = parser.parse_args()
    try:
        personal_commands = PersonalCommands(options.folder, ZoneInfo(options.zone))
    except KeyError, ValueError:
        parser.error(f"{options.zone} is no time zone: pass one such as --zone Europe/Oslo.")
    token_path = Path(os.environ.get("BABYAGI_HOME") or ".babyagi", "token")
    if not (token := os.environ.get("BABYAGI_TOKEN") or (token_path.exists() and token_path.read_text().strip())):
        parser.error("Set BABYAGI_TOKEN to the token that `babyagi serve` printed.")
    headers = {"Authorization": f"Bearer {token}"}
    use_proxy = options.url.startswith("https:")
    with httpx.Client(base_url=options.url, headers=headers, timeout=600, trust_env=use_proxy) as http_client:
        assistant = Assistant(http_client, personal_commands, options.yes)
        if message := options.audio or options.message:
            return assistant.send_message(message)
        while (line := read_line("> ")) not in (None, "/quit"):
            try:
                if line:
                    assistant.send_message(Path(line[7:]).expanduser() if line.startswith("/audio ") else line)
            except (RequestFailedError, OSError) as error:
                print(replace_control_chars(str(error)), file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except (RequestFailedError, OSError) as error:
        sys.exit(replace_control_chars(str(error)))
    except KeyboardInterrupt:
        sys.exit(130)
