"""Telling a title that an author wrote from one that software generated."""

import re

_LETTERS = re.compile(r"[^\W\d_]{2,}")
_GENERATED_TITLE = re.compile(
    r"^(?:untitled|unknown|(?:powerpoint )?presentation|(?:untitled |word )?document|slide|sheet|title|layout|book"
    r"|print|pdf|html)\W*\d*$"
    r"|^microsoft (?:word|excel|powerpoint|visio) - "
    r"|\.(?:docx?|xlsx?|pptx?|od[tsp]|rtf|pdf|html?|txt|indd|dvi|tex|qx[dp])$|\\"
    r"|^(?a:[\w.-]*(?:_|\d{5})[\w.-]*)$",
    re.IGNORECASE,
)


def is_descriptive_title(title: str) -> bool:
    """Returns False for a placeholder, a file name or an identifier such as 0001193125-22-185257."""
    return bool(_LETTERS.search(title)) and not _GENERATED_TITLE.search(title)
