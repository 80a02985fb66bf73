"""Finds the runs whose steps contain text that they took from other runs. All functions block."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from babyagi.journal.journal import Journal

MATCHED_PREFIX_CHARS = 80  # A prompt truncates a long text in the middle, so only its prefix is always intact.
_TEXT_FIELD_BY_EVENT_TYPE = {"task_finished": "result", "report_written": "body"}


def find_runs_with_copies(journal: Journal, source_run_ids: Collection[str]) -> list[str]:
    """Return the ids of the other runs that contain a result or report of `source_run_ids`, newest first."""
    excluded_ids = set(source_run_ids)
    texts = (text for run_id in source_run_ids for text in _iter_output_texts(journal, run_id))
    return find_runs_containing(journal, texts, excluded_ids)


def find_runs_containing(journal: Journal, texts: Iterable[str], excluded_ids: Collection[str]) -> list[str]:
    """Return the ids of the runs that recalled one of `texts` or received it through `since_last`, newest first.

    The time is linear in the size of `texts` and of the searched steps. Paraphrases are not detected.
    """
    candidates = [run for run in journal.list_runs() if run.id not in excluded_ids]
    prefixes_by_first_line: dict[str, set[str]] = defaultdict(set)
    for text in texts if candidates else ():
        if prefix := text.strip()[:MATCHED_PREFIX_CHARS]:
            prefixes_by_first_line[prefix.partition("\n")[0]].add(prefix)
    run_ids = []
    for run in candidates if prefixes_by_first_line else ():
        rows = journal.database.query("SELECT result FROM steps WHERE run = ? AND path LIKE ?", run.id, "%recall%")
        if run.spec.get("settings", {}).get("since_last", [False])[0]:
            rows += journal.database.query("SELECT request FROM steps WHERE run = ?", run.id)
        step_texts = (text for (data,) in rows for text in _iter_strings(json.loads(data or "null")))
        if any(_contains_prefix(text, prefixes_by_first_line) for text in step_texts):
            run_ids.append(run.id)
    return run_ids


def _iter_output_texts(journal: Journal, run_id: str) -> Iterator[str]:
    # Neither source is complete: a memory can be forgotten, and a crash can follow it before its event is written.
    yield from (result for (result,) in journal.database.query("SELECT result FROM memories WHERE run = ?", run_id))
    for event in journal.list_events(run_id):
        if field_name := _TEXT_FIELD_BY_EVENT_TYPE.get(event["type"]):
            yield event[field_name]


def _iter_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iter_strings(item)


def _contains_prefix(text: str, prefixes_by_first_line: dict[str, set[str]]) -> bool:
    """Return whether a prefix starts a line of `text`, or follows the line's label ("Lead from ...: ")."""
    line_end = -1
    for line in text.split("\n"):
        line_end += len(line) + 1
        for suffix in (line.lstrip(), line.partition(": ")[2].lstrip()):
            prefixes = prefixes_by_first_line.get(suffix[:MATCHED_PREFIX_CHARS], ())
            if any(text.startswith(prefix, line_end - len(suffix)) for prefix in prefixes):
                return True
    return False
