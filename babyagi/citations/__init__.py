"""Verification of cited claims against the passages that they cite."""

from babyagi.citations.parser import extract_cited_uris
from babyagi.citations.references import format_marks
from babyagi.citations.verifier import CitationVerifier, Statement

__all__ = ["CitationVerifier", "Statement", "extract_cited_uris", "format_marks"]
