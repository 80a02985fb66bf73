"""Formatting of source passages and search hits for a tool's result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from textwrap import shorten as clip

from babyagi.documents import Document, Passage
from babyagi.retrieval.labels import SNIPPET_INDEX, escape_labels
from babyagi.sources.search import SearchHit
from babyagi.sources.urls import get_host
from babyagi.text import count_tokens, wrap_in_tag

MAX_BLOCK_TOKENS = 1500  # A longer page gets several labels, so that a citation stays precise.


@dataclass(frozen=True)
class Excerpt:
    document: Document
    index: int

    @property
    def location(self) -> tuple[str, int]:
        return self.document.address, self.index

    @property
    def passage(self) -> Passage:
        return self.document.passages[self.index]

    @property
    def text(self) -> str:
        return self.passage.text


@dataclass(frozen=True)
class ExtraLine:
    """A line after the passages, such as a search hit. If it quotes a source, `excerpt` is what it quotes."""

    text: str
    excerpt: Excerpt | None = None


@dataclass
class ExcerptList:
    excerpts: list[Excerpt] = field(default_factory=list)  # Dropped from the end to fit the token limit.
    extra_lines: list[ExtraLine] = field(default_factory=list)

    def group_blocks(self) -> list[list[Excerpt]]:
        """Return the excerpts in reading order, in blocks that each get one label."""
        sources: dict[str, list[Excerpt]] = {}
        for excerpt in self.excerpts:
            sources.setdefault(excerpt.document.address, []).append(excerpt)
        blocks: list[list[Excerpt]] = []
        for excerpts in sources.values():
            for excerpt in sorted(excerpts, key=lambda excerpt: excerpt.index):
                if blocks and _continues_block(blocks[-1], excerpt):
                    blocks[-1].append(excerpt)
                else:
                    blocks.append([excerpt])
        return blocks

    def render_text(self, get_label: Callable[[Sequence[Excerpt]], str]) -> str:
        lines: list[str] = []
        previous_excerpt = None
        for block in self.group_blocks():
            is_new_source = previous_excerpt is None or previous_excerpt.document.address != block[0].document.address
            lines += [""] if is_new_source and lines else []
            text = _format_block(block, None if is_new_source else previous_excerpt)
            lines.append(f"[{get_label(block)}] {escape_labels(text)}")
            previous_excerpt = block[-1]
        lines += [""] if lines and self.extra_lines else []
        for line in self.extra_lines:
            lines.append((f"[{get_label([line.excerpt])}] " if line.excerpt else "") + escape_labels(line.text))
        return wrap_in_tag("sources", "\n".join(lines)) if lines else ""


def abbreviate_text(text: str, max_chars: int) -> str:
    """Truncate `text` to one line of `max_chars`, at a word boundary unless the script has no spaces."""
    shortened_text = clip(text[: 4 * max_chars], max_chars, placeholder="…")
    return (
        shortened_text
        if len(shortened_text) > max_chars // 2 or len(text) <= max_chars
        else " ".join(text[:max_chars].split())
    )


def build_snippet_excerpt(hit: SearchHit, snippet: str) -> Excerpt:
    return Excerpt(hit.apply_metadata(Document(hit.address, [Passage(snippet)])), SNIPPET_INDEX)


def format_hit(hit: SearchHit, *, include_snippet: bool, annotation: str = "") -> ExtraLine:
    metadata = " | ".join(filter(None, [hit.address, abbreviate_text(hit.title, 70), hit.date, annotation]))
    if not (include_snippet and hit.snippet):
        return ExtraLine(metadata)
    snippet = abbreviate_text(hit.snippet, 200)
    return ExtraLine(f"{metadata}: {snippet}", build_snippet_excerpt(hit, snippet))


def _continues_block(block: Sequence[Excerpt], excerpt: Excerpt) -> bool:
    last_excerpt = block[-1]
    return (
        excerpt.document is last_excerpt.document
        and excerpt.passage.page == last_excerpt.passage.page
        and sum(count_tokens(member.text) for member in block) < MAX_BLOCK_TOKENS
    )


def _format_block(block: Sequence[Excerpt], previous_excerpt: Excerpt | None) -> str:
    """Format `block`. `previous_excerpt` is the last one printed of the same document."""
    document = block[0].document
    page = block[0].passage.page
    header = [f"Source: {document.address}#page={page}" if page else f"Source: {document.address}"]
    if previous_excerpt is None:
        header += [
            abbreviate_text(document.title, 80),
            "" if document.publisher in get_host(document.address) else abbreviate_text(document.publisher, 50),
            document.date[:10],
            abbreviate_text("; ".join(document.gaps), 150),
        ]
    lines = [] if previous_excerpt and previous_excerpt.passage.page == page else [" | ".join(filter(None, header))]
    heading = document.title
    previous_index = None
    for excerpt in block:
        passage = excerpt.passage
        is_same_section = passage.heading == heading
        if not is_same_section and (passage.heading or heading != document.title):
            lines.append(f"[{passage.heading or '…'}]")
        is_continuation = is_same_section and previous_index == excerpt.index - 1
        lines.append(passage.text[passage.repeated_chars if is_continuation else 0 :].lstrip("\n"))
        heading = passage.heading
        previous_index = excerpt.index
    return "\n".join(lines)
