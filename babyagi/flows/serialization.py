"""Serialization of a flow run's definitions and inputs for the journal, without API keys."""

import re
from collections.abc import Sequence
from pathlib import Path

from pydantic_core import PydanticSerializationError

from babyagi.config import CONFIG_PATH
from babyagi.errors import SettingsError
from babyagi.events import Json
from babyagi.flows.catalog import FlowCatalog
from babyagi.flows.diagnostics import DefinitionOrigin
from babyagi.flows.inputs import MAX_INPUT_BYTES
from babyagi.flows.loader import BYTES_PER_MEGABYTE
from babyagi.flows.schema import Context
from babyagi.models.client_config import ClientSpec
from babyagi.models.images import InvalidImageError, build_image_block

FlowInputs = Context | Sequence[Context]


def build_spec(catalog: FlowCatalog, name: str, flow_inputs: FlowInputs) -> Json:
    """Build the run's spec. A client with a literal key is stored as its file's path, and reloaded on resume."""
    subcatalog = catalog.get_subcatalog(name)
    clients = {}
    omitted_clients = {}
    for client, spec in subcatalog.clients.items():
        if isinstance(spec, ClientSpec) and (serialized_client := _serialize_client(spec)):
            clients[client] = serialized_client
        else:
            file = subcatalog.get_origin("clients", client).file
            omitted_clients[client] = file and str(Path(file).absolute())
    try:
        flows = {name: flow.model_dump(mode="json", exclude_unset=True) for name, flow in subcatalog.flows.items()}
        inputs = [
            _serialize_input(subcatalog, name, context)
            for context in ([flow_inputs] if isinstance(flow_inputs, Context) else flow_inputs)
        ]
    except PydanticSerializationError as error:
        raise SettingsError(f"A flow's memory holds only what JSON can: {error}.") from None
    return {
        "flow": name,
        "definitions": {"clients": clients, "flows": flows},
        "withheld": omitted_clients,
        "inputs": inputs,
        "each": not isinstance(flow_inputs, Context),
        "in_code": bool(subcatalog.functions or subcatalog.tools) or "" in omitted_clients.values(),
    }


def _serialize_client(spec: ClientSpec) -> Json | None:
    key = spec.api_key.get_secret_value() if spec.api_key else None
    if (key and not re.fullmatch(r"\$\{\w+\}", key)) or re.search("[@?]", spec.base_url or ""):
        return None
    return spec.model_dump(mode="json", exclude_none=True) | {"api_key": key}


def _serialize_input(catalog: FlowCatalog, name: str, context: Context) -> Json:
    flow = catalog.flows[name]
    if missing_inputs := [
        input_name for input_name in flow.inputs if input_name not in context.memory and input_name not in flow.memory
    ]:
        raise SettingsError(
            f"Flow {name} needs {missing_inputs[0]}: pass --set {missing_inputs[0]}=VALUE, or put it in `memory`."
        )
    if len(context.text) > MAX_INPUT_BYTES:
        raise SettingsError(f"The input is larger than {MAX_INPUT_BYTES // BYTES_PER_MEGABYTE} MB: split it.")
    for image_number, image in enumerate(context.images, 1):
        try:
            build_image_block(image)
        except InvalidImageError as error:
            raise SettingsError(f"Image {image_number} cannot be used. {error}") from None
    return context.to_stored_json()


def restore_catalog(spec: Json, local_catalog: FlowCatalog) -> FlowCatalog:
    """Combine the stored definitions, which match the journaled steps, with the objects of `local_catalog`."""
    catalog = FlowCatalog(functions=dict(local_catalog.functions), tools=dict(local_catalog.tools))
    catalog.add_definitions(spec["definitions"], DefinitionOrigin())
    catalog.origins |= local_catalog.origins
    for name, file in spec["withheld"].items():
        source_catalog = (
            local_catalog
            if name in local_catalog.clients
            else FlowCatalog.load_sources(_get_existing_paths(file), include_default_files=False)
        )
        if name not in source_catalog.clients:
            raise SettingsError(
                f"The client {name} has a key in it, so the run did not keep it, and {file or 'the program'} "
                f"no longer has it: define it in {CONFIG_PATH}."
            )
        catalog.clients[name] = source_catalog.clients[name]
    return catalog


def _get_existing_paths(file: str) -> list[Path]:
    return [Path(file)] if Path(file).is_file() else []
