"""Few-shot list requests. A small model follows examples better than instructions."""

from collections.abc import Mapping, Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from babyagi.chains.plan_schema import STRING_SCHEMA, build_object_schema, parse_plan
from babyagi.chains.prompt_builder import build_prompt
from babyagi.chains.small_model.heuristics import EQUIVALENCE_THRESHOLD, compute_term_overlap
from babyagi.models.gateway import Gateway, Request, Role
from babyagi.text import to_json

FewShotExamples = Mapping[str, Sequence[str]]
MAX_ITEM_COUNT = 5


async def request_items(
    gateway: Gateway, role: Role, instruction: str, examples: FewShotExamples, text: str
) -> list[str]:
    """Ask the model to split `text` into items, and return them without near-duplicates."""
    example_messages: list[BaseMessage] = []
    for example_input, example_items in examples.items():
        example_messages += [HumanMessage(example_input), AIMessage(to_json({"tasks": example_items}))]
    items_schema = {
        "type": "array",
        "items": STRING_SCHEMA | {"maxLength": 250},
        "minItems": 1,
        "maxItems": MAX_ITEM_COUNT,
    }
    schema = build_object_schema({"tasks": items_schema}, "tasks")
    reply = await gateway.request_reply(
        Request(role, build_prompt(instruction, text, examples=example_messages), schema=schema, read=_parse_items)
    )
    unique_items: list[str] = []
    for item in reply.value:
        if item and not any(
            min(compute_term_overlap(item, existing_item), compute_term_overlap(existing_item, item))
            >= EQUIVALENCE_THRESHOLD
            for existing_item in unique_items
        ):
            unique_items.append(item)
    return unique_items


def _parse_items(reply: str) -> list[str]:
    """Return [] for an unparsable `reply`. If the server does not enforce the schema, a retry fails too."""
    try:
        return [task.name for task in parse_plan(reply).tasks[:MAX_ITEM_COUNT]]
    except ValueError:
        return []
