"""A simulated chat model. It makes no errors, is stateless, and can use only the facts in its prompt."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from .world import Company, World

Json = dict[str, Any]
TASK_NAME_PATTERN = re.compile(r"Look up (\w+): staff and owner")
PASSAGE_LABEL_PATTERN = re.compile(r"^\[S\d+\]", re.MULTILINE)
TRAILING_CITATION_PATTERN = re.compile(r" ?(\[S\d+\]|\(http[^)\s]+\))")
EMPTY_VALUE_BY_TYPE = {"array": [], "boolean": False, "integer": 0, "number": 0, "string": "", "object": {}}
TASKS_PER_SECTION = 5
OUTLINE_SUMMARY = "The chains of owners are given below. " * 10  # About 100 tokens, with no fact.


@dataclass
class Reply:
    role: str  # plan, order, execute, write or verify
    text: str = ""
    tool_calls: list[tuple[str, Json]] = field(default_factory=list)


def get_message_text(message: Json) -> str:
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "\n".join(part.get("text", "") for part in content)
    return content + "".join(call["function"]["arguments"] for call in message.get("tool_calls") or [])


def build_instance(schema: Json, values: Json, root_schema: Json | None = None) -> Json:
    """Return an instance of `schema` from `values`. Any other required property is empty, or its first enum value."""
    root_schema = root_schema or schema
    instance = {}
    for name, property_schema in schema.get("properties", {}).items():
        if name in ("tasks", "sections", "unsupported") and name in values:
            item_schema = property_schema["items"]
            if "$ref" in item_schema:
                item_schema = root_schema["$defs"][item_schema["$ref"].rpartition("/")[2]]
            instance[name] = [build_instance(item_schema, item, root_schema) for item in values[name]]
        elif name in values:
            instance[name] = values[name]
        elif name in schema.get("required", []):
            empty_value = EMPTY_VALUE_BY_TYPE.get(str(property_schema.get("type")))
            instance[name] = property_schema["enum"][0] if "enum" in property_schema else empty_value
    return instance


def parse_task_ids(prompt: str) -> list[int]:
    return [int(number) for number in re.findall(r"(\d+)\W{1,4}Look up", prompt)]


def create_outline(prompt: str) -> Json:
    task_ids = list(dict.fromkeys(parse_task_ids(prompt)))
    sections = [
        {"title": f"Owners, part {number}", "ids": task_ids[start : start + TASKS_PER_SECTION]}
        for number, start in enumerate(range(0, len(task_ids), TASKS_PER_SECTION), 1)
    ]
    return {"sections": sections, "summary": OUTLINE_SUMMARY}


class SimulatedModel:
    """Selects its reply by the request's shape: the properties of its JSON schema, its tools, or neither."""

    def __init__(self, world: World, base_url: str) -> None:
        self.world = world
        self.base_url = base_url

    def create_reply(self, request: Json) -> Reply:
        messages = request["messages"]
        prompt = "\n".join(map(get_message_text, messages))
        tools = {tool["function"]["name"]: tool["function"]["parameters"] for tool in request.get("tools") or []}
        if schema := (request.get("response_format") or {}).get("json_schema", {}).get("schema"):
            role, value = self._create_structured_reply(schema, prompt)
            return Reply(role, json.dumps(value, separators=(",", ":")))
        if isinstance(tool_choice := request.get("tool_choice"), dict):
            name = tool_choice["function"]["name"]
            role, value = self._create_structured_reply(tools[name], prompt)
            return Reply(role, tool_calls=[(name, value)])
        if tools:
            user_text = next(get_message_text(message) for message in messages if message["role"] == "user")
            return self.execute_task(prompt, user_text, tools)
        return self._create_text_reply(prompt)

    def format_facts(self, companies: list[Company], prompt: str) -> str:
        """Return a cited list item for each of `companies` whose fact is in `prompt`."""
        lines = [f"- {item.fact} {self._get_citation(item, prompt)}" for item in companies if item.fact in prompt]
        return "\n".join(lines) or "Nothing was found."

    def create_plan(self, prompt: str) -> Json:
        """Return a task for each company that `prompt` names without its fact or its task."""
        companies = self._find_unresolved_companies(prompt)
        tasks = [{"name": item.task_name, "search": item.query} for item in companies if item.task_name not in prompt]
        return {"tasks": tasks, "done": not companies}

    def execute_task(self, prompt: str, user_text: str, tools: dict[str, Json]) -> Reply:
        """Execute the last task named in `user_text`, the first user message, or else the whole objective."""
        names = TASK_NAME_PATTERN.findall(user_text)
        if not names and "Develop a task list" in user_text:
            return Reply("execute", "\n".join(company.task_name for company in self._find_unresolved_companies(prompt)))
        companies = [self.world.companies[names[-1]]] if names else self.world.find_companies(prompt)
        if unresolved_companies := [company for company in companies if company.fact not in prompt]:
            return Reply("execute", "", [self._get_next_call(item, prompt, tools) for item in unresolved_companies])
        answer = self.format_facts(companies, prompt)
        if "final_answer" in tools:
            return Reply("execute", tool_calls=[("final_answer", {"answer": answer})])
        return Reply("execute", answer)

    def _find_unresolved_companies(self, prompt: str) -> list[Company]:
        return [company for company in self.world.find_companies(prompt) if company.fact not in prompt]

    def _get_citation(self, company: Company, prompt: str) -> str:
        """Return the citation that follows the fact in `prompt`, else the label of its passage, else its URL."""
        fact_end = prompt.rindex(company.fact) + len(company.fact)
        if match := TRAILING_CITATION_PATTERN.match(prompt, fact_end):
            return match[1]
        labels = PASSAGE_LABEL_PATTERN.findall(prompt, 0, fact_end)
        return labels[-1] if labels else f"({self.base_url}{company.fact_path})"

    def _create_structured_reply(self, schema: Json, prompt: str) -> tuple[str, Json]:
        if "order" in schema["properties"]:
            return "order", build_instance(schema, {"order": parse_task_ids(prompt)})
        if "unsupported" in schema["properties"]:  # This model writes no unsupported claim.
            return "verify", build_instance(schema, {"unsupported": []})
        if "sections" in schema["properties"]:
            return "write", build_instance(schema, create_outline(prompt))
        return "plan", build_instance(schema, self.create_plan(prompt))

    def _get_next_call(self, company: Company, prompt: str, tools: dict[str, Json]) -> tuple[str, Json]:
        if "task" in tools:  # The subagent tool of Deep Agents.
            return "task", {"description": company.task_name, "subagent_type": "general-purpose"}
        arguments = {"query": company.query, "question": company.query}
        if company.fact_path in prompt:
            name = next(name for name, schema in tools.items() if "url" in schema.get("properties", {}))
            return name, build_instance(tools[name], {**arguments, "url": self.base_url + company.fact_path})
        return "web_search", build_instance(tools["web_search"], arguments)

    def _create_text_reply(self, prompt: str) -> Reply:
        if "task creation AI" in prompt:  # LangChain's BabyAGI, whose prompt has only the last result.
            result = prompt.partition("has the result:")[2]
            pending_tasks = result.partition("incomplete tasks:")[2]
            names = [company.task_name for company in self._find_unresolved_companies(result)]
            return Reply("plan", "\n".join(name for name in names if name not in pending_tasks))
        if "task prioritization AI" in prompt:
            first_number = int(re.findall(r"with number (\d+)", prompt)[0])
            names = [self.world.companies[name].task_name for name in TASK_NAME_PATTERN.findall(prompt)]
            return Reply("order", "\n".join(f"{number}. {name}" for number, name in enumerate(names, first_number)))
        return Reply("write", self.format_facts(self.world.find_companies(prompt), prompt))
