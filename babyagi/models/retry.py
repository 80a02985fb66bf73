"""Retries of a metered request, with a budget reservation per attempt."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Collection, Mapping

from babyagi.errors import BabyAGIError, ModelError, ProviderError, RequestTooLargeError, SettingsError
from babyagi.events import Notice
from babyagi.models.client import MeteredEndpoint
from babyagi.models.error_classification import ClassifiedError, classify_error
from babyagi.models.pricing import Usage
from babyagi.run import Spend, get_current_run

MAX_ATTEMPTS = 9
INITIAL_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 30
MAX_RETRY_DELAY_SECONDS = 600


class RetriesExhaustedError(ModelError):
    """One request exhausted its attempts while other requests to the endpoint succeeded."""


class UnsupportedOptionError(ModelError):
    """The endpoint rejected the request option named `option`."""

    def __init__(self, option: str, message: str) -> None:
        super().__init__(message)
        self.option = option


class ContextOverflowError(RequestTooLargeError):
    """The endpoint rejected a request as too large. `context_window` is its limit, if stated."""

    def __init__(self, context_window: int | None, message: str) -> None:
        super().__init__(message)
        self.context_window = context_window


async def call_with_retry[T](
    endpoint: MeteredEndpoint,
    send: Callable[[int], Awaitable[tuple[T, Usage | None]]],
    limit_by_reservation: Mapping[Spend, int],
    *,
    options: Collection[str] = (),
    max_attempts: int = MAX_ATTEMPTS,
) -> T:
    """Call `send` until it succeeds, fails permanently or has used `max_attempts`.

    `limit_by_reservation` maps reservations, largest first, to the output limit that `send` receives if that
    reservation is the first affordable one. `options` names the request options that an error may reject.
    """
    run = get_current_run()
    failure_count = 0
    initial_success_count = endpoint.success_count
    while True:
        outcome = await _attempt_request(endpoint, send, limit_by_reservation, options)
        if not isinstance(outcome, ClassifiedError):
            return outcome
        if error := _get_permanent_error(endpoint, outcome, failure_count):
            raise error
        has_other_successes = endpoint.success_count > initial_success_count
        if (
            outcome.kind == "rate_limited" and has_other_successes
        ):  # Rate limits do not count as failures while other requests succeed.
            failure_count = 0
            initial_success_count = endpoint.success_count
        failure_count += 1
        if failure_count >= max_attempts or (outcome.retry_delay or 0) > MAX_RETRY_DELAY_SECONDS:
            error_class = (
                RetriesExhaustedError if has_other_successes and outcome.kind == "transient" else ProviderError
            )
            raise error_class(f"{endpoint.name} keeps failing ({outcome.message}).")
        backoff = min(MAX_BACKOFF_SECONDS, INITIAL_BACKOFF_SECONDS * 2 ** (failure_count - 1)) * random.uniform(
            0.75, 1.25
        )
        retry_delay = backoff if outcome.retry_delay is None else outcome.retry_delay
        cause = "is rate-limited" if outcome.kind == "rate_limited" else f"failed ({outcome.message})"
        run.emit_event(Notice(f"{endpoint.name} {cause}; waiting {retry_delay:.1f} s to try again."))
        if outcome.kind == "rate_limited":
            endpoint.limiter.throttle(retry_delay)
        await asyncio.sleep(retry_delay)


async def _attempt_request[T](
    endpoint: MeteredEndpoint,
    send: Callable[[int], Awaitable[tuple[T, Usage | None]]],
    limit_by_reservation: Mapping[Spend, int],
    options: Collection[str],
) -> T | ClassifiedError:
    run = get_current_run()
    async with endpoint.limiter.acquire_slot(), run.reserve_spend(*limit_by_reservation) as charge:
        start_time = time.monotonic()
        try:
            result, usage = await send(limit_by_reservation[charge.reserved_amount])
        except BabyAGIError:
            raise
        except Exception as error:
            classified_error = classify_error(error, endpoint.provider, options)
            if not classified_error.is_billed:
                charge.actual_amount = Spend()
            return classified_error
        endpoint.success_count += 1
        if usage or endpoint.is_free:
            endpoint.update_reservation_factor(usage := usage or Usage(0))
            charge.actual_amount = endpoint.compute_spend(usage, time.monotonic() - start_time)
        if not endpoint.is_free and (usage is None or usage.is_estimate):
            run.notify_once(f"{endpoint.name} did not report its usage: the cost shown is an upper estimate.")
        return result


def _get_permanent_error(
    endpoint: MeteredEndpoint, classified_error: ClassifiedError, failure_count: int
) -> BabyAGIError | None:
    name = endpoint.name
    error_message = classified_error.message
    match classified_error.kind:
        case "no_credit":
            return ProviderError(f"The account behind {name} has no credit left ({error_message}): check its billing.")
        case "invalid_key":
            return SettingsError(
                f"{endpoint.base_url} refused the key ({error_message}): check {endpoint.key_setting}."
            )
        case "unknown_model":
            return SettingsError(
                f"{endpoint.base_url} does not serve {name} ({error_message}): check {endpoint.model_setting}."
            )
        case "unreachable" if failure_count >= 2 and not endpoint.success_count:
            return ProviderError(
                f"{name} cannot be reached at {endpoint.base_url} ({error_message}): check that address."
            )
        case "too_large":
            return ContextOverflowError(
                classified_error.context_window, f"The request is too large for {name} ({error_message})."
            )
        case "option":
            return UnsupportedOptionError(
                classified_error.option, f"{name} does not take {classified_error.option} ({error_message})."
            )
        case "rejected":
            return ModelError(f"{name} rejected the request ({error_message}).")
    return None
