"""The shop over HTTP on loopback: tokens, query cost, faults and signed webhooks."""

import base64
import hmac
import json
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import graphql

from tests.support.shopify import schema
from tests.support.shopify.books import Books
from tests.support.shopify.graph import Root

TOKEN_SECONDS, COSTLIEST_QUERY = 86_399, 1000


class Fault(Enum):
    # Before anything is done:
    LOSE_REQUEST = auto()
    BAD_GATEWAY = auto()
    THROTTLE = auto()
    REVOKE_TOKEN = auto()  # a fixed token is refused once
    # After it is done:
    LOSE_REPLY = auto()
    GARBLE_REPLY = auto()
    INTERNAL_ERROR = auto()  # HTTP 200, with `errors` and no data
    ERRORS_BESIDE_DATA = auto()
    STILL_RUNNING = auto()  # refundCreate gives the userError that a repeat gets while the first is at work


@dataclass
class Trouble:
    field: str = ""
    fault: Fault | None = None
    times: int = 1
    about: str = ""
    before: Callable = lambda: None  # called before the request is executed
    after: Callable = lambda: None  # called once it is executed, before the reply


class Simulator(Books):
    """Use it as a context manager. Hold `lock` to touch the books while another thread or process may call."""

    def __init__(self):
        super().__init__()
        self.client_id, self.client_secret, self.fixed_token = (secrets.token_hex(16) for _ in range(3))
        self.scopes = {"read_orders", "write_orders", "read_customers"}
        self.down = False
        self.bucket = self.available = 20_000  # cost points, as on Shopify Plus
        self.restore_rate = 1000  # each second
        self.keys, self.tokens = {}, {}
        self.requests, self.searches = [], []  # each call's first field; each search's text
        self.lock = threading.RLock()
        self._faults, self._restored_at = [], time.time()

    def __enter__(self):
        schema.load()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.shop = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def environment(self, workspace="default"):
        values = {"CLIENT_ID": self.client_id, "CLIENT_SECRET": self.client_secret, "TOKEN": self.fixed_token}
        return {f"COUNTERFOIL_{workspace.upper()}_SHOPIFY_{name}": value for name, value in values.items()}

    def policy(self, more=""):
        """`more` may begin with further keys of `[shopify]`."""
        return f'extends = "shopify-store"\n[shopify]\nshop = "{self.url}"\n{more}'

    def fail(self, field, fault, times=1, about="", **hooks):
        """Spoil the next calls that name `about`, and whose first field is this, such as refundCreate or order."""
        with self.lock:
            self._faults.append(trouble := Trouble(field, fault, times, about, **hooks))
        return trouble

    def calm(self):
        self._faults = []

    def heal(self):
        self.calm()
        self.down, self.next_refund, self.next_cancellation = False, {}, {}

    def webhook(self, order, refund=None):
        """The body and headers of `refunds/create`, or with no refund of `orders/updated`."""
        subject = refund or order
        event = {"id": _number(subject.id), "admin_graphql_api_id": subject.id}
        body = json.dumps(event | ({"order_id": _number(order.id), "note": refund.note} if refund else {})).encode()
        topic = "refunds/create" if refund else "orders/updated"
        return body, {"X-Shopify-Hmac-SHA256": self.sign(body), "X-Shopify-Topic": topic}

    def sign(self, body):
        return base64.b64encode(hmac.digest(self.client_secret.encode(), body, "sha256")).decode()

    def answer(self, path, token, body):
        """The status and the body, or None to hang up."""
        if self.down:
            return 503, {"errors": "Service Unavailable"}
        if path == "/admin/oauth/access_token":
            return self._grant(dict(parse_qsl(body.decode())))
        if path != f"/admin/api/{schema.VERSION}/graphql.json":
            return 404, {"errors": "Not Found"}
        if token != self.fixed_token and time.time() >= self.tokens.get(token, 0):
            return _UNAUTHORIZED
        request = json.loads(body)
        document, errors = _checked(request["query"])
        if errors:
            return 200, {"errors": errors}
        field = graphql.get_operation_ast(document).selection_set.selections[0].name.value
        with self.lock:
            self.requests.append(field)
            armed = (each for each in self._faults if each.times and each.field == field)
            trouble = next((each for each in armed if each.about in body.decode()), Trouble())
            trouble.times -= 1
        fault = trouble.fault
        if fault == Fault.REVOKE_TOKEN:
            self.tokens.pop(token, None)
        if fault in _BEFORE:
            return _BEFORE[fault]
        trouble.before()  # outside the lock, so that a slow call holds up no other
        with self.lock:
            answer = self._execute(document, request, throttled=fault == Fault.THROTTLE)
        trouble.after()
        if fault == Fault.ERRORS_BESIDE_DATA:
            return 200, answer | _INTERNAL
        return _AFTER.get(fault, (200, answer))

    def _grant(self, form):
        if form != {"grant_type": "client_credentials"} | {n: getattr(self, n) for n in ("client_id", "client_secret")}:
            return 400, {"error": "invalid_client"}
        token = f"shpat_{secrets.token_hex(16)}"
        self.tokens[token] = time.time() + TOKEN_SECONDS
        return 200, {"access_token": token, "scope": ",".join(sorted(self.scopes)), "expires_in": TOKEN_SECONDS}

    def _execute(self, document, request, *, throttled):
        cost = _requested_cost(request["query"])
        if cost > COSTLIEST_QUERY:
            return {"errors": [{"message": f"Query cost is {cost}", "extensions": {"code": "MAX_COST_EXCEEDED"}}]}
        elapsed, self._restored_at = max(0, time.time() - self._restored_at), time.time()
        self.available = min(self.bucket, self.available + elapsed * self.restore_rate)
        if throttled or cost > self.available:
            answer = {"errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}]}
        else:
            variables = request.get("variables")
            answer = graphql.execute_sync(schema.load(), document, Root(self), variable_values=variables).formatted
            self.available -= min(cost, _objects_in(answer["data"]))
        left = min(int(self.available), cost - 1) if throttled else int(self.available)
        status = {"maximumAvailable": self.bucket, "currentlyAvailable": left, "restoreRate": self.restore_rate}
        return answer | {"extensions": {"cost": {"requestedQueryCost": cost, "throttleStatus": status}}}


_UNAUTHORIZED = 401, {"errors": "[API] Invalid API key or access token"}
_INTERNAL = {"errors": [{"message": "Internal error.", "extensions": {"code": "INTERNAL_SERVER_ERROR"}}]}
_RUNNING = {"refund": None, "userErrors": [{"field": None, "message": "This request is currently in progress."}]}
_BEFORE = {Fault.LOSE_REQUEST: None, Fault.BAD_GATEWAY: (502, b"Bad Gateway"), Fault.REVOKE_TOKEN: _UNAUTHORIZED}
_AFTER = {
    Fault.LOSE_REPLY: None,
    Fault.GARBLE_REPLY: (200, b'{"data": {"'),
    Fault.INTERNAL_ERROR: (200, _INTERNAL),
    Fault.STILL_RUNNING: (200, {"data": {"refundCreate": _RUNNING}}),
}


def _number(id):
    return int(id.rpartition("/")[2])


@cache
def _checked(text):
    try:
        document = graphql.parse(text)
    except graphql.GraphQLSyntaxError as error:
        return None, [error.formatted]
    return document, [error.formatted for error in graphql.validate(schema.load(), document)]


@cache
def _requested_cost(text):
    """The dearest reading of Shopify's rule: 1 for an object, 10 for a mutation, and every page taken as full."""
    document, _ = _checked(text)
    fragments = {node.name.value: node for node in document.definitions if node.kind == "fragment_definition"}

    def cost(node):
        if node.kind == "fragment_spread":
            node = fragments[node.name.value]
        inner = sum(map(cost, node.selection_set.selections)) if node.selection_set else 0
        if node.kind != "field" or not node.selection_set or node.name.value == "pageInfo":
            return inner
        first = next((argument.value for argument in node.arguments or () if argument.name.value == "first"), None)
        return 1 + inner if first is None else 2 + inner * (int(first.value) if first.kind == "int_value" else 250)

    operation = graphql.get_operation_ast(document)
    return cost(operation) + 10 * (operation.operation == graphql.OperationType.MUTATION)


def _objects_in(value):
    if isinstance(value, dict):
        return 1 + sum(map(_objects_in, value.values()))
    return sum(map(_objects_in, value)) if isinstance(value, list) else 0


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        shop, body = self.server.shop, self.rfile.read(int(self.headers["Content-Length"]))
        answer = shop.answer(self.path, self.headers["X-Shopify-Access-Token"], body)
        if answer is None:
            return
        content = answer[1] if isinstance(answer[1], bytes) else json.dumps(answer[1]).encode()
        with suppress(ConnectionError):  # the caller was killed
            self.send_response(answer[0])
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
