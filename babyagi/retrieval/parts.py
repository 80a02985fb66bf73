"""Division of a document into token-limited parts for sequential reading."""

from collections.abc import Sequence

from babyagi.documents import Document
from babyagi.text import count_tokens

MAX_PART_TOKENS = 8000
PART_OVERHEAD_TOKENS = 200  # Reserved for the header and footer lines of a part.

PassageSizes = Sequence[tuple[int, int | None]]


def measure_passages(document: Document) -> PassageSizes:
    """Return the (token count, page) of each passage."""
    passage_sizes = []
    previous_location = None
    for passage in document.passages:
        location = (passage.heading, passage.page)
        heading_tokens = count_tokens(passage.heading) + 2 if location != previous_location else 0
        passage_sizes.append((count_tokens(passage.text) + heading_tokens, passage.page))
        previous_location = location
    return passage_sizes


def split_into_parts(uri: str, passage_sizes: PassageSizes, part_tokens: int) -> list[range]:
    """Return the range of passage indexes in each part."""
    max_tokens = max(part_tokens - PART_OVERHEAD_TOKENS, part_tokens // 2)
    page_header_tokens = count_tokens(uri) + 6
    start_indexes = [0]
    used_tokens = 0
    previous_page = None
    for index, (token_count, page) in enumerate(passage_sizes):
        if (
            used_tokens
            and used_tokens + token_count + (page_header_tokens if page != previous_page else 0) > max_tokens
        ):
            start_indexes.append(index)
            used_tokens = 0
        used_tokens += token_count + (page_header_tokens if page != previous_page or not used_tokens else 0)
        previous_page = page
    return [
        range(start, end) for start, end in zip(start_indexes, [*start_indexes[1:], len(passage_sizes)], strict=True)
    ]
