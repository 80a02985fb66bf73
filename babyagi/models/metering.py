"""LangChain callbacks that charge the model calls of a caller-provided runnable to the run's budget."""

import asyncio
import time
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackHandler, BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import LLMResult

from babyagi.events import Json
from babyagi.models.adapter import METERED_CALL_TAG
from babyagi.models.client import OUTPUT_TOKENS_BY_ROLE, MeteredEndpoint, ModelClient
from babyagi.models.client_builder import PRICE_TABLE_BY_PROVIDER
from babyagi.models.error_classification import classify_error
from babyagi.models.gateway import Gateway
from babyagi.models.pricing import Usage, look_up_pricing
from babyagi.models.stream import extract_usage
from babyagi.models.token_counting import (
    compute_max_input_tokens,
    estimate_billed_tokens,
    estimate_input_tokens,
    serialize_message,
)
from babyagi.run import Spend, get_current_run


@dataclass
class _PendingCall:
    estimated_input_tokens: int
    may_hide_reasoning: bool
    reservation_future: Future[None] = field(default_factory=Future)
    usage_future: Future[Usage | None] = field(default_factory=Future)


class _MeteringHandler(BaseCallbackHandler):
    """Reserves and settles each call. On a thread other than the run's, it blocks until the reservation is granted."""

    raise_error = run_inline = True

    def __init__(self, gateway: Gateway) -> None:
        self.pending_calls: dict[UUID, _PendingCall] = {}
        self.reservation_tasks: list[Future[None]] = []
        self.loop = asyncio.get_running_loop()
        self._run = get_current_run()
        self._endpoint_by_name: dict[str, MeteredEndpoint] = {
            client.name: client for client in gateway.clients.values()
        }

    def on_chat_model_start(self, serialized: Json, messages: list[list[BaseMessage]], **kwargs: Any) -> None:
        if METERED_CALL_TAG in (kwargs.get("tags") or ()):
            return
        metadata = kwargs.get("metadata") or {}
        name = metadata.get("ls_model_name", "")
        provider_name = metadata.get("ls_provider", "")
        endpoint = self._endpoint_by_name.get(name) or MeteredEndpoint(
            name=name, price=look_up_pricing(PRICE_TABLE_BY_PROVIDER.get(provider_name, provider_name), name)[0]
        )
        tools = (kwargs.get("invocation_params") or {}).get("tools") or []
        max_spend = endpoint.compute_max_spend(
            compute_max_input_tokens(messages[0], tools),
            metadata.get("ls_max_tokens") or OUTPUT_TOKENS_BY_ROLE["execute"],
        )
        self.pending_calls[kwargs["run_id"]] = pending_call = _PendingCall(
            estimate_input_tokens(messages[0], tools),
            may_hide_reasoning=isinstance(endpoint, ModelClient) and endpoint.is_reasoning_model,
        )
        self.reservation_tasks.append(
            asyncio.run_coroutine_threadsafe(self._hold_reservation(pending_call, endpoint, max_spend), self.loop)
        )
        if asyncio._get_running_loop() is not self.loop:
            pending_call.reservation_future.result()

    def on_llm_start(self, serialized: Json, prompts: list[str], **kwargs: Any) -> None:
        self.on_chat_model_start(serialized, [[HumanMessage(prompts[0])]], **kwargs)

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        generations = [generation for batch in response.generations for generation in batch]
        replies = [getattr(generation, "message", None) or AIMessage(generation.text) for generation in generations]
        usage = extract_usage(replies[0]) if replies and isinstance(replies[0], AIMessage) else None
        if (
            not usage
            and (pending_call := self.pending_calls.get(kwargs["run_id"]))
            and not pending_call.may_hide_reasoning
        ):
            output_tokens = estimate_billed_tokens("".join(map(serialize_message, replies)))
            usage = Usage(pending_call.estimated_input_tokens, output_tokens, is_estimate=True)
        self.finish_call(kwargs["run_id"], usage)

    def on_llm_error(self, error: BaseException, **kwargs: Any) -> None:
        is_http_error = getattr(error, "status_code", None) not in (None, 200)
        is_free = is_http_error and isinstance(error, Exception) and not classify_error(error).is_billed
        self.finish_call(kwargs["run_id"], Usage(0) if is_free else None)

    def finish_call(self, call_id: UUID, usage: Usage | None) -> None:
        if pending_call := self.pending_calls.pop(call_id, None):
            pending_call.usage_future.set_result(usage)

    async def _hold_reservation(self, pending_call: _PendingCall, endpoint: MeteredEndpoint, max_spend: Spend) -> None:
        try:
            async with self._run.reserve_spend(max_spend) as charge:
                pending_call.reservation_future.set_result(None)
                start_time = time.monotonic()
                if usage := await asyncio.shield(asyncio.wrap_future(pending_call.usage_future)):
                    endpoint.update_reservation_factor(usage)
                    charge.actual_amount = endpoint.compute_spend(usage, time.monotonic() - start_time)
        except BaseException as error:
            if not pending_call.reservation_future.done():
                pending_call.reservation_future.set_exception(error)
            raise


class _ReservationWaiter(AsyncCallbackHandler):
    """Awaits the reservation for a call on the run's event loop, which `_MeteringHandler` must not block."""

    raise_error = True

    def __init__(self, meter: _MeteringHandler) -> None:
        self._meter = meter

    async def on_chat_model_start(self, serialized: Json, messages: Any, **kwargs: Any) -> None:
        if asyncio.get_running_loop() is self._meter.loop and (
            pending_call := self._meter.pending_calls.get(kwargs["run_id"])
        ):
            await asyncio.shield(asyncio.wrap_future(pending_call.reservation_future))

    async def on_llm_start(self, serialized: Json, prompts: Any, **kwargs: Any) -> None:
        await self.on_chat_model_start(serialized, prompts, **kwargs)


@asynccontextmanager
async def meter_model_calls(gateway: Gateway) -> AsyncIterator[list[BaseCallbackHandler]]:
    """Yield callbacks that reserve each call's maximum cost. An unfinished call is charged its whole reservation."""
    meter = _MeteringHandler(gateway)
    try:
        yield [meter, _ReservationWaiter(meter)]
    finally:
        for call_id in list(meter.pending_calls):
            meter.finish_call(call_id, None)
        await asyncio.gather(*map(asyncio.wrap_future, meter.reservation_tasks), return_exceptions=True)
