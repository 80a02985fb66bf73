"""A fake of Alpaca's trading API on loopback. Like the real API, it rejects a duplicate client_order_id."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

API_KEY = "PKFAKE0123456789"
API_SECRET = "alpaca-secret-0123456789"
ACCOUNT = {"status": "ACTIVE", "cash": "10000", "buying_power": "10000", "trading_blocked": False}
POSITIONS = [{"symbol": "AAPL", "qty": "5", "qty_available": "5", "avg_entry_price": "180.5"}]
SHARE_PRICE = 100
DROP_CONNECTION = "drop"


class FakeAlpaca(ThreadingHTTPServer):
    """An HTTP server with configurable faults.

    Attributes:
        faults_before_order: Faults for the next orders, one each, injected before the order is created. A fault is
            an HTTP status, DROP_CONNECTION, or a function that returns either.
        faults_after_order: The same, injected after the order is created.
        stale_lookup_count: How many of the next lookups of an existing order return 404.
        is_down: Whether every request gets a 503.
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _AlpacaHandler)
        self.orders = []
        self.faults_before_order = []
        self.faults_after_order = []
        self.stale_lookup_count = 0
        self.is_down = False
        self._orders_lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    @property
    def env(self):
        return {
            "ALPACA_MARKETS_API_KEY": API_KEY,
            "ALPACA_MARKETS_SECRET_KEY": API_SECRET,
            "ALPACA_MARKETS_BASE_URL": f"http://127.0.0.1:{self.server_port}",
        }

    def close(self):
        self.shutdown()
        self.server_close()

    def route_request(self, method, path, query, body):
        match method, path.split("/")[2:]:
            case "GET", ["account"]:
                return 200, ACCOUNT
            case "GET", ["clock"]:
                return 200, {"is_open": True}
            case "GET", ["positions"]:
                return 200, POSITIONS
            case "GET", ["orders"]:
                return 200, self.orders
            case "POST", ["orders"]:
                return _pop_fault(self.faults_before_order) or self._create_order(body)
            case "GET", ["orders:by_client_order_id"] if order := self._find_order(**query):
                self.stale_lookup_count -= 1
                if self.stale_lookup_count < 0:
                    return 200, order
            case "GET", ["orders", order_id] if order := self._find_order(id=order_id):
                return 200, order
            case "DELETE", ["orders", order_id] if order := self._find_order(id=order_id):
                order["status"] = "canceled"
                return 204, None
        return 404, {"code": 40410000, "message": "not found"}

    def _find_order(self, **fields):
        return next((order for order in self.orders if fields.items() <= order.items()), None)

    def _create_order(self, body):
        client_order_id = body.get("client_order_id") or uuid.uuid4().hex
        if (
            len(client_order_id) > 48
            or ("qty" in body) == ("notional" in body)
            or not body.keys() >= {"type", "time_in_force"}
        ):
            return 422, {"code": 40010001, "message": "invalid order"}
        if float(body.get("notional") or float(body["qty"]) * SHARE_PRICE) > float(ACCOUNT["buying_power"]):
            return 403, {"code": 40310000, "message": "insufficient buying power"}
        with self._orders_lock:
            if self._find_order(client_order_id=client_order_id):
                return 422, {"code": 40010001, "message": "client_order_id must be unique"}
            order = body | {
                "id": str(uuid.uuid4()),
                "client_order_id": client_order_id,
                "status": "accepted",
                "filled_qty": "0",
            }
            self.orders.append(order)
        return _pop_fault(self.faults_after_order) or (200, order)


def _pop_fault(faults):
    if faults:
        fault = faults.pop(0)
        return (fault() or DROP_CONNECTION) if callable(fault) else fault, {"message": "try again"}


class _AlpacaHandler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def send_reply(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.is_down:
            status = 503
            reply = {"message": "unavailable"}
        elif (self.headers["APCA-API-KEY-ID"], self.headers["APCA-API-SECRET-KEY"]) != (API_KEY, API_SECRET):
            status = 403
            reply = {"message": "forbidden."}
        else:
            query = dict(parse_qsl(url.query))
            status, reply = self.server.route_request(self.command, url.path, query, json.loads(body or "{}"))
        if status != DROP_CONNECTION:
            data = b"" if reply is None else json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_POST = do_DELETE = send_reply
