"""Incremental parsing of a streamed draft into code, tables, prose and the model's own source list."""

import re
from dataclasses import dataclass

from babyagi.citations import parser
from babyagi.citations.markdown import LINE_PREFIX_PATTERN, CodeFenceTracker, is_delimiter_row
from babyagi.citations.numbers import find_declared_scales
from babyagi.citations.parser import Citation, Sentence

# Distinguishes prose under a heading such as "Sources" (of energy) from the entries of a source list.
_CITED_SENTENCE_PATTERN = re.compile(r"[.。]\s?[(（](?:http|file:)|[(（](?:http|file:)\S+[)）][.。]|.{9}\[S\d+\]")
_LABEL_ENTRY_PATTERN = re.compile(r"[\s*-]*(?:\d+\. )?\[S?\d+\]")


@dataclass
class ParsedLine:
    text: str
    parts: list[str | Sentence]
    line_ending: str
    is_code: bool = False
    is_heading: bool = False


class DraftParser:
    def __init__(self) -> None:
        self._fence_tracker = CodeFenceTracker()
        self._uris_by_number: dict[str, str] = {}
        self._columns: list[str] = []
        self._previous_line = ""
        self._heading = ""
        self._previous_text = ""
        self._lead_ins: dict[int, str] = {}  # By the indent of a list item, or -1 for a paragraph.
        self._scales = frozenset[float]()
        self._is_source_list = False
        self._buffered_lines: list[
            ParsedLine
        ] = []  # A "Sources" heading, until the next line shows if a source list follows.

    def parse_lines(self, markdown: str) -> tuple[list[ParsedLine], list[Citation]]:
        """Return the parsed lines without the model's own source list, and the citations in that list."""
        segments = re.split(r"(\r\n|\r|\n)", markdown)
        self._uris_by_number |= parser.parse_source_list(segments[::2])
        lines: list[ParsedLine] = []
        listed_citations: list[Citation] = []
        for text, line_ending in zip(segments[::2], [*segments[1::2], ""], strict=True):
            if not text and not line_ending:
                continue
            is_entry = parser.LINK_DEFINITION_PATTERN.match(text) or (
                self._is_source_list and not _CITED_SENTENCE_PATTERN.search(text)
            )
            if self._fence_tracker.is_fenced(text):
                line = ParsedLine(text, [text], line_ending, is_code=True)
            elif is_entry and (uris := parser.extract_cited_uris(text)):
                listed_citations += [Citation(uri.partition("#page=")[0]) for uri in uris]
                self._buffered_lines = []
                continue
            elif self._is_source_list and (
                _LABEL_ENTRY_PATTERN.match(text) or (text.startswith("  ") and not self._buffered_lines)
            ):  # An entry without a URI, or an entry's further line.
                self._buffered_lines = []
                continue
            elif parser.SOURCES_HEADING_PATTERN.fullmatch(text):
                lines += self._buffered_lines
                self._is_source_list = True
                self._buffered_lines = [ParsedLine(text, [text], line_ending)]
                continue
            else:
                line = self._parse_prose(text, line_ending)
            if self._buffered_lines and not text.strip():
                self._buffered_lines.append(line)
                continue
            self._is_source_list = self._is_source_list and not text.strip()
            lines += [*self._buffered_lines, line]
            self._buffered_lines = []
        return lines, listed_citations

    def _parse_prose(self, text: str, line_ending: str) -> ParsedLine:
        if is_delimiter_row(text):
            self._columns = parser.split_cells(self._previous_line)
            return ParsedLine(text, [text], line_ending)
        if "|" not in text:
            self._columns = []
        parts = parser.parse_line(text, self._uris_by_number, self._columns)
        line_claims = [part for part in parts if isinstance(part, Sentence)]
        lead_in = self._track_lead_in(text, line_claims[-1].text) if line_claims else ""
        for claim in line_claims:
            claim.lead_in = lead_in
            self._scales |= find_declared_scales(claim.text)
            claim.context = text if self._columns else self._previous_line
            claim.heading, claim.previous_text, claim.scales = self._heading, self._previous_text, self._scales
            self._previous_text = claim.text or self._previous_text
        if text.lstrip().startswith("#"):
            self._heading = " ".join(claim.text for claim in line_claims)
        if any(claim.text for claim in line_claims):
            self._previous_line = text
        is_heading = text.lstrip().startswith("#") or (text.lstrip().startswith("|") and not self._columns)
        return ParsedLine(text, parts, line_ending, is_heading=is_heading)

    def _track_lead_in(self, line: str, last_sentence: str) -> str:
        """Return the lead-in of `line` if it is a list item, and record `last_sentence` if it introduces a list."""
        if not line.strip():
            return ""
        prefix = next(LINE_PREFIX_PATTERN.finditer(line))[0]
        depth = len(line) - len(line.lstrip()) if prefix.strip("#> \t") else -1
        self._lead_ins = {indent: text for indent, text in self._lead_ins.items() if indent < depth}
        lead_in = " ".join(self._lead_ins.values())
        if last_sentence.rstrip("*_ ").endswith((":", "：")):
            self._lead_ins[depth] = last_sentence
        return lead_in
