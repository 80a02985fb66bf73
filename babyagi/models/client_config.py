"""Validation of named clients and role assignments, from babyagi.toml or from arguments."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from langchain_core.language_models import BaseChatModel
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError

from babyagi.config import CONFIG_PATH, read_config_table
from babyagi.errors import SettingsError
from babyagi.settings import TokenRates

CONFIGURABLE_ROLES = ("plan", "execute", "report", "fallback")


def _wrap_scalar(value: Any) -> Any:
    return value if isinstance(value, str | list | tuple) else [value]


class ClientSpec(BaseModel):
    """A model, where it is served, and what cannot be looked up about it."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    model: str = Field(min_length=1, description="A model's name, or provider:model.")
    base_url: str | None = Field(
        default=None, description="Its address, if not the provider's usual one. Takes ${VARIABLE}."
    )
    api_key: SecretStr | None = Field(default=None, description="Its key, best written as ${VARIABLE}.")
    price: Annotated[TokenRates, BeforeValidator(_wrap_scalar)] | None = Field(
        default=None, description="Input, cached and output dollars per million tokens."
    )
    window: Annotated[int, Field(ge=1024)] | None = Field(default=None, description="Its window, in tokens.")
    max_output: Annotated[int, Field(ge=1)] | None = Field(default=None, description="The most tokens in one reply.")
    small: bool | None = Field(default=None, description="Whether it is a small model, if its name does not tell.")
    temperature: Annotated[float, Field(ge=0, le=2)] | None = Field(
        default=None, description="Sent if the model takes one."
    )
    timeout: Annotated[float, Field(gt=0)] | None = Field(
        default=None, description="Seconds of silence before a retry."
    )
    concurrency: Annotated[int, Field(ge=1)] | None = Field(default=None, description="The most requests at once.")


Model = BaseChatModel | ClientSpec | str
ClientLike = ClientSpec | dict[str, Any] | BaseChatModel


class ModelConfig(NamedTuple):
    clients: dict[str, ClientSpec | BaseChatModel]
    roles: dict[str, Model]


def load_model_config() -> ModelConfig:
    """Read and validate the `clients` and `roles` tables of babyagi.toml."""
    location = f" in {CONFIG_PATH}"
    return ModelConfig(
        validate_clients(read_config_table("clients"), location), validate_roles(read_config_table("roles"), location)
    )


def validate_clients(clients: Mapping[str, ClientLike], location: str = "") -> dict[str, ClientSpec | BaseChatModel]:
    return {name: _validate_client(client, f"The client {name}{location}") for name, client in clients.items()}


def _validate_client(client: ClientLike, label: str) -> ClientSpec | BaseChatModel:
    try:
        return client if isinstance(client, BaseChatModel) else ClientSpec.model_validate(client)
    except ValidationError as error:
        error_detail = max(error.errors(), key=lambda error_detail: error_detail["type"] == "extra_forbidden")
    if not error_detail["loc"]:
        raise SettingsError(f'{label} should be a table that has model = "NAME".')
    key = error_detail["loc"][0]
    if error_detail["type"] == "extra_forbidden":
        raise SettingsError(f"{label} has an unknown key, {key}: use {', '.join(ClientSpec.model_fields)}.")
    raise SettingsError(f"{label} needs a valid {key}: {error_detail['msg'].removeprefix('Value error, ')}.")


def validate_roles(roles: Mapping[str, Model], location: str = "") -> dict[str, Model]:
    for role, model in roles.items():
        if role not in CONFIGURABLE_ROLES:
            raise SettingsError(f"There is no role {role}{location}: use {', '.join(CONFIGURABLE_ROLES)}.")
        if not (model and isinstance(model, Model)):
            raise SettingsError(f"The role {role}{location} should name a client or a model.")
    return dict(roles)
