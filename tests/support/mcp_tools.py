"""A policy with one read and one effect on an MCP server, for the tests that take the `server` fixture."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from agents.adapters.mcp.servers import pin_of
from tests.support.gate import fresh
from tests.support.mcp_upstream import NEW, OLD, TOOLS

every_way = pytest.mark.parametrize(
    "server", [(way, revision) for way in ("stdio", "http") for revision in (OLD, NEW)], indirect=True, ids=" ".join
)
both_transports = pytest.mark.parametrize("server", [("stdio", OLD), ("http", NEW)], indirect=True, ids=" ".join)


def load(gate, server, more="", setting=""):
    gate.load(f"""
        {server.table}{setting}
        [tools.search]
        risk = "read"
        mcp = {{ server = "db", tool = "find", pin = "{pin_of(TOOLS[0])}" }}
        [tools.delete_all]
        risk = "irreversible"
        [tools.delete_all.mcp]
        server = "db"
        pin = "{pin_of(TOOLS[1])}"
        {more}
    """)


def approved(gate, table="logs"):
    return gate.approve(gate.propose(gate.open_run(), "delete_all", {"table": table}))


def ending(gate, action):
    gate.work()
    with time_machine.travel(timezone.now() + timedelta(minutes=5)):
        gate.work()
    return fresh(action).state
