import os
import signal
import socket
import sys
from argparse import ArgumentParser
from contextlib import nullcontext

import uvicorn
from django.conf import settings
from django.core.management import CommandError
from django.db import connection

from ledger import origins
from reviewapp.management import base
from sealing.addresses import desk_url
from sealing.worker.threads import Worker


class Command(base.Command):
    help = "Serve the desk, REST and MCP. With no broker, run the worker too."
    has_workspace = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=base.port_number, default=8000)
        parser.add_argument("--workers", type=int, default=1, help="how many web processes")

    def handle(self, *, host: str, port: int, workers: int, **_: object) -> None:
        if workers < 1:
            raise CommandError("--workers is at least 1.", returncode=2)
        origins.require_keys()
        _require_free(host, port)
        if not os.environ.get("COUNTERFOIL_URL"):
            name = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
            # In the environment too, for the processes that uvicorn starts.
            settings.COUNTERFOIL_URL = os.environ["COUNTERFOIL_URL"] = f"http://{name}:{port}"
            settings.ALLOWED_HOSTS.append(name)
        self.say(f"Serving on {desk_url()}/admin/")
        self.stdout.flush()
        # uvicorn raises the signal again once it has stopped, which must not cut the worker short.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        with nullcontext() if settings.REDIS_URL else Worker().running():
            connection.close()
            uvicorn.run(
                settings.ASGI_APPLICATION,
                host=host,
                port=port,
                workers=workers,
                log_config=None,
                timeout_graceful_shutdown=5,
            )


def _require_free(host: str, port: int) -> None:
    """Fail before the address is printed or the worker starts. The probe never listens, so no client can connect."""
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except OSError as error:
        raise CommandError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port.") from None
