"""File names in a user's request, and default names for exported files."""

import re
from pathlib import PurePath
from unicodedata import category

from babyagi.export.formats import FormatName
from babyagi.reports import Report

MAX_STEM_CHARS = 60
_SUFFIX = r"\.(?:md|markdown|txt|html?|docx?|pdf|xlsx?|csv|tsv|json|bib|pptx?|od[tsp]|rtf|epub|ya?ml|xml|tex|parquet)"
_NAME = rf"""(?:["'`“][^"'`“”\n]{{1,200}}{_SUFFIX}["'`”]|(?:[A-Z]:)?[\w./\\~-]{{1,200}}{_SUFFIX}(?![\w/]|\.\w))"""
_WORD = r"[^\s.]+ "  # Excludes file names: "Write about a.csv to b.csv" names no output.
_VERBS = "save|write|export|store|put|output|deliver|download"
_OTHER_VERBS = "give|list|make|create|produce|return|compile|provide|send|prepare|build|extract|collect"
# After one of these words, a name is an example or the output of something other than this run.
_CLAUSE_END = r"\b(?:same|such|well|known|script|program|function|how)\b|[.!?] "
_REQUEST = re.compile(
    rf"(?<!how to )(?<!\bI )\b(?:(?:{_VERBS}) (?:{_WORD}){{0,4}}?(?:as|to|into)"
    rf"|(?:save|put|store) (?:{_WORD}){{0,3}}?in"
    rf"|(?:{_VERBS}|{_OTHER_VERBS})\b(?:(?!{_CLAUSE_END})[^\n]){{0,200}}?\bas)"
    rf" (?:(?:an? |the )?(?:\w+ )?(?:file|document) (?:named |called )?)?"
    rf"(?P<names>{_NAME}(?:(?:,| and|, and)(?: as)? {_NAME})*)",
    re.IGNORECASE,
)
_FILLER_WORDS = {
    *("please", "now", "also", "just", "and", "then", "too", "can", "could", "you", "thanks", "instead", "again"),
    *("it", "this", "that", "the", "report", "table", "result", "results", "memo", "answer", "a", "copy", "of", "me"),
    *("as", "to", "into", "in", "file", "document", "named", "called", "an", "word", "excel", "pdf", "csv", "give"),
    *_VERBS.split("|"),
}


def find_requested_names(request: str) -> list[str]:
    """Return the file names that the English `request` asks to save to, as in "Save it as memo.docx"."""
    names = [name for match in _REQUEST.finditer(request) for name in re.findall(_NAME, match["names"], re.IGNORECASE)]
    return list(dict.fromkeys(name.strip("\"'`“”") for name in names))


def is_save_request(request: str) -> bool:
    """Return whether `request` asks for files and for nothing else."""
    other_words = re.findall(r"\w+", re.sub(_NAME, "", request, flags=re.IGNORECASE).lower())
    return bool(find_requested_names(request)) and _FILLER_WORDS.issuperset(other_words)


def remove_save_request(request: str) -> str:
    """Return `request` without a last sentence that only asks for files."""
    *sentences, last_sentence = re.split(r"(?<=[.!?] )|(?=,? and save )", request.strip())
    return "".join(sentences).rstrip(", ") if sentences and is_save_request(last_sentence) else request


def create_file_name(report: Report, format_name: FormatName) -> str:
    """Return the name that the report's objective or question asks for, or else one made of its first words."""
    names = [PurePath(name.replace("\\", "/")) for name in find_requested_names(report.question or report.objective)]
    names.sort(key=lambda name: name.suffix.lower() != f".{format_name}")
    words = "".join(
        each if each.isalnum() or category(each)[0] == "M" else " " for each in report.title.lower()
    ).split()
    slug = "-".join(words)
    if len(slug) > MAX_STEM_CHARS:
        slug = slug[: MAX_STEM_CHARS + 1].rpartition("-")[0] or slug[:MAX_STEM_CHARS]
    version_suffix = f"-v{report.version}" if report.version > 1 and not (names and report.question) else ""
    return f"{names[0].stem if names else slug or 'report'}{version_suffix}.{format_name}"
