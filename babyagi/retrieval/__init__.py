"""Retrieval of the passages that match a query: tokenization, indexing, ranking and selection."""

from babyagi.retrieval.fts_index import PassageIndex
from babyagi.retrieval.segment_selection import SearchScope, select_segments
from babyagi.retrieval.selection import PassageMatch, has_direct_match, is_broad_query, select_passages

__all__ = [
    "PassageIndex",
    "PassageMatch",
    "SearchScope",
    "has_direct_match",
    "is_broad_query",
    "select_passages",
    "select_segments",
]
