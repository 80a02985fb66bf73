"""A ChatOpenAI that keeps the Chat Completions fields which LangChain drops."""

from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import ChatOpenAI

from babyagi.events import Json


class CompatibleChatOpenAI(ChatOpenAI):
    """Exposes streamed reasoning, refusal text and cost. The two fields mirror those of `Provider`."""

    reports_cost: bool = False
    requires_reasoning_echo: bool = False

    def _convert_chunk_to_generation_chunk(
        self, chunk: Json, default_chunk_class: type, base_generation_info: Json | None
    ) -> ChatGenerationChunk | None:
        generation = super()._convert_chunk_to_generation_chunk(chunk, default_chunk_class, base_generation_info)
        if generation is None:
            return None
        delta = (chunk.get("choices") or [{}])[0].get("delta") or {}
        fields = {
            "reasoning_content": delta.get("reasoning_content") or delta.get("reasoning"),
            "refusal": delta.get("refusal"),
        }
        generation.message.additional_kwargs |= {key: text for key, text in fields.items() if isinstance(text, str)}
        usage = chunk.get("usage") or {}
        if self.reports_cost and isinstance(dollars := usage.get("cost"), int | float):
            if usage.get("is_byok"):  # `cost` is then only OpenRouter's fee.
                dollars += (usage.get("cost_details") or {}).get("upstream_inference_cost") or 0
            # A list, because LangChain cannot merge chunks that hold different floats.
            generation.message.response_metadata["reported_dollars"] = [dollars]
        return generation

    def _get_request_payload(self, input_: LanguageModelInput, *, stop: list[str] | None = None, **kwargs: Any) -> Json:
        payload: Json = super()._get_request_payload(input_, stop=stop, **kwargs)
        if self.requires_reasoning_echo and "messages" in payload:
            for message, serialized in zip(self._convert_input(input_).to_messages(), payload["messages"], strict=True):
                if isinstance(message, AIMessage) and (reasoning := message.additional_kwargs.get("reasoning_content")):
                    serialized["reasoning_content"] = reasoning
        return payload
