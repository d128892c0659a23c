import json
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from django.core.management import CommandError
from django.db import connection

from cases.models import Case
from cases.store.reads import StoreRead
from cases.workflow import unsettled
from cases.workflow.decide import advance, await_decision
from sealing.actions.records import history_in, record_of
from sealing.jobs import nudges
from sealing.models import Action
from sealing.runs.history import history_of, timeline_of
from sealing.worker import sweeper
from tests.support.commands import command_rows
from tests.support.factories import CaseFactory, DuplicateCaseFactory, OrderFactory, PaymentFactory
from tests.support.gate import codes, gaps
from tests.support.installation import ROOT
from tests.support.openai_server import MODEL, READS, answers, calls, careful, results, says, serving

REFUND = careful("refund", {"amount_minor": 2500})


@pytest.fixture
def model(settings, monkeypatch):
    settings.COUNTERFOIL_MODEL = MODEL
    with serving(REFUND, monkeypatch) as server:
        yield server


@pytest.fixture
def run(tmp_path):
    return partial(command_rows, tmp_path)


def decide(gate, document=None):
    gate.feed(document or CaseFactory())
    gate.work()
    return list(Action.objects.order_by("id"))


def test_the_models_proposal_is_sealed_with_its_receipts_and_paid_once_approved(gate, model):
    assert gate.api("host").post("/cases", CaseFactory(expected={"tool": "secret"})).json()["action"] is None
    gate.work()
    assert gate.api("host").get("/cases/c-1").json()["decided_by"] == "agent"
    record = record_of(action := Action.objects.get())
    assert ([each.tool for each in record.receipts], record.proposal.decider.version) == (list(READS), MODEL)
    assert "secret" not in json.dumps(model.requests)
    gate.approve(action)
    gate.work()
    assert (gate.paid(), gate.findings()) == ([("pay-c-1", 2500)], [])


def test_a_rule_costs_no_model_call(gate, model):
    gate.approve(decide(gate, DuplicateCaseFactory())[0])
    gate.work()
    assert model.requests == []


PROPOSAL = {"tool": "refund", "input": {"amount_minor": 2500}}
ALL_READS = [(name, {}) for name in READS]


def at_once(tool, input=None, **rest):
    """A model that reads and proposes in one turn."""
    return lambda request: calls(*ALL_READS, ("final_result", {"tool": tool, "input": input or {}, **rest}))


@pytest.mark.parametrize(
    "turns",
    [
        [calls(*ALL_READS), answers(**PROPOSAL)],
        [calls(*ALL_READS, ("final_result", PROPOSAL))],
        [calls(*((name, "") for name in READS)), answers(**PROPOSAL, evidence=None, missing=None, confidence=1)],
        [calls(*ALL_READS), answers(tool="refund", input='{"amount_minor": 2500}')],
        [says("Let me look."), calls(*ALL_READS), calls(("refund", {})), answers(**PROPOSAL)],
        [calls(("get_order", {"order_id": "o-2"})), calls(*ALL_READS), answers(**PROPOSAL)],
        [calls(*ALL_READS), answers(**PROPOSAL, rationale="\0"), answers(**PROPOSAL)],
    ],
    ids=["parallel", "one turn", "nulls", "input as text", "stumbles", "stray argument", "unstorable text"],
)
def test_a_model_may_call_its_tools_in_any_ordinary_way(gate, model, turns):
    model.behave = lambda request: turns[len(model.requests) - 1]
    (action,) = decide(gate)
    assert (action.tool, action.state, action.amount_minor) == ("refund", "waiting", 2500)


@pytest.mark.parametrize(
    ("behave", "code"),
    [
        (at_once("refund", {"amount_minor": 1}, evidence=["rcp_invented"]), "unknown_receipt"),
        (lambda request: answers(**PROPOSAL), "read_not_made"),
        (at_once("pay_external_account"), "forbidden_tool"),
        (at_once("refund", {"amount_minor": 10_001}), "above_balance"),
        (at_once("refund", {"amount_minor": 10.0}), "invalid_amount"),
        (at_once("refund", {"amount_minor": 1, "destination": "acct-2"}), "chosen_by_gate"),
    ],
)
def test_a_refused_proposal_is_kept_and_the_decision_is_an_escalation(gate, model, behave, code):
    model.behave = behave
    refused, escalation = decide(gate)
    assert (refused.state, escalation.tool, escalation.state) == ("refused", "escalate", "waiting")
    assert code in codes(refused)


def test_evidence_that_the_model_misses_sends_the_case_to_a_person(gate, model):
    model.behave = at_once("accept_order", missing=["delivery_proof"])
    (action,) = decide(gate, CaseFactory(payments=[PaymentFactory(amount_minor=9950)]))
    assert (action.state, gaps(action)) == ("waiting", {"delivery_proof": "declared"})


@pytest.mark.parametrize(
    ("bounds", "behave", "why", "requests"),
    [
        ("", lambda request: 404, "retired", 1),
        ("turns = 3", lambda request: calls(("get_order", {})), "turns or tokens", 3),
        ("tokens = 200", REFUND, "turns or tokens", 2),
    ],
)
def test_a_model_that_cannot_finish_escalates_with_the_reason(gate, model, bounds, behave, why, requests):
    gate.load(f'extends = "store"\n[model]\n{bounds}')
    model.behave = behave
    (action,) = decide(gate)
    (reason,) = [each for each in record_of(action).checks.reasons if each.code == "model_unavailable"]
    assert (action.tool, why in reason.detail, len(model.requests)) == ("escalate", True, requests)


def test_a_small_model_can_be_offered_one_tool_a_step(gate, model):
    gate.load('extends = "store"\n[model]\none_tool_a_step = true')
    assert decide(gate)[0].tool == "refund"
    offered = [[tool["function"]["name"] for tool in request["tools"]] for request in model.requests]
    assert offered == [[name] for name in (*READS, "final_result")]


def test_advancing_a_case_that_waits_for_the_model_decides_nothing_twice(gate, model):
    model.behave = at_once(**PROPOSAL)
    gate.feed(CaseFactory())
    advance.handler(Case.objects.get().id)
    assert [action.tool for action in decide(gate, CaseFactory())] == ["refund"]


def test_a_proposal_on_facts_that_were_revised_meanwhile_is_dropped(live_gate, model):
    def revise_then_propose(request):
        if len(results(request)) == len(READS):
            live_gate.feed(DuplicateCaseFactory())
            connection.close()
        return REFUND(request)

    model.behave = revise_then_propose
    assert [action.tool for action in decide(live_gate)] == ["refund_duplicate"]


def test_agents_that_run_at_once_each_read_their_own_case(live_gate, model):
    together = threading.Barrier(3, timeout=60)
    model.behave = lambda request: together.wait() * 0 or REFUND(request)
    for number in range(3):
        live_gate.feed(CaseFactory(case_id=f"c-{number}"))

    def wait_for(case):
        await_decision(case)
        connection.close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(wait_for, Case.objects.all()))
    for case in Case.objects.all():
        assert history_of(case.actions().get().run).latest("get_order").output["order"]["id"] == f"o-{case.case_id}"


def test_a_recording_plays_again_with_no_model(gate, model, run, settings):
    (live,) = run("feed_cases", [CaseFactory()], "--json")
    (recording,) = run("recordings", "c-1")
    settings.COUNTERFOIL_MODEL = ""
    (played,) = run("feed_cases", [CaseFactory(case_id="c-2")], "--play", [recording | {"case_id": "c-2"}], "--json")
    assert (live["decided_by"], played["decided_by"], len(model.requests)) == ("agent", "recorded", 6)
    record = record_of(Action.objects.get(id=played["action"]["id"]))
    assert (record.input["amount_minor"], record.proposal.decider.version) == (2500, MODEL)
    assert record.proposal.evidence == tuple(each.id for each in record.receipts)


def test_a_real_models_refund_of_an_order_that_was_paid_once_is_refused(gate, run):
    recording = json.loads((ROOT / "fixtures/recordings/smollm2-damaged-item.jsonl").read_text())
    (case,) = run("feed_cases", [CaseFactory(case_id=recording["case_id"])], "--play", [recording], "--json")
    assert (case["decided_by"], case["action"]["tool"], case["action"]["gaps"]) == ("recorded", "escalate", [])
    assert "not_a_duplicate" in codes(Action.objects.get(state="refused"))


def test_a_script_goes_through_the_same_checks(gate, run):
    script = {"case_id": "c-1", "reads": ["get_order"], "proposal": PROPOSAL}
    (case,) = run("feed_cases", [CaseFactory()], "--play", [script], "--json")
    assert (case["decided_by"], case["action"]["tool"]) == ("scripted", "escalate")
    assert "read_not_made" in codes(Action.objects.get(state="refused"))


def test_a_bad_script_is_named_and_no_case_is_taken(gate, run):
    with pytest.raises(CommandError, match=r"jsonl:1: proposal: its keys are"):
        run("feed_cases", [CaseFactory()], "--play", [{"case_id": "c-1", "proposal": {"tool": "x", "inptu": {}}}])
    assert not Case.objects.exists()


def test_a_host_cannot_bring_a_script_nor_reuse_one_by_revising_its_case(gate, run):
    script = {"case_id": "c-1", "proposal": PROPOSAL}
    run("feed_cases", [CaseFactory()], "--play", [script], "--json")
    for case_id in ("c-1", "c-2"):
        posted = CaseFactory(case_id=case_id, script=script, proposal=PROPOSAL, order=OrderFactory(id="o-9"))
        gate.api("host").post("/cases", posted)
        gate.work()
        assert gate.api("host").get(f"/cases/{case_id}").json()["action"]["tool"] == "escalate"


def test_the_reads_for_a_person_whom_the_model_failed_hold_no_transaction_open(live_gate, settings, monkeypatch):
    settings.COUNTERFOIL_MODEL, read, in_a_transaction = MODEL, StoreRead.read, []

    def watched(tool, call):
        in_a_transaction.append(connection.in_atomic_block)
        return read(tool, call)

    monkeypatch.setattr(StoreRead, "read", watched)
    with serving(lambda request: 404, monkeypatch):
        (action,) = decide(live_gate)
    assert "model_unavailable" in codes(action)
    assert [each.tool for each in history_in(timeline_of(action.run), record_of(action)).receipts] == list(READS)
    assert set(in_a_transaction) == {False}


def test_an_answer_that_comes_while_the_case_is_being_looked_at_is_not_asked_for_again(gate, model, monkeypatch):
    def answer_meanwhile(actions):
        monkeypatch.setattr(unsettled, "find", find)
        sweeper.sweep([nudges.MODELS])
        return find(actions)

    gate.feed(CaseFactory())
    find = unsettled.find
    monkeypatch.setattr(unsettled, "find", answer_meanwhile)
    advance.handler(Case.objects.get().id)
    gate.work()
    assert [(action.tool, action.state) for action in Action.objects.all()] == [("refund", "waiting")]
