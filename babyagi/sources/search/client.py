"""The one HTTP client for search APIs, each of which is described by a `SearchApi`."""

import json
import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from urllib.parse import urlencode

from babyagi import redaction
from babyagi.concurrency import run_in_thread
from babyagi.errors import BabyAGIError
from babyagi.events import Json
from babyagi.settings import Settings
from babyagi.sources.fetcher import ApiOptions, Fetcher, HttpStatusError, UnreachableError
from babyagi.sources.search.engine import EngineTraits, SearchHit, SearchKeyError, SearchRequest
from babyagi.sources.urls import get_host
from babyagi.text import collapse_whitespace

SEARCH_TIMEOUT_SECONDS = 20.0
MAX_ERROR_CHARS = 200
_FILE_URL_PATTERN = re.compile(r"\.(?:pdf|csv|tsv|xlsx?|json)\b|/pdf/", re.IGNORECASE)


class ErrorRule(NamedTuple):
    pattern: str  # Matched at the start of "STATUS BODY".
    error_class: type[BabyAGIError]
    message: str = ""  # Replaces the message from the response.


@dataclass(frozen=True, kw_only=True)
class SearchApi(EngineTraits):
    """A search API.

    Attributes:
        url_setting: The `Settings` field with the base URL, which may have a `{language}` placeholder.
        key_setting: The `Settings` field with the API key, if the API has one.
        path: Appended to the base URL.
        is_post: Whether the parameters are sent as a JSON body instead of a query string.
        key_headers: Header templates for the key.
        key_parameter: The parameter for the key, if it is not sent in a header.
        build_parameters: Returns the parameters of a request. Those that are None or empty are omitted.
        media_type: The value of the Accept header.
        decode_body: Decodes a response body.
        parse_hits: Returns the hits for a decoded body, its request and the base URL.
        error_rules: The meanings of error responses. Other errors are classified by their HTTP status.
    """

    url_setting: str
    key_setting: str = ""
    path: str = "/search"
    is_post: bool = False
    key_headers: Mapping[str, str] = field(default_factory=dict)
    key_parameter: str = ""
    build_parameters: Callable[[SearchRequest], Json]
    media_type: str = "application/json"
    decode_body: Callable[[bytes], Any] = json.loads
    parse_hits: Callable[[Any, SearchRequest, str], list[SearchHit]]
    error_rules: tuple[ErrorRule, ...] = ()


def _redact_log_record(record: logging.LogRecord) -> bool:
    record.msg = redaction.redact_secrets(record.getMessage())
    record.args = None
    return True


def _extract_error_message(body: str) -> str:
    try:
        value = json.loads(body)
    except ValueError:
        return ""
    while isinstance(value, dict):
        value = next((value[name] for name in ("error", "detail", "message") if value.get(name)), "")
    return collapse_whitespace(str(value))


class ApiEngine:
    """Searches with `api`. Its base URL is a setting, so that host is exempt from the public IP check."""

    def __init__(self, api: SearchApi, settings: Settings) -> None:
        self.traits = api
        self._settings = settings
        self._base_url = str(getattr(settings, api.url_setting)).removesuffix(api.path)
        api_key = getattr(settings, api.key_setting) if api.key_setting else None
        self._api_key: str = api_key.get_secret_value() if api_key else ""
        self._fetchers: dict[str, Fetcher] = {}
        if api.key_parameter:  # The client logs each URL.
            logging.getLogger("httpx2").addFilter(_redact_log_record)

    async def search(self, request: SearchRequest) -> list[SearchHit]:
        api = self.traits
        base_url = self._base_url.replace("{language}", request.locale.language)
        parameters = {name: value for name, value in api.build_parameters(request).items() if value}
        if api.key_parameter:
            parameters[api.key_parameter] = self._api_key
        headers = {name: value.format(key=self._api_key) for name, value in api.key_headers.items() if self._api_key}
        url = base_url + api.path + ("" if api.is_post else f"?{urlencode(parameters)}")
        options = ApiOptions({"Accept": api.media_type, **headers}, parameters if api.is_post else None)
        fetcher = self._fetchers.setdefault(base_url, Fetcher([get_host(base_url)], contact=self._settings.contact))
        try:
            download = await fetcher.get(url, timeout=SEARCH_TIMEOUT_SECONDS, api=options)
        except HttpStatusError as error:
            raise self._classify_error(error) from None
        try:
            hits = await run_in_thread(lambda: api.parse_hits(api.decode_body(download.data), request, base_url))
        except ValueError, LookupError, TypeError, AttributeError, SyntaxError:  # lxml raises a SyntaxError.
            raise UnreachableError("its reply holds no list of results") from None
        # A PDF or data file is fetched, because an engine's copy has no page numbers or columns.
        return [replace(hit, text="") if _FILE_URL_PATTERN.search(hit.address) else hit for hit in hits]

    def _classify_error(self, error: HttpStatusError) -> BabyAGIError:
        detail = _extract_error_message(error.body)
        detail = (detail.replace(self._api_key, "[key]") if self._api_key else detail)[:MAX_ERROR_CHARS]
        for rule in self.traits.error_rules:
            if re.match(rule.pattern, f"{error.status} {error.body}", re.DOTALL | re.IGNORECASE):
                message = rule.message or detail.rstrip(".") or str(error)
                if rule.error_class is SearchKeyError and not rule.message:
                    message = f"{self.traits.name} refused {self._get_key_name()} ({message}): correct it or unset it."
                return rule.error_class(message)
        return HttpStatusError(error.status, error.retry_delay, hint=detail) if detail else error

    def _get_key_name(self) -> str:
        origin = self._settings.origins.get(self.traits.key_setting)
        return (origin.name if origin else self.traits.key_setting).upper()
