"""The request and reply types of the gateway."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from langchain_core.messages import BaseMessage

from babyagi.errors import ModelError
from babyagi.events import Json

Role = Literal["plan", "order", "execute", "report", "verify"]
# Builds the messages to send, given the maximum number of prompt tokens.
PromptBuilder = Callable[[int], list[BaseMessage]]
TRUNCATION_MARKER = "\n\n*[Incomplete: the model's reply was cut short here.]*"


class NativeToolsUnsupportedError(ModelError):
    """The model has no native tool calling, so calls must be written as text."""


@dataclass(frozen=True)
class ModelCapabilities:
    """What callers may know about a role's model. It changes after a fallback or a rejected option."""

    name: str
    base_url: str
    is_small: bool
    max_concurrency: int
    supports_tools: bool  # False once the endpoint has rejected native tools.


@dataclass
class Request:
    """One model request.

    Attributes:
        role: Selects the client and its token limits.
        prompt: Builds the messages for a given prompt token limit.
        tools: OpenAI function descriptions to offer.
        schema: The JSON Schema that the reply must follow.
    """

    role: Role
    prompt: PromptBuilder
    tools: Sequence[Json] = ()
    schema: Json | None = None
    read: Callable[[str], Any] | None = None  # Parses the text into `Reply.value`, or raises ValueError.
    on_text: Callable[[str], None] | None = None  # Receives each piece of the text exactly once.
    on_partial: Callable[[Json], None] | None = None  # Receives the partial JSON object; restarts after a retry.


@dataclass
class Reply:
    """A validated reply.

    Attributes:
        text: The answer, without reasoning.
        value: The result of `Request.read`, or the text.
        calls: Native tool calls, each with id, name, and either args or the unparsable `raw` string.
        echo: Message fields to send back with the tool results.
        incomplete: Whether the output limit cut the text short.
    """

    text: str
    value: Any = None
    calls: list[Json] = field(default_factory=list)
    echo: Json = field(default_factory=dict)
    incomplete: bool = False
