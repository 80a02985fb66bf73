"""The search and read tools. They are stateless: the passages already shown are in the ToolContext's artifacts."""

import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from urllib.parse import unquote

from langchain_core.tools import BaseTool

from babyagi import retrieval
from babyagi.concurrency import run_in_thread
from babyagi.documents import Document
from babyagi.errors import LimitReachedError, ToolError
from babyagi.events import Json
from babyagi.retrieval.labels import SNIPPET_INDEX, get_label_registry
from babyagi.retrieval.outline import (
    OUTLINE_HEADING,
    Fragment,
    find_section,
    format_outline,
    is_long_document,
    list_outline_entries,
    split_fragment,
)
from babyagi.retrieval.parts import measure_passages
from babyagi.retrieval.segment_selection import MIN_SEGMENT_BUDGET_TOKENS, SearchScope
from babyagi.retrieval.tokenizer import extract_query_terms, extract_terms
from babyagi.run import get_current_run
from babyagi.sources.manager import PolicyViolationError, SourceManager
from babyagi.sources.provenance import find_copies, list_original_passages
from babyagi.sources.urls import normalize_uri
from babyagi.text import compute_digest, count_tokens, truncate_to_tokens
from babyagi.tools.base import build_image_content, create_builtin_tool, get_tool_context
from babyagi.tools.excerpts import Excerpt, ExcerptList, ExtraLine, abbreviate_text, build_snippet_excerpt, format_hit
from babyagi.tools.hit_fetching import BROAD_QUERY_PAGE_COUNT, HitFetcher

FETCH_COUNT_BY_DEPTH = {"quick": 4, "normal": 5, "deep": 8}
BREADTH_BY_DEPTH = {"quick": 0.7, "normal": 1.0, "deep": 2.0}
MAX_QUERY_CHARS = 400
MAX_ABSTRACT_COUNT = 5
MAX_ABSTRACT_TOKENS = 700
MAX_LINK_COUNT = 5
MAX_OUTLINE_TOKENS = 300
BROAD_FILE_BREADTH = 1.5
MIN_AFFORDABLE_TOKENS = 900  # A search that shows less is wasted, however little budget remains.
PLACEHOLDER_LABEL = "S999999"  # Used to measure a result, so that only the passages that fit are registered.

ContentAndArtifact = tuple[str | list[Json], Json]


def create_retrieval_tools(source_manager: SourceManager) -> list[BaseTool]:
    reader = _RetrievalTools(source_manager)
    tools: list[Callable[..., Awaitable[ContentAndArtifact]]] = [reader.web_search, reader.read_page]
    if source_manager.file_uris:
        tools.append(reader.search_files)
    return [create_builtin_tool(tool, "reads") for tool in tools]


async def read_first_part(source_manager: SourceManager, uri: str) -> ContentAndArtifact:
    """Return the result of `read_page` for the first part of `uri`."""
    return await _RetrievalTools(source_manager).read_page(uri)


class _RetrievalTools:
    def __init__(self, source_manager: SourceManager) -> None:
        self._source_manager = source_manager

    async def web_search(self, query: str, broad: bool = False, scholarly: bool = False) -> ContentAndArtifact:
        """Best passages of the top hits; repeat a query for more. broad: for surveys. scholarly: papers."""
        if not (query := query.strip()[:MAX_QUERY_CHARS]):
            raise ToolError("The query is empty.")
        try:
            hits = await self._source_manager.search(query, scholarly=scholarly)
        except LimitReachedError as limit_error:
            if not _get_shown_locations():
                raise
            get_current_run().notify_once(f"Tasks under way answer from what they have read, as {limit_error}.")
            raise ToolError("No searches are left. Answer from what you have, and say what is missing.") from None
        if not hits:
            scope_hint = (
                " among this run's sites and dates" if self._source_manager.access.policy.is_restrictive else ""
            )
            return await self._render_result(ExcerptList(), f"No results{scope_hint}. Try other words.")
        shown_locations = _get_shown_locations()
        snippet_excerpts = [
            build_snippet_excerpt(hit, truncate_to_tokens(hit.snippet, MAX_ABSTRACT_TOKENS))
            for hit in hits
            if hit.direct and (hit.address, SNIPPET_INDEX) not in shown_locations
        ][:MAX_ABSTRACT_COUNT]
        pages = [hit for hit in hits if not hit.direct][: FETCH_COUNT_BY_DEPTH[self._source_manager.settings.depth]]
        search_key = compute_digest(query, scholarly)
        is_repeated_query = any(artifact.get("search") == search_key for artifact in get_tool_context().artifacts)
        with HitFetcher(self._source_manager, pages) as fetcher:
            if is_repeated_query or broad:
                await fetcher.wait_for_pages(len(pages) if is_repeated_query else BROAD_QUERY_PAGE_COUNT)
            elif scholarly and snippet_excerpts:
                await fetcher.wait_for_pages(0)
            elif self._source_manager.settings.depth == "deep":
                await fetcher.wait_for_narrow_query(query)
            else:
                await fetcher.wait_for_answer(query)
            outcomes = fetcher.get_outcomes()
            documents = fetcher.get_documents()
        copies = await run_in_thread(find_copies, documents, query)
        candidates = list_original_passages(documents, copies) if copies else None
        excerpts = snippet_excerpts + await self._select_passages(query, documents, broad, candidates)
        quoted_uris = {excerpt.document.address for excerpt in excerpts} | {uri for uri, _ in shown_locations}
        lines = []
        for hit in hits:
            outcome = outcomes.get(hit.address)
            uri = outcome.address if isinstance(outcome, Document) else hit.address
            if uri not in quoted_uris and not isinstance(outcome, PolicyViolationError):
                annotation = "unreadable" if isinstance(outcome, ToolError) else ""
                annotation = f"copy of {copies[uri].original_url}" if uri in copies else annotation
                lines.append(format_hit(hit, include_snippet=not isinstance(outcome, Document), annotation=annotation))
        excerpt_list = ExcerptList(
            excerpts, [ExtraLine("Other hits:"), *lines] if lines and not is_repeated_query else []
        )
        empty_message = (
            "Nothing more for this query." if is_repeated_query else "No hit could be used. Try other words."
        )
        return await self._render_result(
            excerpt_list, "" if excerpts or excerpt_list.extra_lines else empty_message, search=search_key
        )

    async def read_page(self, url: str, question: str = "", part: int = 1, view: int = 0) -> ContentAndArtifact:
        """Page or file: best passages for a question (repeat for more), else whole by part. view: PDF page to see."""
        uri, fragment = split_fragment(url)
        try:
            document = await self._source_manager.read_document(uri)
            if view and not document.image:
                document = await self._source_manager.add_page_image(document, view)
        except ToolError as error:
            raise ToolError(f"Could not read {abbreviate_text(url, 200)}: {error}") from None
        if document.image:
            return await self._read_image(document)
        if fragment.is_outline:
            return await self._read_outline(document)
        if part <= 1 and (indexes := await run_in_thread(_resolve_fragment, document, fragment)):
            return await self._read_range(document, indexes, question)
        if not question.strip() or part > 1:
            return await self._read_part(document, part)
        excerpts = await self._select_segments(question, [SearchScope(document)])
        if not excerpts:
            return await self._render_result(ExcerptList(), "Nothing more here for this question.")
        lead_excerpt = Excerpt(
            document, next((index for index, passage in enumerate(document.passages) if passage.heading), 0)
        )
        shown_locations = {*_get_shown_locations(), *(excerpt.location for excerpt in excerpts)}
        if not (lead_excerpt.passage.page or lead_excerpt.location in shown_locations):
            excerpts.append(lead_excerpt)  # A web page's lead states its topic, often without the question's terms.
        links = await run_in_thread(_rank_links, document, question)
        return await self._render_with_outline(excerpts, [*map(ExtraLine, ["Links:", *links])] if links else [])

    async def search_files(self, query: str, broad: bool = False) -> ContentAndArtifact:
        """Best pages of the user's files; repeat a query for more. Name the file, or its subject and year, if known."""
        scopes = await self._source_manager.search_files(query, len(_get_shown_locations()))
        if excerpts := await self._select_segments(query, scopes, broad):
            return await self._render_with_outline(excerpts, [])
        return await self._render_result(ExcerptList(), "Nothing more for this query.")

    async def _render_with_outline(self, excerpts: list[Excerpt], extra_lines: list[ExtraLine]) -> ContentAndArtifact:
        """Render `excerpts`, and the outline of the best one's document if it is long and new to this task."""
        document = excerpts[0].document
        is_new = all(artifact.get("outline") != document.address for artifact in get_tool_context().artifacts)
        if is_new and _get_max_excerpt_tokens() >= MIN_SEGMENT_BUDGET_TOKENS:
            extra_lines = await run_in_thread(_build_outline_lines, document) + extra_lines
        return await self._render_result(ExcerptList(excerpts, extra_lines), "", outline=document.address)

    async def _read_outline(self, document: Document) -> ContentAndArtifact:
        entries = await run_in_thread(list_outline_entries, document)
        if not (outline := format_outline(entries, _get_max_excerpt_tokens())):
            raise ToolError("It has no headings. Ask it a question, or read it by part.")
        return await self._render_result(ExcerptList([], [ExtraLine(f"{OUTLINE_HEADING} {outline}")]), "")

    async def _read_range(self, document: Document, indexes: Sequence[int], question: str) -> ContentAndArtifact:
        """Read the passages at `indexes` in order or, if they exceed the token limit, the best for `question`."""
        shown_locations = _get_shown_locations()
        new_indexes = [index for index in indexes if (document.address, index) not in shown_locations]
        excerpts = [Excerpt(document, index) for index in new_indexes or indexes]
        excerpt_count = len(excerpts)
        if question.strip() and sum(count_tokens(excerpt.text) for excerpt in excerpts) > _get_max_excerpt_tokens():
            excerpts = await self._select_segments(question, [SearchScope(document, 1, set(indexes))]) or excerpts
        excerpt_list = ExcerptList(excerpts)
        return await self._render_result(
            excerpt_list, lambda: "It goes on: ask for it again." if len(excerpt_list.excerpts) < excerpt_count else ""
        )

    async def _read_image(self, document: Document) -> ContentAndArtifact:
        image = build_image_content(await self._source_manager.load_image(document))
        location = (document.address, 0)
        self._source_manager.record_shown([location], [])
        label = (await get_label_registry(get_current_run())).register_passages(document, [0])
        header = {"type": "text", "text": f"[{label}] Source: {document.address}"}
        return [header, image], {"shown": [list(location)], "labels": [label]}

    async def _select_passages(
        self, query: str, documents: Sequence[Document], broad: bool, candidates: list[tuple[str, int]] | None
    ) -> list[Excerpt]:
        select_passages = partial(
            retrieval.select_passages,
            max_tokens=_get_max_excerpt_tokens(),
            skip=_get_shown_locations(),
            breadth=BREADTH_BY_DEPTH[self._source_manager.settings.depth],
            broad=broad,
            candidates=candidates,
            omit_weak_matches=self._source_manager.settings.depth != "deep",
        )
        matches = await run_in_thread(select_passages, query, documents)
        return [Excerpt(match.document, match.index) for match in matches]

    async def _select_segments(self, query: str, scopes: Sequence[SearchScope], broad: bool = False) -> list[Excerpt]:
        select_segments = partial(
            retrieval.select_segments,
            max_tokens=_get_max_excerpt_tokens(),
            skip=_get_shown_locations(),
            breadth=BREADTH_BY_DEPTH[self._source_manager.settings.depth] * (BROAD_FILE_BREADTH if broad else 1),
        )
        return [Excerpt(match.document, match.index) for match in await run_in_thread(select_segments, query, scopes)]

    async def _read_part(self, document: Document, part_number: int) -> ContentAndArtifact:
        parts = await run_in_thread(self._source_manager.split_into_parts, document)
        part_number = max(part_number, 1)
        if part_number > len(parts):
            raise ToolError(f"It has only {len(parts)} part{'s' if len(parts) > 1 else ''}.")
        part = parts[part_number - 1]
        part_key = f"{document.address} {part_number}"
        # A part that exceeds the token limit takes several calls, each starting after the last passage shown.
        previous_locations = [
            artifact["shown"] for artifact in get_tool_context().artifacts if artifact.get("part") == part_key
        ]
        start = previous_locations[-1][-1][1] + 1 if previous_locations and previous_locations[-1] else part.start
        excerpt_list = ExcerptList([Excerpt(document, index) for index in range(start, part.stop) or part])

        def format_footer() -> str:
            if not excerpt_list.excerpts or excerpt_list.excerpts[-1].index < part[-1]:
                return f"Part {part_number} of {len(parts)} goes on: ask for it again."
            return (
                f"Part {part_number} of {len(parts)}."
                if part_number < len(parts)
                else f"Part {part_number} of {part_number}: the end."
            )

        text, artifact = await self._render_result(excerpt_list, format_footer, part=part_key)
        is_complete = excerpt_list.excerpts[-1].index == part[-1]
        has_next_part = part_number < len(parts) or not is_complete
        return text, artifact | ({"next_part": part_number + is_complete} if has_next_part else {})

    async def _render_result(
        self, excerpt_list: ExcerptList, footer: str | Callable[[], str], **artifact: str
    ) -> ContentAndArtifact:
        max_tokens = get_tool_context().max_result_tokens

        def render_text(get_label: Callable[[Sequence[Excerpt]], str]) -> str:
            parts = [excerpt_list.render_text(get_label), footer if isinstance(footer, str) else footer()]
            return "\n".join(filter(None, parts))

        while True:
            text = render_text(lambda _: PLACEHOLDER_LABEL)
            if (excess_tokens := count_tokens(text) - max_tokens) <= 0 or not (
                excerpt_list.excerpts or excerpt_list.extra_lines
            ):
                break
            if excerpt_list.extra_lines:
                excerpt_list.extra_lines.pop()
                continue
            while excerpt_list.excerpts and excess_tokens > 0:
                excess_tokens -= count_tokens(excerpt_list.excerpts.pop().text) + 20
            if not excerpt_list.excerpts:
                raise ToolError("There is no room left for more text. Answer from what you have.")
        shown_locations = [excerpt.location for excerpt in excerpt_list.excerpts]
        if shown_locations or excerpt_list.extra_lines:
            text_locations = [excerpt.location for excerpt in excerpt_list.excerpts if not excerpt.document.image]
            texts = [excerpt.text for excerpt in excerpt_list.excerpts]
            self._source_manager.record_shown(text_locations, texts + [line.text for line in excerpt_list.extra_lines])
        registry = await get_label_registry(get_current_run())
        labels: list[str] = []

        def register_block(block: Sequence[Excerpt]) -> str:
            labels.append(registry.register_passages(block[0].document, [excerpt.index for excerpt in block]))
            return labels[-1]

        text = render_text(register_block)
        return text, {"shown": [list(location) for location in shown_locations], "labels": labels, **artifact}


def _get_max_excerpt_tokens() -> int:
    tool_context = get_tool_context()
    max_tokens = tool_context.max_result_tokens * 4 // 5  # The remainder is for URIs and titles.
    return int(min(max_tokens, max(MIN_AFFORDABLE_TOKENS, tool_context.affordable_tokens)))


def _resolve_fragment(document: Document, fragment: Fragment) -> Sequence[int]:
    """Return the indexes of the passages that `fragment` selects. It is ignored if `document` has no pages."""
    if fragment.section_title:
        if section := find_section(document, unquote(fragment.section_title)):
            return section.passage_indexes
        raise ToolError("It has no section of that title. Add #outline to its address to list the sections.")
    if not (fragment.pages and (last_page := max(passage.page or 0 for passage in document.passages))):
        return ()
    if indexes := [index for index, passage in enumerate(document.passages) if (passage.page or -1) in fragment.pages]:
        return indexes
    raise ToolError(f"Page {fragment.pages.start} has no text. The last page with text is {last_page}.")


def _build_outline_lines(document: Document) -> list[ExtraLine]:
    outline = format_outline(list_outline_entries(document), MAX_OUTLINE_TOKENS)
    if not (outline and is_long_document(measure_passages(document))):
        return []
    return [ExtraLine(f"{OUTLINE_HEADING} {outline}. In full: {document.address}#outline")]


def _get_shown_locations() -> set[tuple[str, int]]:
    return {(uri, index) for artifact in get_tool_context().artifacts for uri, index in artifact.get("shown", ())}


def _rank_links(document: Document, question: str) -> list[str]:
    """Return the page's links whose URLs share the most terms with `question`, for the model to follow."""
    query_terms = set(extract_query_terms(question)) - set(extract_terms(unquote(document.address)))
    scores = {
        link: len(query_terms.intersection(extract_terms(re.sub(r"[\W_]", " ", unquote(link)))))
        for link in document.links
        if len(link) <= 200 and normalize_uri(link) != normalize_uri(document.address)
    }
    return sorted(filter(scores.get, scores), key=lambda link: (-scores[link], len(link)))[:MAX_LINK_COUNT]
