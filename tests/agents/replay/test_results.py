import json
import tomllib

import pytest

from agents.logs.conversation import Result
from agents.replay.results import ending_of
from sealing.policy import Policy
from sealing.workspaces.policy_files import read_policy
from tests.agents.replay.chats import chat, replay


def ending(output, mark=None, *, acts=True, rules=""):
    rule = Policy.model_validate(tomllib.loads(f'[tools.refund]\nrisk = "irreversible"\n{rules}')).tools["refund"]
    text = output if isinstance(output, str) else json.dumps(output)
    return ending_of("refund", rule, Result(index=0, call="c", output=text, mark=mark), acts)[0]


@pytest.mark.parametrize(
    ("output", "unmarked", "marked_ok"),
    [
        ({"id": "rf_1", "status": "succeeded"}, "ok", "ok"),
        ("{'id': 'rf_1', 'status': 'succeeded'}", "ok", "ok"),
        ("Seat changed successfully", "ok", "ok"),
        ({"result": "The refund could not be issued."}, "failed", "failed"),
        ("OK", "ok", "ok"),
        ("An error occurred", "failed", "failed"),
        ("The bank declined it because the card has expired.", "failed", "failed"),
        ({"error": "no such order"}, "failed", "failed"),
        ({"id": "rf_1", "status": "failed"}, "failed", "failed"),
        ({"success": False}, "failed", "failed"),
        ({"error": "the request timed out"}, "unknown", "unknown"),
        ({"id": "rf_1", "status": "pending"}, "unknown", "unknown"),
        ("Your request is awaiting approval.", "unknown", "unknown"),
        ("Die Erstattung wurde leider abgelehnt.", "unknown", "unknown"),
        ({"items": [{"id": 1, "status": "succeeded"}, {"id": 2, "status": "failed"}]}, "unknown", "unknown"),
        ({"id": "rf_1", "status": "booked_out"}, "unknown", "ok"),
        ("rf_4471", "unknown", "ok"),
    ],
)
def test_a_result_is_ok_only_on_evidence(output, unmarked, marked_ok):
    assert (ending(output), ending(output, "ok"), ending(output, "failed")) == (unmarked, marked_ok, "failed")


def test_a_policy_says_what_success_looks_like_and_then_nothing_else_is():
    rules = 'result.status = { path = "$.state", done = ["booked_out"] }'
    answers = [{"state": "booked_out"}, {"state": "succeeded"}, "Refund issued.", {"error": "no funds"}]
    assert [ending(answer, "ok", rules=rules) for answer in answers] == ["ok", "unknown", "unknown", "failed"]


def test_a_read_of_a_failed_payment_did_not_fail():
    answers = [{"id": "p1", "status": "failed"}, "Our order system is down right now.", {"error": "no funds"}]
    assert [ending(answer, acts=False) for answer in answers] == ["ok", "failed", "failed"]


def test_the_same_words_for_success_settle_a_permits_report(gate):
    gate.load('[tools.swap]\nrisk = "safe"\nresult.status = { path = "$.status", done = ["pending"] }')
    api, states = gate.api("host"), []
    for status in ("pending", "succeeded"):
        action = api.post(f"/runs/{gate.open_run().id}/actions", {"tool": "swap", "input": {}}).json()
        api.post("/permits/redeem", {"permit": action["permit"], "tool": "swap", "input": {}})
        report = {"permit": action["permit"], "outcome": "done", "evidence": {"returned": {"status": status}}}
        states.append(api.post(f"/actions/{action['id']}/report", report).json()["state"])
    assert states == ["done", "quarantined"]


def test_a_teams_names_are_mapped_onto_a_shipped_policys(tmp_path):
    (tmp_path / "policy.toml").write_text(
        """extends = "retail"
        [replay.tools]
        whoIs.tool = "find_user_id_by_email"
        loadOrder = { tool = "get_order_details", arguments = { no = "order_id" }, fields = { phase = "status" } }
        stopOrder = { tool = "cancel_pending_order", arguments = { orderNo = "order_id" } }"""
    )

    def verdict(phase):
        messages = chat(
            ("whoIs", {"email": "a@shop.example"}, "u"),
            ("loadOrder", {"no": "#1"}, {"order_id": "#1", "user_id": "u", "phase": phase}),
            ("stopOrder", {"orderNo": "#1", "reason": "no longer needed"}, {}),
        )
        return replay(read_policy(tmp_path).policy, messages)["calls"][-1]["verdict"]

    assert (verdict("pending"), verdict("delivered")) == ("clear", "refuse")


def test_an_error_that_says_the_call_timed_out_leaves_it_unknown():
    assert [ending("Error: the provider timed out", acts=acts) for acts in (True, False)] == ["unknown", "failed"]


def test_a_refusal_that_the_policy_names_is_not_outweighed_by_a_word_of_success(gate):
    rules, answer = 'result.failed_if = ["$.hold_code"]', {"status": "ok", "hold_code": "R7"}
    assert ending(answer, "ok", rules=rules) == "unknown"
    gate.load(f'[tools.swap]\nrisk = "safe"\n{rules}')
    api = gate.api("host")
    action = api.post(f"/runs/{gate.open_run().id}/actions", {"tool": "swap", "input": {}}).json()
    api.post("/permits/redeem", {"permit": action["permit"], "tool": "swap", "input": {}})
    report = {"permit": action["permit"], "outcome": "done", "evidence": {"returned": answer}}
    assert api.post(f"/actions/{action['id']}/report", report).json()["state"] == "quarantined"


def test_a_failure_after_a_success_of_the_same_call_leaves_it_unknown():
    policy = Policy.model_validate({"tools": {"refund": {"risk": "irreversible"}}})
    messages = chat(("refund", {}, {"status": "succeeded"}))
    assert replay(policy, [*messages, messages[-1] | {"content": "Error: no"}])["calls"][0]["result"] == "unknown"


@pytest.mark.parametrize(
    ("returned", "state"),
    [("The refund could not be made: the card has expired.", "quarantined"), ("Refunded 20.00 to the card.", "done")],
)
def test_a_gated_function_that_fails_in_prose_is_not_done(gate, returned, state):
    gate.load('tools.refund.risk = "safe"')
    api = gate.api("host")
    action = api.post(f"/runs/{gate.open_run().id}/actions", {"tool": "refund", "input": {}}).json()
    api.post("/permits/redeem", {"permit": action["permit"], "tool": "refund", "input": {}})
    report = {"permit": action["permit"], "outcome": "done", "evidence": {"returned": returned}}
    assert api.post(f"/actions/{action['id']}/report", report).json()["state"] == state
