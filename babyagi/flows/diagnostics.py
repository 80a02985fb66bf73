"""Formatting of validation errors: source locations and spelling suggestions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from babyagi.errors import SettingsError

Location = tuple[str | int, ...]
MAX_REPORTED_ERROR_COUNT = 20
_LIST_ITEM_LABELS = {"steps": "step", "validate": "validator"}
_TABLE_ENTRY_LABELS = {"flows": "flow", "clients": "client"}


@dataclass(frozen=True)
class DefinitionOrigin:
    """The file that a definition was loaded from, with the line number of each key if it is YAML."""

    file: str = ""
    line_numbers: Mapping[Location, int] = field(default_factory=dict)

    def format_location(self, location: Location) -> str:
        """Return, for example, "flows.yaml, line 7 (flow story, step 2, client)"."""
        labels: list[str] = []
        for depth, part in enumerate(location):
            if isinstance(part, int):
                labels[-1] = f"{_LIST_ITEM_LABELS.get(labels[-1], labels[-1])} {part + 1}"
            elif depth == 1 and labels[0] in _TABLE_ENTRY_LABELS:
                labels[0] = f"{_TABLE_ENTRY_LABELS[labels[0]]} {part}"
            elif part != "[key]":
                labels.append(part)
        line_number = next(
            filter(None, (self.line_numbers.get(location[:end]) for end in range(len(location), 0, -1))), None
        )
        file = f"{self.file}, line {line_number}" if line_number else self.file
        path = ", ".join(labels)
        return f"{file} ({path})" if file and path else file or path or "the definitions"


def format_unknown_name(kind: str, name: str, valid_names: Iterable[str], fallback_hint: str = "") -> str:
    names = sorted(valid_names)
    if close_matches := get_close_matches(name, names, n=1):
        return f"there is no {kind} {name!r}. Did you mean {close_matches[0]!r}?"
    choices = f" There are: {', '.join(names[:30])}." if names else ""
    return f"there is no {kind} {name!r}.{choices} {fallback_hint}".rstrip()


def raise_validation_errors(messages: Sequence[str]) -> None:
    """Raise one SettingsError that lists `messages`, unless there are none."""
    if len(unique_messages := list(dict.fromkeys(messages))) == 1:
        raise SettingsError(unique_messages[0])
    if unique_messages:
        raise SettingsError(
            "\n  ".join([f"There are {len(unique_messages)} mistakes:", *unique_messages[:MAX_REPORTED_ERROR_COUNT]])
        )
