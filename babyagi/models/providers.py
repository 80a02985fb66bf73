"""Settings of the providers that use OpenAI's protocol, and lookup of their credentials."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from babyagi import redaction
from babyagi.errors import SettingsError
from babyagi.events import Json
from babyagi.settings import read_variable_sources

OPENAI_BASE_URL = "https://api.openai.com/v1"
PLACEHOLDER_API_KEY = "none"  # A placeholder that stops an SDK from reading another key from the environment.
DEFAULT_MODEL = "gpt-6-luna"
# OpenAI's retirement date for each model name pattern. Dated snapshots retire with their model.
RETIREMENT_DATES = {
    r"text-davinci-\d+|gpt-3\.5-turbo.*|gpt-4(-32k)?|gpt-5(-mini|-nano)?": "2026-12-11",
    r"gpt-4(o|\.1)(-mini)?": "2027-01-14",
}


@dataclass(frozen=True, kw_only=True)
class Provider:
    base_url: str = ""
    domains: tuple[str, ...] = ()  # The hosts that may receive its API key.
    key_variables: tuple[str, ...] = ()
    base_url_variable: str = ""
    default_path: str = ""  # Appended to a base URL that has no path.
    price_table: str = ""  # Its provider id in genai-prices.
    unsupported_options: tuple[str, ...] = ()  # Request options that it rejects or ignores.
    extra_body: Json = field(default_factory=dict)  # Added to every request.
    rate_limit_pattern: str = ""  # This and the next match "status body" of errors that differ from OpenAI's.
    no_credit_pattern: str = ""
    max_embedding_batch_size: int | None = None  # Set where it is below the default.
    price_table_by_host: dict[str, str] = field(default_factory=dict)  # Overrides for hosts with their own prices.
    reports_cost: bool = False  # Its usage reports carry the charge in dollars.
    supports_responses_api: bool = False  # Besides Chat Completions, which is tried first for an unknown model.
    rejects_root_union: bool = False  # An output schema may not have anyOf at its root.
    requires_reasoning_echo: bool = False  # A tool call must be sent back with its reasoning_content.
    reasoning_model_pattern: str = ""  # Matches its models that reason by default and take `reasoning_efforts`.
    reasoning_efforts: tuple[str, ...] = ()

    def get_price_table(self, base_url: str) -> str:
        return self.price_table_by_host.get(urlsplit(base_url).hostname or "", self.price_table)


GENERIC_PROVIDER = Provider()
PROVIDERS = {
    "openai": Provider(
        base_url=OPENAI_BASE_URL,
        domains=("api.openai.com",),
        price_table="openai",
        unsupported_options=("max_tokens",),
        rejects_root_union=True,
    ),
    "azure": Provider(
        domains=("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"),
        key_variables=("AZURE_OPENAI_API_KEY",),
        base_url_variable="AZURE_OPENAI_ENDPOINT",
        default_path="/openai/v1",
        supports_responses_api=True,
        rejects_root_union=True,
        unsupported_options=("max_tokens",),  # No price table: a deployment name does not identify the model.
    ),
    "dashscope": Provider(
        base_url="https://dashscope.aliyuncs.com/compatible-mode/v1",
        domains=("dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com"),
        key_variables=("DASHSCOPE_API_KEY",),
        base_url_variable="DASHSCOPE_BASE_URL",
        rate_limit_pattern=r"^429 .*insufficient_quota",
        no_credit_pattern=r"arrearage",
        max_embedding_batch_size=10,
    ),
    "zhipu": Provider(
        base_url="https://open.bigmodel.cn/api/paas/v4",
        domains=("open.bigmodel.cn", "api.z.ai"),
        key_variables=("ZHIPUAI_API_KEY", "ZAI_API_KEY"),
        base_url_variable="ZHIPUAI_BASE_URL",
        price_table="zhipuai",
        price_table_by_host={"api.z.ai": "zai"},
        requires_reasoning_echo=True,
        reasoning_model_pattern=r"glm-(5\.[3-9]|[6-9])",
        reasoning_efforts=("low", "high"),
        unsupported_options=("json_schema",),
        no_credit_pattern=r"^429 .*code\W+1113\b",
    ),
    "siliconflow": Provider(
        base_url="https://api.siliconflow.cn/v1",
        domains=("api.siliconflow.cn", "api.siliconflow.com"),
        key_variables=("SILICONFLOW_API_KEY",),
        base_url_variable="SILICONFLOW_BASE_URL",
        no_credit_pattern=r"^403 .*(balance|余额)",
        max_embedding_batch_size=32,
    ),
    "openrouter": Provider(
        base_url="https://openrouter.ai/api/v1",
        domains=("openrouter.ai",),
        key_variables=("OPENROUTER_API_KEY",),
        base_url_variable="OPENROUTER_BASE_URL",
        price_table="openrouter",
        reports_cost=True,
        extra_body={"provider": {"require_parameters": True}},
    ),
    "deepseek": Provider(
        base_url="https://api.deepseek.com",
        domains=("api.deepseek.com",),
        key_variables=("DEEPSEEK_API_KEY",),
        base_url_variable="DEEPSEEK_BASE_URL",
        price_table="deepseek",
        unsupported_options=("json_schema",),
        extra_body={"thinking": {"type": "disabled"}},  # With thinking on, every tool turn must echo its reasoning.
    ),
    "gemini": Provider(
        base_url="https://generativelanguage.googleapis.com/v1beta/openai",
        domains=("generativelanguage.googleapis.com",),
        key_variables=("GEMINI_API_KEY",),
        base_url_variable="GEMINI_BASE_URL",
        price_table="google",
        reasoning_model_pattern=r"gemini-(2\.5|[3-9]|(flash|pro)-latest)",
        reasoning_efforts=("low", "medium", "high"),
        unsupported_options=("tools",),  # Its calls must echo a signature, which LangChain drops.
    ),
    "anthropic_compatible": Provider(
        base_url="https://api.anthropic.com/v1",
        domains=("api.anthropic.com",),
        key_variables=("ANTHROPIC_API_KEY",),
        price_table="anthropic",
        unsupported_options=("json_schema", "json_object"),
    ),
}
PROVIDERS |= {"azure_openai": PROVIDERS["azure"], "zhipuai": PROVIDERS["zhipu"]}


def get_provider_for_url(base_url: str) -> Provider:
    host = f".{urlsplit(base_url).hostname}"
    matching_providers = (
        provider for provider in PROVIDERS.values() for domain in provider.domains if host.endswith(f".{domain}")
    )
    return next(matching_providers, GENERIC_PROVIDER)


def is_openai_url(base_url: str | None) -> bool:
    return base_url is None or get_provider_for_url(base_url) is PROVIDERS["openai"]


def get_retirement_date(model: str) -> str | None:
    base_name = re.sub(r"-\d{4}(-\d\d-\d\d)?$", "", model)
    return next(
        (
            retirement_date
            for name_pattern, retirement_date in RETIREMENT_DATES.items()
            if re.fullmatch(name_pattern, base_name)
        ),
        None,
    )


def load_credentials(key_variables: Sequence[str], base_url_variable: str) -> tuple[str | None, str | None]:
    """Return a provider's API key and base URL. A pair that .env defines is never split."""
    (api_key, base_url), (dotenv_key, dotenv_url) = (
        (next(filter(None, map(values.get, key_variables)), None), values.get(base_url_variable, "").rstrip("/"))
        for _, values in read_variable_sources()
    )
    if dotenv_key and dotenv_url and not base_url:
        api_key = dotenv_key
    elif dotenv_key and dotenv_url and base_url != dotenv_url and not api_key:
        raise SettingsError(
            f"{key_variables[0]} in .env belongs to another address than {base_url_variable} from the environment: "
            "set the key there too."
        )
    api_key = api_key or dotenv_key
    return api_key and redaction.register_secret(api_key), base_url or dotenv_url or None
