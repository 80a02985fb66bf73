"""Writes a report's references as BibTeX."""

import re
import unicodedata
from collections import Counter
from urllib.parse import quote

from babyagi.errors import ExportError
from babyagi.export.formats import ExportedFile
from babyagi.export.labels import get_web_url, sanitize_text
from babyagi.reports import Reference, Report

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_"}
    # BibTeX counts escaped braces too, so an unmatched one would end the field.
    | {"{": r"\textbraceleft{}", "}": r"\textbraceright{}", "\\": r"\textbackslash{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
)


def write_report(report: Report) -> ExportedFile:
    """Write one entry per document, however many of its pages are cited. Computations are omitted."""
    documents: dict[str, list[Reference]] = {}
    for reference in report.references:
        if reference.address and not reference.derivation:
            documents.setdefault(reference.address.partition("#page=")[0], []).append(reference)
    if not documents:
        raise ExportError("The report cites no document, so there is nothing to write as BibTeX.")
    key_counts, entries = Counter[str](), []
    for uri, references in documents.items():
        key = _create_key(references[0])
        key_counts[key] += 1
        fields = _get_fields(uri, references)
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        suffix = f"-{key_counts[key]}" if key_counts[key] > 1 else ""
        entries.append(f"@{'article' if fields['journal'] else 'misc'}{{{key}{suffix},\n{lines}}}\n")
    return ExportedFile("\n".join(entries).encode())


def _get_fields(uri: str, references: list[Reference]) -> dict[str, str]:
    reference = references[0]
    is_article = bool(reference.doi and reference.authors and reference.publisher)
    authors = [_escape(name) for name in reference.authors]
    pages = [page for each in references if (page := each.address.partition("#page=")[2])]
    return {
        "author": " and ".join(f"{{{name}}}" if " and " in name.lower() else name for name in authors),
        "title": f"{{{_escape(reference.title or uri.removeprefix('file:'))}}}",
        "journal": _escape(reference.publisher) if is_article else "",
        "howpublished": "" if is_article else _escape(reference.publisher),
        "year": _get_year(reference),
        "doi": quote(reference.doi, safe="/:;()<>"),
        "url": get_web_url(uri),
        "note": _escape(f"Cited at page{'s' * (len(pages) > 1)} {', '.join(pages)}") if pages else "",
    }


def _create_key(reference: Reference) -> str:
    def get_words(text: str) -> list[str]:
        return re.findall(r"[a-z0-9]+", unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower())

    surname = get_words(reference.authors[0].partition(",")[0])[-1:] if reference.authors else []
    title_words = [word for word in get_words(reference.title) if len(word) > 3]
    parts = [*(surname or get_words(reference.publisher)[:1]), _get_year(reference), *title_words[:1]]
    return "".join(parts) or "source"


def _get_year(reference: Reference) -> str:
    return match[0] if (match := re.search(r"\b[0-9]{4}\b", reference.date)) else ""


def _escape(text: str) -> str:
    return " ".join(sanitize_text(text).split()).translate(_LATEX_ESCAPES)
