"""The Plan type, its JSON schema, and the parser for a model's planning reply."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, fields
from typing import Any

from babyagi.events import Json
from babyagi.models.parsing import extract_json
from babyagi.tasks import LIST_MARKER_PATTERN, Brief
from babyagi.text import collapse_whitespace

MAX_PLAN_TASK_COUNT = 100
MAX_FIELD_CHARS = 1000
STRING_SCHEMA = {"type": "string"}
BOOLEAN_SCHEMA = {"type": "boolean"}
STRING_ARRAY_SCHEMA = {"type": "array", "items": STRING_SCHEMA}
INTEGER_ARRAY_SCHEMA = {"type": "array", "items": {"type": "integer"}}
NO_TASKS_PATTERN = re.compile(
    r"\W*(none|(there are )?no (new|more|further|additional) tasks?\b.{0,40})\W*", re.IGNORECASE
)


@dataclass
class TaskProposal:
    name: str
    search_query: str = ""
    read_uri: str = ""
    dependency_ids: list[int] = field(default_factory=list)
    tool_groups: list[str] = field(default_factory=list)


@dataclass
class Plan:
    tasks: list[TaskProposal] = field(default_factory=list)
    brief: Brief = field(default_factory=Brief)
    is_done: bool = False
    answered_requirements: list[int] = field(default_factory=list)
    missing_requirements: list[int] = field(default_factory=list)


def build_object_schema(properties: Json, *required_names: str) -> Json:
    return {"type": "object", "properties": properties, "required": list(required_names)}


def build_plan_schema(
    *,
    is_first_plan: bool,
    can_ask_questions: bool,
    tool_groups: Collection[str],
    has_open_requirements: bool,
    is_follow_up: bool = False,
    can_choose_table: bool = False,
) -> Json:
    """Return the schema. `tasks` is the last property, so the brief is complete before the first task starts."""
    task_properties: Json = {
        "name": STRING_SCHEMA,
        "query": STRING_SCHEMA,
        "offline": BOOLEAN_SCHEMA,
        "read": STRING_SCHEMA,
        "after": INTEGER_ARRAY_SCHEMA,
    }
    if tool_groups:
        task_properties["tools"] = {"type": "array", "items": {"enum": list(tool_groups)}}
    tasks_property = {
        "tasks": {
            "type": "array",
            "items": build_object_schema(task_properties, "name"),
            "maxItems": MAX_PLAN_TASK_COUNT,
        }
    }
    if not is_first_plan:
        verdict_properties = (
            {"answered": INTEGER_ARRAY_SCHEMA, "missing": INTEGER_ARRAY_SCHEMA} if has_open_requirements else {}
        )
        return build_object_schema(
            verdict_properties | {"done": BOOLEAN_SCHEMA} | tasks_property, *verdict_properties, "done", "tasks"
        )
    schemas_by_type = {str: STRING_SCHEMA, bool: BOOLEAN_SCHEMA, list: STRING_ARRAY_SCHEMA}
    is_offered_by_name = {"questions": can_ask_questions, "revises_report": is_follow_up, "is_table": can_choose_table}
    brief_properties = {
        name: schemas_by_type[type(value)]
        for name, value in vars(Brief()).items()
        if is_offered_by_name.get(name, True)
    }
    return build_object_schema(brief_properties | tasks_property, "deliverable", "requirements", "tasks")


def parse_plan(text: str) -> Plan:
    """Parse `text` as JSON or, if the model ignored the schema, as a bulleted or numbered list."""
    if re.search(r'\{\s*["}]', text):
        reply = extract_json(text)
        if not isinstance(reply.get("tasks"), list) and reply.get("done") is not True:
            raise ValueError("it has no list of tasks")
        return build_plan(reply)
    items = [
        LIST_MARKER_PATTERN.sub("", line).strip("* \t") for line in text.splitlines() if LIST_MARKER_PATTERN.match(line)
    ]
    if not any(items) and not NO_TASKS_PATTERN.fullmatch(text):
        raise ValueError("it holds neither JSON nor a list of tasks")
    return build_plan({"tasks": [item.replace("**", "") for item in items]})


def build_plan(reply: Json) -> Plan:
    """Convert `reply` to a Plan. Few servers enforce the schema, so a value of the wrong type is ignored."""
    brief = Brief()
    for brief_field in fields(Brief):
        value = reply.get(brief_field.name)
        default_value = getattr(brief, brief_field.name)
        if type(value) is type(default_value):
            setattr(brief, brief_field.name, _coerce_strings(value) if isinstance(value, list) else value)
    tasks = [_build_proposal(task) for task in _coerce_list(reply.get("tasks"))[:MAX_PLAN_TASK_COUNT]]
    is_done = reply.get("done") is True
    return Plan(
        [] if is_done else tasks,
        brief,
        is_done,
        coerce_integers(reply.get("answered")),
        coerce_integers(reply.get("missing")),
    )


def _build_proposal(task: Any) -> TaskProposal:
    task = task if isinstance(task, dict) else {"name": task, "offline": True}
    name = LIST_MARKER_PATTERN.sub("", _coerce_string(task.get("name")))
    read_uri = _coerce_string(task.get("read"))
    dependency_ids = coerce_integers(task.get("after"))
    tool_groups = _coerce_strings(task.get("tools"))
    # The name is the default query, which halves the planner's output and so the last task's start latency.
    default_query = "" if task.get("offline") is True or read_uri or dependency_ids or tool_groups else name
    return TaskProposal(
        name,
        _coerce_string(task.get("query") or task.get("search", default_query)),
        read_uri,
        dependency_ids,
        tool_groups,
    )


def _coerce_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _coerce_string(value: Any) -> str:
    return collapse_whitespace(value)[:MAX_FIELD_CHARS] if isinstance(value, str) else ""


def _coerce_strings(value: Any) -> list[str]:
    return list(filter(None, map(_coerce_string, _coerce_list(value))))


def coerce_integers(value: Any) -> list[int]:
    return list(dict.fromkeys(int(item) for item in _coerce_list(value) if re.fullmatch(r"[0-9]{1,9}", str(item))))
