"""Division of a document into segments: its pages or, in a format without pages, its sections."""

from babyagi.documents import Document
from babyagi.text import count_tokens

MAX_PAGE_TOKENS = 2800
MIN_SECTION_TOKENS = 300  # A shorter section is joined to the next one.
MAX_SECTION_TOKENS = 1300


def split_into_segments(document: Document) -> list[range]:
    """Return the range of passage indexes in each segment. An oversized page or section is several segments."""
    segments = []
    start = token_count = 0
    for index, passage in enumerate(document.passages):
        previous_passage = document.passages[index - 1]
        if passage.page or previous_passage.page:
            is_boundary = passage.page != previous_passage.page or token_count >= MAX_PAGE_TOKENS
        else:
            is_new_section = passage.opening_headings or passage.heading != previous_passage.heading
            is_boundary = token_count >= (MIN_SECTION_TOKENS if is_new_section else MAX_SECTION_TOKENS)
        if index and is_boundary:
            segments.append(range(start, index))
            start, token_count = index, 0
        token_count += count_tokens(passage.text)
    return [*segments, range(start, len(document.passages))] if document.passages else []
