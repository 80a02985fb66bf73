"""Classifies a failed model request by whether to retry it and whether it was billed."""

import ast
import re
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Literal

from langchain_core import exceptions

from babyagi import redaction
from babyagi.models.providers import GENERIC_PROVIDER, Provider
from babyagi.text import collapse_whitespace

ErrorKind = Literal[
    "rate_limited",
    "transient",
    "unreachable",
    "no_credit",
    "invalid_key",
    "unknown_model",
    "too_large",
    "option",
    "rejected",
]
NO_CREDIT_PATTERN = (
    r"insufficient_quota|credit.balance.(exhausted|is too low)|_(spend|usage)_limit_exceeded|billing_not_active"
)
CONTEXT_OVERFLOW_PATTERN = (
    r"context[_ ](length|window|size)|(prompt|input) is too long|request too large|input tokens exceed"
    r"|range of input length|prompt exceeds max length"
)
CONTEXT_WINDOW_PATTERN = r"maximum context length is (\d+)|context size \((\d+)|> (\d+) maximum"
NO_ROUTE_PATTERN = "|no endpoints found that can handle"  # OpenRouter does not name the unsupported option.
# For each request option, the pattern of an error that rejects it.
REJECTION_PATTERN_BY_OPTION = {
    "chat_completions": r"/v1/responses|responses api",
    "images": (
        r"(not support|n't support|found that support|not a|missing data required for).{0,30}"
        r"(image(?! (format|type))|vision|vlm|multi-?modal)|unknown variant .image_url"
        r"|(image(_url| input)?s?|vision)\W+(is|are) (not|only) supported"
    ),
    "json_schema": (
        r"json_schema|response_format|(text|output_config)\.format|structured output|(schema|grammar) is too"
        + NO_ROUTE_PATTERN
    ),
    "json_object": r"json_object|response_format|text\.format" + NO_ROUTE_PATTERN,
    "temperature": r"temperature" + NO_ROUTE_PATTERN,
    "top_p": r"top_p",
    "stop": r"\bstop(_sequences)?\b",
    "reasoning_effort": r"reasoning[._ ]effort|output_config\.effort|effort parameter",
    "cache_control": r"cache_control",
    "prompt_cache_options": r"prompt_cache",
    "stream_options": r"stream_options|include_usage",
    "max_tokens": r"max_completion_tokens.{0,3}instead|(unsupported|unknown|unrecognized).{0,40}max_tokens",
    "tools": (
        r"(not|found that) support (tool|function)|(tool|function.call).{0,40}(not supported|requires)"
        r"|thought_signature|reasoning_content"
    ),
    "output_limit": r"max_(completion_|output_)?tokens",
}
# HTTP status equivalents for errors without one: stream events, and LangChain's exception classes.
STATUS_BY_PATTERN = {
    r"rate_limit|slow_down": 429,
    r"overloaded": 503,
    r"invalid_(request|prompt)|'code': '\w*(image|policy|data_residency)": 400,
    r"authentication failed": 401,
}
SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
STATUS_BY_ERROR_CLASS = {
    exceptions.ModelAuthenticationError: 401,
    exceptions.ModelPermissionDeniedError: 403,
    exceptions.ModelNotFoundError: 404,
    exceptions.ModelRateLimitError: 429,
    exceptions.ModelInvalidRequestError: 400,
    exceptions.ModelRefusalError: 400,
}


class IncompleteStreamError(Exception):
    """A stream ended without a finish reason, or with one that means failure."""


class PartialReplyError(Exception):
    """A stream failed after the model had produced output, so the request is billed."""

    def __init__(self, error: Exception) -> None:
        super().__init__(error)
        self.error = error


@dataclass(frozen=True)
class ClassifiedError:
    kind: ErrorKind
    message: str
    is_billed: bool = False  # The provider may charge for it, so the whole reservation is recorded.
    retry_delay: float | None = None
    option: str = ""
    context_window: int | None = None


def classify_error(
    error: Exception, provider: Provider = GENERIC_PROVIDER, sent_options: Collection[str] = ()
) -> ClassifiedError:
    """Classify `error`, raised by a request to `provider` that carried `sent_options`."""
    if isinstance(error, PartialReplyError):
        return replace(classify_error(error.error, provider, sent_options), is_billed=True)
    status = getattr(error, "status_code", None)
    body = getattr(error, "body", None) or _parse_error_event(error)
    if status not in (None, 200):
        return _classify_response(error, status, body, provider, sent_options)
    status = _infer_status(error, body)
    classified_error = _classify_response(error, status, body, provider, sent_options)
    # An error event before any output is free, unless it is a server failure, which may follow hidden reasoning.
    return (
        replace(classified_error, is_billed=True)
        if body and classified_error.kind == "transient" and status not in (503, 529)
        else classified_error
    )


def _parse_error_event(error: Exception) -> dict[str, str] | None:
    """Recover the code and message of a Responses error event, which LangChain flattens into a ValueError."""
    if not isinstance(error, ValueError):
        return None
    if match := re.match(r"""ResponseError\(code='(\w+)', message=((['"])(?:\\.|[^\\])*?\3)""", str(error)):
        return {"code": match[1], "message": ast.literal_eval(match[2])}
    if match := re.fullmatch(r"([a-z]+(?:_[a-z\d]+)+): (.*)", str(error), re.DOTALL):
        return {"code": match[1], "message": match[2]}
    return None


def _classify_response(
    error: Exception, status: int | None, body: object, provider: Provider, sent_options: Collection[str]
) -> ClassifiedError:
    details = f"{status} {error} {body}".lower()
    message = collapse_whitespace(redaction.redact_secrets(_extract_message(body)) or redaction.describe_error(error))[
        :400
    ].rstrip(".")
    retry_delay = _get_retry_delay(error, body)

    def matches_error(pattern: str) -> bool:
        return bool(pattern and re.search(pattern, details, re.DOTALL))

    if matches_error(provider.rate_limit_pattern):
        return ClassifiedError("rate_limited", message, retry_delay=retry_delay)
    if (
        matches_error(NO_CREDIT_PATTERN)
        or matches_error(provider.no_credit_pattern)
        or (status == 402 and retry_delay is None)
    ):
        return ClassifiedError("no_credit", message)
    if status == 413 or matches_error(CONTEXT_OVERFLOW_PATTERN) or isinstance(error, exceptions.ContextOverflowError):
        window_match = re.search(CONTEXT_WINDOW_PATTERN, details)
        return ClassifiedError(
            "too_large", message, context_window=int("".join(window_match.groups(""))) if window_match else None
        )
    if isinstance(error, NotImplementedError) and "tools" in sent_options:
        return ClassifiedError("option", message, option="tools")
    if not isinstance(status, int):
        return _classify_without_status(error, message)
    if status in (402, 429):
        return ClassifiedError("rate_limited", message, retry_delay=retry_delay)
    if status in (400, 404, 422, 500):
        for option, rejection_pattern in REJECTION_PATTERN_BY_OPTION.items():
            if option in sent_options and matches_error(rejection_pattern):
                return ClassifiedError("option", message, option=option)
    if status in (408, 409) or status >= 500:
        return ClassifiedError(
            "transient", f"{status}: {message}", is_billed=status in (408, 504, 524), retry_delay=retry_delay
        )
    if (
        status == 401
        or matches_error("api.key.(not.valid|invalid)")
        or (status == 403 and not matches_error("moderation|flagged"))
    ):
        return ClassifiedError("invalid_key", message)
    if status == 404 or matches_error(r"model_not_found|model (does not|not) exist|not a valid model"):
        return ClassifiedError("unknown_model", message)
    return ClassifiedError("rejected", message)


def _infer_status(error: Exception, body: object) -> int | None:
    if isinstance(body, dict) and body.get("code") in range(400, 600):
        return int(body["code"])
    class_statuses = (status for error_class, status in STATUS_BY_ERROR_CLASS.items() if isinstance(error, error_class))
    pattern_statuses = (
        status for pattern, status in STATUS_BY_PATTERN.items() if re.search(pattern, f"{error} {body}")
    )
    return next(class_statuses, None) or next(pattern_statuses, None)


def _extract_message(body: object) -> str:
    """Return the error message in `body`, which providers nest in different ways."""
    match body:
        case [nested_body] | {"error": nested_body}:
            return _extract_message(nested_body)
        case {"message": str(message)}:
            return message
    return ""


def _classify_without_status(error: Exception, message: str) -> ClassifiedError:
    cause: BaseException | None = error
    while cause:
        if type(cause).__name__ in ("ConnectError", "ConnectTimeout", "ProxyError"):
            return ClassifiedError("unreachable", redaction.describe_error(cause))
        cause = cause.__cause__
    if isinstance(error, TypeError | AttributeError | LookupError | NotImplementedError):
        return ClassifiedError("rejected", message, is_billed=True)
    return ClassifiedError(
        "transient", "the request timed out" if isinstance(error, TimeoutError) else message, is_billed=True
    )


def _get_retry_delay(error: Exception, body: object) -> float | None:
    """Return the seconds stated in the HTTP headers, in an error event's `headers`, or in the message."""
    http_headers = getattr(getattr(error, "response", None), "headers", {})
    event_headers = body.get("headers") if isinstance(body, dict) else None
    for headers in (http_headers, event_headers):
        if isinstance(headers, Mapping):
            delay = _parse_retry_after({name.lower(): str(value) for name, value in headers.items()})
            if delay is not None:
                return delay
    duration_pattern = r"(\d+(?:\.\d+)?) ?(ms|s|m|h)"
    if match := re.search(
        rf"(?:try again|retry) (?:in|after) ((?:{duration_pattern})+)", _extract_message(body).lower()
    ):
        return sum(float(amount) * SECONDS_PER_UNIT[unit] for amount, unit in re.findall(duration_pattern, match[1]))
    return None


def _parse_retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
