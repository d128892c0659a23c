"""Counterfoil as users run it: real processes, with a home and a database of their own."""

import json
import os
import secrets
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx2
import psycopg

from tests.support.services import LOOPBACK, Redis, eventually, free_port, is_listening

ROOT = Path(__file__).resolve().parents[2]


class Installation:
    """On PostgreSQL if `postgres` (a server's URL) is given, else on SQLite. Use it as a context manager."""

    def __init__(self, folder, postgres=None):
        self.folder, self.postgres = Path(folder), postgres
        self.home = self.folder / "home"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("COUNTERFOIL_", "DJANGO_"))}
        self.env |= {"COUNTERFOIL_HOME": str(self.home), "DATABASE_URL": "", "REDIS_URL": "", "COUNTERFOIL_LOG": "text"}
        self.env["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(ROOT / "sdk")])
        self.python, self.launcher = sys.executable, [ROOT / "manage.py"]
        self.exits = ExitStack()

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.postgres:
            name = f"counterfoil_{secrets.token_hex(6)}"
            self._administer(f"CREATE DATABASE {name}")
            self.exits.callback(self._administer, f"DROP DATABASE {name} WITH (FORCE)")
            self.env["DATABASE_URL"] = f"{self.postgres.rpartition('/')[0]}/{name}"
        return self

    def __exit__(self, *_):
        self.exits.close()

    def run(self, *arguments, status=0, **options):
        command = [self.python, *self.launcher, *map(str, arguments)]
        done = subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, text=True, **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def rows(self, *arguments):
        return [json.loads(line) for line in self.run(*arguments, "--json").stdout.splitlines()]

    def start(self, *command):
        """A Python process that lives until the installation ends. Its output goes to `process.log`."""
        log = self.folder / f"{secrets.token_hex(4)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [self.python, *map(str, command)],
                env=self.env, cwd=self.folder, stdout=output, stderr=output, start_new_session=True,
            )  # fmt: skip
        process.log = log
        self.exits.callback(kill, process)
        return process

    def serve(self, command="serve"):
        port = free_port()
        self.url, self.server = f"http://127.0.0.1:{port}", self.start(*self.launcher, command, "--port", port)
        eventually(lambda: is_listening(port) or self.server.poll() is not None, seconds=120, what="serving")
        assert self.server.poll() is None, self.server.log.read_text()
        return self.url

    def add_broker(self):
        redis = self.exits.enter_context(Redis())
        self.env["REDIS_URL"] = redis.url
        return redis

    def celery(self, *arguments):
        return self.start("-m", "celery", "-A", "config", *arguments)

    def token(self, name, role):
        return self.run("create_token", name, "--role", role).stdout.strip()

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"}
        client = httpx2.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=60, **LOOPBACK)
        self.exits.callback(client.close)
        return client

    def _administer(self, statement):
        with psycopg.connect(self.postgres, autocommit=True) as connection:
            connection.execute(statement)


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
