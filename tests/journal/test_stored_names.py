"""Golden values of the names and hashes that format 1 stored. Changing one needs a migration, not a new value here."""

import json
from datetime import date
from inspect import Parameter, signature
from typing import is_typeddict

import pytest

from babyagi import events, settings
from babyagi.agent import ToolResult, Turn
from babyagi.chat.conversation import NO_ANSWER
from babyagi.cluster.temporal import ACTIVITY_NAME, TAKEOVER_QUEUE_SUFFIX
from babyagi.documents import Document, Passage
from babyagi.flows.schema import Context
from babyagi.journal import RunRecord
from babyagi.journal.memories import MemoryRecord
from babyagi.loop.state import has_new_findings
from babyagi.memory.base import compute_scope
from babyagi.memory.chroma import build_collection_name
from babyagi.models.adapter import Completion
from babyagi.models.types import TRUNCATION_MARKER
from babyagi.run import Spend, Verdict
from babyagi.server.assistant.schemas import Pending
from babyagi.sources.policy import SourcePolicy
from babyagi.sources.search import SearchHit
from babyagi.tasks import Brief, Task
from babyagi.text import compute_digest
from tests.journal.samples import SAMPLES_DIRECTORY

STORED_NAMES = json.loads((SAMPLES_DIRECTORY / "format-1/names.json").read_text())
PRINTED_RECORDS = ("memo", "run_record", "task")  # In --json output, and never rebuilt from it.
RECORD_CLASSES = {
    "brief": Brief,
    "completion": Completion,
    "context": Context,
    "document": Document,
    "hit": SearchHit,
    "memo": MemoryRecord,
    "passage": Passage,
    "pending": Pending,
    "run_record": RunRecord,
    "spend": Spend,
    "task": Task,
    "tool_result": ToolResult,
    "turn": Turn,
    "verdict": Verdict,
}


@pytest.mark.parametrize("event_type", STORED_NAMES["events"])
def test_event_round_trips_with_its_stored_fields(event_type):
    record = {name: name for name in ["scope", "time", *STORED_NAMES["events"][event_type].split()]}
    (event,) = events.parse_events([record | {"type": event_type}])
    assert (record | {"type": event_type}).items() <= event.to_json().items()


@pytest.mark.parametrize("record_name", STORED_NAMES["records"])
def test_record_keeps_its_stored_fields_and_requires_no_others(record_name):
    record_class = RECORD_CLASSES[record_name]
    if is_typeddict(record_class):
        field_names = record_class.__annotations__.keys()
        required_names = record_class.__required_keys__
    else:
        parameters = signature(record_class).parameters
        field_names = parameters.keys()
        required_names = {name for name, parameter in parameters.items() if parameter.default is Parameter.empty}
    stored_names = set(STORED_NAMES["records"][record_name].split())
    assert stored_names <= field_names
    assert required_names <= stored_names or record_name in PRINTED_RECORDS


def test_stored_hashes_are_unchanged():
    policy = SourcePolicy(("a.example",), ("b.example",), ("c.example",), date(2020, 1, 2), date(2021, 3, 4))
    assert compute_digest("é", [1, None], {"a": True}) == "1391092c0ae0964d"
    assert compute_digest("bridges", False, SourcePolicy()) == "a321067078c21e1a"
    assert compute_digest("bridges", True, policy) == "a267d598c991d5fd"
    assert compute_scope("Count  bridges") == "65e7bfb2878ef120"
    assert build_collection_name("babyagi", "fake/model", 64, 1) == "babyagi-fake-model-cfb9ab4d39f6-2"


def test_stored_text_is_unchanged():
    assert NO_ANSWER == "[No answer was given.]"
    assert TRUNCATION_MARKER == "\n\n*[Incomplete: the model's reply was cut short here.]*"
    assert (settings.ARGUMENT_SOURCE, settings.ENVIRONMENT_SOURCE, settings.DOTENV_SOURCE) == (
        "an argument",
        "the environment",
        ".env",
    )
    assert (ACTIVITY_NAME, TAKEOVER_QUEUE_SUFFIX) == ("perform-run", "-takeovers")


@pytest.mark.parametrize(
    ("body", "stored_flag", "expected"),
    [
        ("Nothing new was found since 2026-01-01.", None, False),
        (
            "**No source could be found or read, so nothing below is backed by one.**\n\nThere are no results yet.",
            None,
            False,
        ),
        ("Prices fell.", None, True),
        ("Nothing new was found since the merger, says the audit.", True, True),
        ("Nichts Neues.", False, False),
    ],
)
def test_only_a_report_of_format_1_is_classified_by_its_wording(body, stored_flag, expected):
    assert has_new_findings(events.ReportWritten(body, body, [], "objective_met", has_findings=stored_flag)) is expected
