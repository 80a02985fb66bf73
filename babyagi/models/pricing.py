"""Token usage, and its price in dollars."""

from collections.abc import Callable
from typing import NamedTuple


class Usage(NamedTuple):
    input_tokens: int  # Includes the cached and the cache-written tokens.
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0  # Included in the output tokens.
    service_tier: str | None = None  # None for the standard tier.
    reported_dollars: float | None = None  # The provider's own charge, which overrides the price table.
    is_estimate: bool = False  # Counted locally, because the provider reported no usage.


PriceFunction = Callable[[Usage], float]


def create_fixed_price(input_rate: float, cache_read_rate: float, output_rate: float) -> PriceFunction:
    """Return a price function for rates in dollars per million tokens."""
    return lambda token_usage: (
        (
            (token_usage.input_tokens - token_usage.cache_read_tokens) * input_rate
            + token_usage.cache_read_tokens * cache_read_rate
            + token_usage.output_tokens * output_rate
        )
        / 1e6
    )


def look_up_pricing(price_table: str, model: str) -> tuple[PriceFunction | None, int | None]:
    """Return the published price function and context window of exactly `model`; each is None if unknown."""
    import genai_prices

    try:
        entry = genai_prices.calc_price(genai_prices.Usage(), model, provider_id=price_table).model
    except LookupError:
        return None, None
    # The table also matches by prefix, which could give an unknown, expensive model a cheaper model's price.
    suffix = model.casefold().removeprefix(entry.id.casefold())
    if suffix.strip("-0123456789") not in ("", "latest") and f"equals='{model.casefold()}'" not in repr(entry.match):
        return None, None

    def compute_price(token_usage: Usage) -> float:
        usage = genai_prices.Usage(
            input_tokens=token_usage.input_tokens,
            output_tokens=token_usage.output_tokens,
            cache_read_tokens=token_usage.cache_read_tokens,
            cache_write_tokens=token_usage.cache_write_tokens,
        )
        context = {"service_tier": token_usage.service_tier} if token_usage.service_tier else None
        return float(genai_prices.calc_price(usage, model, provider_id=price_table, price_context=context).total_price)

    return compute_price, entry.context_window
