"""Detecting text whose font maps glyphs to the wrong characters."""

import re
import string

from babyagi.sources.parsers.pdf.elements import PdfWord

_MIN_CHAR_COUNT = 80
_MIN_VOWEL_SHARE = 0.24  # Of ASCII letters. Languages in the Latin script have 0.3 to 0.5.
_MAX_SYMBOL_SHARE = 0.25
_MAX_ACCENTED_SHARE = 0.5
_VOWELS = b"aeiouyAEIOUY"
_RARE_SYMBOLS = b"!\"#&'*+;<>?@[\\]^`{|}~"
_ACCENTED_LETTERS = bytes(range(0xC0, 0x100))
# A font that maps the elongation glyph to a letter gives runs that no Arabic word has.
_TRIPLED_ARABIC_LETTER = re.compile("([\u0621-\u063a\u0641-\u064a])\\1\\1")
_MIN_TRIPLED_LETTER_COUNT = 5


def is_implausible_text(text: str) -> bool:
    """Returns whether the characters of `text`, which has no spaces, are unlike those of any Latin-script language."""
    if len(text) < _MIN_CHAR_COUNT:
        return False
    data = text.encode("latin-1", "ignore")

    def count_chars(chars: bytes) -> int:
        return len(data) - len(data.translate(None, chars))

    letter_count = count_chars(string.ascii_letters.encode())
    return (
        (letter_count > 0.5 * len(text) and count_chars(_VOWELS) < _MIN_VOWEL_SHARE * letter_count)
        or count_chars(_RARE_SYMBOLS) > _MAX_SYMBOL_SHARE * len(text)
        or count_chars(_ACCENTED_LETTERS) > _MAX_ACCENTED_SHARE * len(text)
    )


def has_misdecoded_arabic(text: str) -> bool:
    return not text.isascii() and len(_TRIPLED_ARABIC_LETTER.findall(text)) >= _MIN_TRIPLED_LETTER_COUNT


def is_confirmed_by_ocr(words: list[PdfWord], ocr_words: list[PdfWord]) -> bool:
    """Returns whether the text layer's `words` have at least half of the character trigrams that OCR found."""
    text, ocr_text = ("".join(word.text for word in group).casefold() for group in (words, ocr_words))
    trigrams = [ocr_text[index : index + 3] for index in range(len(ocr_text) - 2)]
    return sum(trigram in text for trigram in trigrams) > len(trigrams) / 2
