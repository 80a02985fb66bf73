"""The result of a tool call, and its rendering for a model."""

import re
from typing import NotRequired, TypedDict

from babyagi.events import Json
from babyagi.retrieval.labels import escape_labels

_FORMAT_1_ERROR_PREFIX = "Error: "
_FORMAT_1_PART_FOOTER_PATTERN = re.compile(r"^Part (\d+) of \d+\.\Z", re.MULTILINE)


class ToolResult(TypedDict):
    """The outcome of one tool call. `text` is for models and users; code reads the other fields."""

    tool: str
    text: str
    artifact: Json
    failed: bool
    images: NotRequired[list[Json]]  # Content blocks, for vision models.
    error: NotRequired[str]  # Why the call failed.
    label: NotRequired[str]  # The label under which a model cites `text` as a whole.
    excerpts: NotRequired[list[tuple[str, int]]]  # The (URI, index) of the passages in `text`, best first.
    excerpt_labels: NotRequired[list[str]]  # The labels of those passages, in the order of `text`.
    next_part: NotRequired[int]  # The part at which sequential reading continues.
    computed_value: NotRequired[str]
    subtasks: NotRequired[list[str]]


def build_failed_result(tool_name: str, error: str) -> ToolResult:
    return ToolResult(tool=tool_name, text=f"Error: {error}", artifact={}, failed=True, error=error)


def add_typed_fields(stored_result: ToolResult) -> ToolResult:
    """Return `stored_result` with the fields that its artifact encodes. Also upgrades a result of journal format 1."""
    result = stored_result.copy()
    artifact = result["artifact"]
    if result["failed"]:
        result.setdefault("error", result["text"].removeprefix(_FORMAT_1_ERROR_PREFIX))
    if "calculated" in artifact:
        result["computed_value"] = str(artifact["calculated"])
    if "label" in result:  # The keys below may mean anything in a custom tool's artifact.
        return result
    if "proposed" in artifact:
        result["subtasks"] = artifact["proposed"]
    if "shown" in artifact:
        result["excerpts"] = [(uri, index) for uri, index in artifact["shown"]]
        result["excerpt_labels"] = artifact.get("labels", [])
        if "next_part" in artifact:
            result["next_part"] = artifact["next_part"]
        elif "labels" not in artifact and (footer := _FORMAT_1_PART_FOOTER_PATTERN.search(result["text"])):
            result["next_part"] = int(footer[1]) + 1
    return result


def render_result(result: ToolResult) -> ToolResult:
    """Return `result` with the text that a model sees: it opens with its label, and cannot forge another."""
    if "label" in result:
        return result | {"text": f"[{result['label']}] {escape_labels(result['text'])}"}
    return result | {"text": escape_labels(result["text"])} if result["failed"] else result
