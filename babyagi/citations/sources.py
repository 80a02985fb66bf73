"""Resolution of a citation to the passages that it denotes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, takewhile
from typing import Protocol

from babyagi.citations.arithmetic import evaluate_formula
from babyagi.citations.matching import EvidenceIndex
from babyagi.citations.parser import Citation
from babyagi.documents import FILE_SCHEME, Document, Passage
from babyagi.errors import ToolError
from babyagi.reports import Derivation
from babyagi.retrieval.labels import LabelledSource, LabelRegistry


class DocumentProvider(Protocol):
    async def get_document(self, uri: str) -> Document | None: ...


@dataclass(eq=False)
class CitedSource:
    """What one citation denotes.

    Attributes:
        document: The source's metadata and the cited passages. A tool's output has no address.
        whole: The whole document, if `document` is an excerpt.
        shown: All passages of the document that a model was shown. A citation may move only within them.
        page: The cited page.
        derivation: How a tool or the writer computed the content.
    """

    document: Document
    whole: CitedSource | None = None
    shown: CitedSource | None = None
    page: int | None = None
    derivation: Derivation | None = None

    @cached_property
    def index(self) -> EvidenceIndex:
        return EvidenceIndex(self.document, self.whole.document if self.whole else None)

    @property
    def formula(self) -> Derivation | None:
        """The derivation, if the source is arithmetic. Its operands come from a model, so they support nothing."""
        return self.derivation if self.derivation and self.derivation.kind == "formula" else None


@dataclass(frozen=True)
class Support:
    """A span of a source that bears on a claim."""

    source: CitedSource
    passage: Passage
    span: str


class SourceResolver:
    """Resolves citations. The same citation always gives the same `CitedSource`, so each is indexed once."""

    def __init__(self, documents: DocumentProvider | None, registry: LabelRegistry) -> None:
        self._documents = documents
        self._registry = registry
        self._sources: dict[tuple[object, ...], CitedSource | None] = {}
        self._wholes: dict[str, CitedSource | None] = {}
        self._excerpts: dict[tuple[str, str, tuple[Passage, ...]], CitedSource] = {}

    async def resolve_citation(self, citation: Citation) -> CitedSource | None:
        key = (citation.uri, citation.page, citation.label, citation.formula)
        if key not in self._sources:
            self._sources.setdefault(key, await self._load_source(citation))
        return self._sources[key]

    def list_shown_sources(self, labels: Sequence[str] | None = None) -> list[CitedSource]:
        """Return the passages and tool outputs under `labels`, by default all that this run was shown, oldest first."""
        sources = self._iter_labelled_sources() if labels is None else map(self._registry.resolve_label, labels)
        return [self._get_excerpt(source.document, None, source.derivation) for source in sources if source]

    def _iter_labelled_sources(self) -> Iterator[LabelledSource]:
        sources = (self._registry.resolve_label(f"S{number}") for number in count(1))
        return filter(None, takewhile(bool, sources))

    async def _load_source(self, citation: Citation) -> CitedSource | None:
        if citation.formula:
            with suppress(ToolError):
                return CitedSource(Document("", []), derivation=evaluate_formula(citation.formula))
        if labelled_source := self._registry.resolve_label(citation.label):
            document = labelled_source.document
            if not (whole := await self._load_whole(document.address)):
                return self._get_excerpt(document, None, labelled_source.derivation)
            document = replace(document, passages=_remove_outdated_passages(document.passages, whole.document))
            return CitedSource(document, whole, self._get_shown_source(whole), labelled_source.page)
        if not (whole := await self._load_whole(citation.uri)):
            return None
        shown = self._get_shown_source(whole)
        passages = [passage for passage in whole.document.passages if citation.page and passage.page == citation.page]
        return (
            CitedSource(replace(whole.document, passages=passages), whole, shown, citation.page) if passages else shown
        )

    async def _load_whole(self, uri: str) -> CitedSource | None:
        if uri and uri not in self._wholes:
            # A trailing period usually ends the sentence, but can be part of the URL: /wiki/Apple_Inc.
            document = await self._get_document(uri) or await self._get_document(f"{uri}.")
            self._wholes.setdefault(uri, CitedSource(document) if document else None)
        return self._wholes.get(uri)

    async def _get_document(self, uri: str) -> Document | None:
        """Return the document at `uri`, or else what another scope of the run or a recalled result showed of it."""
        if self._documents and (document := await self._documents.get_document(uri)):
            return document
        source = next(iter(self._registry.get_sources(uri).values()), None)
        return replace(source.document, passages=self._registry.get_shown_passages(uri)) if source else None

    def _get_shown_source(self, whole: CitedSource) -> CitedSource:
        """Return the passages shown, or all of a document that reached the writer without labels."""
        passages = _remove_outdated_passages(self._registry.get_shown_passages(whole.document.address), whole.document)
        return self._get_excerpt(replace(whole.document, passages=passages), whole) if passages else whole

    def _get_excerpt(
        self, document: Document, whole: CitedSource | None, derivation: Derivation | None = None
    ) -> CitedSource:
        key = (document.address, document.title, tuple(document.passages))
        source = self._excerpts.setdefault(key, CitedSource(document, derivation=derivation))
        source.whole = source.whole or whole
        return source


def _remove_outdated_passages(passages: list[Passage], document: Document) -> list[Passage]:
    """Remove the passages that a file has lost since it was shown, so that a claim that an edit made false fails."""
    if not document.address.startswith(FILE_SCHEME):
        return passages
    current_texts = {passage.text for passage in document.passages}
    return [passage for passage in passages if passage.text in current_texts]
