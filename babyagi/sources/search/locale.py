"""The language and region of a search."""

import re
from functools import cache
from typing import Any, NamedTuple

MIN_CONFIDENCE = 0.5
_LANGUAGE_COUNTRY_PAIRS = (
    "ar-sa bg-bg ca-es cs-cz da-dk de-de el-gr en-us es-es et-ee fi-fi fr-fr he-il hi-in hr-hr hu-hu id-id it-it ja-jp "
    "ko-kr lt-lt lv-lv ms-my nl-nl no-no pl-pl pt-br ro-ro ru-ru sk-sk sl-si sv-se th-th tr-tr uk-ua vi-vn zh-cn"
)
COUNTRY_BY_LANGUAGE = {pair[:2]: pair[3:] for pair in _LANGUAGE_COUNTRY_PAIRS.split()}
_ENGLISH_WORD_PATTERN = re.compile(r"\b(?:the|and|what|which|who|how|does|with|from)\b", re.IGNORECASE)


class Locale(NamedTuple):
    language: str  # ISO 639-1.
    country: str  # ISO 3166-1 in lower case, or "".


ENGLISH_LOCALE = Locale("en", "us")


def parse_locale(text: str) -> Locale:
    """Parse "de-at", or "de" for the language's default country."""
    language, _, country = text.partition("-")
    return Locale(language, country or COUNTRY_BY_LANGUAGE.get(language, ""))


def detect_locale(text: str) -> Locale:
    """Return the locale of the language of `text`, or English if that is uncertain. Blocks."""
    if text.isascii() and _ENGLISH_WORD_PATTERN.search(text):  # Avoids loading the model, which takes a second.
        return ENGLISH_LOCALE
    language, confidence = _load_identifier().classify(text)
    return parse_locale(language) if confidence >= MIN_CONFIDENCE and len(language) == 2 else ENGLISH_LOCALE


@cache
def _load_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # type: ignore[import-untyped]

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
