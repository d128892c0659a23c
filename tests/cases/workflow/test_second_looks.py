"""Questions, rejected amendments and reopenings: the ways in which a case comes before a person again."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from cases.models import Case
from cases.workflow import manual
from sealing.actions import amendments, approvals, questions
from sealing.actions.records import record_of
from sealing.effects import dispatch, quarantine
from sealing.models import Action
from sealing.workspaces import roles
from tests.cases.workflow.history import history
from tests.support.desk import PAYABLES
from tests.support.escrow import Escrow
from tests.support.factories import CaseFactory, DuplicateCaseFactory
from tests.support.gate import codes, fresh, refused

PROOF = {"evidence": {"customer_message": "The lid is cracked.", "delivery_proof": "A photo of the lid."}}


def waiting():
    return Action.objects.get(state="waiting")


def ask(gate, action, note):
    approvals.ask_for_evidence(action=action, seal=action.seal, note=note, actor=gate.actor("reviewer"))
    gate.work()


def amend(gate, action, amount_minor=500):
    change = {"tool": "refund", "input": {"amount_minor": amount_minor}, "note": "A part."}
    return amendments.amend(action=action, seal=action.seal, actor=gate.actor("reviewer", "ana"), **change)


def notes_on(action):
    return [reason.data["note"] for reason in record_of(action).checks.reasons if reason.code == "beyond_decision"]


def assignee(action):
    return [grant.user.username for grant in action.run.grants.all()]


def assign(gate, action, name):
    roles.assign(run=action.run, user=name and roles.principal(name), actor=gate.actor("reviewer"))


@pytest.mark.parametrize(
    ("change", "kept_by"),
    [
        ("", "hold_for_evidence"),
        ("tools.hold_for_evidence.gate_only = true", "escalate"),
        ('forbidden = ["hold_for_evidence"]', "escalate"),
    ],
)
def test_questions_add_up_and_follow_the_case_with_its_assignee_until_it_is_paid(gate, change, kept_by):
    assign(gate, refund := gate.feed(document := DuplicateCaseFactory()), "ana")
    ask(gate, refund, "The statement.")
    gate.load(f'extends = "store"\n{change}')
    ask(gate, waiting(), "And a photo.")
    assert (waiting().tool, assignee(waiting())) == (kept_by, ["ana"])
    assert "tool_not_given" not in codes(waiting())
    asked = gate.api("host").get("/cases/c-1").json()["questions"]
    assert [(it["note"], it["open"]) for it in asked] == [("The statement.", True), ("And a photo.", True)]
    gate.feed(document | PROOF)
    gate.work()
    assert (notes_on(waiting()), assignee(waiting())) == (["The statement.", "And a photo."], ["ana"])
    assert not any(it["open"] for it in gate.api("host").get("/cases/c-1").json()["questions"])
    gate.approve(waiting())
    gate.work()
    assert (len(gate.paid()), Action.objects.filter(state="waiting").count(), gate.findings()) == (1, 0, [])


def test_three_questions_do_not_count_as_three_voids(gate):
    document = DuplicateCaseFactory()
    gate.feed(document)
    for number in range(3):
        ask(gate, waiting(), f"Page {number}.")
        gate.feed(document | {"evidence": {"delivery_proof": f"Page {number}."}})
        gate.work()
    assert (waiting().tool, len(notes_on(waiting()))) == ("refund_duplicate", 3)


@pytest.mark.parametrize("revised", [False, True])
def test_a_hold_leaves_the_queue_when_an_outside_agent_decides_anew(gate, revised):
    run = gate.run_on(document := CaseFactory())
    ask(gate, gate.propose(run, "refund", {"amount_minor": 500}), "A photo.")
    assign(gate, waiting(), "ana")
    if revised:
        run = gate.run_on(document | PROOF)
    again = gate.propose(run, "refund", {"amount_minor": 400})
    gate.work()
    assert (waiting(), notes_on(again), assignee(again)) == (again, ["A photo."], ["ana"])
    gate.approve(again)
    gate.work()
    assert (len(gate.paid()), Action.objects.filter(state="waiting").count()) == (1, 0)


def test_a_hold_stays_while_the_agent_only_writes_to_the_customer(gate):
    gate.load('extends = "store"\n[tools.email]\nrisk = "irreversible"')
    run = gate.run_on(CaseFactory())
    ask(gate, gate.propose(run, "refund", {"amount_minor": 500}), "A photo.")
    hold = waiting()
    gate.approve(gate.propose(run, "email", {"text": "Could you send a photo?"}))
    gate.work()
    assert waiting() == hold


def test_an_agents_own_hold_ends_when_it_proposes_a_refund(gate):
    gate.propose(run := gate.run_on(CaseFactory()), "hold_for_evidence")
    refund = gate.propose(run, "refund", {"amount_minor": 400})
    gate.work()
    assert waiting() == refund


def test_a_question_on_an_amendment_is_shown_and_not_the_amenders_note(gate):
    run = gate.run_on(CaseFactory())
    ask(gate, amend(gate, gate.propose(run, "refund", {"amount_minor": 900})), "Why five?")
    assert "Why five?" in notes_on(gate.propose(run, "refund", {"amount_minor": 500}))


def test_a_question_on_an_escrow_ruling_leaves_that_ruling_waiting(gate):
    ruling = Escrow(gate).in_review().waiting()
    ask(gate, ruling, "The signed report.")
    ask(gate, ruling, "And its date.")
    assert (waiting(), [it.note for it in questions.of([ruling])]) == (ruling, ["The signed report.", "And its date."])


def test_a_fact_that_the_host_was_asked_for_is_open_until_it_comes(gate):
    review = gate.feed((document := DuplicateCaseFactory()) | {"refund_destination": None})
    asking = {"action": review, "seal": review.seal, "note": "", "actor": gate.actor("reviewer")}
    with refused("not_missing"):
        manual.ask_the_host(facts=["currency"], **asking)
    for _ in range(2):
        manual.ask_the_host(facts=["refund_destination"], **asking)
    (asked,) = gate.api("host").get("/cases/c-1").json()["questions"]
    assert (asked["facts"], asked["open"]) == (["refund_destination"], True)
    assert not gate.api("host").post("/cases", document).json()["questions"][0]["open"]


@pytest.mark.parametrize("has_case", [True, False])
def test_rejecting_a_mistyped_amendment_returns_its_manual_review(gate, has_case):
    gate.load('extends = "store"\n[tools.deploy]\nrisk = "irreversible"')
    run = gate.run_on(CaseFactory()) if has_case else gate.open_run()
    review, ana = gate.propose(run, "escalate", rationale="I cannot tell."), gate.actor("reviewer", "ana")
    for _ in range(2):
        gate.reject(amendments.amend(action=review, seal=review.seal, tool="deploy", input={}, actor=ana), "A typo.")
        gate.work()
        review = waiting()
        assert (record_of(review).proposal.rationale, "amendment_ended" in codes(review)) == ("I cannot tell.", True)
    gate.reject(review)
    gate.work()
    assert (Action.objects.filter(state="waiting").count(), gate.findings()) == (0, [])


def test_an_amendment_that_expires_returns_its_manual_review_once(gate):
    amend(gate, amend(gate, gate.feed(CaseFactory())), 400)
    with time_machine.travel(timezone.now() + timedelta(hours=25)):
        gate.work()
    assert codes(waiting()) >= {"no_rule", "amendment_ended"}


def test_a_review_of_another_matter_does_not_keep_an_expired_amendments_review_from_returning(gate):
    gate.load(PAYABLES)
    amend(gate, gate.propose(run := gate.run_on(CaseFactory()), "escalate"))
    deploy = gate.propose(run, "deploy", {"build": "41"})
    approvals.ask_for_evidence(action=deploy, seal=deploy.seal, note="Which build?", actor=gate.actor("reviewer"))
    gate.work()
    with time_machine.travel(timezone.now() + timedelta(hours=25)):
        gate.work()
        amendments.hand_back.enqueue(Action.objects.get(state="expired").id)  # a job may run twice
        gate.work()
    told = {action.tool: "amendment_ended" in codes(action) for action in Action.objects.filter(state="waiting")}
    assert (told, Action.objects.filter(state="waiting").count()) == ({"hold_for_evidence": False, "escalate": True}, 2)


@pytest.mark.parametrize(("by", "last"), [("ana", ("escalate", "waiting")), ("ben", ("refund", "rejected"))])
def test_an_amended_proposal_is_rejected_by_a_colleague_but_only_taken_back_by_its_amender(gate, by, last):
    lowered = amend(gate, gate.propose(gate.run_on(CaseFactory()), "refund", {"amount_minor": 900}))
    approvals.reject(action=lowered, seal=lowered.seal, note="No.", actor=gate.actor("reviewer", by))
    gate.work()
    assert history()[-1] == last


def test_a_case_that_was_closed_with_no_effect_can_be_reopened_each_time_but_not_once_it_is_paid(gate):
    review = gate.feed(CaseFactory())
    reopening = {"case": Case.objects.get(), "note": "She wrote again."}
    for _ in range(2):
        gate.approve(review, note="Settled by phone.")
        gate.work()
        with refused("wrong_role"):
            manual.reopen(actor=gate.actor("auditor"), **reopening)
        review = manual.reopen(actor=gate.actor("reviewer"), **reopening)
        gate.work()
        assert (fresh(review), "Settled by phone." in notes_on(review)) == (waiting(), True)
    gate.approve(amend(gate, review))
    gate.work()
    with refused("cannot_reopen"):
        manual.reopen(actor=gate.actor("reviewer"), **reopening)


def test_an_escalation_that_was_refused_does_not_stand_in_for_the_review_that_is_to_return(gate):
    refund = amend(gate, gate.propose(run := gate.run_on(document := CaseFactory()), "escalate"))
    assert gate.propose(gate.run_on(document), "escalate", evidence=["rcp_unknown"]).state == "refused"
    gate.reject(refund)
    gate.work()
    assert (waiting().run, "amendment_ended" in codes(waiting())) == (run, True)


def test_a_manual_review_returns_even_if_todays_policy_would_refuse_it(gate):
    refund = amend(gate, gate.propose(gate.run_on(CaseFactory()), "hold_for_evidence"))
    gate.load('extends = "store"\nforbidden = ["hold_for_evidence"]')
    gate.reject(refund)
    gate.work()
    assert (waiting().escalation, "amendment_ended" in codes(waiting())) == (True, True)


def test_a_manual_review_that_cannot_return_during_a_quarantine_returns_after_it(gate):
    gate.load(PAYABLES)
    refund = amend(gate, gate.propose(run := gate.run_on(CaseFactory()), "escalate"))
    dispatch.spend(deploy := gate.approve(gate.propose(run, "deploy", {"build": "41"})))
    quarantine.presume_lost(deploy)
    gate.reject(refund)
    gate.work()
    with time_machine.travel(timezone.now() + timedelta(hours=1)):
        quarantine.resolve(action=deploy, outcome="done", evidence={"log": "kept"}, actor=gate.actor("operator"))
        gate.work()
    assert "amendment_ended" in codes(waiting())
