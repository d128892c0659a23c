"""Calling an MCP server's tools: only when allowed, at most once, and with no secret let out."""

import time

import pytest

from agents.adapters import calling
from agents.adapters.mcp import sessions
from tests.support.gate import codes, fresh, refused
from tests.support.mcp_tools import approved, ending, every_way, load
from tests.support.mcp_upstream import NEW, OLD


@every_way
def test_a_read_is_served_with_a_secret_that_comes_back_struck_out(gate, server, capfd):
    receipt = gate.read(gate.open_run(), "search", q="x")
    assert (receipt.outcome, receipt.output["credential"]) == ("ok", "[secret]")
    assert server.calls() == [["find", {"q": "x"}]]
    assert "t0ken" not in "".join(capfd.readouterr())


@pytest.mark.parametrize("server", [("stdio", NEW)], indirect=True)
def test_a_servers_process_gets_none_of_the_gates_variables(gate, server):
    assert gate.read(gate.open_run(), "search").output["gate_variables"] == []


@every_way
def test_a_servers_read_only_hint_does_not_skip_approval(gate, server):
    run = gate.open_run()
    with refused("not_a_read"):
        gate.read(run, "delete_all")
    action = gate.propose(run, "delete_all", {"table": "logs"})
    assert (ending(gate, action), codes(action), server.calls()) == ("waiting", {"needs_approval"}, [])
    assert ending(gate, gate.approve(action)) == "done"
    assert server.calls() == [["delete_all", {"table": "logs"}]]


def test_pointing_the_server_elsewhere_voids_an_approval(gate, server):
    action = approved(gate)
    server.table = server.table.replace("/mcp", "/other")
    load(gate, server)
    assert (ending(gate, action), server.http.requests) == ("void", [])


@every_way
def test_a_server_that_acts_and_hangs_up_is_called_once(gate, server):
    action = approved(gate, "hang up")
    assert ending(gate, action) == "quarantined"
    assert gate.propose(action.run, "delete_all", {"table": "hang up"}).id == action.id
    assert len(server.calls()) == 1


@pytest.mark.parametrize("server", [("stdio", OLD)], indirect=True)
def test_a_silent_server_is_given_up_on(gate, server):
    load(gate, server, setting="timeout = 0.5")
    assert "TimeoutError" in gate.read(gate.open_run(), "search", table="stall").output["error"]


def test_a_look_up_settles_a_lost_answer(gate, server):
    look_up = 'look_up = { tool = "search", arguments = { key = "idempotency_key" }, found = "$.deleted[*]" }'
    load(gate, server, f'idempotency_argument = "key"\n{look_up}')
    assert gate.propose(gate.open_run(), "delete_all", {"key": "mine"}).state == "refused"
    assert ending(gate, approved(gate, "hang up")) == "done"
    assert [name for name, _ in server.calls()] == ["delete_all", "find"]


def test_a_redirect_is_not_followed_even_within_the_origin(gate, server):
    server.http.answers = {"/mcp": (307, b"", {"Location": "/moved"}), "/moved": server.over_http}
    assert ending(gate, approved(gate)) == "failed"
    assert {request.target for request in server.http.requests} == {"/mcp"}


@pytest.mark.parametrize("method", ["tools/list", "tools/call"])
def test_a_429_is_sent_again_later(gate, server, method):
    throttled = 429, b"", {"Retry-After": 60}
    server.http.answers["/mcp"] = lambda it: throttled if method in str(it.body) else server.over_http(it)
    action = approved(gate)
    gate.work()
    assert fresh(action).state == "permitted"
    server.http.answers["/mcp"] = server.over_http
    assert (ending(gate, action), len(server.calls())) == ("done", 1)


@pytest.mark.parametrize("server", [("stdio", OLD)], indirect=True, ids=" ".join)
def test_a_call_that_was_declared_unsent_while_the_loop_stalled_is_never_made(gate, server, monkeypatch):
    load(gate, server, setting='timeout = "1s"')
    action, pins_of = approved(gate), sessions.pins_of
    monkeypatch.setattr(calling, "_CLEANUP_SECONDS", 0)
    monkeypatch.setattr(sessions, "pins_of", lambda tool: time.sleep(1.2) or pins_of(tool))
    gate.work()
    time.sleep(1.2)
    assert (fresh(action).state, server.calls()) == ("failed", [])
