"""The entry point for chat requests: client selection, fallback, continuation and reply validation."""

from collections.abc import Callable

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from babyagi.errors import LimitReachedError, ModelError, ProviderError, RequestTooLargeError
from babyagi.events import Json, Notice
from babyagi.models.adapter import Completion, ProviderRequest, build_log_message
from babyagi.models.client import MIN_OUTPUT_TOKENS, ModelClient, TokenBudget
from babyagi.models.client_builder import switch_to_responses_api
from babyagi.models.images import ImagesUnsupportedError
from babyagi.models.parsing import AnswerBuffer, create_partial_json_parser, strip_thinking
from babyagi.models.pricing import Usage
from babyagi.models.retry import (
    MAX_ATTEMPTS,
    ContextOverflowError,
    RetriesExhaustedError,
    UnsupportedOptionError,
    call_with_retry,
)
from babyagi.models.token_counting import count_dense_message_tokens, count_message_tokens, estimate_billed_tokens
from babyagi.models.types import (
    TRUNCATION_MARKER,
    ModelCapabilities,
    NativeToolsUnsupportedError,
    PromptBuilder,
    Reply,
    Request,
    Role,
)
from babyagi.run import Spend, get_current_run
from babyagi.text import count_tokens, to_json, truncate_to_tokens

__all__ = ["TRUNCATION_MARKER", "Gateway", "NativeToolsUnsupportedError", "PromptBuilder", "Reply", "Request", "Role"]

MAX_REPLY_ATTEMPTS = 4
MAX_CONTINUATIONS = 5
MAX_ATTEMPTS_BEFORE_FALLBACK = 3
CONTINUATION_PROMPT = "Your reply was cut off. Continue from exactly where it stopped, repeating nothing."


class Gateway:
    """Routes each request to its role's client.

    Args:
        clients: The client for each role.
        fallback: The client that replaces one that keeps failing, for the rest of the run.
        is_deep: Whether to request a higher reasoning effort.
    """

    def __init__(
        self, clients: dict[Role, ModelClient], fallback: ModelClient | None = None, *, is_deep: bool = False
    ) -> None:
        self.clients = clients
        self.fallback = fallback
        self.is_deep = is_deep
        self.on_request: Callable[[], None] = lambda: None

    def get_capabilities(self, role: Role) -> ModelCapabilities:
        client = self.clients[role]
        return ModelCapabilities(
            name=client.name,
            base_url=client.base_url,
            is_small=client.is_small,
            max_concurrency=client.limiter.max_concurrency,
            supports_tools="tools" not in client.unsupported_options,
        )

    def get_max_prompt_tokens(self, role: Role) -> int:
        return self._get_token_budget(role).max_prompt_tokens

    def estimate_spend(self, role: Role, usage: Usage, elapsed_seconds: float = 1) -> Spend:
        return self.clients[role].compute_spend(usage, elapsed_seconds)

    def compute_min_reservation(self, role: Role, input_tokens: int) -> Spend:
        """Return the smallest reservation with which a request of `input_tokens` can be sent."""
        return self.clients[role].compute_max_spend(input_tokens, self._get_token_budget(role).output_limits[-1])

    def _get_token_budget(self, role: Role) -> TokenBudget:
        return TokenBudget(self.clients[role], role, self.is_deep, self.clients[role].context_window)

    async def request_reply(self, request: Request) -> Reply:
        """Send `request` to its role's client until a reply is valid. Replayed replies do not count as attempts.

        Args:
            request: The prompt, tools, schema and callbacks.

        Returns:
            The validated reply.

        Raises:
            ModelError: No reply was valid, or the request was refused or too large.
            ProviderError: The provider keeps failing and there is no fallback.
            SettingsError: The key or the model name is wrong.
        """
        with get_current_run().create_child("model").activate_scope():
            return await ModelCall(self, request).get_reply()

    def switch_to_fallback(self, failed_client: ModelClient, error: Exception) -> ModelClient:
        if self.fallback is None or self.fallback is failed_client:
            raise error
        if (run := get_current_run()).id not in failed_client.failed_run_ids:
            failed_client.failed_run_ids.add(run.id)
            run.emit_event(Notice(f"{error} {self.fallback.name} takes over."))
        self.replace_failed_clients()
        return self.fallback

    def replace_failed_clients(self) -> None:
        if self.fallback:
            run_id = get_current_run().id
            self.clients = {
                role: self.fallback if run_id in client.failed_run_ids else client
                for role, client in self.clients.items()
            }


class ModelCall:
    """The state of one `Request` across its retries, continuations and fallback."""

    def __init__(self, gateway: Gateway, request: Request) -> None:
        self.gateway = gateway
        self.request = request
        self.client = gateway.clients[request.role]
        self.answer_buffer = AnswerBuffer(request.on_text or _discard_text)
        self.follow_up_messages: list[BaseMessage] = []
        self.is_replayed = False
        self.is_incomplete = False
        self.max_output_tokens = 0
        self.estimated_context_window: int | None = None  # Saved to the client after a request of this size succeeds.

    @property
    def token_budget(self) -> TokenBudget:
        context_window = min(self.client.context_window, self.estimated_context_window or self.client.context_window)
        return TokenBudget(self.client, self.request.role, self.gateway.is_deep, context_window)

    def _switch_to_fallback(self, error: Exception) -> None:
        self.client = self.gateway.switch_to_fallback(self.client, error)
        self.estimated_context_window = None

    async def get_reply(self) -> Reply:
        attempt_count = 0
        while True:
            completion = await self._request_full_completion()
            if (refusal := completion.get("refusal")) and not self.is_replayed:
                raise ModelError(f"{self.client.name} refused the request: {refusal}")
            try:
                return self._parse_reply(completion)
            except ValueError as validation_error:
                attempt_count += not self.is_replayed
                if attempt_count >= MAX_REPLY_ATTEMPTS:
                    error = ModelError(
                        f"{self.client.name} gave no usable reply in {MAX_REPLY_ATTEMPTS} tries: {validation_error}."
                    )
                    self._switch_to_fallback(error)
                    attempt_count = 0
                self._prepare_retry(completion, str(validation_error))

    def _parse_reply(self, completion: Completion) -> Reply:
        text = self.answer_buffer.text.strip()
        if completion["calls"]:
            return Reply(text, calls=completion["calls"], echo=completion["echo"])
        if not text:
            raise ValueError("the provider's filter withheld it" if completion.get("filtered") else "it had no text")
        return Reply(text, self.request.read(text) if self.request.read else text, incomplete=self.is_incomplete)

    def _prepare_retry(self, completion: Completion, validation_error: str) -> None:
        text = self.answer_buffer.text
        self.answer_buffer = AnswerBuffer(self.request.on_text or _discard_text)
        is_mostly_reasoning = not text or estimate_billed_tokens(text) < self.max_output_tokens * 3 // 4
        if completion["cut"] and is_mostly_reasoning and not completion.get("filtered"):
            self.client.is_reasoning_model = True
            self.follow_up_messages = [HumanMessage("Think briefly, then answer.")]
            return
        schema_instruction = (
            f" Reply with only JSON of this schema: {to_json(self.request.schema)}" if self.request.schema else ""
        )
        retry_message = HumanMessage(f"That reply cannot be used: {validation_error}. Try again.{schema_instruction}")
        self.follow_up_messages = [AIMessage(truncate_to_tokens(text, 200) or "…"), retry_message]

    async def _request_full_completion(self) -> Completion:
        """Request a completion. Truncated prose is continued, or else marked as incomplete."""
        completion = await self._request_completion()
        continuation_count = 0
        self.is_incomplete = False
        while completion["cut"] and self.answer_buffer.text and not (self.request.schema or completion["calls"]):
            continuation_count += 1
            previous_text = truncate_to_tokens(self.answer_buffer.text, self.token_budget.max_prompt_tokens // 3)
            self.follow_up_messages = [AIMessage(previous_text), HumanMessage(CONTINUATION_PROMPT)]
            try:
                if self.client.is_small or continuation_count > MAX_CONTINUATIONS:
                    raise ModelError("The reply is still truncated and may not be continued again.")
                completion = await self._request_completion()
            except LimitReachedError, ModelError:
                self.answer_buffer.append_text(TRUNCATION_MARKER)
                self.is_incomplete = True
                break
        return completion

    async def _request_completion(self) -> Completion:
        self.is_replayed = True
        log_entry: Json = {
            "role": self.request.role,
            "tools": [tool["function"]["name"] for tool in self.request.tools],
        }
        provider_request = self._build_request()
        log_entry["messages"] = [build_log_message(message) for message in provider_request.messages]
        completion = await get_current_run().run_step(
            "call", lambda: self._send_with_adjustments(provider_request), request=log_entry
        )
        if self.is_replayed or not self.request.on_text:
            self.answer_buffer.begin_reply()
            self.answer_buffer.feed_text(strip_thinking(completion["text"]))
        return completion

    async def _send_with_adjustments(self, provider_request: ProviderRequest) -> Completion:
        self.is_replayed = False
        while True:
            try:
                completion = await self._send_with_retry(provider_request)
                self.client.context_window = self.token_budget.context_window
                return completion
            except UnsupportedOptionError as option_error:
                self._record_unsupported_option(option_error)
            except ContextOverflowError as overflow_error:
                self._reduce_context_window(
                    overflow_error, count_message_tokens(provider_request.messages) + self.max_output_tokens
                )
            except (ProviderError, RetriesExhaustedError) as error:
                self._switch_to_fallback(error)
            provider_request = self._build_request()

    def _reduce_context_window(self, overflow_error: ContextOverflowError, request_tokens: int) -> None:
        if overflow_error.context_window:
            self.client.context_window = min(self.client.context_window, overflow_error.context_window)
        if not overflow_error.context_window or request_tokens <= self.token_budget.context_window:
            self.estimated_context_window = min(request_tokens, self.token_budget.context_window) * 2 // 3

    def _record_unsupported_option(self, option_error: UnsupportedOptionError) -> None:
        if option_error.option == "images":
            self.client.supports_images = False
        elif option_error.option == "chat_completions":
            switch_to_responses_api(self.client)
        elif option_error.option != "output_limit":
            self.client.unsupported_options.add(option_error.option)
        elif self.max_output_tokens > MIN_OUTPUT_TOKENS:
            self.client.max_output_tokens = min(self.client.max_output_tokens, self.max_output_tokens // 2)
        else:
            raise option_error

    def _build_request(self) -> ProviderRequest:
        request = self.request
        client = self.client
        token_budget = self.token_budget
        max_tokens = (
            token_budget.max_prompt_tokens
            - count_message_tokens(self.follow_up_messages)
            - count_tokens(to_json([request.tools, request.schema]))
        )
        messages = request.prompt(target_tokens := max_tokens)
        while (
            client.truncates_prompts
            and target_tokens > 0
            and (dense_token_count := count_dense_message_tokens(messages)) > max_tokens
        ):
            target_tokens = min(target_tokens, count_message_tokens(messages)) * max_tokens // dense_token_count - 1
            messages = request.prompt(target_tokens)
        if (
            token_count := max(
                count_message_tokens(messages), count_dense_message_tokens(messages) if client.truncates_prompts else 0
            )
        ) > max_tokens:
            limit = token_budget.context_window
            raise RequestTooLargeError(
                f"A prompt of about {token_count:,} tokens does not fit {client.name}'s window of {limit:,}."
            )
        is_cacheable = request.role == "execute"  # Only an agent appends turns to its prompt.
        messages = messages + self.follow_up_messages
        return ProviderRequest(
            client,
            messages,
            request.tools,
            request.schema,
            token_budget.effort,
            is_cacheable,
            token_budget.uses_reasoning,
        )

    async def _send_with_retry(self, provider_request: ProviderRequest) -> Completion:
        request = self.request
        client = self.client
        if "images" in provider_request.options and client.supports_images is False:
            raise ImagesUnsupportedError(client.name)
        if request.tools and "tools" in client.unsupported_options:
            raise NativeToolsUnsupportedError(f"{client.name} has no native tool calls.")

        async def send_request(max_output_tokens: int) -> tuple[Completion, Usage | None]:
            self.max_output_tokens = max_output_tokens
            self.answer_buffer.begin_reply()
            self.gateway.on_request()
            on_json_text = create_partial_json_parser(request.on_partial) if request.on_partial else _discard_text
            return await provider_request.send_request(
                max_output_tokens,
                self.answer_buffer.feed_text if request.on_text else on_json_text,
                bool(request.on_text),
            )

        max_input_tokens = provider_request.max_input_tokens
        limit_by_reservation = {
            client.compute_max_spend(max_input_tokens, max_output_tokens): max_output_tokens
            for max_output_tokens in self.token_budget.output_limits
        }
        max_attempts = MAX_ATTEMPTS if self.gateway.fallback in (None, client) else MAX_ATTEMPTS_BEFORE_FALLBACK
        return await call_with_retry(
            client, send_request, limit_by_reservation, options=provider_request.options, max_attempts=max_attempts
        )


def _discard_text(piece: str) -> None:
    pass
