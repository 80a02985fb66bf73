"""What a run has searched and read, and which of its input files changed."""

from collections import defaultdict
from collections.abc import Callable

from babyagi.documents import Document
from babyagi.events import Json, Notice
from babyagi.run import Run
from babyagi.sources import coverage
from babyagi.sources.files import FileCollection
from babyagi.sources.table_provider import TableProvider


class ReadTracker:
    """Tracks the engines, passages, omissions and file changes that the report states.

    Args:
        run: Receives the notices.
        files: The run's input files.
        tables: Provides the status of data files.
        record_state: Journals a state record, and passes it to `apply_record`.
    """

    def __init__(
        self, run: Run, files: FileCollection, tables: TableProvider | None, record_state: Callable[..., None]
    ) -> None:
        self.has_requested_sources = False
        self.has_found_sources = False  # At least one source was shown to a model.
        self.unhandled_changes: set[str] = set()  # Keys of changed files whose dependent results are not yet redone.
        self._run = run
        self._files = files
        self._tables = tables
        self._record_state = record_state
        self._has_searched_files = False
        self._shown_indexes: dict[str, set[int]] = defaultdict(set)
        self._engine_names: dict[str, None] = {}
        self._changed_keys: set[str] = set()
        self._flagged_tasks: dict[str, None] = {}
        self._gaps_by_uri: dict[str, list[str]] = {}  # Of pages and tool documents. Input files have their own.

    def apply_record(self, record: Json) -> None:
        match record:
            case {"looked": source_kind}:
                self.has_requested_sources = True
                self._has_searched_files |= source_kind == "files"
            case {"engines": names}:
                self._engine_names.update(dict.fromkeys(names))
            case {"shown": shown_indexes}:
                self.has_found_sources = True
                for blob_key, indexes in shown_indexes.items():
                    self._shown_indexes[blob_key].update(indexes)
            case {"kept": _}:
                self.has_found_sources = True
            case {"incomplete": uri, "gaps": gaps}:
                self._gaps_by_uri[uri] = gaps
            case {"changed": keys}:
                self._changed_keys.update(keys)
                self.unhandled_changes.update(keys)
            case {"flagged_tasks": names}:
                self._flagged_tasks.update(dict.fromkeys(names))
                self.unhandled_changes.clear()
            case {"redone_tasks": names}:
                for name in names:
                    self._flagged_tasks.pop(name, None)

    def record_request(self, source_kind: str) -> None:
        """Record that a model requested a source. `source_kind` is "web", "address" or "files"."""
        if not (self._has_searched_files if source_kind == "files" else self.has_requested_sources):
            self._record_state(looked=source_kind)

    def report_gaps(self, document: Document) -> None:
        if document.gaps and self._gaps_by_uri.get(document.address) != document.gaps:
            self._record_state(incomplete=document.address, gaps=document.gaps)
            self._notify_user(coverage.describe_gaps("Read with omissions", {document.address: document.gaps}))

    def report_input_files(self) -> None:
        """Notify the user of the input files that changed, or were not read in full."""
        if changes := self._describe_changes(self.unhandled_changes):
            self._run.emit_event(Notice(" ".join(changes)))
        self._notify_user(coverage.describe_omissions(self._files.parsed_files.values(), self._files.failures))
        self._notify_user(coverage.describe_skipped_entries(self._files.skipped_names))

    def mark_changes_handled(self, flagged_tasks: list[str]) -> None:
        """Record that the tasks that depend on `unhandled_changes` are redone, except those in `flagged_tasks`."""
        self._record_state(flagged_tasks=flagged_tasks)

    def is_task_flagged(self, task_name: str) -> bool:
        return task_name in self._flagged_tasks

    def mark_tasks_redone(self, task_names: list[str]) -> None:
        """Record that the flagged tasks `task_names` are redone after all."""
        self._record_state(redone_tasks=task_names)

    def describe_file_changes(self) -> list[str]:
        return self._describe_changes(self._changed_keys)

    def describe_coverage(self, part_tokens: int) -> list[str]:
        lines = coverage.describe_coverage(
            self._files.parsed_files.values(),
            self._files.failures,
            part_tokens,
            self._shown_indexes,
            self._has_searched_files,
            self._tables.get_file_statuses() if self._tables else [],
        )
        lines += coverage.describe_skipped_entries(self._files.skipped_names)
        lines += coverage.describe_gaps("Read with omissions", self._gaps_by_uri)
        return lines + self.describe_file_changes()

    def describe_engines(self) -> str:
        """Return a sentence that names the engines that answered a search, or "" if none did."""
        if not self._engine_names:
            return ""
        *other_names, last_name = self._engine_names
        return f"Searched with {' and '.join(filter(None, [', '.join(other_names), last_name]))}."

    def _describe_changes(self, changed_keys: set[str]) -> list[str]:
        return coverage.describe_changes(sorted(changed_keys), self._files.removed_keys, list(self._flagged_tasks))

    def _notify_user(self, texts: list[str]) -> None:
        """Emit each text once per run, although an agent reopens its run for every message."""
        for text in texts:
            if not any(isinstance(event, Notice) and event.text == text for event in self._run.state.history):
                self._run.notify_once(text)
