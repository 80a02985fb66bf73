"""Prevents a submitted flow from sending a worker's API keys to a URL that the worker did not configure."""

import re

from babyagi.config import CONFIG_PATH
from babyagi.errors import SettingsError
from babyagi.events import Json
from babyagi.models.client_config import load_model_config


def restrict_client_definitions(spec: Json) -> Json:
    """Return `spec` with unsafe or omitted clients marked for loading from the worker's configuration file. Blocks."""
    if "definitions" not in spec:
        return spec
    restricted_names = [
        *spec["withheld"],
        *(name for name, definition in spec["definitions"]["clients"].items() if _can_leak_key(definition)),
    ]
    if missing_names := [name for name in restricted_names if name not in load_model_config().clients]:
        raise SettingsError(
            f"The client {missing_names[0]} has a key or an address typed into it: "
            f"define it in the workers' {CONFIG_PATH}, "
            "or give both as ${VARIABLE}."
        )
    return spec | {"withheld": dict.fromkeys(restricted_names, "")}


def _can_leak_key(client: Json) -> bool:
    base_url = client.get("base_url") or ""
    is_literal_url = base_url and not re.fullmatch(r"\$\{\w+\}", base_url)
    return bool(is_literal_url and (client.get("api_key") or "${" in base_url))
