"""Classification of a bracketed number in a draft: a citation marker, or text such as `a[0]` and `[1, 2]`."""

import re
from typing import Literal

SOURCE_WORD_REGEX = (
    r"sources?|src|refs?|references?|citations?|quellen?|fuentes?|fontes?|источники?|来源|來源|出典|参考|출처"
)
SENTENCE_END_PATTERN = re.compile(r"""[.!?…。！？؟।][*_"'”’»」)]{0,4}$""")
MAX_CONTEXT_CHARS = 200
# The expression that a subscript applies to: items, @row_count, grid[0], load(path). CJK prose has no spaces.
_SUBSCRIPTED_PATTERN = re.compile(
    r"(?<![\w@.])(?P<name>[@.]?[^\W\u2e80-\ud7ff]+(?:[.-]\w+)*)(?P<suffix>(?:\([^()]*\)|\[[^\[\]]*\])*)$"
    r"|(?<=[\u2e80-\ud7ff.])[A-Za-z_]\w*$",
)
_VALUE_PREFIX_PATTERN = re.compile(
    r"(?i)(?:[=:：∈→\[{]|\],|@\w+|\b(?:is|are|was|were|be|equals?|returns?|gives?|yields?|prints?|becomes?|in|of|to"
    r"|and|or|list|array|vector|set|range|interval|index|element|shape|value))[\s*_]*$"
)
_SOURCE_PREFIX_PATTERN = re.compile(rf"(?i)\b(?:{SOURCE_WORD_REGEX}|see|according to)[:：\s*_]*$")
_CLAUSE_END_PATTERN = re.compile(r"[\s*_]*(?:$|[.,;:!?)|\[【［。，；！？）])")
_MAX_UNLISTED_NUMBER = 99


def classify_marker(
    numbers: list[str], preceding_text: str, following_text: str, *, is_listed: bool
) -> Literal["citation", "text", "ambiguous"]:
    """Return what the bracketed `numbers` are. An "ambiguous" marker stays in the text, and its sentence is flagged.

    Args:
        numbers: The numbers between the brackets.
        preceding_text: The end of the line before the brackets.
        following_text: The start of the line after the brackets.
        is_listed: Whether the draft's own source list has each of `numbers`.
    """
    subscripted = _SUBSCRIPTED_PATTERN.search(preceding_text)
    if subscripted and not re.fullmatch(r"[\d.,-]+", subscripted[0]):
        is_word = subscripted[0].isalpha() and len(subscripted[0]) > 1
        if is_word and is_listed:
            return "citation"
        ends_sentence = re.match(r"(?:\[\d+\])*[.!?](?!\S)", following_text)
        return "ambiguous" if is_word and subscripted[0].istitle() and ends_sentence else "text"
    is_after_sentence = SENTENCE_END_PATTERN.search(preceding_text.rstrip()) and not re.fullmatch(
        r"\s*\d+\.\s*|.*\b(?:e\.g|i\.e)\.\s*", preceding_text
    )
    if is_after_sentence or _SOURCE_PREFIX_PATTERN.search(preceding_text):
        return "citation"
    is_value = _VALUE_PREFIX_PATTERN.search(preceding_text)
    if is_listed:
        return "text" if is_value and len(numbers) > 1 else "citation"
    is_alone = not re.search(r"[^\W\d]|\|", preceding_text)
    is_plausible = len(numbers) == 1 and int(numbers[0]) <= _MAX_UNLISTED_NUMBER and not (is_value or is_alone)
    return "citation" if is_plausible and _CLAUSE_END_PATTERN.match(following_text) else "text"
