"""The catalog of named flows, clients, functions and tools, loaded from files, dicts and Python objects."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from babyagi.config import CONFIG_PATH, read_config_table
from babyagi.errors import SettingsError
from babyagi.events import Json
from babyagi.flows.diagnostics import DefinitionOrigin, format_unknown_name, raise_validation_errors
from babyagi.flows.functions import FlowFunction, get_function_name, is_function, is_read_only
from babyagi.flows.loader import FLOW_FILE_SUFFIXES, read_definitions
from babyagi.flows.schema import Definition, FlowFile, FlowStep, Validator, ensure_list
from babyagi.models.client_config import ClientSpec, validate_clients
from babyagi.tools.base import as_tool


@runtime_checkable
class FlowObject(Protocol):
    """The interface of a `Flow` that was constructed in Python."""

    name: Any
    catalog: FlowCatalog


FlowSource = str | os.PathLike[str] | Mapping[str, Any] | FlowObject


@dataclass
class FlowCatalog:
    flows: dict[str, Definition] = field(default_factory=dict)
    clients: dict[str, ClientSpec | BaseChatModel] = field(default_factory=dict)
    functions: dict[str, FlowFunction] = field(default_factory=dict)
    tools: dict[str, BaseTool] = field(default_factory=dict)
    origins: dict[tuple[str, str], DefinitionOrigin] = field(default_factory=dict)  # Keyed by (table, name).

    @classmethod
    def load_sources(cls, sources: Iterable[FlowSource] = (), *, include_default_files: bool = True) -> FlowCatalog:
        """Build a catalog in which `sources` override babyagi.toml and the default flow files.

        Args:
            sources: File paths, dicts in the flow file schema, or `Flow` objects.
            include_default_files: Whether to load flows.yaml, .yml, .toml and .json from the working directory.

        Returns:
            The merged catalog.

        Raises:
            SettingsError: A source is invalid, or two of `sources` define one name differently.
        """
        explicit_catalog = cls()
        default_catalog = cls()
        for source in sources:
            explicit_catalog.add_source(source)
        default_catalog.add_definitions(
            {table: read_config_table(table) for table in ("clients", "flows")}, DefinitionOrigin(str(CONFIG_PATH))
        )
        for path in (Path(f"flows{suffix}") for suffix in FLOW_FILE_SUFFIXES if include_default_files):
            if path.is_file():
                default_catalog.add_source(path)
        default_catalog.merge_catalog(explicit_catalog, replace=True)
        return default_catalog

    def add_source(self, source: FlowSource) -> None:
        if isinstance(source, FlowObject):
            self.merge_catalog(source.catalog.get_subcatalog(source.name))
        elif isinstance(source, Mapping):
            self.add_definitions(self._register_objects(source), DefinitionOrigin())
        elif Path(source).resolve() != CONFIG_PATH.resolve():  # It is always loaded, and has non-flow tables too.
            self.add_definitions(*read_definitions(Path(source)))

    def add_definitions(self, data: Any, origin: DefinitionOrigin) -> None:
        try:
            flow_file = FlowFile.model_validate(data)
        except ValidationError as error:
            raise_validation_errors(
                [
                    f"{origin.format_location(detail['loc'])}: {_format_validation_error(detail)}"
                    for detail in _drop_redundant_errors(error.errors())
                ]
            )
        origins = {(table, name): origin for table in ("flows", "clients") for name in getattr(flow_file, table)}
        self.merge_catalog(FlowCatalog(flow_file.flows, dict(flow_file.clients), origins=origins))

    def merge_catalog(self, other: FlowCatalog, *, replace: bool = False) -> None:
        for table in ("flows", "clients", "functions", "tools"):
            entries = getattr(self, table)
            for name, value in getattr(other, table).items():
                if not replace and entries.setdefault(name, value) != value:
                    first_file, second_file = (
                        catalog.get_origin(table, name).file or "code" for catalog in (self, other)
                    )
                    raise SettingsError(
                        f"The {table[:-1]} {name} is defined in {first_file} and in {second_file}: rename one."
                    )
                entries[name] = value
        self.origins |= other.origins

    def get_origin(self, table: str, name: str) -> DefinitionOrigin:
        return self.origins.get((table, name), DefinitionOrigin())

    def get_subcatalog(self, name: str) -> FlowCatalog:
        """Return a catalog with only the flow `name` and its transitive dependencies."""
        if name not in self.flows:
            hint = "Define it in babyagi.toml or flows.yaml, or name its file."
            raise SettingsError("T" + format_unknown_name("flow", name, self.flows, hint)[1:])
        flows = dict[str, Definition]()
        stack = [name]
        while stack:
            if (next_name := stack.pop()) in self.flows and next_name not in flows:
                flows[next_name] = self.flows[next_name]
                stack += [
                    dependency for step in flows[next_name].steps for dependency in (step.flow or "", *step.tools)
                ]
        subcatalog = FlowCatalog(flows, origins=dict(self.origins))
        subcatalog.clients = _filter_by_name(self.clients, subcatalog.get_referenced_names("client"))
        subcatalog.functions = _filter_by_name(self.functions, subcatalog.get_referenced_names("function"))
        subcatalog.tools = _filter_by_name(self.tools, subcatalog.get_referenced_names("tools"))
        return subcatalog

    def with_functions(self, functions: Mapping[str, FlowFunction]) -> FlowCatalog:
        return dataclasses.replace(self, functions={**functions, **self.functions})

    def has_side_effects(self, step: FlowStep) -> bool:
        """Return True if `step` calls a function that neither the step nor the function declares `reads`."""
        if not step.function or step.reads:
            return False
        return step.function not in self.functions or not is_read_only(self.functions[step.function])

    def get_required_clients(self, name: str) -> set[str | None]:
        """Return the names of the clients that flow `name` may call. None stands for the default model."""
        client_names = set[str | None]()
        visited_nodes = set[tuple[str, str | None]]()
        stack: list[tuple[str, str | None]] = [(name, None)]
        while stack:
            visited_nodes.add(node := stack.pop())
            flow = self.flows[node[0]]
            for step in flow.steps:
                client = step.client or flow.client or node[1]
                client_names |= {client} if step.prompt or step.objective else set()
                client_names |= {validator.client or client for validator in step.validators if validator.judge}
                stack += {
                    (dependency, client) for dependency in (step.flow, *step.tools) if dependency in self.flows
                } - visited_nodes
        return client_names

    def is_text_required(self, name: str) -> bool:
        """Return True if a template of the first step references `text` or `input`."""
        first_step = self.flows[name].steps[0]
        templates = " ".join(filter(None, (first_step.prompt, first_step.objective, first_step.each, first_step.input)))
        return bool(re.search(r"\{\{\s*(text|input)\s*\}\}", templates))

    def get_referenced_names(self, key: str) -> set[str]:
        """Return every value of the field `key` in the flows, their steps and their validators."""
        steps = [step for flow in self.flows.values() for step in flow.steps]
        entries = [*self.flows.values(), *steps, *(validator for step in steps for validator in step.validators)]
        return {name for entry in entries for name in ensure_list(getattr(entry, key, None)) if name}

    def _register_objects(self, data: Mapping[str, Any]) -> Json:
        """Register the Python objects in `data`, and return a copy in which their names replace them."""
        serializable_data = dict(data)
        if isinstance(clients := data.get("clients"), Mapping):
            models = {name: client for name, client in clients.items() if isinstance(client, BaseChatModel)}
            self.merge_catalog(FlowCatalog(clients=dict(models)))
            serializable_data["clients"] = {name: client for name, client in clients.items() if name not in models}
        if isinstance(flows := data.get("flows"), Mapping):
            serializable_data["flows"] = {name: self._convert_entry(flow, name) for name, flow in flows.items()}
        return serializable_data

    def _convert_entry(self, entry: Any, flow_name: str) -> Any:
        """Replace the Python objects in a flow, step or validator with their registered names."""
        if isinstance(entry, FlowObject) or is_function(entry):
            entry = {"flow" if isinstance(entry, FlowObject) else "function": entry}
        if not isinstance(entry, Mapping):
            return entry
        return {key: self._convert_value(key, value, flow_name) for key, value in entry.items()}

    def _convert_value(self, key: str, value: Any, flow_name: str) -> Any:
        if key == "steps" and isinstance(value, list | tuple):
            return [self._convert_entry(step, flow_name) for step in value]
        if key == "validate":
            return [self._convert_entry(item, flow_name) for item in ensure_list(value)]
        if key == "tools":
            return [self._convert_value("tool", item, flow_name) for item in ensure_list(value)]
        if isinstance(value, FlowObject):
            self.add_source(value)
            return value.name
        if key == "tool" and not isinstance(value, str):
            return _register_unique(self.tools, f"{flow_name}.{(tool := as_tool(value)).name}", tool)
        if key == "function" and is_function(value):
            return _register_unique(self.functions, f"{flow_name}.{get_function_name(value)}", value)
        if key == "client" and isinstance(value, BaseChatModel | ClientSpec | dict):
            return _register_unique(
                self.clients, f"{flow_name}.client", validate_clients({flow_name: value})[flow_name]
            )
        if key == "schema" and isinstance(value, type) and issubclass(value, BaseModel):
            return value.model_json_schema()
        return value


def _register_unique[T](table: dict[str, T], name: str, value: T) -> str:
    while table.setdefault(name, value) is not value:
        name += "'"
    return name


def _filter_by_name[T](table: dict[str, T], names: set[str]) -> dict[str, T]:
    return {name: value for name, value in table.items() if name in names}


def _drop_redundant_errors(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """Drop "missing" errors beside an unknown key, which is probably the misspelled missing one."""
    unknown_key_parents = {error["loc"][:-1] for error in errors if error["type"] == "extra_forbidden"}
    return [error for error in errors if error["type"] != "missing" or error["loc"][:-1] not in unknown_key_parents]


def _format_validation_error(error: ErrorDetails) -> str:
    location = error["loc"]
    match error["type"]:
        case "extra_forbidden":
            models_by_depth = {1: FlowFile, 3: ClientSpec if location[0] == "clients" else Definition, 5: FlowStep}
            fields = models_by_depth.get(len(location), Validator).model_fields
            return format_unknown_name(
                "key", str(location[-1]), (field_info.alias or name for name, field_info in fields.items())
            )
        case "missing":
            return "it is missing: add it."
        case _ if error["input"] is None and location:
            return "it is empty: fill it in or remove it."
        case "string_type":
            return "it should be text: put it in quotes."
        case "model_type" | "dict_type":
            return "it should hold keys and values."
        case "too_short" | "string_too_short":
            return "it is empty."
    return re.sub("^Input", "it", error["msg"].removeprefix("Value error, ")).rstrip(".") + "."
