"""Parsing of one line of a draft into claims and their citations."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from babyagi.citations.markdown import CODE_SPAN_REGEX, LINE_PREFIX_PATTERN, LOCAL_PATH_PATTERN
from babyagi.citations.markers import MAX_CONTEXT_CHARS, SENTENCE_END_PATTERN, SOURCE_WORD_REGEX, classify_marker
from babyagi.citations.quotations import QUOTATION_PATTERN
from babyagi.retrieval.tokenizer import split_sentences_with_spacing
from babyagi.sources.urls import add_default_scheme

_URI_START_REGEX = r"(?:https?://|(?<![\w/])file:(?=[\w/%.~])|(?<![\w./@])www\.(?=\w))"
_URI_CHAR_REGEX = r"""[^\s<>"`|\\()\[\]，。、；：！？（）【】［］「」“”\0\1]"""
_URI_REGEX = (
    r"(?<=[(<（])file:(?:(?!file:)[^()<>,;\n\0]){1,200}\.\w{2,5}(?:#page=[\d-]+)?(?=[)>）,;])"  # Unescaped spaces.
    rf"|{_URI_START_REGEX}(?:(?![,;]{_URI_START_REGEX}){_URI_CHAR_REGEX}|\\_|\({_URI_CHAR_REGEX}*\)(?<!\(\))(?<!//\))|\[\])+(?<![.,;:!?*'’])"
)
_PAGE_REGEX = r"(?:,?\s(?:pp?\.|pages?)\s?(?P<page>\d{1,5})(?:[-–]\d+)?(?=[)\];）]))?"
_LINK_TARGET_REGEX = (
    r"""\(\s*(?:<(?P<angled>[^<>]*)>|(?P<target>(?:[^\s()]|\([^\s()]*\))*))(?:\s+["'][^"']*["'])?\s*\)"""
)
_LABEL_REGEX = r"S\d{1,9}"
_LABEL_LIST_REGEX = rf"{_LABEL_REGEX}(?:(?:\s?[,;，、–-]\s?| and ){_LABEL_REGEX}){{0,30}}"
_TOKEN_PATTERN = re.compile(
    # A label in square brackets may have a prefix or a page: [Source: S3, p. 4].
    rf"(?P<tick>`)?[\[【［]{{1,2}}\^?(?:(?i:sources?|see):? )?(?P<labels>{_LABEL_LIST_REGEX})"
    r"(?:[,:]? (?:pp?\.|page) ?[\d–-]+)?"
    rf"[\]】］]{{1,2}}(?(tick)`)(?:\((?:https?://|file:|#)[^\s()]*\))?"
    rf"|\[=(?= ?[-(\d$€£]|\w+\()(?P<formula>[^\[\]]{{1,500}})\]|"
    rf"(?<=[(（])`(?P<ticked>{_URI_START_REGEX}[^`\s]+)`(?=[)）])|(?P<code>{CODE_SPAN_REGEX})"
    rf"|(?P<image>!?)\[(?P<label>(?:[^\[\]]|\[[^\[\]]{{0,300}}\]){{0,300}})\]{_LINK_TARGET_REGEX}"
    rf"|<(?P<enclosed>{_URI_START_REGEX}[^<>]{{1,2000}})>|(?P<bare>{_URI_REGEX}){_PAGE_REGEX}"
    r"|(?<!\\)[\[【［]\^?(?P<marks>[1-9]\d{0,2}(?:\s?[,;–-]\s?\d{1,3}){0,9})(?::?\d*†[^】\]]{0,80})?[\]】］]"
)
_HTML_IMAGE_PATTERN = re.compile(
    rf"(?P<code>{CODE_SPAN_REGEX})|(?i:</?(?:img|iframe|video|audio|source|embed)\b[^<>]*>)"
)
_HTML_LINK_PATTERN = re.compile(r"""<a\s[^<>]*?href=["']([^"'<>]+)["'][^<>]*>([^<>]*)</a>""")
# During parsing, each citation is replaced by a placeholder: \0, its index, \1.
_PLACEHOLDER_PATTERN = re.compile("\0(\\d+)\1")
_BRACKET_PATTERN = re.compile(
    r"(?<!\s)\s*([(\[（【［])((?=[^()\[\]（）【】［］]*\0)[^()\[\]（）【】［］]*)([)\]）】］])"
)
_FILLER_PATTERN = re.compile(
    rf"(?i)\b(?:{SOURCE_WORD_REGEX}|see|also|and|via|from|per|cf|link|url|here|und|et)\b|来源|[\W_]"
)
_STRONG_EMPHASIS_PATTERN = re.compile(r"\*\*(?=\S).{1,1000}?(?<=\S)\*\*")
_BARE_ANSWER_PATTERN = re.compile(r"(?i)\W*(?:yes|no)[.!][*_]*(?=\s)")
_CELL_DELIMITER_PATTERN = re.compile(r"((?<!\\)\|)")
_PRONOUN_PATTERN = re.compile(
    r"(?i)^\W*(?:(?:[\w-]+ ){1,4}?[\w-]+, )?(?:it|its|they|their|he|his|she|her|this|that|these|those|both|we|our|I|my"
    r"|the (?:company|firm|group|latter|former|study|authors?))\b"
)
_MAX_LABEL_RANGE = 10

SOURCES_HEADING_PATTERN = re.compile(
    rf"(?i)[\s#*_]*(?:\d+\.\s)?(?:{SOURCE_WORD_REGEX}|bibliography|works cited|footnotes|références|referencias"
    r"|参考(?:文献|资料|来源)|资料来源)(?: (?:used|cited|consulted|list))?[\s*_:：]*"
)
LINK_DEFINITION_PATTERN = re.compile(r"\s*\[[^\]]+\]:\s")
_NUMBERED_ENTRY_PATTERN = re.compile(r"[\s*-]*(?:\[\^?(\d{1,3})\]|(\d{1,3})[.)]\s)")


@dataclass
class Citation:
    """A URI, a passage label or a formula. All are empty for an unresolved marker such as [7]."""

    uri: str = ""
    page: int | None = None
    inline_text: str = ""  # The URI as written, if it is part of the sentence.
    label: str = ""
    formula: str = ""


@dataclass
class Sentence:
    """A sentence of prose or of a table cell, with its citation markup removed."""

    text: str
    citations: list[Citation]
    covering_citations: list[Citation] = field(default_factory=list)  # At the end of its paragraph or row.
    subject: str = ""  # For a table cell: the row label and the column name.
    row_label: str = ""  # For a table cell: the first cell of its row.
    context: str = ""  # For a citation without text: its row, or the previous line.
    trailing_space: str = ""
    heading: str = ""  # The title of its section.
    previous_text: str = ""  # The sentence before it, to which a pronoun may refer.
    lead_in: str = ""  # For a list item: the line that introduces the list and ends with a colon.
    scales: frozenset[float] = frozenset()  # Declared by earlier text, as in "All amounts are in millions".

    @property
    def opens_with_pronoun(self) -> bool:
        return bool(_PRONOUN_PATTERN.match(self.text))

    @property
    def antecedent(self) -> str:
        """The earlier text that may name the subject of this sentence."""
        return f"{self.lead_in} {self.previous_text if self.opens_with_pronoun else ''}".strip()


def extract_cited_uris(text: str) -> list[str]:
    """Return the distinct URIs that `text` cites, in order."""
    citations = (citation for line in text.splitlines() for citation in _replace_citations(line, {})[1])
    return list(dict.fromkeys(add_page_fragment(citation.uri, citation.page) for citation in citations if citation.uri))


def parse_citation(text: str) -> Citation:
    """Parse one citation: a label with or without brackets, a formula such as [=2*3], or a URI."""
    label = text.strip("[] ")
    if label.startswith("="):
        return Citation(formula=label[1:])
    return Citation(label=label) if re.fullmatch(_LABEL_REGEX, label) else _parse_citation(text.strip())


def add_page_fragment(uri: str, page: int | None) -> str:
    return f"{uri}#page={page}" if page else uri


def parse_source_list(lines: list[str]) -> dict[str, str]:
    """Map each reference number in the model's own source list to its URI."""
    uris_by_number = {}
    is_source_list = False
    for line in lines:
        is_source_list = is_source_list or bool(SOURCES_HEADING_PATTERN.fullmatch(line))
        if (
            (entry := _NUMBERED_ENTRY_PATTERN.match(line))
            and (is_source_list or entry[1])
            and (uris := extract_cited_uris(line))
        ):
            uris_by_number[entry[1] or entry[2]] = uris[0]
    return uris_by_number


def split_cells(line: str) -> list[str]:
    return [cell.strip() for cell in _CELL_DELIMITER_PATTERN.split(line.strip().strip("|"))[::2]]


def parse_line(line: str, uris_by_number: Mapping[str, str], columns: list[str]) -> list[str | Sentence]:
    """Split `line` into claims and literal Markdown. `columns` has the headers of the enclosing table, if any."""
    text, citations = _replace_citations(line, uris_by_number)
    if not columns and not text.lstrip().startswith("|"):
        prefix = text[: next(LINE_PREFIX_PATTERN.finditer(text)).end()]
        claims = list(_iter_claims(text[len(prefix) :], citations))
        for claim, previous_claim in pairwise(reversed(claims)):
            previous_claim.covering_citations = claim.citations or claim.covering_citations
        return [prefix, *claims]
    parts: list[str | Sentence] = []
    column_names = iter(columns)
    subject = next((cell for cell in split_cells(_PLACEHOLDER_PATTERN.sub("", text)) if not cell.isdigit()), "")
    for cell in filter(None, _CELL_DELIMITER_PATTERN.split(text if text.strip() else "")):
        column_name = next(column_names, "") if cell != "|" and (parts or cell.strip()) else ""
        if cell == "|" or not cell.strip() or (len(parts) < 2 and re.fullmatch(r"\s*#?\d{1,3}\.?\s*", cell)):
            parts.append(cell)
            continue
        parts.append(cell[: len(cell) - len(cell.lstrip())])
        for claim in _iter_claims(cell.lstrip(), citations):
            claim.subject = f"{subject}, {column_name}"
            claim.row_label = subject
            parts.append(claim)
    claims = [part for part in parts if isinstance(part, Sentence)]
    if claims and (claims[-1].citations or claims[0].citations or any(not claim.text for claim in claims)):
        for claim in claims:
            claim.covering_citations = citations
    return parts


def _parse_citation(uri: str, page: str | None = None, inline_text: str = "") -> Citation:
    uri, *pages = re.split(r"#page=(\d{1,5})[\d,–-]*$", add_default_scheme(uri.replace("\\_", "_")))
    page = pages[0] if pages else page
    return Citation(uri, int(page) if page else None, inline_text)


def _expand_label_list(text: str) -> Iterator[str]:
    for first, last in re.findall(r"S(\d+)(?:\s?[–-]\s?S(\d+))?", text):
        numbers = range(int(first), int(last or first) + 1)
        yield from (f"S{number}" for number in (numbers if 0 < len(numbers) <= _MAX_LABEL_RANGE else (first, last)))


def _replace_citations(line: str, uris_by_number: Mapping[str, str]) -> tuple[str, list[Citation]]:
    citations: list[Citation] = []
    citation_end = -1  # The end offset of the last label or marker. A marker that follows it directly is a citation.

    def add_placeholder(citation: Citation) -> str:
        citations.append(citation)
        return f"\0{len(citations) - 1}\1"

    def replace_token(match: re.Match[str]) -> str:
        nonlocal citation_end
        preceding_text = match.string[max(0, match.start() - MAX_CONTEXT_CHARS) : match.start()]
        following_text = match.string[match.end() : match.end() + MAX_CONTEXT_CHARS]
        is_answer_field = match[0].startswith("[") and re.search(r"(?<!\w)@\w+$", preceding_text)  # @site[S12]
        if match["code"] or (is_answer_field and match["label"] is None):
            return match[0]
        if match["labels"]:
            citation_end = match.end()
            return "".join(add_placeholder(Citation(label=label)) for label in _expand_label_list(match["labels"]))
        if match["formula"]:
            return add_placeholder(Citation(formula=match["formula"]))
        if match["marks"]:
            numbers = re.findall(r"\d+", match["marks"])
            is_listed = all(number in uris_by_number for number in numbers)
            kind = classify_marker(numbers, preceding_text, following_text, is_listed=is_listed)
            follows_citation = citation_end >= 0 and re.fullmatch(
                r",? ?", match.string[citation_end : match.start()][:3]
            )
            if kind != "citation" and not (follows_citation or re.search(r"[\^†【]", match[0])):
                return match[0] + (add_placeholder(Citation("")) if kind == "ambiguous" else "")
            citation_end = match.end()
            return "".join(
                add_placeholder(_parse_citation(uris_by_number[number]) if number in uris_by_number else Citation(""))
                for number in numbers
            )
        if match["label"] is None:
            uri = match["ticked"] or match["enclosed"] or match["bare"]
            is_standalone = (
                not preceding_text[-12:].strip(" |")
                or SENTENCE_END_PATTERN.search(preceding_text.rstrip())
                or preceding_text.rstrip().endswith("|")
            )
            return add_placeholder(
                _parse_citation(
                    uri, match["page"], "" if is_standalone and not following_text.strip()[:1].islower() else uri
                )
            )
        target = match["angled"] or match["target"] or ""
        label = match["label"]
        if (
            LOCAL_PATH_PATTERN.fullmatch(target)
            and not target.startswith("www.")
            and not re.search(_URI_START_REGEX, label)
        ):
            return match[0]
        if (
            re.fullmatch(r"[\d, ]+", label)
            and re.search(r"\w$", preceding_text)
            and not re.search(r"[:/\\&]|www", target)
        ):
            return match[0]  # A call such as handlers[0](x+1).
        label = _TOKEN_PATTERN.sub(lambda inner_match: inner_match["code"] or inner_match["label"] or "", label)
        if match["image"] or not re.match(_URI_START_REGEX, target):
            return label
        is_isolated_link = (
            preceding_text.endswith(("(", "（")) or SENTENCE_END_PATTERN.search(preceding_text.rstrip())
        ) and re.match(r"\s*(?:[),;）|]|$)", following_text)
        is_label_empty = not _FILLER_PATTERN.sub("", label).strip("0123456789")
        return ("" if is_isolated_link or is_label_empty else label) + add_placeholder(_parse_citation(target))

    def unwrap_bracket(bracket: re.Match[str]) -> str:
        placeholders = [match[0] for match in _PLACEHOLDER_PATTERN.finditer(bracket[2])]
        for index in _PLACEHOLDER_PATTERN.findall(bracket[2]):
            citations[int(index)].inline_text = ""
        remaining_text = re.sub(
            rf"(?i)[\s,;:，；]*(?:(?:{SOURCE_WORD_REGEX}|see)[:：]?\s*)?{_PLACEHOLDER_PATTERN.pattern}", "", bracket[2]
        ).strip(" ,;")
        bracket_text = (
            bracket[0][: bracket.start(2) - bracket.start()] + remaining_text + bracket[3]
            if _FILLER_PATTERN.sub("", remaining_text)
            else ""
        )
        return bracket_text + "".join(placeholders)

    line = _HTML_IMAGE_PATTERN.sub(lambda match: match["code"] or "", re.sub("[\0\1]", "", line))
    text = _TOKEN_PATTERN.sub(replace_token, _HTML_LINK_PATTERN.sub(r"[\2](\1)", line))
    # The \2 sentinel keeps _BRACKET_PATTERN from consuming the space after a list marker or cell delimiter.
    text = re.sub(r"(^[\s>*+-]*|\|\s*)(?=[(\[（【［])", "\\1\2", text)
    return _BRACKET_PATTERN.sub(unwrap_bracket, _BRACKET_PATTERN.sub(unwrap_bracket, text)).replace("\2", ""), citations


def _iter_claims(text: str, citations: list[Citation]) -> Iterator[Sentence]:
    segments = _PLACEHOLDER_PATTERN.split(text)
    plain_text = segments[0]
    citation_offsets: list[tuple[int, Citation]] = []
    for index, following_text in zip(segments[1::2], segments[2::2], strict=True):
        citation = citations[int(index)]
        if citation.inline_text:
            plain_text += citation.inline_text
        else:
            plain_text = (
                plain_text[: citation_offsets[-1][0]]
                if citation_offsets and not plain_text[citation_offsets[-1][0] :].strip(" ,;")
                else plain_text.rstrip()
            )
            if (
                SENTENCE_END_PATTERN.search(plain_text[-6:])
                and re.match(r"[.。](?!\S)", following_text)
                and plain_text[-1] in ".。"
            ):
                following_text = following_text[1:]
        citation_offsets.append((len(plain_text), citation))
        plain_text += following_text
    end_offsets = set()
    end = 0
    for sentence in split_sentences_with_spacing(plain_text):
        end_offsets.add((end := end + len(sentence)) - len(sentence) + len(sentence.rstrip()))
    for offset, _ in citation_offsets:
        if SENTENCE_END_PATTERN.search(plain_text[max(0, offset - 6) : offset]) and not re.match(
            r"\s*[a-z,;.]", plain_text[offset : offset + 9]
        ):
            end_offsets.add(offset)
    for span_match in (*QUOTATION_PATTERN.finditer(plain_text), *re.finditer(CODE_SPAN_REGEX, plain_text)):
        end_offsets -= set(range(span_match.start() + 1, span_match.end()))
    # A bare "Yes." and the start of an emphasized span are verified together with the sentence that follows.
    joined_offsets = {
        offset for match in _STRONG_EMPHASIS_PATTERN.finditer(plain_text) for offset in range(*match.span())[1:]
    }
    joined_offsets |= {answer.end()} if (answer := _BARE_ANSWER_PATTERN.match(plain_text)) else set()
    end_offsets -= joined_offsets - {offset + gap for offset, _ in citation_offsets for gap in (0, 1)}
    start = 0
    citation_offsets.reverse()
    for end in sorted({*end_offsets, len(plain_text.rstrip())}):
        claim_citations = []
        while citation_offsets and citation_offsets[-1][0] <= end:
            claim_citations.append(citation_offsets.pop()[1])
        trailing_space = re.compile(r"\s*").findall(plain_text[end : end + 80])[0]
        yield Sentence(plain_text[start:end], claim_citations, trailing_space=trailing_space)
        start = end + len(trailing_space)
