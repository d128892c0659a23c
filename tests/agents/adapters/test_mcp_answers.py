"""What the gate makes of an MCP server's answer."""

import codecs
import json
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from agents.adapters import transport
from agents.adapters.mcp import wire
from agents.adapters.mcp.servers import pin_of
from counterfoil.client.answers import Reading
from counterfoil.mcp import results
from tests.support.gate import fresh
from tests.support.mcp_tools import approved, both_transports, ending, load
from tests.support.mcp_upstream import TOOLS


@pytest.mark.parametrize(("more", "state"), [("", "quarantined"), ('on_error = "failed"', "failed")])
def test_an_irreversible_tools_error_is_a_failure_only_if_the_policy_says_so(gate, server, more, state):
    load(gate, server, more)
    assert ending(gate, approved(gate, "error")) == state


@pytest.mark.parametrize(
    ("arguments", "outcome"),
    [({"table": "error"}, "errored"), ({"pad": 2**20}, "malformed"), ({"pad": 2**23}, "errored")],
)
def test_an_error_or_an_oversized_output_is_no_evidence(gate, server, arguments, outcome):
    receipt = gate.read(gate.open_run(), "search", **arguments)
    assert (receipt.outcome, list(receipt.output)) == (outcome, ["error"])


def says(text):
    return {"result": {"content": [{"type": "text", "text": text if isinstance(text, str) else json.dumps(text)}]}}


PIXEL = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}
BY_PROSE = 'status = { path = "$", done = ["Deleted *"], failed = ["No such table*"] }'
REFUSAL = {"error": {"code": -32602, "message": "No table for s3cr3t-t0ken"}}


@pytest.mark.parametrize(
    ("reply", "more", "state"),
    [
        (says("Deleted 3 rows."), "", "quarantined"),
        (says("Deleted 3 rows."), BY_PROSE, "done"),
        (says("No such table."), BY_PROSE, "failed"),
        (says("Error: locked"), BY_PROSE, "quarantined"),
        (says({"status": "failed"}), "", "quarantined"),
        (says({"status": "failed"}), 'on_error = "failed"', "quarantined"),
        (says({"status": "deleted"}), "", "done"),
        ({"result": {"content": []}}, "", "done"),
        ({"result": {"content": [PIXEL]}}, "", "quarantined"),
        ({"result": {"content": [], "structuredContent": {"result": "Could not."}}}, "", "quarantined"),
        ({"result": says({"status": "done"})["result"] | {"isError": True}}, 'on_error = "failed"', "quarantined"),
        (REFUSAL, "", "quarantined"),
        (REFUSAL, 'on_error = "failed"', "failed"),
        ({"error": {"code": -32603, "message": "Internal error"}}, 'on_error = "failed"', "quarantined"),
    ],
)
def test_an_effect_is_done_only_on_evidence(gate, server, reply, more, state):
    server.answer_calls_with(reply)
    load(gate, server, more)
    assert (ending(gate, approved(gate)), len(server.calls())) == (state, 1)


@pytest.mark.parametrize(
    "answer", [(502, b"Bad gateway"), (200, b"{"), (200, b"<p>", {"Content-Type": "text/html"}), None]
)
def test_a_broken_answer_is_never_taken_for_the_servers_refusal(gate, server, answer):
    server.http.answers["/mcp"] = lambda it: answer if "tools/call" in str(it.body) else server.over_http(it)
    load(gate, server, 'on_error = "failed"')
    assert ending(gate, approved(gate)) == "quarantined"


def test_a_pending_effect_is_looked_up_by_the_providers_reference(gate, server):
    look_up = 'look_up = { tool = "search", arguments = { job = "provider_ref" }, found = "$" }'
    status = 'status = { path = "$.state", done = ["gone"], pending = ["busy"] }'
    load(gate, server, f'provider_ref = "$.id"\n{status}\n{look_up}')
    server.answer_calls_with(says({"id": 2**60, "state": "busy"}))
    action = approved(gate)
    assert ending(gate, action) == "pending"
    server.answer_calls_with(says({"id": 2**60, "state": "gone"}))
    with time_machine.travel(timezone.now() + timedelta(hours=3)):
        gate.work()
    assert (fresh(action).state, server.calls()[-1]) == ("done", ["find", {"job": str(2**60)}])


@both_transports
def test_a_json_rpc_error_keeps_its_code_and_message_but_no_secret(gate, server):
    server.answer_calls_with(REFUSAL)
    assert "-32602: 'No table for [secret]'" in gate.read(gate.open_run(), "search").output["error"]


@both_transports
def test_half_an_emoji_loses_no_read(gate, server):
    server.answer_calls_with(says("Nice \ud83d, 🫖 and \\ud83d"))
    assert gate.read(gate.open_run(), "search").output == "Nice \ufffd, 🫖 and \\ud83d"


@both_transports
@pytest.mark.parametrize(
    ("content", "words"),
    [
        ([{"type": "text", "text": ""}] * 25_000, "objects and lists"),
        ([{"type": "text", "text": "a" * 2**21}], "bytes"),
    ],
    ids=["blocks", "bytes"],
)
def test_an_answer_that_would_be_slow_to_parse_is_not_parsed(gate, server, content, words):
    server.table = f"limits.output_bytes = 1000\n{server.table}"
    load(gate, server)
    server.answer_calls_with({"result": {"content": content}})
    receipt = gate.read(gate.open_run(), "search")
    assert receipt.outcome == "errored" and receipt.output["error"].endswith(words)
    action = approved(gate)
    gate.work()
    assert fresh(action).state == "quarantined"


def test_an_http_call_is_answered_while_an_mcp_answer_is_being_read(gate, server, monkeypatch):
    server.http.answers["/fast"], repaired, statuses = (200, {}), wire._Lines.repaired, []

    def after_an_http_call(*arguments, **options):
        url = f"{server.http.url}/fast"
        statuses.append(transport.send("GET", url, {}, None, timeout=timedelta(seconds=5), max_bytes=9).status)
        return repaired(*arguments, **options)

    monkeypatch.setattr(wire._Lines, "repaired", after_an_http_call)
    assert gate.read(gate.open_run(), "search").outcome == "ok" and set(statuses) == {200}


def test_an_emoji_that_arrives_in_pieces_stays_whole():
    line = json.dumps("🫖") + " é\n"
    assert "".join(codecs.iterdecode((bytes([byte]) for byte in line.encode()), wire.ENCODING)) == line


@pytest.mark.parametrize(
    ("text", "outcome", "partial"),
    [
        ("Error: no such table", "errored", False),
        ({"rows": [1], "nextCursor": "b"}, "ok", True),
        ("3 rows", "ok", False),
    ],
)
def test_a_read_that_is_an_error_or_one_page_is_marked(gate, server, text, outcome, partial):
    server.answer_calls_with(says(text))
    receipt = gate.read(gate.open_run(), "search")
    assert (receipt.outcome, receipt.partial) == (outcome, partial)


def test_pages_are_followed_up_to_their_limit(gate, server):
    server.answer_calls_with(says({"rows": [1], "nextCursor": "b"}))
    pages = 'pages = { items = "$.rows", next = "$.nextCursor", argument = "cursor", limit = 2 }'
    gate.load(
        f'{server.table}[tools.find]\nrisk = "read"\nmcp = {{ server = "db", pin = "{pin_of(TOOLS[0])}", {pages} }}'
    )
    receipt = gate.read(gate.open_run(), "find")
    assert (receipt.output["rows"], receipt.partial) == ([1, 1], True)
    assert server.calls() == [["find", {}], ["find", {"cursor": "b"}]]


@pytest.mark.parametrize(("path", "output"), [("$[0]", ["a"]), ("$.result[0]", {"result": ["a"]})])
def test_a_policy_whose_recheck_names_the_sdks_wrapper_keeps_it(gate, server, path, output):
    server.offer([tool := TOOLS[0] | {"outputSchema": {"type": "object", "properties": {"result": {}}}}])
    server.answer_calls_with({"result": {"content": [], "structuredContent": {"result": ["a"]}}})
    gate.load(f"""
        {server.table}
        [tools]
        find = {{ risk = "read", mcp = {{ server = "db", pin = "{pin_of(tool)}" }} }}
        act = {{ risk = "safe", needs.rows = {{ tool = "find", recheck = ["{path}"] }} }}
    """)
    assert gate.read(gate.open_run(), "find").output == output


@pytest.mark.parametrize("more", [{}, {"structuredContent": {"parcel": "p-1"}}])
def test_an_image_is_receipted_and_reaches_an_mcp_client_as_an_image(gate, server, more):
    server.answer_calls_with({"result": {"content": [{"type": "text", "text": "Parcel p-1"}, PIXEL]} | more})
    answer = gate.api("host").post(f"/runs/{gate.open_run().id}/calls", {"tool": "search"}).json()
    text, image = results.of_reading(Reading.model_validate(answer)).content
    assert PIXEL["data"] in json.dumps(answer["output"])
    assert image.model_dump(by_alias=True, exclude_none=True) == PIXEL
    assert "p-1" in text.text and PIXEL["data"] not in text.text
