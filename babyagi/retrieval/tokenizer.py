"""Language-independent tokenization, stemming and sentence splitting, without language detection."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain
from operator import add
from typing import NamedTuple

import Stemmer

TOKENIZER_VERSION = 3  # Increment when `extract_terms` changes, to rebuild stored indexes.

_IDEOGRAPH_RANGES = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Thai, Lao, Burmese, Khmer, Japanese kana and Korean (whose particles are joined to its words).
_UNSPACED_SCRIPT_RANGES = (
    _IDEOGRAPH_RANGES + "\u0e01-\u0eff\u1000-\u1049\u1050-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc\uac00-\ud7a3"
)
_INDIC_RANGES = "\u0900-\u0963\u0966-\u0dff"  # The word class of `re` does not match their vowel signs.
_UNSPACED_RUN_PATTERN = re.compile(f"([{_UNSPACED_SCRIPT_RANGES}]+)")
_IDEOGRAPH_PATTERN = re.compile(f"[{_IDEOGRAPH_RANGES}]")
_WORD_PATTERN = re.compile(rf"[\w{_INDIC_RANGES}]+")
_SUPERSCRIPT_PATTERN = re.compile(r"[⁰¹²³⁴-⁹](?:(?<=\d.)|(?<=\w{3}.))[⁰¹²³⁴-⁹]*")
_ACCENT_PATTERN = re.compile("[\u00ad\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u200b-\u200d]")
_ASCII_FOLDING_TABLE = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_THOUSANDS_SEPARATOR_PATTERN = re.compile(r",(?<=\d,)(?=\d{3}\b)")
IDENTIFIER_PATTERN = re.compile(r"\b[A-Za-z\d]++(?:_[A-Za-z\d]++)+")
# The Snowball algorithm for each script that has one dominant language, by the first word of a letter's Unicode name.
_STEMMER_BY_SCRIPT = {
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "TAMIL": "tamil",
}
# The Latin script does not identify a language. These are common English, German, Romance and Finnish suffixes.
_SUFFIX_PATTERN = re.compile("(?<=...)[aeiouy]*(?:ern|e[rnm]|ssa|sta|lla|lle|lta|ksi)?(?:ing|ed|ly){0,2}s?$")
_DOUBLE_LETTER_PATTERN = re.compile(r"(?<=..)(.)\1$")
_STEM_PREFIX_CHARS = 5
_SHORT_PREFIX_CHARS = 4
_STEMMING_PASS_COUNT = 4  # A name's own ending can look like an inflection, so its forms converge only after several.
_MAX_WORD_CHARS = 40
_BIGRAM_WEIGHT = 0.6  # Below 1, because some character bigrams span a word boundary.
# Question words are rare in documents, so they would get a high IDF. IDF already discounts common words.
_STOP_WORDS_TEXT = (
    "what which who whom whose when where why how many much is are was were do does did the a an of in on to for and "
    "or by with its that this be about s welche wer wann wo warum wie quel quelle qui quand combien pourquoi "
    "cual cuando donde cuanto что кто какои какая какие когда где почему как сколько "
    "какое какого каком какую каких каким каков какова чем кем кого чего "
    "ποιοσ ποια ποιο ποιοι ποιεσ ποιον ποιου ποιουσ ποιων τι ποτε πωσ γιατι ποσο ποσα ποσοι ποσεσ ποσουσ "
    "ما ماذا متى اين كيف لماذا كم هل هو هي اي क्या कौन किस किसने किसे किसके किन कब कहाँ कहां क्यों कैसे कितने कितनी कितना"
)
_STOP_WORDS = frozenset(_STOP_WORDS_TEXT.split())
_UNSPACED_STOP_WORD_PATTERN = re.compile(
    "为什么|什么|哪[个些里]?|谁|多少|如何|吗|อะไร|ใคร|ที่ไหน|เมื่อไห?ร่?|เท่าไห?ร่?|อย่างไร|ทําไม|ไหน|ใด|กี่"
)

_SENTENCE_END_PATTERN = re.compile(
    r"""[.!?…؟।։።]["'”’»)\]]{0,3}(?:\[\w{1,3}\]){0,5}\s+|[。！？]["”’」』）]{0,3}\s*|\n\s*"""
)
_ABBREVIATION_PATTERN = re.compile(
    r"(?:\b(?:[^\W\d]|Mrs?|Ms|Dr|Prof|St|Jr|No|Nr|Fig|Art|vs|ca|cf|bzw|approx)|^\d{1,2})\Z"
)


def extract_terms(text: str) -> list[str]:
    """Return the index terms of `text`. Inflections of a word share a term, and closer forms share more."""
    terms: list[str] = []
    for index, segment in enumerate(_split_by_script(text)):
        if index % 2:
            terms += map(add, segment, segment[1:], strict=False)
            terms += _IDEOGRAPH_PATTERN.findall(segment) if len(segment) > 1 else [segment]
        else:
            terms += chain.from_iterable(map(_get_stems, _WORD_PATTERN.findall(segment)))
    return terms + _extract_identifiers(text)


def _extract_identifiers(text: str) -> list[str]:
    """Return a term for each name such as work_mem, which distinguishes it from autovacuum_work_mem."""
    names = IDENTIFIER_PATTERN.findall(text) if "_" in text else ()
    return [name.replace("_", "").lower()[:_MAX_WORD_CHARS] for name in names]


def extract_query_terms(query: str) -> dict[str, float]:
    """Return the terms of `query` without stop words, each weighted by the fraction of a word that it represents."""
    weights: dict[str, float] = {}
    for index, segment in enumerate(_split_by_script(query)):
        if index % 2:
            weights |= {
                term: _BIGRAM_WEIGHT if len(term) > 1 else 0.0
                for term in extract_terms(_UNSPACED_STOP_WORD_PATTERN.sub(" ", segment))
            }
        else:
            stem_groups = [_get_stems(word) for word in _WORD_PATTERN.findall(segment) if word not in _STOP_WORDS]
            weights |= {term: 1 / len(word) for word in stem_groups for term in word}
    weights |= dict.fromkeys(_extract_identifiers(query), 0.0)
    return weights or dict.fromkeys(extract_terms(query), 1.0)


def compute_script_factor(text: str) -> float:
    """Return how many times more bytes `text` takes than English of the same content, as 2 for Greek and 3 for Thai."""
    return len(text.encode(errors="replace")) / (len(text) + 2 * len(_IDEOGRAPH_PATTERN.findall(text))) if text else 1


class Word(NamedTuple):
    text: str  # As written.
    folded: str  # Without case and accents.
    stem: str
    is_stop_word: bool


def split_words(text: str) -> list[Word]:
    """Return the words of `text` in order. In a script without spaces, each pair of characters counts as a word."""
    words: list[Word] = []
    unaccented = _ACCENT_PATTERN.sub("", unicodedata.normalize("NFKC", _separate_superscripts(text))).replace("_", " ")
    for index, segment in enumerate(_UNSPACED_RUN_PATTERN.split(unaccented)):
        is_paired = index % 2 and len(segment) > 1
        words += map(
            _make_word, map(add, segment, segment[1:], strict=False) if is_paired else _WORD_PATTERN.findall(segment)
        )
    return words


@lru_cache(maxsize=50_000)
def _make_word(text: str) -> Word:
    folded = "".join(_split_by_script(text))
    stem = folded
    for _ in range(_STEMMING_PASS_COUNT):
        stem = _get_stems(stem)[0]
    return Word(text, folded, stem, len(folded) < 2 or folded in _STOP_WORDS)


def _separate_superscripts(text: str) -> str:
    """Normalization would otherwise join a footnote marker to the preceding word or number. Units such as m² stay."""
    return _SUPERSCRIPT_PATTERN.sub(r" \g<0>", text)


def _split_by_script(text: str) -> list[str]:
    """Fold case and accents, and split into segments. Those at odd indexes are in a script without spaces."""
    if not text.isascii():
        text = unicodedata.normalize(
            "NFC", _ACCENT_PATTERN.sub("", unicodedata.normalize("NFKD", _separate_superscripts(text)))
        )
    text = _THOUSANDS_SEPARATOR_PATTERN.sub("", text.casefold()).replace("_", " ")
    return [text] if text.isascii() else _UNSPACED_RUN_PATTERN.split(text)


@lru_cache(maxsize=50_000)
def _get_stems(word: str) -> tuple[str, ...]:
    if len(word) > _MAX_WORD_CHARS or any(map(str.isdigit, word)):
        return (word[:_MAX_WORD_CHARS],)
    if algorithm := _STEMMER_BY_SCRIPT.get(unicodedata.name(word[0], "").partition(" ")[0] if word else ""):
        stem = Stemmer.Stemmer(algorithm, 0).stemWord(word) or word  # An instance is not thread-safe.
        return tuple(dict.fromkeys([stem, stem[:_STEM_PREFIX_CHARS], stem[:_SHORT_PREFIX_CHARS]]))
    stem = word.translate(_ASCII_FOLDING_TABLE)
    stem = _DOUBLE_LETTER_PATTERN.sub(r"\1", _SUFFIX_PATTERN.sub("", stem, count=1))
    stem = stem.removesuffix("s") if len(stem) > 3 else stem  # Gives "Haus" and "Häuser" the same stem.
    if len(stem) == _STEM_PREFIX_CHARS and stem.endswith(("an", "in", "on", "un")):  # Perhaps a short Finnish genitive.
        return stem, stem[:-2]
    return (stem, stem[:_STEM_PREFIX_CHARS]) if len(stem) > _STEM_PREFIX_CHARS else (stem,)


def split_sentences(text: str) -> list[str]:
    """Return the stripped sentences of `text`. A newline also ends a sentence."""
    return [
        stripped_sentence for sentence in split_sentences_with_spacing(text) if (stripped_sentence := sentence.strip())
    ]


def split_sentences_with_spacing(text: str) -> list[str]:
    """Return the sentences with their trailing whitespace, so that their concatenation equals `text`."""
    sentences = []
    start = 0
    for match in _SENTENCE_END_PATTERN.finditer(text):
        punctuation_index, end_index = match.span()
        if text[punctuation_index] == "." and "\n" not in match[0]:
            preceding_text = text[max(start, punctuation_index - 8) : punctuation_index]
            if text[end_index : end_index + 1].islower() or _ABBREVIATION_PATTERN.search(preceding_text):
                continue
        sentences.append(text[start:end_index])
        start = end_index
    return [*sentences, text[start:]] if start < len(text) else sentences
