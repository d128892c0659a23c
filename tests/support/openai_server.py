"""A server on loopback that speaks OpenAI's chat completions, and nothing else."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

MODEL = "openai:simulated"
READS = ("get_order", "get_payments", "get_payer_history", "get_evidence", "get_store_policy")
_ids = count()


def says(text):
    return {"role": "assistant", "content": text}


def calls(*pairs):
    """A message that calls each (tool, arguments). Arguments that are text go as they are."""
    made = [
        {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
        for name, arguments in pairs
    ]
    return says(None) | {"tool_calls": [{"id": f"call_{next(_ids)}", "type": "function", "function": f} for f in made]}


def answers(**fields):
    """A typed answer, by way of pydantic-ai's output tool."""
    return calls(("final_result", fields))


def results(request):
    """What the gate's reads have answered so far."""
    texts = [message["content"] for message in request["messages"] if message["role"] == "tool"]
    return [json.loads(text) for text in texts if text.startswith('{"receipt"')]


def careful(tool, input=None, **rest):
    """A model that makes the five reads one by one, and then proposes, citing all that held evidence."""

    def behave(request):
        seen = results(request)
        if len(seen) < len(READS):
            return calls((READS[len(seen)], {}))
        cited = [each["receipt"]["id"] for each in seen if each["receipt"]["outcome"] == "ok"]
        return answers(**{"tool": tool, "input": input or {}, "rationale": "It is owed.", "evidence": cited} | rest)

    return behave


class OpenAiServer(ThreadingHTTPServer):
    """`behave(request)` gives the assistant's message, or an HTTP status to fail with. `requests` keeps each body."""

    def __init__(self, behave):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.behave, self.requests = behave, []
        self.env = {"OPENAI_BASE_URL": f"http://127.0.0.1:{self.server_port}/v1", "OPENAI_API_KEY": "simulated"}


@contextmanager
def serving(behave=None, monkeypatch=None):
    """With pytest's `monkeypatch`, the name MODEL reaches it from this process. Other processes need its `env`."""
    with OpenAiServer(behave) as server:
        for name, value in server.env.items() if monkeypatch else ():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        message = self.server.behave(request) if self.path == "/v1/chat/completions" else 404
        if isinstance(message, int):
            self._send(message, {"error": {"message": "simulated failure"}})
            return
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": request["model"]}
        self._send(200, head | {"choices": [choice], "usage": usage})

    def _send(self, status, body):
        data = json.dumps(body).encode()
        with suppress(ConnectionError):  # the client may have given up
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass
