"""Zendesk's Support API on loopback, with its own books. It was written from Zendesk's documentation."""

import base64
import hmac
import html
import json
import re
import secrets
import threading
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlencode, urlsplit

CLIENT_ID, CLIENT_SECRET = "counterfoil", "simulated-client-secret"
WEBHOOK_SECRET = base64.b64encode(b"a simulated secret, never decoded").decode()
GATE_USER, STAFF_USER = 1, 2
SCOPES = {"read", "write", "tickets:read", "tickets:write", "users:read"}
MAX_BODY_BYTES, MAX_COMMENTS, UPDATES_IN_TEN_MINUTES = 64 * 1024, 5000, 30


class Refusal(Exception):
    def __init__(self, status, error, headers=None):
        self.answer = status, {"error": error}, headers or {}


def now():
    return datetime.now(UTC)


def stamp(at):
    return at.strftime("%Y-%m-%dT%H:%M:%SZ")


class Zendesk:
    """Each change of a ticket adds a signed delivery to `deliveries`, as a trigger on every update would.

    A fault in `faults[METHOD]` meets the next such call to a ticket: a status, "drop" (nothing happens and nothing
    is answered), "lose" (it happens and nothing is answered), or a function that runs first.
    """

    def __init__(self):
        self.users = {
            GATE_USER: {"id": GATE_USER, "email": "gate@shop.example", "role": "agent"},
            STAFF_USER: {"id": STAFF_USER, "email": "staff@shop.example", "role": "agent"},
        }
        self.tickets, self.comments, self.audits = {}, defaultdict(list), defaultdict(list)
        self.tokens, self.deliveries, self.updates = {}, [], []
        self.faults, self.down = defaultdict(list), False
        self._ids, self._lock, self._updated = count(100), threading.RLock(), defaultdict(list)
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.zendesk = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    # What people do.

    def user(self, email):
        known = next((user for user in self.users.values() if user["email"] == email), None)
        user = known or {"id": next(self._ids), "email": email, "role": "end-user"}
        return self.users.setdefault(user["id"], user)["id"]

    def open_ticket(self, email, text, **metadata):
        id, requester = next(self._ids), self.user(email)
        self.tickets[id] = {"id": id, "requester_id": requester, "status": "open", "description": text}
        self.write(id, text, **metadata)
        return id

    def write(self, id, text, *, author=None, public=True, **metadata):
        comment = {"body": text, "public": public, "author_id": author or self.tickets[id]["requester_id"]}
        return self._audit(id, comment, metadata)

    def change(self, id, **fields):
        self.tickets[id] |= fields
        self._audit(id, None, {})

    def posted(self, id, *, public):
        """The gate's comments, as their reader sees them."""
        return [it["body"] for it in self.comments[id] if it["author_id"] == GATE_USER and it["public"] == public]

    def delivery(self, id, at=None):
        """A webhook's body and headers."""
        body, timestamp = json.dumps({"ticket_id": str(id)}).encode(), stamp(at or now())
        signature = hmac.digest(WEBHOOK_SECRET.encode(), timestamp.encode() + body, "sha256")
        return body, {
            "X-Zendesk-Webhook-Signature": base64.b64encode(signature).decode(),
            "X-Zendesk-Webhook-Signature-Timestamp": timestamp,
            "X-Zendesk-Webhook-Invocation-Id": str(next(self._ids)),
        }

    def fire(self, send):
        """Call `send(body, headers)` for each change since the last time, and say how many there were."""
        with self._lock:
            ids, self.deliveries = self.deliveries, []
        for id in ids:
            send(*self.delivery(id))
        return len(ids)

    # The API.

    def answer(self, method, target, headers, body):
        """None drops the connection."""
        path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        with self._lock:
            fault = self.faults[method].pop(0) if self.faults[method] and "/tickets/" in path else None
            if self.down or fault == "drop":
                return None
            if isinstance(fault, int):
                return fault, {"errors": [{"title": "Simulated"}]}, {"Retry-After": 30} if fault == 429 else {}
            if callable(fault):
                fault()
            try:
                answer = 200, self._route(method, path, query, headers, body), {}
            except Refusal as refusal:
                answer = refusal.answer
            return None if fault == "lose" else answer

    def _route(self, method, path, query, headers, body):
        if body and headers.get("Content-Type") != "application/json":
            raise Refusal(415, "UnsupportedMediaType")
        if (method, path) == ("POST", "/oauth/tokens"):
            return self._token(json.loads(body))
        found = re.fullmatch(r"/api/v2/(users|tickets)/(me|\d+)(?:/(comments|audits))?(?:\.json)?", path)
        if not found or method not in ("GET", "PUT") or (method == "PUT" and (found[1], found[3]) != ("tickets", None)):
            raise Refusal(404, "InvalidEndpoint")
        kind, id, part = found[1], GATE_USER if found[2] == "me" else int(found[2]), found[3]
        self._authorize(headers, kind, "read" if method == "GET" else "write")
        if id not in getattr(self, kind):
            raise Refusal(404, "RecordNotFound")
        if method == "PUT":
            return self.update(id, json.loads(body)["ticket"])
        if part:
            return self._page(part, getattr(self, part)[id], path, query)
        return {kind.removesuffix("s"): getattr(self, kind)[id]}

    def _token(self, asked):
        if (asked.get("client_id"), asked.get("client_secret")) != (CLIENT_ID, CLIENT_SECRET):
            raise Refusal(401, "invalid_client")
        life = asked.get("expires_in", 1800)
        if asked.get("grant_type") != "client_credentials" or not asked.get("scope") or not 300 <= life <= 172_800:
            raise Refusal(400, "invalid_request")
        token = secrets.token_hex(32)
        self.tokens[token] = set(asked["scope"].split()), now() + timedelta(seconds=life)
        return {"access_token": token, "token_type": "bearer", "scope": asked["scope"], "expires_in": life}

    def _authorize(self, headers, kind, access):
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        if scheme != "Bearer" or token not in self.tokens or self.tokens[token][1] <= now():
            raise Refusal(401, "invalid_token")
        scopes = self.tokens[token][0]
        if scopes - SCOPES or scopes.isdisjoint({access, f"{kind}:{access}"}):
            raise Refusal(403, "Forbidden")

    def _page(self, name, items, path, query):
        start, size = int(query.get("page[after]", 0)), int(query.get("page[size]", 100))
        if size > 100:
            raise Refusal(400, "InvalidPaginationParameter")
        end = min(start + size, len(items))

        def link(side, cursor):
            return f"{self.url}{path}?{urlencode({'page[size]': size, f'page[{side}]': cursor})}"

        meta = {"has_more": end < len(items), "after_cursor": str(end), "before_cursor": str(start)}
        return {
            name: items[start:end],
            "meta": meta,
            "links": {"next": link("after", end), "prev": link("before", start)},
        }

    def update(self, id, asked):
        ticket, comment = self.tickets[id], asked.get("comment", {})
        self.updates.append(asked)
        if sum(now() - at < timedelta(minutes=10) for at in self._updated[id]) >= UPDATES_IN_TEN_MINUTES:
            raise Refusal(429, "TooManyRequests", {"Retry-After": 600})
        if "safe_update" in asked and asked.get("updated_stamp") != ticket["updated_at"]:  # false acts as true
            raise Refusal(409, "UpdateConflict")
        text = self._shown(ticket, comment)
        if ticket["status"] == "closed" or len(self.comments[id]) >= MAX_COMMENTS or not text.strip():
            raise Refusal(422, "RecordInvalid")
        self._updated[id].append(now())
        public = comment.get("public", self.comments[id][0]["public"])
        added = {"body": text, "public": public, "author_id": GATE_USER}
        return {"ticket": ticket, "audit": self._audit(id, added, {"custom": asked.get("metadata", {})})}

    def _shown(self, ticket, comment):
        """What is left of a comment after the cut, the placeholders and the rendering."""
        text = comment.get("html_body", comment.get("body", "")).encode()[:MAX_BODY_BYTES].decode(errors="ignore")
        notes = "\n".join(it["body"] for it in self.comments[ticket["id"]])
        known = {"ticket.id": str(ticket["id"]), "ticket.comments_formatted": notes}
        text = re.sub(r"\{\{(.*?)\}\}|\{%.*?%\}", lambda found: known.get((found[1] or "").strip(), ""), text)
        if "html_body" in comment:
            return html.unescape(re.sub(r"<[^>]*>", "", text.replace("\n", " ").replace("<br>", "\n")))
        text = re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", re.sub(r"<[^>]*>|\*+|`", "", text))
        return re.sub(r"\n{2,}", "\n", text)

    def _audit(self, id, comment, metadata):
        with self._lock:
            metadata, at = {"system": {}, "custom": {}} | metadata, stamp(now())
            audit = {"id": next(self._ids), "ticket_id": id, "created_at": at, "metadata": metadata, "events": []}
            if comment:
                comment = comment | {"id": next(self._ids), "type": "Comment", "audit_id": audit["id"]}
                audit["events"].append(comment)
                self.comments[id].append(comment | {"created_at": at, "metadata": metadata | {"custom": {}}})
            self.audits[id].append(audit)
            self.tickets[id]["updated_at"] = at
            self.deliveries.append(id)
            return audit


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if answer := self.server.zendesk.answer(self.command, self.path, self.headers, sent):
            status, body, headers = answer[0], json.dumps(answer[1]).encode(), answer[2]
            self.send_response(status)
            for name, value in ({"Content-Type": "application/json", "Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PUT = serve

    def log_message(self, *_):
        pass
