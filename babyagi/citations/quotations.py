"""Extraction of quotations, and normalization that ignores case, spacing and punctuation."""

import re
import unicodedata

QUOTATION_PATTERN = re.compile(
    r'(?<![0-9A-Za-z])"(?=\S)[^"]{1,600}(?<=\S)"|„[^„“”]{1,600}[“”]|“[^“”]{1,600}”|«[^«»]{1,600}»|「[^「」]{1,600}」'
)
_TITLE_PREFIX_PATTERN = re.compile(
    r"(?i)\b(?:(?:en)?titled?|called|named|headed|heading|headlined?|section|chapter|article|paper|book|report|study"
    r"|essay|song|single|album|film|episode|post|line|row|column)[:,]? $"
)
_MIN_WORD_COUNT = 4  # Shorter quoted strings are usually names or terms.
_MIN_IDEOGRAPH_COUNT = 8


def extract_quotations(text: str) -> list[str]:
    """Return the quoted passages of `text`, but not quoted names or titles."""
    quotations = (
        match[0][1:-1].strip()
        for match in QUOTATION_PATTERN.finditer(text)
        if not (_TITLE_PREFIX_PATTERN.search(text, max(0, match.start() - 30), match.start()) or _is_title(match[0]))
    )
    return [
        quotation
        for quotation in quotations
        if len(quotation.split()) >= _MIN_WORD_COUNT
        or len(re.findall("[\u3041-\u9fff]", quotation)) >= _MIN_IDEOGRAPH_COUNT
    ]


def _is_title(text: str) -> bool:
    long_words = re.findall(r"[^\W\d_]{4,}", text)
    return 3 * sum(word[0].isupper() for word in long_words[1:]) > 2 * len(long_words[1:])


def normalize_text(text: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", text).casefold())


def split_verbatim_parts(quotation: str) -> list[str]:
    """Return the normalized segments of `quotation` between its ellipses and bracketed insertions."""
    return [
        normalized_part
        for part in re.split(r"\[[^\[\]]*\]|…|\. ?\. ?\.", quotation)
        if (normalized_part := normalize_text(part))
    ]
