"""Alpaca trading tools. Each order has a `client_order_id`, which is looked up before a retry to avoid duplicates."""

import asyncio
from decimal import Decimal
from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import quote, urlsplit

import httpx2
from langchain_core.tools import BaseTool
from pydantic import Field, WithJsonSchema
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_chain, wait_fixed

from babyagi.concurrency import run_in_thread
from babyagi.errors import ToolError
from babyagi.events import Json, Notice
from babyagi.net.transport import get_http_options
from babyagi.run import get_current_run
from babyagi.settings import Settings
from babyagi.text import compute_digest, to_json
from babyagi.tools.base import ToolPolicy, create_builtin_tool, get_call_key

PAPER_BASE_URL = "https://paper-api.alpaca.markets"
LIVE_BASE_URL = "https://api.alpaca.markets"
REQUEST_TIMEOUT_SECONDS = 15.0
RETRY_DELAYS_SECONDS = (0.0, 1.0, 3.0)  # The delay before each attempt.
ACCOUNT_FIELDS = ("status", "currency", "cash", "buying_power", "equity", "trading_blocked")
POSITION_FIELDS = (
    "symbol",
    "side",
    "qty",
    "qty_available",
    "avg_entry_price",
    "current_price",
    "market_value",
    "unrealized_pl",
)
ORDER_FIELDS = (
    "id",
    "symbol",
    "side",
    "type",
    "qty",
    "notional",
    "limit_price",
    "stop_price",
    "time_in_force",
    "status",
)
FILL_FIELDS = ("filled_qty", "filled_avg_price", "submitted_at")
REAL_MONEY_ERROR = (
    "this account holds real money, so --yes and approve=True also need --allow-real-money (allow_real_money=True)"
)

Amount = Annotated[Decimal, Field(gt=0, max_digits=20), WithJsonSchema({"type": "number"})]


class _NoResponseError(ToolError):
    """No usable response arrived, so the request's outcome is unknown."""


class _RequestRejectedError(ToolError):
    def __init__(self, status: int, message: str) -> None:
        is_auth_error = status == 401 or (
            status == 403 and "forbidden" in message.lower()
        )  # 403 also rejects an order.
        hint = " Check ALPACA_MARKETS_API_KEY and its secret; paper and live keys differ." if is_auth_error else ""
        super().__init__(f"Alpaca refused ({status}): {message}{hint}")
        self.status = status


def create_alpaca_tools(settings: Settings) -> list[BaseTool]:
    alpaca = _AlpacaTools(settings)
    error = REAL_MONEY_ERROR if alpaca.is_live and not settings.allow_real_money else ""
    create_policy = partial(ToolPolicy, is_idempotent=True, requires_approval_per_call=True, auto_approval_error=error)
    return [
        *(
            create_builtin_tool(tool, "reads")
            for tool in (alpaca.show_account, alpaca.list_positions, alpaca.list_orders)
        ),
        create_builtin_tool(alpaca.place_order, "acts", create_policy(alpaca.preview_order)),
        create_builtin_tool(alpaca.cancel_order, "acts", create_policy(alpaca.preview_cancel)),
    ]


class _AlpacaTools:
    def __init__(self, settings: Settings) -> None:
        assert settings.alpaca_key and settings.alpaca_secret
        self._base_url = settings.alpaca_base_url or (LIVE_BASE_URL if settings.alpaca_live else PAPER_BASE_URL)
        self._base_url = self._base_url.removesuffix("/v2")  # Alpaca's dashboard shows the URL with /v2.
        host = (urlsplit(self._base_url).hostname or "").rstrip(".")
        # Behind a proxy, the host does not identify the account. Live key ids start with AK, and paper ones with PK.
        has_live_key = settings.alpaca_key.get_secret_value().startswith("AK")
        self.is_live = host != urlsplit(PAPER_BASE_URL).hostname and (
            host == urlsplit(LIVE_BASE_URL).hostname or settings.alpaca_live or has_live_key
        )
        self._account_label = "LIVE account, REAL MONEY" if self.is_live else "paper account"
        self._account_label += "" if self._base_url in (PAPER_BASE_URL, LIVE_BASE_URL) else f" at {self._base_url}"
        self._headers = {
            "APCA-API-KEY-ID": settings.alpaca_key.get_secret_value(),
            "APCA-API-SECRET-KEY": settings.alpaca_secret.get_secret_value(),
        }

    async def show_account(self) -> str:
        """The Alpaca account's cash and buying power, and whether the market is open."""
        account = await self._request_with_retry("GET", "account")
        clock = await self._request_with_retry("GET", "clock")
        summary = _format_record(account | {"market_open": clock.get("is_open")}, (*ACCOUNT_FIELDS, "market_open"))
        return f"{self._account_label}: {summary}"

    async def list_positions(self) -> str:
        """What the Alpaca account holds."""
        return (
            "\n".join(
                _format_record(position, POSITION_FIELDS)
                for position in await self._request_with_retry("GET", "positions")
            )
            or "No positions."
        )

    async def list_orders(self, status: Literal["open", "closed", "all"] = "all") -> str:
        """The latest 50 orders."""
        orders = await self._request_with_retry("GET", "orders", params={"status": status, "limit": 50})
        return "\n".join(_format_record(order, ORDER_FIELDS + FILL_FIELDS) for order in orders) or "No orders."

    async def place_order(
        self,
        symbol: str,
        side: Literal["buy", "sell"],
        qty: Amount | None = None,
        notional: Amount | None = None,
        limit_price: Amount | None = None,
        stop_price: Amount | None = None,
        time_in_force: Literal["day", "gtc", "opg", "cls", "ioc", "fok"] = "day",
    ) -> str:
        """Order qty shares, or notional dollars' worth; at market unless a price is given. Placed is not filled."""
        order = _build_order(symbol, side, qty, notional, limit_price, stop_price, time_in_force)
        run = get_current_run()
        client_order_id = await _assign_client_order_id(order)
        record_order = partial(run.journal_writer.record_order, client_order_id, compute_digest(order))
        run.emit_event(Notice(f"Order {client_order_id}: {self._describe_order(order)}", is_essential=True))
        await run.call_journal(partial(record_order, is_confirmed=False))
        try:
            placed_order = await self._submit_order(order, client_order_id)
        except _NoResponseError as error:
            message = f"Alpaca did not confirm order {client_order_id}. Check whether it exists: {to_json(order)}"
            run.emit_event(Notice(message, is_essential=True))
            raise ToolError(f"{error} The order may exist. Do not order it anew; tell the user.") from None
        await run.call_journal(partial(record_order, is_confirmed=True))
        prefix = (
            ""
            if client_order_id == _derive_client_order_id(order)
            else "This is the order that was tried before, not a second one.\n"
        )
        return prefix + _format_record(placed_order, ORDER_FIELDS + FILL_FIELDS)

    async def preview_order(self, **arguments: Any) -> str | None:
        order = _build_order(**arguments)
        if await self._find_order(await _assign_client_order_id(order)):
            return None  # It was approved and placed before a crash or timeout.
        held_quantity = sum(Decimal(position["qty"]) for position in await self._get_matching_positions(order))
        is_short_sale = order["side"] == "sell" and held_quantity < Decimal(order.get("qty", "1e-9"))
        warning = f"\nYou hold {held_quantity}, so this may open a short position." if is_short_sale else ""
        return self._describe_order(order) + warning

    def _describe_order(self, order: Json) -> str:
        size = order["qty"] if "qty" in order else f"${order['notional']}"
        return (
            f"{order['side'].capitalize()} {size} of {order['symbol']} in the {self._account_label}\n{to_json(order)}"
        )

    async def cancel_order(self, id: str) -> str:
        """Cancel an open order."""
        get_current_run().emit_event(Notice(await self.preview_cancel(id), is_essential=True))
        await self._request_with_retry("DELETE", f"orders/{quote(id, safe='')}")
        return "Cancellation was requested. list_orders shows whether it came in time."

    async def preview_cancel(self, id: str) -> str:
        order = await self._request_with_retry("GET", f"orders/{quote(id, safe='')}")
        if not isinstance(order, dict) or order.get("id") != id:  # An empty id makes the URL address all orders.
            raise ToolError("There is no order with this id.")
        return f"Cancel in the {self._account_label}\n{_format_record(order, ORDER_FIELDS)}"

    async def _get_matching_positions(self, order: Json) -> list[Json]:
        positions = await self._request_with_retry("GET", "positions") if order["side"] == "sell" else []
        return [position for position in positions if position["symbol"] == order["symbol"].replace("/", "")]

    async def _submit_order(self, order: Json, client_order_id: str) -> Json:
        failure: ToolError | None = None
        for retry_delay in RETRY_DELAYS_SECONDS:
            await asyncio.sleep(retry_delay)
            if existing_order := await self._find_order(client_order_id):
                return existing_order
            try:
                return dict(
                    await self._send_request("POST", "orders", json=order | {"client_order_id": client_order_id})
                )
            except _NoResponseError as error:
                failure = error
            except _RequestRejectedError as error:
                if "unique" not in str(error) and not failure:
                    raise
                failure = failure or _NoResponseError("Alpaca says that it has this order, but does not show it.")
        if existing_order := await self._find_order(client_order_id):
            return existing_order
        assert failure
        raise failure

    async def _find_order(self, client_order_id: str) -> Json | None:
        try:
            return dict(
                await self._request_with_retry(
                    "GET", "orders:by_client_order_id", params={"client_order_id": client_order_id}
                )
            )
        except _RequestRejectedError as error:
            if error.status != 404:
                raise
        return None

    async def _request_with_retry(self, method: str, path: str, **options: Any) -> Any:
        """Send an idempotent request, and retry it if no usable response arrives."""
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(_NoResponseError),
            stop=stop_after_attempt(len(RETRY_DELAYS_SECONDS)),
            wait=wait_chain(*map(wait_fixed, RETRY_DELAYS_SECONDS[1:])),
            reraise=True,
        )
        return await retrying(self._send_request, method, path, **options)

    async def _send_request(self, method: str, path: str, **options: Any) -> Any:
        get_current_run().mark_private()
        try:
            transport_options = await run_in_thread(get_http_options, self._base_url)
            async with httpx2.AsyncClient(
                headers=self._headers, timeout=REQUEST_TIMEOUT_SECONDS, **transport_options
            ) as client:
                response = await client.request(method, f"{self._base_url}/v2/{path}", **options)
            if response.status_code in (408, 429) or response.is_server_error:
                raise _NoResponseError(f"Alpaca answered {response.status_code}.")
            if not response.is_success:
                raise _RequestRejectedError(response.status_code, response.text[:300])
            return response.json() if response.content else {}
        except (httpx2.HTTPError, ValueError) as error:
            raise _NoResponseError(f"No usable answer came from Alpaca ({type(error).__name__}).") from None


def _derive_client_order_id(order: Json) -> str:
    return f"babyagi-{compute_digest(get_call_key(), order)}"


async def _assign_client_order_id(order: Json) -> str:
    """Return this call's `client_order_id`. An identical unconfirmed order's id is reused, as the call is a retry."""
    run = get_current_run()
    return await run.call_journal(
        run.journal_writer.assign_order_id, get_call_key(), compute_digest(order), _derive_client_order_id(order)
    )


def _build_order(
    symbol: str,
    side: str,
    qty: Decimal | None,
    notional: Decimal | None,
    limit_price: Decimal | None,
    stop_price: Decimal | None,
    time_in_force: str,
) -> Json:
    if (qty is None) == (notional is None):
        raise ToolError("Give either qty or notional.")
    order_type = "_".join(name for name, price in (("stop", stop_price), ("limit", limit_price)) if price) or "market"
    amounts = {"qty": qty, "notional": notional, "limit_price": limit_price, "stop_price": stop_price}
    order = {"symbol": symbol.strip().upper(), "side": side, "type": order_type, "time_in_force": time_in_force}
    return order | {name: f"{amount.normalize():f}" for name, amount in amounts.items() if amount}


def _format_record(record: Json, fields: tuple[str, ...]) -> str:
    return to_json({name: record[name] for name in fields if record.get(name) is not None})
