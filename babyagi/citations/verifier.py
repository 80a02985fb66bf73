"""Conversion of a draft that cites labels or URIs into text with verified claims and numbered references."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from babyagi.citations import attribution, verdicts
from babyagi.citations.markdown import escape_false_marks, map_sanitized_offsets, sanitize_line
from babyagi.citations.matching import ClaimFeatures
from babyagi.citations.model_verifier import ModelVerifier
from babyagi.citations.parser import Citation, Sentence, extract_cited_uris, parse_citation
from babyagi.citations.references import (
    UNVERIFIED_MARK,
    ReferenceList,
    format_reference,
    format_warning,
)
from babyagi.citations.rules import RuleContext
from babyagi.citations.sources import CitedSource, DocumentProvider, SourceResolver
from babyagi.citations.stream_parser import DraftParser, ParsedLine
from babyagi.citations.summary import VerificationSummary
from babyagi.citations.verdicts import Assessment
from babyagi.concurrency import run_in_thread
from babyagi.documents import Document, Passage
from babyagi.errors import LimitReachedError
from babyagi.models.gateway import Gateway
from babyagi.reports import Claim, Reference, format_numbers
from babyagi.retrieval.labels import get_label_registry
from babyagi.run import get_current_run
from babyagi.sources.urls import normalize_uri


@dataclass(frozen=True)
class Statement:
    """A text to verify, and its citations: labels or URIs. With a `subject`, it is the value of a table cell."""

    text: str
    citations: Sequence[str]
    subject: str = ""  # The row label and the column name.
    row_label: str = ""


@dataclass
class _PendingSentence:
    sentence: Sentence
    is_prose: bool
    sources: list[CitedSource]
    covering_sources: list[CitedSource]
    unresolved_citations: list[Citation]
    assessment: Assessment | None = None
    is_attributed: bool = False


class CitationVerifier:
    """Verifies one report or answer incrementally, in the current run.

    Args:
        documents: Provides the retrieved document at a URI, as a `SourceManager` does. With None, only
            the passages that were shown can be cited.
        gateway: Sends the verifier's requests. If it is None or its model is small, rules and word overlap decide.
        trusted_texts: The user's words, whose numbers and quotations need no source. The model verifier sees them.
        attribution_uris: Documents to which an uncited sentence is attributed if a passage supports it.
        cited_labels: The labels that the text's task results cite. An uncited sentence is attributed to them if they
            hold its figures, and an operand is looked up in them first.
        shown_labels: The only labels that operands and uncited figures may come from; by default all of the run's.
        mode: In a "report", links that were not retrieved are removed. In a "conversation" they stay, and a line
            that cites nothing is unchanged. An "audit" is of someone else's text: it is marked but never reworded,
            and each uncited factual sentence is verified against `attribution_uris`.
    """

    def __init__(
        self,
        documents: DocumentProvider | None,
        gateway: Gateway | None = None,
        *,
        trusted_texts: Sequence[str] = (),
        attribution_uris: Sequence[str] = (),
        cited_labels: Sequence[str] = (),
        shown_labels: Sequence[str] | None = None,
        mode: Literal["report", "conversation", "audit"] = "report",
    ) -> None:
        self._run = get_current_run()
        self._documents = documents
        has_model = gateway and not gateway.get_capabilities("verify").is_small
        self._model_verifier = ModelVerifier(gateway, self._run, trusted_texts) if gateway and has_model else None
        self._user_text = "\n".join(trusted_texts)
        self._user_source = CitedSource(Document("", [Passage(text) for text in trusted_texts if text]))
        self._attribution_citations = list(map(parse_citation, attribution_uris))
        self._result_citations = [Citation(label=label) for label in dict.fromkeys(cited_labels)]
        self._shown_labels = shown_labels
        self._mode = mode
        self._has_shown_documents = False
        self._parser = DraftParser()
        self._resolver: SourceResolver | None = None
        self._earlier_sources: dict[CitedSource, None] = {}
        self._references = ReferenceList(self._user_source)
        self.summary = VerificationSummary(bool(has_model))

    async def verify_markdown(self, markdown: str, offset: int = 0) -> str:
        """Verify the next complete lines of the text, and return them with reference numbers and warnings.

        Args:
            markdown: Lines of the draft.
            offset: The index in the whole text at which the result will stand, for `Claim.start` and `Claim.end`.
        """
        lines, listed_citations = await run_in_thread(self._parser.parse_lines, markdown)
        while not offset and lines and not lines[0].text:
            lines.pop(0)
        sentences = [(part, not line.is_heading) for line in lines for part in line.parts if isinstance(part, Sentence)]
        pending_sentences = iter(await self._assess_sentences(sentences))
        output_lines = []
        for line in lines:
            line_sentences = [next(pending_sentences) for part in line.parts if isinstance(part, Sentence)]
            output_lines.append(self._render_line(line, line_sentences, offset))
            offset += len(output_lines[-1])
        sources, unresolved_citations = await self._resolve_citations(listed_citations)
        self.summary.removed_count += len(unresolved_citations) if self._mode != "audit" else 0
        for source in sources:
            if not self._references.has_document(source.document.address):
                self._references.add_source(source)
        return "".join(output_lines)

    async def verify_statements(self, statements: Sequence[Statement]) -> list[Claim]:
        """Return one claim for each of `statements`. Concurrent calls are safe."""
        sentences = [
            Sentence(
                item.text, list(map(parse_citation, item.citations)), subject=item.subject, row_label=item.row_label
            )
            for item in statements
        ]
        claims = []
        for pending in await self._assess_sentences([(sentence, False) for sentence in sentences]):
            reason = "it cites nothing that was retrieved"
            claims.append(self._build_claim(pending)[0] or Claim(pending.sentence.text, "unverified", reason=reason))
        self.summary.claims += claims
        return claims

    @property
    def limit_error(self) -> LimitReachedError | None:
        """The limit that left claims unverified, if any."""
        return self._model_verifier.limit_error if self._model_verifier else None

    def get_claims(self) -> list[Claim]:
        return list(self.summary.claims)

    def get_references(self) -> list[Reference]:
        return self._references.get_references()

    def format_sources(self) -> str:
        entries = "".join(map(format_reference, self.get_references()))
        return f"## Sources\n\n{entries}" if entries else ""

    def format_summary(self, *, expects_citations: bool = False) -> str:
        """Return the closing statement. A text that cites nothing gets one only if `expects_citations` is set."""
        summary = self.summary
        is_relevant = expects_citations or summary.claims or summary.removed_count or self.get_references()
        return f"{summary}\n" if is_relevant and str(summary) else ""

    def format_footer(self, *, expects_citations: bool = False) -> str:
        return "\n".join(
            filter(None, [self.format_sources(), self.format_summary(expects_citations=expects_citations)])
        )

    @cached_property
    def _trusted_uris(self) -> set[str]:
        return set(map(normalize_uri, extract_cited_uris(self._user_text)))

    async def _get_resolver(self) -> SourceResolver:
        registry = await get_label_registry(self._run)
        self._resolver = self._resolver or SourceResolver(self._documents, registry)
        return self._resolver

    async def _resolve_citations(self, citations: Sequence[Citation]) -> tuple[list[CitedSource], list[Citation]]:
        """Return the sources of `citations`, and the citations that have none."""
        resolver = await self._get_resolver()
        sources = [await resolver.resolve_citation(citation) for citation in citations]
        unresolved_citations = [citation for citation, source in zip(citations, sources, strict=True) if not source]
        return list(filter(None, sources)), unresolved_citations

    def _filter_citations(self, citations: list[Citation]) -> list[Citation]:
        """In a conversation, a URI within a sentence is content, and a marker such as [7] cites nothing new."""
        if self._mode != "conversation":
            return citations
        return [item for item in citations if (item.uri and not item.inline_text) or item.label or item.formula]

    async def _assess_sentences(self, sentences: Sequence[tuple[Sentence, bool]]) -> list[_PendingSentence]:
        pending_sentences = []
        for sentence, is_prose in sentences:
            sources, unresolved_citations = await self._resolve_citations(self._filter_citations(sentence.citations))
            covering_sources, _ = await self._resolve_citations(self._filter_citations(sentence.covering_citations))
            pending_sentences.append(
                _PendingSentence(sentence, is_prose, sources, covering_sources, unresolved_citations)
            )
        attribution_sources, _ = await self._resolve_citations(self._attribution_citations)
        result_sources, _ = await self._resolve_citations(self._result_citations)
        cited_sources = [*result_sources, *(source for pending in pending_sentences for source in pending.sources)]
        shown_sources = (await self._get_resolver()).list_shown_sources(self._shown_labels)
        self._has_shown_documents = any(source.document.address for source in shown_sources)

        def apply_rules() -> None:
            for pending in pending_sentences:
                context = RuleContext(self._user_source, shown_sources, list(self._earlier_sources), cited_sources)
                self._apply_rules(pending, context, attribution_sources, result_sources)
                self._earlier_sources |= dict.fromkeys(source for source in pending.sources if not source.formula)

        await run_in_thread(apply_rules)
        await self._apply_model(pending_sentences)
        return pending_sentences

    def _apply_rules(
        self,
        pending: _PendingSentence,
        context: RuleContext,
        attribution_sources: list[CitedSource],
        result_sources: list[CitedSource],
    ) -> None:
        sentence, sources = pending.sentence, pending.sources
        if not sources and not sentence.citations and pending.covering_sources and attribution.is_assertion(sentence):
            # A row's citation covers its cells. A paragraph's covers its figures, but not its opinions or transitions.
            is_covered = sentence.subject or ClaimFeatures.from_text(sentence.text).values
            sources = pending.covering_sources if is_covered else []
        if not sources and pending.is_prose and attribution_sources and attribution.is_factual(sentence):
            if self._mode == "audit":
                sources = (
                    [] if sentence.citations else attribution.find_candidate_sources(sentence, attribution_sources)
                )
            elif source := attribution.find_supporting_source(sentence, attribution_sources, self._user_text):
                sources = [source]
            pending.is_attributed = bool(sources)
        if not (sources or sentence.citations) and pending.is_prose and attribution.is_factual(sentence):
            sources = attribution.find_figure_sources(sentence, result_sources, self._user_source)
            pending.is_attributed = bool(sources)
        if sources:
            has_model = bool(self._model_verifier) and attribution.is_assertion(sentence)
            pending.assessment = verdicts.assess_by_rules(sentence, sources, context, has_model=has_model)

    async def _apply_model(self, pending_sentences: Sequence[_PendingSentence]) -> None:
        undecided = [
            (pending, pending.assessment)
            for pending in pending_sentences
            if pending.assessment and not pending.assessment.verdict
        ]
        if not (self._model_verifier and undecided):
            return
        requests = await run_in_thread(lambda: [verdicts.build_request(assessment) for _, assessment in undecided])
        model_verdicts = await self._model_verifier.request_verdicts(requests)

        def apply_verdicts() -> None:
            for (pending, assessment), request, verdict in zip(undecided, requests, model_verdicts, strict=True):
                pending.assessment = verdicts.apply_model_verdict(
                    assessment, request, verdict, can_correct=self._mode != "audit"
                )

        await run_in_thread(apply_verdicts)

    def _has_citation(self, pending: _PendingSentence) -> bool:
        """Return whether `pending` cites anything. Until a document is shown, a link is general knowledge."""
        citations = pending.unresolved_citations
        return bool(pending.assessment) or any(self._has_shown_documents or not item.uri for item in citations)

    def _render_line(self, line: ParsedLine, line_sentences: Sequence[_PendingSentence], offset: int) -> str:
        if self._mode == "conversation" and not any(map(self._has_citation, line_sentences)):
            self.summary.uncited_count += sum(
                item.is_prose and attribution.is_factual(item.sentence) for item in line_sentences
            )
            return line.text + line.line_ending
        # A row's references are numbered in the order of its citations, not of the cells that they cover.
        order = sorted(line_sentences, key=lambda pending: not (pending.sources or pending.is_attributed))
        rendered = {id(pending.sentence): self._render_sentence(pending) for pending in order}
        text, claims = "", []
        for part in line.parts:
            sentence_text, claim = (part, None) if isinstance(part, str) else rendered[id(part)]
            claims += [replace(claim, start=len(text), end=len(text) + len(sentence_text))] if claim else []
            text += sentence_text + ("" if isinstance(part, str) else part.trailing_space)
        sanitized_text = text if line.is_code else sanitize_line(text)
        offsets = map_sanitized_offsets(text, sanitized_text)
        self.summary.claims += [
            replace(claim, start=offset + offsets[claim.start], end=offset + offsets[claim.end]) for claim in claims
        ]
        return sanitized_text + line.line_ending

    def _render_sentence(self, pending: _PendingSentence) -> tuple[str, Claim | None]:
        claim, numbers = self._build_claim(pending)
        text = escape_false_marks(claim.text if claim else pending.sentence.text, len(self._references))
        has_lost_citation = False
        for citation in pending.unresolved_citations:
            if citation.inline_text and (self._mode != "report" or normalize_uri(citation.uri) in self._trusted_uris):
                continue
            has_lost_citation = has_lost_citation or not citation.inline_text
            if self._mode != "report" and citation.uri:
                text += f" ({citation.uri})"
                continue
            self.summary.removed_count += 1
            text = text.replace(citation.inline_text, "[link removed]", 1) if citation.inline_text else text
        if not claim and has_lost_citation and not numbers:
            if not attribution.is_assertion(pending.sentence):
                return f"{text} {UNVERIFIED_MARK}".lstrip(), None
            claim = Claim(text, "unverified", reason="its source was not retrieved")
        self.summary.uncited_count += not claim and pending.is_prose and attribution.is_factual(pending.sentence)
        return " ".join(filter(None, [text, format_numbers(numbers), format_warning(claim) if claim else ""])), claim

    def _build_claim(self, pending: _PendingSentence) -> tuple[Claim | None, list[int | None]]:
        """Add the references of `pending`. Return its claim, if it asserts anything, and the numbers to print."""
        if not (assessment := pending.assessment):
            return None, []
        sentence, result = assessment.sentence, assessment.result
        statement = f"{sentence.subject} {sentence.text or sentence.context}"
        evidence = [self._references.add_support(support, statement) for support in result.supports]
        supported_sources = {support.source for support in result.supports}
        numbers: list[int | None] = [
            self._references.add_source(source) for source in result.sources if source not in supported_sources
        ]
        derivations = [support.source.derivation for support in result.supports if support.source.derivation][:1]
        reference_count = len(self._references)
        for calculation in result.calculations:
            derivation, equation = self._references.add_calculation(calculation, statement)
            derivations.append(derivation)
            evidence.append(equation)
        if pending.sources or (
            pending.is_attributed and (self._mode == "audit" or assessment.verdict != "unsupported")
        ):
            numbers += [item.reference_number for item in evidence]
        else:  # The covering citation follows, so print only what it does not show.
            numbers = [item.reference_number for item in evidence if not item.address]
        # An input is cited where it gets its number, so that the numbers ascend in the order of first appearance.
        numbers += range(reference_count + 1, len(self._references) + 1)
        if not attribution.is_assertion(sentence):
            return None, numbers
        summary = self.summary
        summary.attributed_count += pending.is_attributed
        summary.moved_count += result.is_moved
        summary.verbatim_count += assessment.is_verbatim
        summary.model_count += assessment.is_model_judged
        verdict = assessment.verdict or "unverified"
        return Claim(sentence.text, verdict, evidence, assessment.reason, assessment.verified_by, derivations), numbers
