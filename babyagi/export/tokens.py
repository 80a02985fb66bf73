"""Parses a report's Markdown into tokens, with raw HTML as text and each citation tied to its claim."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from babyagi.export.labels import sanitize_text
from babyagi.reports import SUBSCRIPT_REGEX, Report

# Inline tokens have no source positions, so a claim's index is inserted into its marks: "[1]" -> "[1\x017\x01]".
_CLAIM_TAG = re.compile(r"\x01\d+\x01")
_CITATION = re.compile(r"\[([0-9]{1,5})\](?!\()")
_SUBSCRIPT = re.compile(SUBSCRIPT_REGEX)
_MAX_SUBSCRIPT_CHARS = 200
_MARK = re.compile(
    r"\[(?P<number>[0-9]{1,5})(?:\x01(?P<claim>\d+)\x01)?\]"
    r"|\[(?P<warning>unverified|not supported by source|not (?:in|supported by) source: (?:\\.|[^\]\\]){1,600})\]"
    r"|<br ?/?>"
)


def parse_report(report: Report) -> list[Token]:
    """Return the tokens of `report.body`.

    The `meta` of a "citation" token has "reference", and "claim" and "claim_index", which may be None. A "warning"
    token holds the text of a mark such as [unverified].
    """
    references = {reference.number: reference for reference in report.references}

    def parse_mark(state: StateInline, silent: bool) -> bool:
        match = _MARK.match(state.src, state.pos, state.posMax)
        # markdown-it passes silent=True only to measure a link label, which may contain brackets.
        if silent or not match or (match["number"] and (int(match["number"]) not in references or state.linkLevel)):
            return False
        if match["number"]:
            subscripts = _SUBSCRIPT.finditer(state.src, max(0, state.pos - _MAX_SUBSCRIPT_CHARS), match.end())
            if any(subscript.end() == match.end() for subscript in subscripts):
                return False
            index = int(match["claim"]) if match["claim"] else None
            state.push("citation", "", 0).meta = {
                "reference": references[int(match["number"])],
                "claim": None if index is None else report.claims[index],
                "claim_index": index,
            }
        elif match["warning"]:
            state.push("warning", "", 0).content = re.sub(r"\\(.)", r"\1", match["warning"])
        else:
            state.push("hardbreak", "br", 0)
        state.pos = match.end()
        return True

    parser = MarkdownIt("js-default", {"maxNesting": 20})
    parser.inline.ruler.after("link", "mark", parse_mark)
    tokens = parser.parse(_tag_citations(report))
    _clean_tokens(tokens)
    return tokens


def get_image_name(token: Token) -> str:
    """Return the key in `Report.images` that the image `token` refers to."""
    return unquote(str(token.attrs["src"])).removeprefix("./")


def _tag_citations(report: Report) -> str:
    parts, position = [], 0
    for index, claim in sorted(enumerate(report.claims), key=lambda item: item[1].start):
        start = max(claim.start, position)
        if start < claim.end:
            parts.append(sanitize_text(report.body[position:start]))
            parts.append(_CITATION.sub(f"[\\1\x01{index}\x01]", sanitize_text(report.body[start : claim.end])))
            position = claim.end
    return "".join(parts) + sanitize_text(report.body[position:])


def _clean_tokens(tokens: Sequence[Token]) -> None:
    """Remove the tags of marks that were not citations, as in code, and characters decoded from entities."""
    for token in tokens:
        token.content = sanitize_text(_CLAIM_TAG.sub("", token.content))
        _clean_tokens(token.children or [])
