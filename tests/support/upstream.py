"""An HTTP server on loopback that answers as a test tells it to, and records each request."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest


@dataclass
class Request:
    method: str
    target: str
    headers: object
    body: object


class Upstream:
    """`answers[path]` is `(status, body)`, with headers as a third, or a function of the handler that returns one.

    A function that returns None drops the connection.
    """

    def __init__(self):
        self.answers, self.requests = {}, []
        self.server = _Server(("127.0.0.1", 0), _Handler)
        self.server.upstream, self.server.handle_error = self, lambda *_: None
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def posted(self):
        return [request.body for request in self.requests if request.method != "GET"]


class _Server(ThreadingHTTPServer):
    request_queue_size = 512  # the default of 5 drops connections that come together


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        upstream = self.server.upstream
        is_form = self.headers.get("Content-Type") == "application/x-www-form-urlencoded"
        self.body = dict(parse_qsl(sent.decode())) if is_form else json.loads(sent) if sent else None
        upstream.requests.append(Request(self.command, self.path, self.headers, self.body))
        answer = upstream.answers.get(self.path.partition("?")[0], (404, {}))
        if answer := answer(self) if callable(answer) else answer:
            status, body, headers = (*answer, {})[:3]
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in ({"Content-Type": "application/json", "Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server
