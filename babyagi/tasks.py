"""Task, and the Brief that all tasks of an objective share."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Literal

TaskState = Literal["pending", "running", "done", "failed", "dropped"]
LIST_MARKER_PATTERN = re.compile(
    r"^\s*(?:\*\*)?(?:#?\d{1,3}(?:[.):](?=[\s*]|$|[^\x00-\x7f])|[、．）])|[-*•](?=\s))(?:\*\*)?\s*"
)


@dataclass
class Task:
    """One unit of work in the task loop. Its fields are printed by --json."""

    id: int
    name: str
    search: str = ""  # Search query that runs before the first model request.
    after: list[int] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)  # Tool groups in addition to the retrieval tools.
    read: str = ""  # URI of a file or page, optionally with a part number, read before the first model request.
    parent: int | None = None  # The task whose result led to this one.
    state: TaskState = "pending"
    result: str = ""
    sources: list[str] = field(default_factory=list)
    computed: list[str] = field(default_factory=list)  # The outputs of its tools other than search and reading.
    error: str = ""
    cost: float = 0
    attempt: int = 1
    cycle: int = 1
    started: float | None = None
    ended: float | None = None

    @property
    def is_open(self) -> bool:
        return self.state in ("pending", "running")

    @property
    def step_path(self) -> str:
        """Step path under which this attempt is journaled."""
        return f"task-{self.id}" if self.attempt == 1 else f"task-{self.id}.{self.attempt}"


@dataclass
class Brief:
    """Deliverable, requirements and source constraints, set by the first plan."""

    deliverable: str = ""
    requirements: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    only_sites: list[str] = field(default_factory=list)
    prefer_sites: list[str] = field(default_factory=list)
    exclude_sites: list[str] = field(default_factory=list)
    since: str = ""
    until: str = ""
    save_as: str = ""
    recommends: bool = False
    is_table: bool = False  # The same facts are requested for many items, so a table job replaces the plan.
    revises_report: bool = False  # The follow-up asks to change the previous report.


def normalize_task_name(name: str) -> str:
    """Return `name` without differences of case, list numbering, whitespace or punctuation."""
    casefolded_name = unicodedata.normalize("NFKC", LIST_MARKER_PATTERN.sub("", name)).casefold()
    return " ".join(re.findall(r"[^\s,;:!?\"'“”‘’()\[\]*`。、]+", re.sub(r"\.(?!\w)", " ", casefolded_name)))
