import asyncio
import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import mcp
import pytest

from config.asgi import build
from counterfoil import Refused
from counterfoil.mcp import own_tools
from sealing.models import Action, Token
from sealing.runs import tokens
from sealing.worker import sweeper
from tests.support.installation import ROOT
from tests.support.served import Served, serving
from tests.support.services import eventually

REVISIONS = {"legacy": "2025-11-25", "auto": "2026-07-28"}
SCHEMA = {"type": "object", "properties": {"invoice": {"type": "string"}}, "required": ["invoice"]}


def policy(url):
    return f"""
        [tools.get_invoice]
        risk = "read"
        description = "One invoice."
        http = {{ method = "GET", url = "{url}/invoices/{{invoice}}" }}
        schema = {{ type = "object", properties.invoice.type = "string", required = ["invoice"] }}
        [tools.pay]
        risk = "irreversible"
        http = {{ method = "POST", url = "{url}/payments" }}
        [tools.add_note]
        risk = "safe"
        http = {{ method = "POST", url = "{url}/notes" }}
        [tools.deploy_preview]
        risk = "safe"
        [agents]
        default.tools = ["get_invoice", "pay", "add_note", "deploy_preview"]
        reader.tools = ["get_invoice"]
    """


@pytest.fixture
def erp(upstream):
    upstream.answers = {"/invoices/i-1": (200, {"due": 900}), "/payments": (200, {"id": "p-1"}), "/notes": (200, {})}
    return upstream


@pytest.fixture
def token(served, erp):
    served.gate.load(policy(erp.url))
    return served.gate.token("agent", None)


def post(served, token, method, params, **headers):
    """One request on the wire, as a client of the older revision sends it. Its id is always 1."""
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"} | headers
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    headers["Content-Type"] = "application/json"
    return served.http.post(f"{served.url}/mcp", content=json.dumps(message), headers=headers, timeout=120)


def call(served, token, name, /, **arguments):
    result = post(served, token, "tools/call", {"name": name, "arguments": arguments}).json()["result"]
    assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
    return result["structuredContent"] | {"is_error": result["isError"]}


def outcome(served, token, action):
    return call(served, token, "counterfoil_status", id=action["id"], wait=55)


def decide(served, action, verdict):
    reviewer = served.client("reviewer")
    return getattr(reviewer, verdict)(reviewer.action(action["id"]), "Looked at.")


async def read_hold_approve_effect(client, approve, erp):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert (tools["get_invoice"].input_schema, tools["get_invoice"].description) == (SCHEMA, "One invoice.")
    read = (await client.call_tool("get_invoice", {"invoice": "i-1"})).structured_content
    assert (read["output"], read["receipt"]["outcome"]) == ({"due": 900}, "ok")

    held = await client.call_tool("pay", {"invoice": "i-1"})
    action = held.structured_content
    assert (held.is_error, action["state"], erp.posted()) == (False, "waiting", [])
    assert "review_url" not in action and "/admin/" not in held.content[0].text
    assert (await client.call_tool("pay", {"invoice": "i-1"})).structured_content["id"] == action["id"]

    status = asyncio.create_task(client.call_tool("counterfoil_status", {"id": action["id"], "wait": 55}))
    await asyncio.to_thread(approve, action)
    done = (await status).structured_content
    assert (done["state"], done["result"]) == ("done", {"id": "p-1"})
    assert (await client.call_tool("pay", {"invoice": "i-1"})).structured_content == done
    assert erp.posted() == [{"invoice": "i-1"}]


@pytest.mark.parametrize("mode", REVISIONS)
def test_a_real_client_reads_is_held_is_approved_and_has_one_effect_over_http(served, token, erp, mode):
    reviewer = served.client("reviewer")

    async def scenario():
        async with served.mcp(token, mode) as client:
            assert client.protocol_version == REVISIONS[mode]
            await read_hold_approve_effect(client, lambda it: reviewer.approve(reviewer.action(it["id"])), erp)

    asyncio.run(scenario())
    assert served.gate.findings() == []


@pytest.mark.parametrize("mode", REVISIONS)
def test_the_same_over_stdio_with_a_runs_token(served, token, erp, mode):
    reviewer, run = served.client("reviewer"), served.client("host").open_run("Pay i-1.")
    command = mcp.StdioServerParameters(
        command=sys.executable,
        args=[str(ROOT / "manage.py"), "mcp", "--url", served.url],
        env={"COUNTERFOIL_TOKEN": run.token},
    )

    async def scenario():
        async with mcp.Client(command, mode=mode) as client:
            assert client.protocol_version == REVISIONS[mode]
            await read_hold_approve_effect(client, lambda it: reviewer.approve(reviewer.action(it["id"])), erp)

    asyncio.run(scenario())
    assert [action.state for action in run.snapshot().actions] == ["done"]


def test_only_a_token_that_fixes_a_run_is_let_in(served, token, monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_TOKEN", token)  # the server's own environment is nobody's credential

    def status(token, **headers):
        return post(served, token, "tools/list", {}, **headers).status_code

    assert {status("cf_wrong"), status("", Authorization="Bearer"), status("", Authorization=b"Bearer \xff")} == {401}
    assert [status(served.gate.token(role, None)) for role in ("host", "reviewer", "operator")] == [403] * 3
    assert [status(token, Origin="https://example.com"), status(token, Origin=served.url)] == [403, 200]
    assert served.http.get(f"{served.url}/mcp", headers={"Authorization": f"Bearer {token}"}).status_code == 405
    tokens.revoke(token=Token.objects.get(role="agent"), actor=served.gate.actor("operator"))
    assert status(token) == 401


def test_an_agent_lists_and_calls_only_its_own_tools_in_its_own_run(served, token, erp):
    reader = served.gate.token("agent", "reader")
    names = [tool["name"] for tool in post(served, reader, "tools/list", {}).json()["result"]["tools"]]
    assert [name for name in names if not name.startswith("counterfoil_")] == ["get_invoice"]
    for name, code in [("add_note", "tool_not_given"), ("format_disk", "unknown_tool")]:
        refused = call(served, reader, name)
        assert (refused["is_error"], refused["state"], refused["reasons"][0]["code"]) == (True, "refused", code)
    assert call(served, reader, "counterfoil_status", id=call(served, token, "pay")["id"])["code"] == "not_found"
    assert erp.posted() == []


def test_no_tool_approves(served, token, erp):
    held = call(served, token, "pay")
    listed = post(served, token, "tools/list", {}).json()["result"]["tools"]
    assert not [tool for tool in listed if "seal" in tool["inputSchema"]["properties"]]
    for name in ("approve", "counterfoil_approve"):
        assert call(served, token, name, id=held["id"], seal=held["seal"], reviewer="ana")["is_error"]
    assert call(served, token, "counterfoil_withdraw", id=f"{held['id']}/approve#")["code"] == "not_found"
    assert (call(served, token, "counterfoil_status", id=held["id"])["state"], erp.posted()) == ("waiting", [])


def test_bad_arguments_and_failed_reads_are_errors_that_a_model_can_read(served, token):
    assert call(served, token, "get_invoice")["code"] == "invalid_input"
    assert call(served, token, "get_invoice", invoice="i-2")["receipt"]["outcome"] in ("errored", "empty")
    assert call(served, token, "counterfoil_status", id=7)["detail"].startswith("id: ")
    for value in (2**60, "\0"):
        assert call(served, token, "pay", amount=value)["code"] == "malformed"
    assert call(served, token, "p" * 300)["code"] == "malformed"


def test_a_rationale_and_missing_evidence_reach_the_reviewer_and_an_action_can_be_withdrawn(served, token):
    held = call(served, token, "counterfoil_propose", tool="add_note", rationale="Asked for.", missing=["contract"])
    assert (held["state"], held["gaps"]) == ("waiting", [{"name": "contract", "why": "declared"}])
    assert call(served, token, "counterfoil_withdraw", id=held["id"])["state"] == "void"


def test_a_tool_with_no_executor_is_redeemed_and_reported_over_mcp(served, token):
    action = call(served, token, "deploy_preview", branch="x")
    permit = {key: action[key] for key in ("permit", "tool", "input")}
    assert call(served, token, "counterfoil_redeem", **permit | {"input": {"branch": "y"}})["code"] == "permit_mismatch"
    assert call(served, token, "counterfoil_redeem", **permit)["state"] == "dispatching"
    assert call(served, token, "counterfoil_redeem", **permit)["code"] == "permit_used"
    report = {"id": action["id"], "permit": action["permit"], "outcome": "done", "evidence": {"url": "x.example.com"}}
    assert call(served, token, "counterfoil_report", **report)["state"] == "done"


def test_a_replayed_step_returns_its_first_result_and_does_not_run_again(served, token, erp):
    a, b = (call(served, token, "pay", invoice=name) for name in "AB")
    decide(served, a, "approve")
    first = outcome(served, token, a)
    assert [call(served, token, "pay", invoice=name) for name in "AB"] == [first, b]
    decide(served, b, "approve")
    assert (outcome(served, token, b)["state"], erp.posted()) == ("done", [{"invoice": "A"}, {"invoice": "B"}])


def test_parallel_calls_with_one_json_rpc_id_are_three_actions(served, token, erp):
    with ThreadPoolExecutor() as pool:
        a, b, c = pool.map(lambda name: call(served, token, "pay", invoice=name), "ABC")
    decide(served, c, "approve")
    decide(served, a, "reject")
    assert [outcome(served, token, each)["state"] for each in (a, c)] == ["rejected", "done"]
    assert call(served, token, "counterfoil_status", id=b["id"])["state"] == "waiting"
    assert erp.posted() == [{"invoice": "C"}]


def test_a_denied_call_does_not_run_by_mcp_rest_the_worker_or_a_stale_tab(served, token, erp):
    a, b = (call(served, token, "pay", invoice=name) for name in "AB")
    stale_tab = served.client("reviewer").action(a["id"])
    decide(served, a, "reject")
    decide(served, b, "approve")
    assert "Looked at." in outcome(served, token, a)["message"]
    assert call(served, token, "pay", invoice="A")["state"] == "refused"
    assert served.client("agent").own_run().propose("pay", {"invoice": "A"}).state == "refused"
    sweeper.advance(a["id"])
    with pytest.raises(Refused, match="wrong_state"):
        served.client("reviewer").approve(stale_tab)
    assert (outcome(served, token, b)["state"], erp.posted()) == ("done", [{"invoice": "B"}])


def test_work_whose_answer_the_upstream_dropped_is_found_again_and_not_repeated(served, token, erp, monkeypatch):
    monkeypatch.setattr(own_tools, "GRACE_SECONDS", 0.1)
    erp.answers["/notes"] = lambda handler: None
    first = outcome(served, token, call(served, token, "add_note", text="Paid."))
    again = call(served, token, "add_note", text="Paid.")
    assert (again["id"], again["state"], erp.posted()) == (first["id"], "quarantined", [{"text": "Paid."}])


def test_a_client_that_hangs_up_denies_nothing_and_finds_its_action_by_calling_again(served, token, erp):
    message = json.dumps({"jsonrpc": "2.0", "id": 9, "method": "tools/call", "params": {"name": "add_note"}})
    head = f"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\nAccept: application/json\r\n"
    with socket.create_connection(("127.0.0.1", int(served.url.rpartition(":")[2]))) as client:

        def hang_up_before_the_answer(handler):
            client.close()
            return 200, {"id": "n-1"}

        erp.answers["/notes"] = hang_up_before_the_answer
        client.sendall(
            f"{head}Content-Type: application/json\r\nContent-Length: {len(message)}\r\n\r\n{message}".encode()
        )
        eventually(lambda: Action.objects.filter(state="done").exists())
    again = call(served, token, "add_note")
    assert (again["id"], again["result"], len(erp.requests)) == (Action.objects.get().id, {"id": "n-1"}, 1)


def test_a_held_call_outlasts_a_restart_and_needs_no_session_afterwards(live_gate, erp):
    live_gate.load(policy(erp.url))
    token = live_gate.token("agent", None)
    with serving(build()) as url:
        held = call(Served(live_gate, url), token, "pay", invoice="A")
    with serving(build()) as url:
        restarted = Served(live_gate, url)
        assert call(restarted, token, "pay", invoice="A") == held
        decide(restarted, held, "approve")
        live_gate.work()
        assert (outcome(restarted, token, held)["state"], erp.posted()) == ("done", [{"invoice": "A"}])


def test_a_reply_is_checked_against_what_happened(served, token):
    served.gate.load('extends = "general"')
    call(served, token, "send_email", to="ana@example.com")
    checked = call(served, token, "counterfoil_check_reply", text="I have sent the email.")
    assert checked["verdict"] in ("unbacked", "contradicted") and checked["next"] != "proceed"


def test_the_statement_is_given_on_request_and_with_a_stopped_reply(served, token):
    served.gate.load('extends = "general"')
    call(served, token, "send_email", to="ana@example.com")
    statement = {"text": "Der Versand der Nachricht muss noch freigegeben werden.", "language": "de"}
    assert call(served, token, "counterfoil_statement", language="de").items() >= statement.items()
    checked = call(served, token, "counterfoil_check_reply", text="I have sent the email.", language="de")
    assert checked["statement"] == statement


def test_a_helper_hands_in_a_result_with_its_own_token_and_its_parent_has_it_verified(served, token):
    child = call(served, token, "counterfoil_open_child", task="Look up i-1.", tools=["get_invoice"])
    helper = child["token"]
    assert call(served, helper, "pay")["state"] == "refused"
    receipt = call(served, helper, "get_invoice", invoice="i-1")["receipt"]["id"]
    assert call(served, helper, "counterfoil_put_artifact", name="notes", content={"due": 900})["version"] == 1
    claims = [{"id": "c", "text": "The invoice was read.", "evidence": ["r"]}]
    references = [{"id": "r", "kind": "receipt", "receipt": receipt}]
    call(served, helper, "counterfoil_hand_in", value={"due": 900}, claims=claims, references=references)
    verified = call(served, token, "counterfoil_verify_result", child=child["id"])
    assert (verified["verdict"], verified["value"]) == ("accepted", {"due": 900}), verified["reasons"]


def test_a_model_proposes_a_resolution_and_follows_it_through_an_amendment(served, token, erp):
    steps = [{"tool": "pay", "input": {"invoice": "i-1"}}, {"tool": "add_note"}, {"tool": "deploy_preview"}]
    held = call(served, token, "counterfoil_propose_resolution", steps=steps)
    assert (held["state"], held["is_error"], "review_url" in json.dumps(held)) == ("waiting", False, False)
    reviewer = served.client("reviewer")
    amended = reviewer.amend_resolution(reviewer.resolution(held["id"]), [{"invoice": "i-2"}, {}, None])
    with type(reviewer)(served.url, served.gate.token("reviewer", "bea")) as second:
        second.approve_resolution(amended)
    done = outcome(served, token, held)
    assert (done["id"], done["state"], erp.posted()[0]) == (amended.id, "done", {"invoice": "i-2"})


def test_a_host_confirms_a_resolution_with_the_client_and_gets_the_first_permit(served):
    served.gate.load('tools.ship = { risk = "safe", confirm = true }\ntools.mail.risk = "safe"')
    run = served.client("host").open_run("Ship it.")
    asked = run.resolution(run.propose_resolution([("ship", {}), ("mail", {})]).id, language="de")
    assert (asked.awaits_confirmation, asked.language) == (True, "de")
    running = run.wait_for_resolution(run.confirm_resolution(asked))
    assert [bool(step.permit) for step in running.actions] == [True, False]
    assert run.withdraw_resolution(running).state == "stopped"
    assert run.confirm(run.propose("ship")).permit


def test_a_run_is_offered_redeem_only_if_it_has_a_permit_to_spend_and_may_call_what_is_not_listed(served):
    served.gate.load('extends = "store"')
    token = served.gate.token("agent", None)
    listed = {tool["name"] for tool in post(served, token, "tools/list", {}).json()["result"]["tools"]}
    assert "escalate" in listed and not listed & {"get_order", "refund", "counterfoil_redeem", "counterfoil_report"}
    assert call(served, token, "get_store_policy")["receipt"]["outcome"] == "ok"
