"""Finds the characters that no installed font can draw in a PDF."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

import regex
import typst

from babyagi.errors import ExportError

MAX_MISSING_LETTER_RATIO = 0.1
FONT_ADVICE = (
    "Install one (on Debian or Ubuntu: apt install fonts-noto-core fonts-noto-cjk fonts-noto-color-emoji), "
    "or save as .docx or .html, which use the reader's fonts."
)


def find_missing_characters(text: str, fonts: typst.Fonts) -> set[str]:
    """Return the characters of `text` that none of `fonts` has.

    Typst draws a box for these, but reports each as an error when it writes PDF/A.
    """
    characters = " ".join(
        sorted(set(regex.findall(r"[^\x00-\x7f\p{Cf}\p{Z}\p{Cn}\p{Co}\p{Variation_Selector}]", text)))
    )
    missing = set(regex.findall(r"[\p{Cn}\p{Co}]", text))
    try:
        typst.compile(b"#sys.inputs.text", font_paths=fonts, sys_inputs={"text": characters}, pdf_standards=["a-2b"])
    except typst.TypstError as error:
        quoted_text = "".join(re.findall(r'the text `"(.*?)"` could not be displayed', error.diagnostic))
        missing.update(re.sub(r"\\u\{(\w+)\}", lambda match: chr(int(match[1], 16)), quoted_text).replace(" ", ""))
    return missing


def describe_missing_characters(characters: Collection[str]) -> str:
    letters = [character for character in sorted(characters) if character.isalpha()]
    scripts = Counter(unicodedata.name(letter, "unnamed").split()[0] for letter in letters)
    names = [name if name == "CJK" else name.title() for name, _ in scripts.most_common(5)]
    subject = f"{', '.join(names)} text" if names else f"the symbol U+{ord(min(characters)):04X}"
    return f"This machine has no font for {subject}"


def check_font_coverage(text: str, missing_characters: Collection[str]) -> None:
    """Raise ExportError if over MAX_MISSING_LETTER_RATIO of the letters of `text` are in `missing_characters`."""
    letters = list(filter(str.isalpha, text))
    if sum(letter in missing_characters for letter in letters) > MAX_MISSING_LETTER_RATIO * len(letters):
        raise ExportError(f"{describe_missing_characters(missing_characters)}, which the PDF needs. {FONT_ADVICE}")
