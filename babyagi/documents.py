"""The parsed form of a web page or file. Field names are stored in journals, so new fields need defaults."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

FILE_SCHEME = "file:"


class Heading(NamedTuple):
    """A section heading. Level 1 is the outermost."""

    level: int
    title: str


@dataclass(frozen=True)
class Passage:
    """A self-contained chunk: a few sentences, one card, or table rows under their caption and header.

    Attributes:
        text: The content. A table row is one line, with its cells separated by " | ".
        heading: The titles of the innermost enclosing sections, joined by " > ".
        page: The one-based page or slide number, if the format has pages.
        is_ocr: Whether OCR produced `text`.
        opening_headings: The headings of the sections that start at this passage, outermost first.
        repeated_chars: The length of the prefix of `text` that repeats an earlier passage, such as a table header.
        separator: The whitespace between the previous passage and this one in the source.
    """

    text: str
    heading: str = ""
    page: int | None = None
    is_ocr: bool = False
    opening_headings: tuple[Heading, ...] = ()
    repeated_chars: int = 0
    separator: str = "\n"

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        headings = tuple(Heading(*heading) for heading in fields.get("opening_headings", ()))
        return cls(**{**fields, "opening_headings": headings})


@dataclass(frozen=True)
class Section:
    """An outline entry. `passage_indexes` covers the section and its subsections."""

    level: int
    title: str
    page: int | None
    passage_indexes: range


@dataclass(frozen=True)
class Document:
    """A parsed source.

    Attributes:
        address: A URL, or `file:NAME` without whitespace.
        date: The publication date in ISO 8601, as precise as the source gives it.
        gaps: Descriptions of content that was skipped, such as "pages 4-6: damaged".
        image: For an image, the SHA-256 of its bytes.
        pdf_digest: For a PDF, the SHA-256 of its bytes.
        authors: For a paper, its authors' names.
        doi: For a paper, its DOI without a URL prefix.
        is_partial: Whether a timeout or crash cut parsing short. Such a document must not be reused by other runs.
        creation_date: For a PDF, the date in its metadata. It is not shown, but a date range falls back to it.
    """

    address: str
    passages: list[Passage]
    title: str = ""
    publisher: str = ""
    date: str = ""
    links: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    image: str = ""
    pdf_digest: str = ""
    is_partial: bool = False
    authors: list[str] = field(default_factory=list)
    doi: str = ""
    creation_date: str = ""

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**{**fields, "passages": [Passage.from_dict(passage) for passage in fields["passages"]]})

    @property
    def label(self) -> str:
        """The title, or the file name of an untitled file."""
        is_file = self.address.startswith(FILE_SCHEME)
        return self.title or (unquote(self.address.removeprefix(FILE_SCHEME)) if is_file else "")

    def get_outline(self) -> list[Section]:
        """Returns every section in document order."""
        sections: list[Section] = []
        later_starts: list[tuple[int, int]] = []  # The level and passage index of each candidate section end.
        for index, passage in reversed(list(enumerate(self.passages))):
            for level, title in reversed(passage.opening_headings):
                while later_starts and later_starts[-1][0] > level:
                    later_starts.pop()
                end = later_starts[-1][1] if later_starts else len(self.passages)
                sections.append(Section(level, title, passage.page, range(index, end)))
                later_starts.append((level, index))
        return sections[::-1]


def join_passages(passages: Iterable[Passage]) -> str:
    """Reassembles consecutive `passages`, such as a page or a section, with Markdown headings.

    A table's caption and header appear once, also if the first passage is in the middle of the table.
    """
    parts: list[str] = []
    for passage in passages:
        headings = "".join(f"{'#' * min(level, 6)} {title}\n" for level, title in passage.opening_headings)
        parts.append(passage.separator + headings + passage.text[passage.repeated_chars if parts else 0 :])
    return "".join(parts).lstrip()


def format_ranges(numbers: Sequence[int]) -> str:
    """Formats ascending `numbers` as in "1-3, 7"."""
    groups = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ranges = [[number for _, number in group] for _, group in groups]
    return ", ".join(f"{group[0]}-{group[-1]}" if len(group) > 1 else str(group[0]) for group in ranges)
