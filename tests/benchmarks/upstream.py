"""An upstream that answers at once, and notes when each request arrived."""

import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_BODY = b'{"id": "v-1", "name": "Acme Fasteners", "bank_account": "DE02120300000000202051"}'


@contextmanager
def upstream():
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        wbufsize = -1  # one packet, or the delayed acknowledgement would be measured

        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.arrivals.append((self.path, time.monotonic()))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(_BODY)))
            self.end_headers()
            self.wfile.write(_BODY)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.arrivals, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.policy = f"""
            extends = "store"
            tools.look = {{ risk = "read", http = {{ method = "GET", url = "{server.url}/vendors/{{id}}" }} }}
            tools.pay = {{ risk = "irreversible", http = {{ method = "POST", url = "{server.url}/payments/{{id}}" }} }}
        """
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
