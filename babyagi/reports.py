"""A report as structured data: the one input of every export format, the terminal and the web page."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from babyagi.tasks import Task

type ClaimVerdict = Literal["supported", "corrected", "unsupported", "unverified"]
type ColumnType = Literal["text", "number", "boolean", "date"]
type CellStatus = Literal["input", "found", "not_found", "conflicting", "pending"]
type CellValue = str | int | float | bool | None  # A date is an ISO 8601 string.

# In verified text a citation mark never follows a word or a call directly, so these are subscripts: a[1], f(x)[1][2].
SUBSCRIPT_REGEX = r"(?<=[^\W\u2e80-\ud7ff])(?:\([^()\s]{0,80}\))?(?:\[[^\[\]\s]{0,80}\])+(?!\()"


@dataclass(frozen=True)
class Evidence:
    """The exact text of one source that a claim rests on."""

    address: str  # A URL or `file:NAME`, without `#page=`.
    span: str  # A verbatim substring of `passage`.
    passage: str
    page: int | None = None
    reference_number: int | None = None
    is_ocr: bool = False


@dataclass(frozen=True)
class Operand:
    """An input of a formula. Empty `evidence` means that no source holds `value`."""

    value: str
    evidence: list[Evidence] = field(default_factory=list)


@dataclass(frozen=True)
class Derivation:
    """How a computed figure was obtained."""

    kind: Literal["formula", "sql"]
    expression: str
    result: str
    operands: list[Operand] = field(default_factory=list)


@dataclass(frozen=True)
class Claim:
    """A cited statement and the result of verifying it."""

    text: str
    verdict: ClaimVerdict
    evidence: list[Evidence] = field(default_factory=list)
    reason: str = ""  # Why `verdict` is not "supported".
    verified_by: Literal["rules", "model", ""] = ""
    derivations: list[Derivation] = field(default_factory=list)
    # The character range in `Report.body` of the statement with its citation marks; empty for a table's cell.
    start: int = 0
    end: int = 0


@dataclass(frozen=True)
class CitedPassage:
    """A passage of a reference."""

    text: str
    page: int | None = None


@dataclass(frozen=True)
class Reference:
    """A numbered source: a document, one page of a document, or a computation."""

    number: int
    address: str  # With `#page=` for a page.
    title: str = ""
    publisher: str = ""
    date: str = ""
    passages: list[CitedPassage] = field(default_factory=list)
    excerpt: str = ""
    authors: list[str] = field(default_factory=list)
    doi: str = ""
    is_ocr: bool = False
    derivation: Derivation | None = None


@dataclass(frozen=True)
class Column:
    """A column of a table job. An input column comes from the user's rows and is not researched."""

    name: str
    type: ColumnType = "text"
    unit: str = ""
    is_input: bool = False
    description: str = ""


@dataclass(frozen=True)
class Cell:
    """A typed value. A conflicting cell has no `value`, and holds each source's value in `alternatives`."""

    status: CellStatus
    value: CellValue = None
    unit: str = ""
    claim: Claim | None = None
    alternatives: list[Cell] = field(default_factory=list)


@dataclass(frozen=True)
class ResultTable:
    """The result of a table job. Each row has one cell per column."""

    columns: list[Column]
    rows: list[list[Cell]]


@dataclass(frozen=True)
class Report:
    """One version of a run's report."""

    title: str
    body: str  # Markdown with citation marks such as [1], without the list of sources.
    references: list[Reference] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    table: ResultTable | None = None
    images: dict[str, bytes] = field(default_factory=dict)  # By the name that `body` uses.
    status: str = "finished"
    stop_text: str = ""
    cost: float | None = None  # In dollars, for this version alone. None if a model has no known price.
    token_count: int = 0
    search_count: int = 0
    version: int = 1
    objective: str = ""
    question: str = ""  # The follow-up that this version answers, or the revision request.
    revised_version: int | None = None  # Set if this version is a revision of that one.
    stop_reason: str = ""
    date: str = ""  # ISO 8601.
    markdown: str = ""  # As printed: `body` and the list of sources.
    tasks: list[Task] = field(default_factory=list)


def format_numbers(numbers: Iterable[int | None]) -> str:
    return "".join(f"[{number}]" for number in sorted(set(filter(None, numbers))))


def format_operand(operand: Operand) -> str:
    numbers = format_numbers(evidence.reference_number for evidence in operand.evidence)
    return f"{operand.value} {numbers or ('(given by you)' if operand.evidence else '(no source)')}"
