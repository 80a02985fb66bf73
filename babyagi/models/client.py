"""A model endpoint's configuration, the capabilities learned from its responses, and its token limits by role."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from babyagi.events import Json
from babyagi.models.pricing import PriceFunction, Usage
from babyagi.models.providers import GENERIC_PROVIDER, Provider
from babyagi.models.types import Role
from babyagi.net.limiter import ConcurrencyLimiter
from babyagi.run import Spend

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

DEFAULT_CONTEXT_WINDOW_TOKENS = 32_000
HOSTED_MAX_CONCURRENCY = 64
SMALL_MODEL_MAX_PARAMETERS = 6_500_000_000  # Models labelled 7B have at least 6.7 billion.

# Matches 1.7B, 135M, 8x7b and e4b. Skips a3b (active parameters of a mixture) and 1m (a context window).
_SIZE_PATTERN = re.compile(
    r"(?<![a-z\d.])(?:(?P<experts>\d+)x|e)?(?:(?P<billions>\d+(?:\.\d+)?)b|(?P<millions>\d{3})m)(?![a-z\d])"
)
OUTPUT_TOKENS_BY_ROLE: dict[Role, int] = {"plan": 4000, "order": 800, "execute": 3000, "report": 6000, "verify": 2000}
MIN_OUTPUT_TOKENS = 400
SMALL_MODEL_OUTPUT_TOKENS = 400
REASONING_TOKENS = 12_000
MIN_REASONING_TOKENS = 3000
MAX_PROMPT_TOKENS = 200_000  # Above this size, recall degrades and input prices double.


@dataclass(kw_only=True, eq=False)
class MeteredEndpoint:
    """An API endpoint whose requests are priced, retried and limited in concurrency."""

    name: str
    price: PriceFunction | None = None
    is_free: bool = False
    provider: Provider = GENERIC_PROVIDER
    key_setting: str = "the model's key"  # Error messages cite this field and the next two.
    model_setting: str = "the model's name"
    base_url: str = "its address"
    timeout: float = 120
    limiter: ConcurrencyLimiter = field(default_factory=lambda: ConcurrencyLimiter(HOSTED_MAX_CONCURRENCY))
    success_count: int = 0
    reservation_factor: float = 1  # The highest observed ratio of a charge to the standard price.

    def compute_spend(self, usage: Usage, elapsed_seconds: float) -> Spend:
        token_count = usage.input_tokens + usage.output_tokens
        if self.is_free:
            return Spend(tokens=token_count, local_seconds=elapsed_seconds)
        if self.price is None:
            return Spend(tokens=token_count, unpriced_tokens=token_count)
        return Spend(self.price(usage) if usage.reported_dollars is None else usage.reported_dollars, token_count)

    def update_reservation_factor(self, usage: Usage) -> None:
        """Scale later reservations up if `usage` was charged above the standard price, as on a priority tier."""
        if not (self.price and (usage.service_tier or usage.reported_dollars)):
            return
        if standard_dollars := self.price(usage._replace(service_tier=None)):
            self.reservation_factor = max(
                self.reservation_factor, self.compute_spend(usage, 0).dollars / standard_dollars
            )

    def compute_max_spend(self, input_tokens: int, output_tokens: int = 0) -> Spend:
        usages = [
            Usage(input_tokens, output_tokens, cache_write_tokens=cache_write_tokens)
            for cache_write_tokens in (0, input_tokens)
        ]
        max_spend = max(self.compute_spend(usage, elapsed_seconds=1) for usage in usages)
        return max_spend._replace(dollars=max_spend.dollars * self.reservation_factor)


@dataclass(kw_only=True, eq=False)
class ModelClient(MeteredEndpoint):
    """A chat model with its limits and capabilities, which are updated as responses reveal them."""

    llm: BaseChatModel
    context_window: int = DEFAULT_CONTEXT_WINDOW_TOKENS
    max_output_tokens: int = 128_000
    is_small: bool = False  # Needs few-shot prompts; code adds its citations and ends its loop.
    is_local: bool = False
    supports_images: bool | None = None  # None until known.
    truncates_prompts: bool = False  # The server silently drops the start of an oversized prompt.
    ignores_output_limit: bool = False  # It has streamed past the requested output limit.
    is_reasoning_model: bool = False
    reasoning_efforts: tuple[str, ...] = ()  # The values that a request may set, lowest first.
    temperature: float | None = None
    sampling_options: Json = field(default_factory=dict)  # `top_p` and `stop`, from a caller-provided model.
    uses_responses_api: bool = False
    charges_for_cache_writes: bool = False  # By default it caches every prompt, at more than the input price.
    unsupported_options: set[str] = field(default_factory=set)  # Request options that the endpoint rejects.
    failed_run_ids: set[str] = field(default_factory=set)  # Runs in which the fallback has replaced this client.


def parse_parameter_count(name: str) -> float:
    """Return the parameter count that `name` states, or 0."""
    parameter_counts = (
        int(match["experts"] or 1) * (float(match["billions"] or 0) * 1e9 + int(match["millions"] or 0) * 1e6)
        for match in _SIZE_PATTERN.finditer(name.lower())
    )
    return max(parameter_counts, default=0)


def is_small_model(parameter_count: float) -> bool:
    return 0 < parameter_count < SMALL_MODEL_MAX_PARAMETERS


@dataclass(frozen=True)
class TokenBudget:
    client: ModelClient
    role: Role
    is_deep: bool
    context_window: int

    @property
    def effort(self) -> str | None:
        preferred_effort = "none" if self.role == "order" else "medium" if self.is_deep else "low"
        candidates = (
            preferred_effort,
            *(["high"] if preferred_effort == "medium" else []),
            *self.client.reasoning_efforts,
        )
        return next((effort for effort in candidates if effort in self.client.reasoning_efforts), None)

    @property
    def uses_reasoning(self) -> bool:
        return self.client.is_reasoning_model and (
            self.effort != "none" or "reasoning_effort" in self.client.unsupported_options
        )

    @property
    def output_limits(self) -> list[int]:
        """Output limits in descending order, for a shrinking budget. The lowest still allows for reasoning."""
        client = self.client
        uses_reasoning = self.uses_reasoning
        max_tokens = (
            SMALL_MODEL_OUTPUT_TOKENS if client.is_small else OUTPUT_TOKENS_BY_ROLE[self.role]
        ) + uses_reasoning * REASONING_TOKENS
        max_tokens = min(max_tokens, client.max_output_tokens, self.context_window // (2 if uses_reasoning else 4))
        min_tokens = min(max_tokens, MIN_OUTPUT_TOKENS + uses_reasoning * MIN_REASONING_TOKENS)
        return [*(limit for limit in (max_tokens, max_tokens // 2, max_tokens // 4) if limit > min_tokens), min_tokens]

    @property
    def max_prompt_tokens(self) -> int:
        return min(MAX_PROMPT_TOKENS, self.context_window - self.output_limits[0])
