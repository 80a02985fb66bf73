"""The input that the default and small-model planners share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from babyagi.chains.prompt_builder import Goal
from babyagi.tasks import Task


@dataclass
class PlanningInput:
    """The input of one planning call."""

    goal: Goal
    is_first_plan: bool = False
    tasks: Sequence[Task] = ()
    ended_tasks: Sequence[Task] = ()
    initial_passages: Mapping[int, str] = field(default_factory=dict)  # By id, for tasks with no result yet.
    older_tasks: Sequence[Task] = ()
    open_requirements: Mapping[int, str] = field(default_factory=dict)  # By number.
    next_task_id: int = 1
    file_listing: str = ""
    has_data_tables: bool = False
    file_part_counts: Mapping[str, int] = field(default_factory=dict)  # By URI, for the first plan.
    tool_groups: Mapping[str, str] = field(default_factory=dict)  # Each group's purpose, by name.
    can_ask_questions: bool = False
    can_choose_table: bool = False
    planner_request: str = ""
