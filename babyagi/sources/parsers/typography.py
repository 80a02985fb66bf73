"""Plain-text forms of superscripts and subscripts that cannot be mistaken for digits of the preceding number."""

import re

_SUPERSCRIPT_CHARS = "0123456789+-−–=()"
_SUPERSCRIPTS = str.maketrans(_SUPERSCRIPT_CHARS, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾")
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_UNMARKED_SUPERSCRIPT = re.compile(r"st|nd|rd|th|er|e|re|ème|[ºªo]|TM|SM|\W+|\(\w{1,2}\).*|\[.*")
_MAX_EXPONENT_CHARS = 8


def format_superscript(text: str) -> str:
    """Returns digits as Unicode superscripts, ordinal suffixes and symbols unchanged, and other text after "^"."""
    content = text.strip()
    if not content.strip(_SUPERSCRIPT_CHARS + ", "):
        return text.translate(_SUPERSCRIPTS)
    if _UNMARKED_SUPERSCRIPT.fullmatch(content):
        return text
    return f" {text}" if len(content) > _MAX_EXPONENT_CHARS else text.replace(content, f"^{content}")


def format_subscript(text: str, preceding_text: str) -> str:
    """Converts digits only after a digit, so that a search for CO2 matches the formula."""
    return text.translate(_SUBSCRIPTS) if preceding_text[-1:].isdigit() else text
