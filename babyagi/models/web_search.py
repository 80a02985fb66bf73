"""A metered call to the `web_search` tool of OpenAI's Responses API."""

from typing import Any

from babyagi.models.adapter import is_openai_model
from babyagi.models.client import MeteredEndpoint, ModelClient
from babyagi.models.pricing import Usage
from babyagi.models.retry import call_with_retry

MAX_INPUT_TOKENS = 128_000  # The search results are billed as input, up to this size.
MAX_OUTPUT_TOKENS = 2000
MAX_ATTEMPTS = 3
INSTRUCTIONS = "Search the web once for the user's query. List the best pages, primary sources first, citing each."


def supports_web_search(client: ModelClient) -> bool:
    """Return whether `client` is a priced OpenAI model, directly or behind a proxy that may forward the tool."""
    is_openai = client.uses_responses_api or (is_openai_model(client.llm) and client.name.startswith("gpt-"))
    return is_openai and client.price is not None and not client.is_free


def get_search_fee(client: ModelClient) -> float | None:
    """Return the dollars per call of the tool, or None if the price table has no fee for the model. Blocks."""
    import genai_prices

    try:
        price = genai_prices.calc_price(genai_prices.Usage(web_searches=1), client.name, provider_id="openai")
    except LookupError:
        return None
    return float(price.total_price) or None


async def request_web_search(client: ModelClient, fee: float, query: str, country: str) -> dict[str, str]:
    """Return the titles of the pages found, by URL, cited pages first. The run is charged the tokens and `fee`."""
    assert is_openai_model(client.llm) and client.price
    sdk = client.llm.root_async_client
    compute_token_price = client.price
    endpoint = MeteredEndpoint(
        name=client.name,
        price=lambda usage: compute_token_price(usage) + fee,
        provider=client.provider,
        key_setting=client.key_setting,
        base_url=client.base_url,
        limiter=client.limiter,
        reservation_factor=client.reservation_factor,
    )
    location = {"type": "approximate"} | ({"country": country.upper()} if country else {})
    parameters: dict[str, Any] = {
        "model": client.name,
        "instructions": INSTRUCTIONS,
        "input": [{"role": "user", "content": query}],
        "tools": [{"type": "web_search", "search_context_size": "low", "user_location": location}],
        "tool_choice": "required",
        "max_tool_calls": 1,
        "include": ["web_search_call.action.sources"],
        "store": False,
    }
    if "low" in client.reasoning_efforts:
        parameters["reasoning"] = {"effort": "low"}

    async def send_request(max_output_tokens: int) -> tuple[dict[str, str], Usage | None]:
        response = await sdk.responses.create(**parameters, max_output_tokens=max_output_tokens, timeout=client.timeout)
        output = response.to_dict(warnings=False)["output"]
        titles_by_url = {
            annotation["url"]: annotation.get("title") or ""
            for item in output
            for block in item.get("content") or []
            for annotation in block.get("annotations") or []
            if annotation.get("url")
        }
        for item in output:
            for source in (item.get("action") or {}).get("sources") or []:
                if source.get("url"):
                    titles_by_url.setdefault(source["url"], "")
        service_tier = None if response.service_tier in ("auto", "default") else response.service_tier
        usage = response.usage
        return titles_by_url, usage and Usage(usage.input_tokens, usage.output_tokens, service_tier=service_tier)

    reservation = endpoint.compute_max_spend(MAX_INPUT_TOKENS, MAX_OUTPUT_TOKENS)
    return await call_with_retry(endpoint, send_request, {reservation: MAX_OUTPUT_TOKENS}, max_attempts=MAX_ATTEMPTS)
