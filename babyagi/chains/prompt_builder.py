"""Builds prompts from the goal and from sections that are truncated to fit the context window."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from babyagi.events import Json
from babyagi.models.gateway import PromptBuilder
from babyagi.models.token_counting import count_message_tokens
from babyagi.tasks import Brief
from babyagi.text import collapse_whitespace, count_tokens, truncate_to_tokens, wrap_in_tag

MIN_SECTION_TOKENS = 40


@dataclass
class Goal:
    objective: str
    brief: Brief = field(default_factory=Brief)
    guidance: Sequence[str] = ()
    question: str = ""  # A follow-up to the objective.
    since: str = ""
    depth: str = "normal"
    needs_table: bool = False

    def __str__(self) -> str:
        values_by_label = {
            "Earlier objective" if self.question else "Objective": self.objective,
            "Objective now": self.question,
            "Wanted": self.since and f"only what is new since {self.since}",
            "Deliverable": self.brief.deliverable,
            "Form": self.needs_table and "include one Markdown table, a value per cell, which code saves to the file",
            "Assumed": "; ".join(self.brief.assumptions),
            "The user adds": "\n".join(self.guidance),
        }
        lines = (f"{label}: {text}" for label, text in values_by_label.items() if text)
        return "\n".join([f"Today is {datetime.date.today()}.", *lines])


@dataclass
class DataSection:
    """Untrusted text from a source or model. It is wrapped in `tag`, and truncated if the prompt is too long."""

    tag: str
    text: str

    def __bool__(self) -> bool:
        return bool(self.text)

    def render_truncated(self, max_tokens: int) -> str:
        text = truncate_to_tokens(self.text, max_tokens)
        return wrap_in_tag(self.tag, text) if self.tag else text


def build_prompt(
    system_prompt: str, *parts: str | DataSection, examples: Sequence[BaseMessage] = (), images: Sequence[Json] = ()
) -> PromptBuilder:
    """Return a function from a token limit to messages. Only DataSection parts are truncated, the longest first."""
    nonempty_parts = [part for part in parts if part]

    def build_messages(max_section_tokens: int) -> list[BaseMessage]:
        text = "\n\n".join(
            part if isinstance(part, str) else part.render_truncated(max_section_tokens) for part in nonempty_parts
        )
        user_message = HumanMessage([*images, {"type": "text", "text": text}]) if images else HumanMessage(text)
        return [SystemMessage(system_prompt), *examples, user_message]

    def fit_messages(max_tokens: int) -> list[BaseMessage]:
        max_section_tokens = max(
            (count_tokens(part.text) for part in nonempty_parts if isinstance(part, DataSection)), default=0
        )
        while (
            count_message_tokens(messages := build_messages(max_section_tokens)) > max_tokens
            and max_section_tokens > MIN_SECTION_TOKENS
        ):
            max_section_tokens = max(MIN_SECTION_TOKENS, min(max_tokens, max_section_tokens * 9 // 10))
        return messages

    return fit_messages


def format_numbered_item(number: int, name: str, text: str = "") -> str:
    return f"{number}. {collapse_whitespace(name)}\n{text}".strip()
