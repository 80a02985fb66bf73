"""Descriptions of the input files: a listing for the planner, and read coverage for the report."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import unquote

from babyagi.documents import FILE_SCHEME, format_ranges
from babyagi.retrieval.outline import OUTLINE_HEADING, format_outline, is_long_document
from babyagi.retrieval.parts import split_into_parts
from babyagi.sources.files import ParsedFile
from babyagi.sources.table_provider import TableStatus
from babyagi.sources.urls import make_file_uri
from babyagi.text import collapse_whitespace, count_tokens, format_count

MAX_LISTED_FILE_COUNT = 30
MAX_OUTLINE_TOKENS = 600
MAX_NOTICE_ITEM_COUNT = 5
STATE_FULLY_READ = "read whole"
STATE_READ_WITH_GAPS = "read, with omissions"
STATE_PARTLY_READ = "read in part"
STATE_SEARCHED = "searched only"
STATE_TABLE = "data"
STATE_UNREAD = "not read"
STATE_UNREADABLE = "unreadable"


def describe_files(
    files: Collection[ParsedFile], failures: Mapping[str, str], part_tokens: int, max_tokens: int
) -> str:
    lines: list[str] = []
    remaining_tokens = max_tokens - 20
    file_count = len(files) + len(failures)

    def format_file(file: ParsedFile) -> str:
        page_count = max((page for _, page in file.outline if page), default=0)
        parts = format_count(len(split_into_parts(file.uri, file.outline, part_tokens)), "part")
        return f"{file.uri} ({format_count(page_count, 'page')}, {parts})" if page_count else f"{file.uri} ({parts})"

    for line in [*map(format_file, files), *(f"{uri} (unreadable: {reason})" for uri, reason in failures.items())]:
        if (remaining_tokens := remaining_tokens - count_tokens(line) - 1) < 0:
            return "\n".join(
                [*lines, f"and {format_count(file_count - len(lines), 'more file')}, found by search_files"]
            )
        lines.append(line)
    long_files = {index: file for index, file in enumerate(files) if file.sections and is_long_document(file.outline)}
    outline_tokens = min(MAX_OUTLINE_TOKENS, remaining_tokens // max(1, len(long_files))) - count_tokens(
        OUTLINE_HEADING
    )
    for index, file in long_files.items():
        if outline := format_outline(file.sections, outline_tokens - 2):
            lines[index] += f"\n  {OUTLINE_HEADING} {outline}"
    return "\n".join(lines)


def describe_coverage(
    files: Collection[ParsedFile],
    failures: Mapping[str, str],
    part_tokens: int,
    shown_indexes: Mapping[str, set[int]],
    was_searched: bool,
    table_statuses: Sequence[TableStatus],
) -> list[str]:
    """Return each file's read status. `shown_indexes` has the passages shown to a model, by blob key."""
    states = [(uri, STATE_UNREADABLE, f"could not be read: {reason}") for uri, reason in failures.items()]
    states += [(make_file_uri(status.file_name), STATE_TABLE, status.text) for status in table_statuses]
    loaded_names = {status.file_name for status in table_statuses if status.is_loaded}
    for file in files:
        passage_indexes = shown_indexes.get(file.blob_key, set())
        parts = split_into_parts(file.uri, file.outline, part_tokens)
        read_part_numbers = [number for number, part in enumerate(parts, 1) if passage_indexes.issuperset(part)]
        state = detail = (
            STATE_FULLY_READ
            if len(read_part_numbers) == len(parts)
            else STATE_SEARCHED
            if passage_indexes or was_searched
            else STATE_UNREAD
        )
        if read_part_numbers and state != STATE_FULLY_READ:
            state = STATE_PARTLY_READ
            detail = (
                f"read part{'s' if len(read_part_numbers) > 1 else ''} "
                f"{format_ranges(read_part_numbers)} of {len(parts)}"
            )
        if file.gaps and state == STATE_FULLY_READ:
            state = detail = STATE_READ_WITH_GAPS
        if _get_file_name(file.uri) in loaded_names and state != STATE_PARTLY_READ:
            continue  # SQL reads every row, however little of the text was shown.
        states.append((file.uri, state, f"{detail} ({'; '.join(file.gaps)})" if file.gaps else detail))
    if len(states) <= MAX_LISTED_FILE_COUNT:
        return [_format_status(uri, detail) for uri, _, detail in sorted(states)]
    # Above the limit, list only the files whose status has details, and count the others by state.
    listed_states = [(uri, state, detail) for uri, state, detail in states if detail != state][:MAX_LISTED_FILE_COUNT]
    unlisted_counts = Counter(state for _, state, _ in states) - Counter(state for _, state, _ in listed_states)
    lines = [_format_status(uri, detail) for uri, _, detail in listed_states]
    return lines + [
        f"{format_count(number, 'other file' if listed_states else 'file')}: {state}"
        for state, number in unlisted_counts.items()
    ]


def describe_omissions(files: Collection[ParsedFile], failures: Mapping[str, str]) -> list[str]:
    """Return a sentence each for the unreadable files and the files with content that the parser omitted."""
    unreadable_files = [f"{_get_file_name(uri)} ({reason})" for uri, reason in sorted(failures.items())]
    return _summarize_items("Files that could not be read", unreadable_files) + describe_gaps(
        "Files with omissions", {file.uri: file.gaps for file in files if file.gaps}
    )


def describe_gaps(label: str, gaps_by_uri: Mapping[str, Sequence[str]]) -> list[str]:
    return _summarize_items(label, [f"{_get_file_name(uri)} ({'; '.join(gaps)})" for uri, gaps in gaps_by_uri.items()])


def describe_skipped_entries(names: Sequence[str]) -> list[str]:
    return _summarize_items("Hidden files and folders that were skipped", names)


def _summarize_items(label: str, items: Sequence[str]) -> list[str]:
    remainder = f"; and {len(items) - MAX_NOTICE_ITEM_COUNT:,} more" if len(items) > MAX_NOTICE_ITEM_COUNT else ""
    return [collapse_whitespace(f"{label}: {'; '.join(items[:MAX_NOTICE_ITEM_COUNT])}{remainder}.")] if items else []


def describe_changes(
    changed_keys: Sequence[str], removed_keys: Sequence[str], flagged_tasks: Sequence[str]
) -> list[str]:
    """Return a sentence each for files changed before a resume, files removed, and stale tasks that were not redone."""
    keys_by_label = {
        "Changed while the run was stopped, and read again": changed_keys,
        "Removed or unreadable since the run stopped, so results that rest on these may be out of date": removed_keys,
        "Not redone, so the result may rest on an earlier version of a file": flagged_tasks,
    }
    lines = []
    for label, keys in keys_by_label.items():
        names = ", ".join(" ".join(key.removeprefix(FILE_SCHEME).split()) for key in keys[:MAX_LISTED_FILE_COUNT])
        remainder = f", and {len(keys) - MAX_LISTED_FILE_COUNT:,} more" if len(keys) > MAX_LISTED_FILE_COUNT else ""
        lines += [f"{label}: {names}{remainder}."] if keys else []
    return lines


def _format_status(uri: str, detail: str) -> str:
    return collapse_whitespace(f"{_get_file_name(uri)}: {detail}")


def _get_file_name(uri: str) -> str:
    return unquote(uri.removeprefix(FILE_SCHEME)) if uri.startswith(FILE_SCHEME) else uri
