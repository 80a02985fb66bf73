"""Loads and validates settings. Arguments override the environment, which overrides ./.env."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, ValidationError

from babyagi import redaction
from babyagi.env_file import parse_env_file
from babyagi.errors import SettingsError
from babyagi.table_spec import normalize_columns, normalize_rows

DEFAULT_INITIAL_TASK = "Develop a task list"
ARGUMENT_SOURCE = "an argument"
ENVIRONMENT_SOURCE = "the environment"
DOTENV_SOURCE = ".env"
REPORT_SUFFIXES = (".md", ".markdown", ".txt", ".html", ".htm", ".docx", ".pdf", ".xlsx", ".csv", ".json", ".bib")
ATTACHMENT_DIRECTORY_PREFIX = "babyagi-attachments-"
MAX_DISPLAYED_VALUE_CHARS = 500
IMMUTABLE_SETTINGS = ("objective", "initial_task", "table_name")  # A resumed run cannot change these.
ENDPOINT_SETTING_BY_KEY = {
    "openai_api_key": "openai_base_url",
    "serpapi_api_key": "serpapi_base_url",
    "serper_api_key": "serper_base_url",
    "brave_api_key": "brave_base_url",
    "tavily_api_key": "tavily_base_url",
    "exa_api_key": "exa_base_url",
    "openalex_api_key": "openalex_url",
    "alpaca_key": "alpaca_base_url",
    "alpaca_secret": "alpaca_base_url",
    "mail_password": "mail_host",
    "transcription_api_key": "transcription_base_url",
}


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _validate_url(value: str) -> str:
    if not value.startswith(("http://", "https://")):
        raise ValueError("it should start with http:// or https://")
    return value.rstrip("/")


def _register_secret(value: SecretStr) -> SecretStr:
    redaction.register_secret(value.get_secret_value())
    return value


def _validate_api_key(value: SecretStr) -> SecretStr:
    key = value.get_secret_value()
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise ValueError("it contains a space, or a non-ASCII or control character, so paste it again")
    return value


def _validate_contact(value: str) -> str:
    if not (value.isascii() and value.isprintable() and re.search(r"\S@\S|https?://\S", value)):
        raise ValueError("it should be one line of ASCII with an email address or a URL")
    return value


def _validate_locale(value: str) -> str:
    if not (match := re.fullmatch(r"([a-z]{2})(?:[-_]([a-z]{2}))?", value.lower())):
        raise ValueError("it should be a language code with an optional country code, such as de or de-AT")
    return "-".join(filter(None, match.groups()))


def _strip_dollar_sign(value: Any) -> Any:
    return value.removeprefix("$") if isinstance(value, str) else value


def _parse_duration(value: Any) -> Any:
    match = re.fullmatch(r"([\d.]+) ?([smhd])", value) if isinstance(value, str) else None
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[match[2]] if match else value


def _validate_report_path(path: Path) -> Path:
    if path.suffix.lower() not in REPORT_SUFFIXES:
        raise ValueError("its name should end in .md, .html, .docx, .pdf, .xlsx, .csv, .json or .bib")
    return path


def _parse_rates(value: Any) -> Any:
    if len(rates := _split_commas(value)) != 3:
        raise ValueError("it should be input,cached,output in dollars per million tokens, such as 0.4,0.1,1.6")
    return rates


def _wrap_in_list(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


NameList = Annotated[list[str], BeforeValidator(_split_commas)]
HttpUrlText = Annotated[str, AfterValidator(_validate_url)]
Secret = Annotated[SecretStr, AfterValidator(_register_secret)]
ApiKey = Annotated[Secret, AfterValidator(_validate_api_key)]
PositiveCount = Annotated[int, Field(ge=1)]
NonNegativeAmount = Annotated[float, BeforeValidator(_strip_dollar_sign), Field(ge=0, allow_inf_nan=False)]
TokenRates = Annotated[tuple[NonNegativeAmount, NonNegativeAmount, NonNegativeAmount], BeforeValidator(_parse_rates)]
AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


def define_setting(default: Any, description: str, *variables: str, persisted: bool = False) -> Any:
    """Declare a field and its environment `variables`.

    A run stores the `persisted` settings, which define its work, for resumption. Keys and permissions are never stored.
    """
    metadata: dict[str, Any] = {"variables": list(variables), "kept": persisted}
    return Field(default, description=description, json_schema_extra=metadata, validate_default=True)


@dataclass(frozen=True)
class SettingOrigin:
    """Where a setting's value came from: its source, and the argument or variable name there."""

    source: str
    name: str


class Settings(BaseModel):
    """Immutable, validated settings. `origins` records the source of each value that is not a default."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    objective: str | None = define_setting(None, "What to achieve.", "OBJECTIVE", persisted=True)
    initial_task: str = define_setting(
        DEFAULT_INITIAL_TASK, "The first task.", "INITIAL_TASK", "FIRST_TASK", persisted=True
    )
    table_name: str = define_setting(
        "babyagi", "The memory's name.", "TABLE_NAME", "RESULTS_STORE_NAME", persisted=True
    )
    recall: Literal["objective", "all"] = define_setting(
        "objective", "Recall results of this objective only, or of all.", "BABYAGI_RECALL", persisted=True
    )
    depth: Literal["quick", "normal", "deep"] = define_setting(
        "normal", "How much money to trade for thoroughness.", "BABYAGI_DEPTH", persisted=True
    )
    files: Annotated[list[AbsolutePath], BeforeValidator(_wrap_in_list)] = define_setting(
        [], "Files or directories to read.", persisted=True
    )
    rows: Annotated[AbsolutePath | list[dict[str, str]] | None, BeforeValidator(normalize_rows)] = define_setting(
        None, "A table job's rows: a CSV or Excel file, or a directory with one document a row.", persisted=True
    )
    columns: Annotated[list[str | dict[str, str]], BeforeValidator(normalize_columns)] = define_setting(
        [], "A table job's columns: Headquarters, Staff (number), Notice (days), Listed (yes/no).", persisted=True
    )
    sites: NameList = define_setting(
        [], "Allowed sites; +site only prefers one, and -site excludes it.", "BABYAGI_SITES", persisted=True
    )
    since_last: bool = define_setting(False, "Report only what is new since this objective's last run.", persisted=True)
    continuous: bool = define_setting(False, "Repeat in cycles until a limit is reached.", persisted=True)
    every: Annotated[NonNegativeAmount, BeforeValidator(_parse_duration)] = define_setting(
        "1h", "The interval between cycle starts: 90s, 30m, 1d.", "BABYAGI_EVERY", persisted=True
    )
    workspace: AbsolutePath | None = define_setting(
        None, "The directory that tools write to.", "BABYAGI_WORKSPACE", persisted=True
    )
    output: Annotated[AbsolutePath, AfterValidator(_validate_report_path)] | None = define_setting(
        None, "Also save the report to this .md, .html, .docx, .pdf, .xlsx, .csv, .json or .bib file.", persisted=True
    )

    budget: NonNegativeAmount | None = define_setting(
        None, "The spending limit in dollars (1 if unset).", "BABYAGI_BUDGET", persisted=True
    )
    max_tasks: PositiveCount = define_setting(100, "The maximum number of tasks.", "BABYAGI_MAX_TASKS", persisted=True)
    max_searches: Annotated[int, Field(ge=0)] = define_setting(
        100, "The maximum number of web searches.", "BABYAGI_MAX_SEARCHES", persisted=True
    )
    max_tokens: PositiveCount = define_setting(
        1_000_000, "The token limit for an unpriced model.", "BABYAGI_MAX_TOKENS", persisted=True
    )
    max_minutes: NonNegativeAmount = define_setting(
        30, "The time limit for a free local model.", "BABYAGI_MAX_MINUTES", persisted=True
    )
    workers: PositiveCount | None = define_setting(
        None, "Concurrent tasks (32, or 1 on a local model).", "BABYAGI_WORKERS", persisted=True
    )

    model: str | None = define_setting(
        None, "The model, or provider:model.", "LLM_MODEL", "OPENAI_API_MODEL", persisted=True
    )
    fallback_model: str | None = define_setting(
        None, "The model to use after repeated failures.", "BABYAGI_FALLBACK_MODEL", persisted=True
    )
    openai_api_key: ApiKey | None = define_setting(None, "The key for OpenAI or a compatible server.", "OPENAI_API_KEY")
    openai_base_url: HttpUrlText | None = define_setting(
        None, "The base URL of a compatible server.", "OPENAI_BASE_URL", "OPENAI_API_BASE"
    )
    temperature: Annotated[float, Field(ge=0, le=2)] | None = define_setting(
        None, "The sampling temperature, if the model accepts one.", "OPENAI_TEMPERATURE"
    )
    price: TokenRates | None = define_setting(
        None, "The model's input,cached,output dollars per million tokens.", "BABYAGI_PRICE"
    )
    context_tokens: Annotated[int, Field(ge=1024)] | None = define_setting(
        None, "The model's context window, in tokens.", "BABYAGI_CONTEXT_TOKENS"
    )
    small_model: bool | None = define_setting(
        None, "Whether the model is small. If unset, it is inferred from its server or name.", "BABYAGI_SMALL_MODEL"
    )
    timeout: Annotated[float, Field(gt=0)] = define_setting(
        120, "The read timeout of a hosted model's request, in seconds.", "BABYAGI_TIMEOUT"
    )
    embedding_model: str | None = define_setting(None, "A remote embedding model, or `local`.", "EMBEDDING_MODEL")

    ollama_host: str = define_setting("127.0.0.1:11434", "Where Ollama listens.", "OLLAMA_HOST")

    serpapi_api_key: ApiKey | None = define_setting(
        None, "Searches with SerpAPI instead of without a key.", "SERPAPI_API_KEY"
    )
    serpapi_base_url: HttpUrlText = define_setting("https://serpapi.com", "SerpAPI's base URL.", "SERPAPI_BASE_URL")
    searxng_url: HttpUrlText | None = define_setting(None, "Searches with this SearXNG.", "SEARXNG_URL")
    serper_api_key: ApiKey | None = define_setting(None, "Searches with Serper.", "SERPER_API_KEY")
    serper_base_url: HttpUrlText = define_setting("https://google.serper.dev", "Serper's base URL.", "SERPER_BASE_URL")
    brave_api_key: ApiKey | None = define_setting(None, "Searches with Brave.", "BRAVE_API_KEY", "BRAVE_SEARCH_API_KEY")
    brave_base_url: HttpUrlText = define_setting("https://api.search.brave.com", "Brave's base URL.", "BRAVE_BASE_URL")
    tavily_api_key: ApiKey | None = define_setting(None, "Searches with Tavily.", "TAVILY_API_KEY")
    tavily_base_url: HttpUrlText = define_setting("https://api.tavily.com", "Tavily's base URL.", "TAVILY_BASE_URL")
    exa_api_key: ApiKey | None = define_setting(None, "Searches with Exa.", "EXA_API_KEY")
    exa_base_url: HttpUrlText = define_setting("https://api.exa.ai", "Exa's base URL.", "EXA_BASE_URL")
    search_locale: Annotated[str, AfterValidator(_validate_locale)] | None = define_setting(
        None, "The locale of keyless search, such as de-AT (the objective's if unset).", "BABYAGI_SEARCH_LOCALE"
    )
    wikipedia_url: HttpUrlText = define_setting(
        "https://{language}.wikipedia.org", "Wikipedia's base URL.", "WIKIPEDIA_URL"
    )
    openalex_api_key: ApiKey | None = define_setting(None, "Allows more scholarly searches a day.", "OPENALEX_API_KEY")
    openalex_url: HttpUrlText = define_setting("https://api.openalex.org", "OpenAlex's base URL.", "OPENALEX_URL")
    arxiv_url: HttpUrlText = define_setting("https://export.arxiv.org", "arXiv's base URL.", "ARXIV_URL")
    europe_pmc_url: HttpUrlText = define_setting(
        "https://www.ebi.ac.uk/europepmc/webservices/rest", "Europe PMC's base URL.", "EUROPE_PMC_URL"
    )
    contact: Annotated[str, AfterValidator(_validate_contact)] | None = define_setting(
        None, "Your name and email address, or a URL, for the User-Agent header.", "BABYAGI_CONTACT"
    )
    allow_hosts: NameList = define_setting([], "Private hosts that page tools may reach.", "BABYAGI_ALLOW_HOSTS")
    home: AbsolutePath = define_setting(Path(".babyagi"), "The directory for the journal and memory.", "BABYAGI_HOME")

    yes: bool = define_setting(False, "Approve every action without asking, except those that use real money.")
    allow_real_money: bool = define_setting(
        False, "Let --yes approve orders and cancellations in a live Alpaca account."
    )
    enable_dangerous: bool = define_setting(False, "Offer the shell and Python tools.", "BABYAGI_ENABLE_DANGEROUS")
    allow_network: bool = define_setting(False, "Let the shell and Python tools reach the network.")
    no_sandbox: bool = define_setting(False, "Run the shell and Python tools outside the sandbox.")
    load_tools: Annotated[list[AbsolutePath], BeforeValidator(_wrap_in_list)] = define_setting(
        [], "A Python file with get_tools()."
    )
    mcp: Annotated[list[str], BeforeValidator(_wrap_in_list)] = define_setting([], "An MCP server's command or URL.")
    alpaca_key: ApiKey | None = define_setting(
        None, "With the secret, offers the trading tools.", "ALPACA_MARKETS_API_KEY"
    )
    alpaca_secret: ApiKey | None = define_setting(None, "Alpaca's secret key.", "ALPACA_MARKETS_SECRET_KEY")
    alpaca_live: bool = define_setting(False, "Trade with real money instead of on paper.", "ALPACA_MARKETS_LIVE")
    alpaca_base_url: HttpUrlText | None = define_setting(
        None, "A custom base URL for Alpaca.", "ALPACA_MARKETS_BASE_URL"
    )
    mail_user: str | None = define_setting(
        None, "With the password, offers the mail tools.", "IMAP_USER", "GMAIL_ADDRESS"
    )
    mail_password: Secret | None = define_setting(None, "An app password.", "IMAP_PASSWORD", "GMAIL_APP_PASSWORD")
    mail_host: str = define_setting("imap.gmail.com", "The IMAP server, as host or host:port.", "IMAP_HOST")

    daily_budget: NonNegativeAmount = define_setting(
        10, "The daily dollar limit of a service or all workers.", "BABYAGI_DAILY_BUDGET"
    )
    token: ApiKey | None = define_setting(None, "The service's token, generated if unset.", "BABYAGI_TOKEN")
    transcription_model: str = define_setting("gpt-transcribe", "The model for spoken prompts.", "TRANSCRIPTION_MODEL")
    transcription_base_url: HttpUrlText | None = define_setting(
        None, "A custom base URL for transcription.", "TRANSCRIPTION_BASE_URL"
    )
    transcription_api_key: ApiKey | None = define_setting(None, "The key for that URL.", "TRANSCRIPTION_API_KEY")
    transcription_price: NonNegativeAmount = define_setting(
        0.0045, "Dollars per minute of speech.", "TRANSCRIPTION_PRICE"
    )

    database_url: Secret | None = define_setting(None, "A PostgreSQL URL for the journal.", "BABYAGI_DATABASE_URL")
    chroma_url: HttpUrlText | None = define_setting(None, "A Chroma server for memory.", "BABYAGI_CHROMA_URL")
    temporal_address: str | None = define_setting(
        None, "Temporal's host:port, for workers.", "BABYAGI_TEMPORAL_ADDRESS"
    )

    repeatable_settings: ClassVar[set[str]] = {"files", "load_tools", "mcp"}  # Their flags can be repeated.
    origins: dict[str, SettingOrigin] = Field(default_factory=dict, repr=False)

    @classmethod
    def get_field_metadata(cls, name: str) -> dict[str, Any]:
        metadata = cls.model_fields[name].json_schema_extra
        return metadata if isinstance(metadata, dict) else {"variables": [], "kept": False}

    @classmethod
    def load(cls, **arguments: Any) -> Self:
        """Load settings from `arguments`, the environment and ./.env, in that order of precedence.

        Args:
            **arguments: Values by field name. None and blank values are ignored.

        Returns:
            The validated settings.

        Raises:
            SettingsError: A name or value is invalid, or .env cannot be read.
        """
        provided_values = {name: value for name, value in arguments.items() if value is not None and str(value).strip()}
        layers = [
            (ARGUMENT_SOURCE, provided_values),
            *((source, cls._select_variables(values)) for source, values in read_variable_sources()),
        ]
        values: dict[str, Any] = {}
        origins: dict[str, SettingOrigin] = {}
        for source, layer in reversed(layers):
            for name, value in layer.items():
                variable_name, values[name] = (name, value) if source == ARGUMENT_SOURCE else value
                origins[name] = SettingOrigin(source, variable_name)
        _enforce_key_endpoint_pairs(layers[-1][1], values, origins)
        return cls._validate_values(values, origins)

    @classmethod
    def _validate_values(cls, values: dict[str, Any], origins: dict[str, SettingOrigin]) -> Self:
        try:
            return cls.model_validate(values | {"origins": origins})
        except ValidationError as error:
            raise _to_settings_error(error, origins) from None

    @classmethod
    def _select_variables(cls, variables: dict[str, str]) -> dict[str, tuple[str, str]]:
        return {
            name: (variable_name, variables[variable_name])
            for name in cls.model_fields
            for variable_name in reversed(cls.get_field_metadata(name)["variables"])
            if variable_name in variables
        }

    def get_persisted_values(self) -> dict[str, tuple[Any, str]]:
        """Return the settings that a run stores for resumption, as (value, source) pairs by name."""
        values = self.model_dump(
            mode="json", include={name for name in self.origins if self.get_field_metadata(name)["kept"]}
        )
        immutable_values = {name: (getattr(self, name), ARGUMENT_SOURCE) for name in IMMUTABLE_SETTINGS}
        return {name: (value, self.origins[name].source) for name, value in values.items()} | immutable_values

    def merge_persisted_values(self, persisted_values: dict[str, tuple[Any, str]]) -> Self:
        """Return a copy in which `persisted_values` replace the values from sources of lower precedence."""
        get_precedence = [DOTENV_SOURCE, ENVIRONMENT_SOURCE, ARGUMENT_SOURCE].index
        values = dict(self)
        origins = dict(self.origins)
        for name, (value, source) in persisted_values.items():
            if (
                name in IMMUTABLE_SETTINGS
                or name not in origins
                or get_precedence(origins[name].source) < get_precedence(source)
            ):
                values[name] = value
                origins[name] = SettingOrigin(source, name)
        return self._validate_values(values, origins)

    def copy_with(self, **changes: Any) -> Self:
        """Return a validated copy with `changes` applied as arguments. None values are ignored."""
        provided_values = {name: value for name, value in changes.items() if value is not None}
        return self._validate_values(
            dict(self) | provided_values,
            self.origins | {name: SettingOrigin(ARGUMENT_SOURCE, name) for name in provided_values},
        )


def is_attachment_directory(path: Path) -> bool:
    """Return whether `path` holds the temporary copies of the files that were uploaded for a run."""
    return path.name.startswith(ATTACHMENT_DIRECTORY_PREFIX)


def read_variable_sources() -> list[tuple[str, dict[str, str]]]:
    """Return the non-blank variables of the environment and of ./.env, highest precedence first."""
    sources = [(ENVIRONMENT_SOURCE, dict(os.environ)), (DOTENV_SOURCE, _read_dotenv(Path(".env")))]
    return [
        (source, {name: value.strip() for name, value in values.items() if value.strip()}) for source, values in sources
    ]


def get_variable(name: str) -> str | None:
    """Return a variable that is not a `Settings` field, such as a provider's key, or None if it is unset."""
    return next((values[name] for _, values in read_variable_sources() if name in values), None)


def read_user_text_file(path: Path, encoding: str = "utf-8-sig") -> str:
    """Read a user-edited text file. Raise SettingsError if it is unreadable or not valid in `encoding`."""
    try:
        text = path.read_text(encoding=encoding)
    except UnicodeDecodeError:
        text = "\0"
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from None
    if "\0" in text:
        raise SettingsError(f"{path} is saved as UTF-16 or in another encoding: save it as UTF-8.")
    return text


def _read_dotenv(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    setting_variables = {
        variable_name
        for name in Settings.model_fields
        for variable_name in Settings.get_field_metadata(name)["variables"]
    }
    return parse_env_file(read_user_text_file(path), setting_variables)


def _enforce_key_endpoint_pairs(
    dotenv: dict[str, tuple[str, str]], values: dict[str, Any], origins: dict[str, SettingOrigin]
) -> None:
    """If .env defines both a key and its endpoint, use that key for that endpoint and for no other."""
    for key_setting, endpoint_setting in ENDPOINT_SETTING_BY_KEY.items():
        if key_setting not in dotenv or endpoint_setting not in dotenv:
            continue
        if str(values[endpoint_setting]).rstrip("/") == dotenv[endpoint_setting][1].rstrip("/"):
            if origins[key_setting].source == ENVIRONMENT_SOURCE and origins[endpoint_setting].source == DOTENV_SOURCE:
                origins[key_setting] = SettingOrigin(DOTENV_SOURCE, dotenv[key_setting][0])
                values[key_setting] = dotenv[key_setting][1]
        elif origins[key_setting].source == DOTENV_SOURCE:
            raise SettingsError(
                f"{origins[key_setting].name} in .env belongs to another address "
                f"than {origins[endpoint_setting].name} from "
                f"{origins[endpoint_setting].source}: set the key there too."
            )


def _to_settings_error(error: ValidationError, origins: dict[str, SettingOrigin]) -> SettingsError:
    error_details = error.errors()[0]
    name = str(error_details["loc"][0])
    if error_details["type"] == "extra_forbidden":
        return SettingsError(f"There is no setting named {name}.")
    origin = origins[name]
    label = f"--{name.replace('_', '-')}" if origin.source == ARGUMENT_SOURCE else f"{origin.name} in {origin.source}"
    is_secret = "SecretStr" in repr(Settings.model_fields[name].annotation)
    displayed_value = "wrong" if is_secret else repr(error_details["input"])
    displayed_value = displayed_value if len(displayed_value) <= MAX_DISPLAYED_VALUE_CHARS else "invalid"
    return SettingsError(
        f"{label} is {displayed_value}: {error_details['msg'].removeprefix('Value error, ').replace('Input', 'it')}."
    )
