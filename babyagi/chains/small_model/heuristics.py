"""Regular-expression and term-overlap heuristics for classifying objectives, tasks and answers."""

import re

from babyagi.retrieval.tokenizer import extract_query_terms, extract_terms

NOT_FOUND_MESSAGE = "The answer was not found in the sources."
EQUIVALENCE_THRESHOLD = 0.9  # The term overlap at or above which two texts are equivalent.

_QUESTION_PATTERN = re.compile(r"(?i)[?？؟]|^\W*(?:\w+ )?(?:who|whom|whose|what|which|when|where|why|how)\b")
_EXPLANATION_PATTERN = re.compile(r"(?i)why\b|how (?:do|does|can|should|to)\b")
_FULL_READ_PATTERN = re.compile(
    r"(?i)\b(?:summari[sz]e|summary|sum up|tl;?dr|(?:main|key) (?:points|ideas)|(?:list|extract) (?:all|every)"
    r"|what(?: is|'s| are) th\w+ \w+ about|zusammenfass\w+|fasse|résume[rz]?|resum[ei]r?)\b|总结|概括|摘要|要約"
)
_WRITING_PATTERN = re.compile(
    r"(?i)^\W*(?:(?:please|now|can you|could you|help me) )*"
    r"(?:write|draft|compose|create|make|plan|design|brainstorm|rewrite|shorten|translate)\b"
    r"(?!.{0,30}\b(?:report|comparison|overview|survey) (?:on|of|about)\b)"  # These need research.
    r"|^请?(?:帮我)?(?:写|起草)"
)
_BACK_REFERENCE_PATTERN = re.compile(
    r"(?i)\b(?:he|she|him|his|her|it|its|they|them|their|these|those|this)\b|[他她它]"
    r"|(?<!are )(?<!were )(?<!have )\beach\b(?! (?:an?|other)\b)"  # Excludes "bees are each a clone".
    r"|\b(?:is|was|did|does|has|of|in|at|to|for|from|by|\w+ed) that\b(?! (?:the|a)\b)"
)
_PLURAL_PRONOUNS = {"each", "they", "them", "their", "these", "those"}
_MAX_PREFIX_WORDS = 3  # With more content words before it, a pronoun probably has a local antecedent.
_PROPER_NOUN_PATTERN = re.compile(r"(?<=\s)[A-Z]\w+")
_SUPERLATIVE_PATTERN = re.compile(
    r"(?i)\bthe ((?:most|least) [\w-]+|best|worst|cheapest|(?:high|low|larg|small|fast)est)\b"
)
_REFUSAL_PATTERN = re.compile(
    r"(?i)\b(?:(?:text|passage|source)s? (?:do(?:es)? not|do(?:es)?n't)|not (?:mentioned|provided|specified|stated)"
    r"|no information|I (?:do not|don't|cannot|can't))\b"
)


def is_question(text: str) -> bool:
    return bool(_QUESTION_PATTERN.search(text))


def is_explanation_request(question: str) -> bool:
    return bool(_EXPLANATION_PATTERN.match(question))


def is_full_read_request(text: str) -> bool:
    """Return whether `text` asks for a summary or an exhaustive list, for which a search would miss content."""
    return bool(_FULL_READ_PATTERN.search(text))


def is_writing_request(text: str) -> bool:
    return bool(_WRITING_PATTERN.search(text))


def extract_proper_nouns(text: str) -> list[str]:
    return _PROPER_NOUN_PATTERN.findall(text)


def has_back_reference(text: str, previous_text: str) -> bool:
    """Return whether `text` has a pronoun whose antecedent is in `previous_text` rather than in `text` itself."""
    if not (pronoun_match := _BACK_REFERENCE_PATTERN.search(text)):
        return False
    prefix = text[: pronoun_match.start()]
    return len(find_new_words(prefix, previous_text)) <= _MAX_PREFIX_WORDS and all(
        proper_noun in previous_text for proper_noun in extract_proper_nouns(prefix)
    )


def has_plural_back_reference(question: str) -> bool:
    """Return whether the first back-reference in `question` is plural."""
    pronoun_match = _BACK_REFERENCE_PATTERN.search(question)
    return pronoun_match is not None and pronoun_match[0].lower() in _PLURAL_PRONOUNS


def extract_superlatives(text: str) -> list[str]:
    return _SUPERLATIVE_PATTERN.findall(text)


def is_refusal(answer: str) -> bool:
    return bool(_REFUSAL_PATTERN.search(answer))


def compute_term_overlap(text: str, other_text: str) -> float:
    """Return the weighted fraction of the content terms of `text` that occur in `other_text`."""
    term_weights = extract_query_terms(text)
    known_terms = set(extract_terms(other_text))
    return sum(weight for term, weight in term_weights.items() if term in known_terms) / (
        sum(term_weights.values()) or 1
    )


def find_new_words(text: str, known_text: str) -> list[str]:
    """Return the content words of `text` that do not occur in `known_text`."""
    known_terms = set(
        extract_terms(f"{known_text} 0")
    )  # The tokenizer keeps a stop word that stands alone, so "0" is appended.
    words = dict.fromkeys(re.findall(r"\w+(?:,\d{3}\b)*", text))  # 6,400 is one term.
    return [word for word in words if not known_terms.issuperset(extract_query_terms(f"{word} 0"))]
