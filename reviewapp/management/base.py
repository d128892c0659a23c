"""What every command shares. Exit status: 0 fine, 1 a check failed or input was refused, 2 wrong use."""

import json
import os
import re
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError, connection

from counterfoil.canonical import Json
from counterfoil.errors import BrokenIntegrity
from ledger import tree, triggers
from reviewapp.upgrades import require_migrated
from sealing.refusals import Refused, Unavailable
from sealing.workspaces import setup
from sealing.workspaces.actors import Actor, gate
from sealing.workspaces.policy_files import PolicySource, read_policy

_PIPE_CLOSED = 141  # what a shell reports for SIGPIPE


class Command(BaseCommand):
    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color",
    }  # fmt: skip
    has_workspace = True
    has_json = False
    needs_init = True
    needs_migrations = True
    # A command that writes refuses to start without the triggers, and signs its events before it ends.
    writes = True

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> Any:
        parser: ArgumentParser = super().create_parser(prog_name, subcommand, **kwargs)
        if self.has_workspace:
            parser.add_argument("--workspace", default="default", metavar="NAME", help="default: %(default)s")
        if self.has_json:
            parser.add_argument("--json", action="store_true", help="print JSON Lines, and nothing else")
        return parser

    def execute(self, *args: Any, **options: Any) -> None:
        self.options = options
        try:
            if self.needs_init:
                self._require_init()
            try:
                super().execute(*args, **options)
            finally:
                if self.writes and self.needs_init:
                    tree.sequence()
        except Refused as refusal:
            raise CommandError(f"{refusal.code}: {refusal.detail}") from None
        except (Unavailable, DatabaseError, OSError) as error:
            raise CommandError(f"unavailable: {error}") from None
        except ImproperlyConfigured as error:
            raise CommandError(str(error), returncode=2) from None
        except BrokenIntegrity as error:
            raise CommandError(f"broken_integrity: {error}") from None
        except KeyboardInterrupt:
            raise CommandError("Interrupted.") from None

    def operator(self) -> Actor:
        """Whoever has the command line has the database and the keys, and acts as the gate."""
        return gate(setup.named(self.options["workspace"]))

    def say(self, words: str, row: Json = None) -> None:
        """Print the row under --json, and the words otherwise."""
        try:
            if not self.options.get("json"):
                self.stdout.write(printable(words))
            elif row is not None:
                self.stdout.write(json.dumps(row))
            self.stdout.flush()
        except BrokenPipeError:  # the reader has had enough, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stdout.fileno())  # or Python's last flush would complain
            raise SystemExit(_PIPE_CLOSED) from None

    def warn(self, words: str) -> None:
        self.stderr.write(printable(words))

    def read_policy(self, folder: Path) -> PolicySource:
        source = read_policy(folder)
        for warning in source.warnings():
            self.warn(f"warning: {warning}")
        return source

    def _require_init(self) -> None:
        if not settings.COUNTERFOIL_HOME.is_dir() or "ledger_event" not in connection.introspection.table_names():
            raise CommandError(f"Nothing is set up in {settings.COUNTERFOIL_HOME}. Run `init` first.")
        if self.needs_migrations:
            require_migrated()
        if self.writes:
            triggers.require()


def port_number(text: str) -> int:
    """The event loop would take a larger number modulo 65536, and silently listen on another port."""
    if not 0 < int(text) < 2**16:
        raise ArgumentTypeError("give a port from 1 to 65535")
    return int(text)


def printable(text: str) -> str:
    """Escapes control characters, so that users' text cannot drive the terminal."""
    return re.sub(r"[^\n -~]", lambda found: found[0] if found[0].isprintable() else ascii(found[0])[1:-1], text)
