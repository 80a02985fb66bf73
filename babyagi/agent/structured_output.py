"""Structured output: a final answer validated by a Pydantic model, in any calling style."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from langchain_core.tools import StructuredTool
from pydantic import BaseModel, ValidationError

from babyagi.agent.calling import FINAL_ANSWER_TOOL_NAME, Calling
from babyagi.agent.tool_execution import Turn
from babyagi.models.gateway import Reply, Request
from babyagi.models.parsing import extract_json
from babyagi.text import to_json
from babyagi.tools.base import reads


class StructuredOutput:
    """With tools, the model answers by calling final_answer. Without tools, a response schema is used."""

    def __init__(self, output_model: type[BaseModel]) -> None:
        self.output_model = output_model
        description = "Give your final answer. Call it alone, and last."
        self.tool = reads(
            StructuredTool(
                name=FINAL_ANSWER_TOOL_NAME,
                description=description,
                args_schema=output_model.model_json_schema(),
                func=self._reject_answer,
            )
        )

    def validate_json(self, text: str) -> str:
        """Return the JSON in `text`, or raise ValueError with its validation errors."""
        json_text = to_json(extract_json(text))
        try:
            self.output_model.model_validate_json(json_text)
        except ValidationError as error:
            error_details = (f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}" for detail in error.errors())
            raise ValueError("; ".join(error_details)) from None
        return json_text

    def _reject_answer(self, /, **arguments: Any) -> str:
        """Handle a final_answer call that `finalize_turn` rejected: it is invalid, or not the only call."""
        self.validate_json(to_json(arguments))
        return "Not taken: read the other results, then call this alone."

    def require_valid_answer(self, request: Request, calling: Calling) -> None:
        parse_reply: Callable[[str], Any] = request.read or str

        def parse_and_validate(text: str) -> Any:
            value = parse_reply(text)
            if not (turn := calling.turn(Reply(text, value))).calls:
                try:
                    self.validate_json(turn.text)
                except ValueError as error:
                    raise ValueError(f"{error}. Give your answer by calling {FINAL_ANSWER_TOOL_NAME}") from None
            return value

        request.read = parse_and_validate

    def finalize_turn(self, turn: Turn) -> Turn:
        """Return a turn whose text is the JSON answer if `turn` has a valid one, otherwise `turn`."""
        if not turn.calls:
            return Turn(self.validate_json(turn.text))
        if [call["name"] for call in turn.calls] == [FINAL_ANSWER_TOOL_NAME]:
            with suppress(ValueError):
                return Turn(self.validate_json(to_json(turn.calls[0].get("args"))))
        return turn
