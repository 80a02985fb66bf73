"""Labels such as [S12], which identify the exact text that a model was shown, so that it can cite that text."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from babyagi.concurrency import run_in_thread
from babyagi.documents import Document, Passage, join_passages
from babyagi.journal import Journal
from babyagi.reports import Derivation
from babyagi.run import Run
from babyagi.text import compute_digest, encode_json

LABEL_PATTERN = re.compile(r"\[S\d{1,9}(?: ?[,;] ?S\d{1,9})*\]")
SNIPPET_INDEX = -1  # The passage index that represents a search engine's snippet.

_LABEL_NAME_PATTERN = re.compile(r"S\d+")
_LABEL_SEQUENCE_PATTERN = re.compile(rf"( ?)((?:{LABEL_PATTERN.pattern})(?: ?{LABEL_PATTERN.pattern})*)")
# Wider than LABEL_PATTERN, because a model normalizes case, width and invisible characters when it copies text.
_BRACKETED_TEXT_PATTERN = re.compile(r"[\[［【][^\[\]［］【】\n]{2,200}")
_LABEL_PREFIX_PATTERN = re.compile(r"(?<![^\W_])[SsＳｓЅѕ](?=[ \u00ad\u200b-\u200f\u2060\ufeff]{0,9}\d)")
_OUTDATED_OUTPUT_TEXT = "This result is out of date, because its input file has changed."
_SOURCE_BLOB_PREFIX = "label/"
_RESULT_BLOB_PREFIX = "labelled result/"


@dataclass(frozen=True)
class LabelledSource:
    """The text shown under one label.

    Attributes:
        document: The source's metadata and only the passages shown, all on one page. A tool's output has no address.
        passage_indexes: The index of each passage in the full document.
        tool: The name of the tool, if this is a tool's output.
        derivation: How the tool computed its output.
        input_hashes: The `hash_file` value of each file that the tool computed its output from, by absolute path.
    """

    document: Document
    passage_indexes: tuple[int, ...] = ()
    tool: str = ""
    derivation: Derivation | None = None
    input_hashes: dict[str, str] = field(default_factory=dict)

    @property
    def page(self) -> int | None:
        return self.document.passages[0].page

    @property
    def uri(self) -> str:
        return f"{self.document.address}#page={self.page}" if self.page else self.document.address

    @property
    def text(self) -> str:
        return join_passages(self.document.passages)


def hash_file(path: Path) -> str:
    """Return the SHA-256 of the file's content. This blocks."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def escape_labels(text: str) -> str:
    """Rewrite anything in untrusted `text` that resembles a label: [S12] becomes [S-12]."""
    return _BRACKETED_TEXT_PATTERN.sub(lambda match: _LABEL_PREFIX_PATTERN.sub(r"\g<0>-", match[0]), text)


def extract_labels(text: str) -> list[str]:
    """Return the distinct labels in `text`, in order."""
    return list(dict.fromkeys(_LABEL_NAME_PATTERN.findall("".join(LABEL_PATTERN.findall(text)))))


class LabelRegistry:
    """The labelled sources of a run and all its child scopes. Use it only on the event loop's thread."""

    def __init__(self, run: Run, sources: dict[str, LabelledSource]) -> None:
        self._run = run
        self._sources: dict[str, LabelledSource] = {}
        self._labels_by_key: dict[str, str] = {}
        self._labels_by_address: dict[str, list[str]] = defaultdict(list)
        self._labelled_results: dict[str, str] = {}  # By blob name.
        self._blob_keys_by_run: dict[str, dict[str, str]] = {}
        self._file_hashes: dict[str, str] = {}  # By absolute path, as first seen by this process. Empty if unreadable.
        for label, source in sources.items():
            self._index_source(label, source, _compute_key(encode_json(source)))

    def register_passages(self, document: Document, indexes: Sequence[int]) -> str:
        """Return the label of the passages of `document` at `indexes`. The same passages always get the same label."""
        passages = [document.passages[index] for index in indexes]
        excerpt = Document(
            document.address,
            passages,
            document.title,
            document.publisher,
            document.date,
            image=document.image,
            authors=document.authors,
            doi=document.doi,
        )
        return self._register_source(LabelledSource(excerpt, tuple(indexes)))

    def register_tool_output(
        self,
        tool_name: str,
        text: str,
        derivation: Derivation | None = None,
        input_hashes: Mapping[str, str] | None = None,
    ) -> str:
        """Return the label of `text`, the output of the tool `tool_name`. `hash_files` provides `input_hashes`."""
        document = Document("", [Passage(text)], tool_name)
        return self._register_source(LabelledSource(document, (), tool_name, derivation, dict(input_hashes or {})))

    def resolve_label(self, label: str) -> LabelledSource | None:
        """Return the source of `label`. A tool's output is withheld if an input file has changed since."""
        source = self._sources.get(label)
        if not source or all(self._file_hashes.get(path, "") in ("", old) for path, old in source.input_hashes.items()):
            return source
        return replace(
            source,
            document=replace(source.document, passages=[Passage(_OUTDATED_OUTPUT_TEXT)]),
            derivation=source.derivation and replace(source.derivation, result=_OUTDATED_OUTPUT_TEXT),
        )

    async def hash_files(self, paths: Iterable[str]) -> dict[str, str]:
        """Return the content hash by path, or "" for an unreadable file. `resolve_label` compares with these."""
        hashes = {}
        for path in dict.fromkeys(paths):
            if path not in self._file_hashes:
                with suppress(OSError):
                    self._file_hashes.setdefault(path, await run_in_thread(hash_file, Path(path)))
            hashes[path] = self._file_hashes.setdefault(path, "")
        return hashes

    def get_sources(self, address: str) -> dict[str, LabelledSource]:
        """Return the labelled sources of the document whose `Document.address` is `address`, by label."""
        return {label: self._sources[label] for label in self._labels_by_address.get(address, ())}

    def get_shown_passages(self, address: str) -> list[Passage]:
        """Return the passages of the document at `address` that any model was shown, in document order."""
        indexes = {
            passage: index
            for source in self.get_sources(address).values()
            for index, passage in zip(source.passage_indexes, source.document.passages, strict=False)
        }
        return sorted(indexes, key=indexes.__getitem__)

    def get_cited_uris(self, text: str) -> list[str]:
        """Return the addresses of the documents that the labels in `text` refer to."""
        sources = filter(None, map(self.resolve_label, extract_labels(text)))
        return list(dict.fromkeys(source.document.address for source in sources if source.document.address))

    def expand_labels(self, text: str) -> str:
        """Replace the labels in `text` with their URIs or tool names in parentheses, and remove unknown labels."""

        def expand_sequence(match: re.Match[str]) -> str:
            sources = filter(None, map(self.resolve_label, extract_labels(match[2])))
            citations = " ".join(dict.fromkeys(f"({source.uri or source.tool})" for source in sources))
            return f" {citations}" if citations and match.start() else citations

        return _LABEL_SEQUENCE_PATTERN.sub(expand_sequence, text)

    def export_result(self, labelled_text: str) -> str:
        """Return `labelled_text` with its labels expanded, for users and memory. `import_result` reverses this."""
        text = self.expand_labels(labelled_text)
        if text != labelled_text:
            name = _RESULT_BLOB_PREFIX + compute_digest(text)
            self._labelled_results[name] = labelled_text
            self._write_blob(name, labelled_text.encode(errors="replace"))
        return text

    async def import_result(self, run_id: str, text: str) -> str:
        """Return `text`, a result that the run `run_id` exported, with labels of this run for the passages it cites.

        If that run has no record of `text`, such as after its deletion, `text` keeps its URIs.
        """
        name = _RESULT_BLOB_PREFIX + compute_digest(text)
        if run_id == self._run.id and name in self._labelled_results:
            return self._labelled_results[name]
        labelled_text, sources = await self._run.call_journal(self._read_result, run_id, name)
        if not labelled_text:
            return escape_labels(text)
        await self.hash_files(path for source in sources.values() for path in source.input_hashes)
        labels = {label: self._register_source(source) for label, source in sources.items()}
        return LABEL_PATTERN.sub(
            lambda match: "".join(f"[{labels[label]}]" for label in extract_labels(match[0]) if label in labels),
            labelled_text,
        )

    def _read_result(self, run_id: str, name: str) -> tuple[str, dict[str, LabelledSource]]:
        journal = self._run.journal
        if run_id not in self._blob_keys_by_run:
            self._blob_keys_by_run[run_id] = journal.get_blob_keys_by_name(run_id)
        blob_keys = self._blob_keys_by_run[run_id]
        labelled_text = (journal.get_blob(blob_keys[name]) or b"").decode() if name in blob_keys else ""
        return labelled_text, _read_sources(journal, blob_keys, extract_labels(labelled_text))

    def _register_source(self, source: LabelledSource) -> str:
        data = encode_json(source)
        if (key := _compute_key(data)) not in self._labels_by_key:
            self._index_source(f"S{len(self._sources) + 1}", source, key)
            self._write_blob(_SOURCE_BLOB_PREFIX + self._labels_by_key[key], data)
        return self._labels_by_key[key]

    def _index_source(self, label: str, source: LabelledSource, key: str) -> None:
        self._sources[label] = source
        self._labels_by_key[key] = label
        self._labels_by_address[source.document.address].append(label)

    def _write_blob(self, name: str, data: bytes) -> None:
        # Journal writes are ordered, so a label is stored before any step result that contains it.
        self._run.enqueue_write(self._run.journal_writer.put_blob, name, _compute_key(data), data)


async def get_label_registry(run: Run) -> LabelRegistry:
    """Return the registry that all scopes of `run` share. The first call after a resume loads it from the journal."""
    services = run.state.services
    if LabelRegistry not in services:
        is_resumed = run.state.history or run.state.step_states
        sources = await run.call_journal(load_labelled_sources, run.journal, run.id) if is_resumed else {}
        loaded_registry = LabelRegistry(run, sources)
        await loaded_registry.hash_files(path for source in sources.values() for path in source.input_hashes)
        services.setdefault(LabelRegistry, loaded_registry)
    registry: LabelRegistry = services[LabelRegistry]
    return registry


def load_labelled_sources(journal: Journal, run_id: str) -> dict[str, LabelledSource]:
    """Return every labelled source of the run `run_id`, by label. This blocks."""
    blob_keys = journal.get_blob_keys_by_name(run_id)
    label_count = sum(name.startswith(_SOURCE_BLOB_PREFIX) for name in blob_keys)
    return _read_sources(journal, blob_keys, [f"S{number}" for number in range(1, label_count + 1)])


def _read_sources(journal: Journal, blob_keys: dict[str, str], labels: Sequence[str]) -> dict[str, LabelledSource]:
    blobs = {label: journal.get_blob(key) for label in labels if (key := blob_keys.get(_SOURCE_BLOB_PREFIX + label))}
    return {label: _get_adapter().validate_json(data) for label, data in blobs.items() if data}


@cache
def _get_adapter() -> TypeAdapter[LabelledSource]:
    return TypeAdapter(LabelledSource)


def _compute_key(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
