"""A case remembers: no revision, void, amendment, new run or other tool loses what a person or a customer said."""

from datetime import timedelta
from itertools import count

import pytest
import time_machine
from django.contrib.auth.models import User
from django.utils import timezone

from cases.models import Case
from sealing.actions import amendments, approvals, plans, proposals, resealing, resolutions
from sealing.actions.records import record_of
from sealing.audit.explain import explain
from sealing.checks.values import Proposal
from sealing.effects.freeze import set_frozen
from sealing.models import Action, Resolution
from sealing.runs import lifecycle
from sealing.worker import sweeper
from sealing.workspaces import actors, roles
from tests.support.factories import CaseFactory, DuplicateCaseFactory, PaymentFactory
from tests.support.gate import codes, fresh, gaps, refused
from tests.support.upstream import Upstream

ALONE = """extends = "store"
tools.refund.alone = true
tools.refund_duplicate.alone = true
budgets.USD = { per_action = 50000, per_day = 500000 }
tools.add_note = { risk = "safe" }
tools.voucher = { risk = "irreversible", alone = true, money = { customer = "to" } }
tools.gift = { risk = "irreversible", alone = true, money = false }
tools.crm = { risk = "read", confidential = true }
tools.mail = { risk = "irreversible", external = true }
"""
STOP = "Stop, I meant to order two."
VOUCHER = {"amount_minor": 1000, "currency": "USD"}


def latest(case_id="c-1"):
    return Case.objects.get(case_id=case_id).actions().last()


def reason(action, code):
    (found,) = [reason for reason in record_of(action).checks.reasons if reason.code == code]
    return found


def lower(gate, action, amount=5000, note="The rest was a voucher."):
    input = {"amount_minor": amount}
    return amendments.amend(action=action, seal=action.seal, input=input, note=note, actor=gate.actor("reviewer"))


def shipped(document):
    return document | {"order": document["order"] | {"status": "shipped"}}


def says(document, text):
    return document | {"evidence": {"customer_message": text}}


def freeze(gate, frozen=True):
    set_frozen(frozen=frozen, actor=gate.actor("operator"))


@pytest.fixture
def alone(gate):
    gate.load(ALONE)
    return gate


def test_a_lowered_refund_does_not_come_back_whole_and_run_alone(alone):
    document = DuplicateCaseFactory()
    lowered = lower(alone, alone.feed(document | {"not_consulted": ["order_system"]}))
    again = alone.feed(shipped(document))
    alone.work()
    shown = reason(again, "beyond_decision")
    assert (fresh(again).state, alone.paid()) == ("waiting", [])
    assert (shown.about, shown.data) == (lowered.id, {"note": "The rest was a voucher."})
    assert "50.00 USD" in shown.detail
    assert explain(again).agrees


def test_a_lowering_belongs_to_the_order_too_but_its_note_stays_in_its_own_case(alone):
    document = CaseFactory()
    lowered = lower(alone, alone.propose(alone.run_on(document), "refund", {"amount_minor": 9000}, missing=["photo"]))
    proposals.withdraw(action=lowered, actor=alone.actor("host"))
    other = alone.propose(alone.run_on(document | {"case_id": "c-2"}), "refund", {"amount_minor": 9000})
    assert (other.state, codes(other), gaps(other)) == ("waiting", {"beyond_decision", "declared_before"}, {})
    assert reason(other, "beyond_decision").data == {"note": ""}


@pytest.mark.parametrize("decide", [approvals.reject, approvals.ask_for_evidence])
def test_what_a_person_turned_down_does_not_go_out_by_another_tool_or_run(alone, decide):
    refund = alone.propose(alone.run_on(document := CaseFactory()), "refund", {"amount_minor": 900}, missing=["photo"])
    decide(action=refund, seal=refund.seal, note="Not owed.", actor=alone.actor("reviewer"))
    run = alone.run_on(document)
    voucher = alone.propose(run, "voucher", VOUCHER)
    assert (voucher.state, reason(voucher, "beyond_decision").data) == ("waiting", {"note": "Not owed."})
    assert alone.propose(run, "add_note", {"text": "Declined."}).state == "permitted"


def test_what_was_cleared_and_is_still_unsent_stops_for_a_later_decision(alone):
    run = alone.run_on(CaseFactory())
    refund = alone.propose(run, "refund", {"amount_minor": 900})
    alone.reject(alone.propose(run, "escalate"), note="This is fraud.")
    alone.work()
    assert (fresh(refund).state, latest().tool, alone.paid()) == ("superseded", "refund", [])
    assert reason(latest(), "beyond_decision").data == {"note": "This is fraud."}


def test_a_case_that_a_person_closed_is_not_then_paid_alone(alone):
    alone.approve(alone.feed(document := CaseFactory()), note="Replaced the lid.")
    alone.work()
    assert codes(alone.propose(alone.run_on(document), "refund", {"amount_minor": 900})) == {"beyond_decision"}


def test_with_no_case_a_decision_holds_the_same_thing_at_any_amount_and_nothing_else(alone):
    run = alone.open_run()
    alone.reject(alone.propose(run, "voucher", VOUCHER | {"to": "ann"}, missing=["receipt"]))
    child = lifecycle.open_run(opening=lifecycle.Opening(), parent=run, actor=alone.actor("host"))
    again = alone.propose(child, "voucher", VOUCHER | {"to": "Ann", "amount_minor": 999, "reason": "Reworded."})
    assert codes(again) == {"beyond_decision", "declared_before"}
    assert alone.propose(run, "voucher", VOUCHER | {"to": "bo"}).state == "permitted"


def test_where_the_policy_cannot_tell_two_actions_apart_a_decision_on_one_holds_the_other(alone):
    run = alone.open_run()
    alone.reject(alone.propose(run, "gift", {"worth": 200}, missing=["receipt"]))
    assert "beyond_decision" in codes(alone.propose(run, "gift", {"worth": 199}))


def test_a_message_that_came_while_a_step_was_only_planned_holds_the_same_thing_outside_the_plan(alone):
    run = lifecycle.open_run(opening=lifecycle.Opening(), actor=(host := alone.actor("host")), has_plan=True)
    plans.lay_out(run=run, steps=[Proposal(tool="mail"), Proposal(tool="voucher", input=VOUCHER)], actor=host)
    resealing.add_message(run=run, text=STOP, actor=host)
    assert codes(alone.propose(run, "voucher", VOUCHER | {"amount_minor": 999})) == {"later_message"}


def test_a_respelt_repeat_in_one_run_holds(alone):
    run = alone.open_run()
    first, again = (alone.propose(run, "gift", {"to": to}) for to in ("ann@a.example", "Ann@A.example "))
    assert (first.state, codes(again)) == ("permitted", {"repeat"})


@pytest.mark.parametrize(("approver", "paid"), [("someone-else", 0), (None, 1)])
def test_a_decision_on_one_action_is_shown_to_the_approver_of_another_unless_it_was_their_own(gate, approver, paid):
    run = gate.run_on(CaseFactory())
    refund = gate.propose(run, "refund", {"amount_minor": 900})
    gate.reject(gate.propose(run, "escalate"), note="This may be fraud.")
    gate.approve(refund, by=approver)
    gate.work()
    assert (len(gate.paid()), fresh(refund).state) == (paid, "done" if paid else "superseded")


def test_what_a_confidential_run_declared_is_named_and_not_quoted_to_another(alone):
    first = alone.run_on(document := CaseFactory())
    alone.read(first, "crm")
    alone.propose(first, "escalate", missing=["proof of passport 4711"])
    refund = alone.propose(alone.run_on(document), "refund", {"amount_minor": 900})
    assert codes(refund) == {"declared_before"}
    assert "passport" not in alone.api("host").get(f"/actions/{refund.id}").content.decode()


def test_a_message_does_not_get_a_waiting_action_refused_for_what_its_run_has_read_since(alone):
    mail = alone.propose(run := alone.open_run(), "mail", {"to": "ann"})
    alone.read(run, "crm")
    resealing.add_message(run=run, text="Thanks!", actor=alone.actor("host"))
    again = Action.objects.get(id=fresh(mail).superseded_by)
    assert (again.state, explain(again).agrees) == ("waiting", True)


def test_a_message_that_no_later_run_was_shown_holds_what_that_run_proposes(alone):
    first = alone.run_on(document := CaseFactory())
    resealing.add_message(run=first, text=STOP, actor=alone.actor("host"))
    assert codes(alone.propose(alone.run_on(document), "refund", {"amount_minor": 900})) == {"later_message"}

    alone.feed((document := DuplicateCaseFactory(case_id="c-2")) | {"decide": False})
    alone.feed(says(document, STOP) | {"decide": False})
    assert reason(alone.feed(says(document, "Thanks!")), "later_message").data["messages"] == [STOP]


def test_a_declared_gap_outlives_a_lowering_and_a_withdrawal_until_a_person_has_answered_it(alone):
    run = alone.run_on(document := CaseFactory())
    first = alone.propose(run, "refund", {"amount_minor": 9000}, missing=["delivery_proof"])
    proposals.withdraw(action=first, actor=alone.actor("host"))
    second = alone.propose(run, "refund", {"amount_minor": 8000})
    lowered = lower(alone, second)
    assert gaps(second) == gaps(lowered) == {"delivery_proof": "declared"}
    assert explain(lowered).agrees
    alone.approve(lowered, by="second")
    alone.work()
    assert gaps(alone.propose(alone.run_on(document), "refund", {"amount_minor": 100})) == {}
    assert gaps(alone.propose(run, "voucher", VOUCHER)) == {"delivery_proof": "declared"}


def test_a_later_message_in_the_case_is_sealed_with_the_same_proposal_and_nothing_is_decided_again(gate):
    old = gate.feed(document := DuplicateCaseFactory())
    new = gate.feed(says(document, STOP))
    assert (fresh(old).state, fresh(old).superseded_by, new.run_id) == ("superseded", new.id, old.run_id)
    assert (record_of(new).proposal, new.state) == (record_of(old).proposal, "waiting")
    with refused("wrong_state"):
        gate.approve(old)
    newer = gate.feed(says(document, "Thanks!"))
    assert gate.api("reviewer").get(f"/actions/{newer.id}").json()["later_messages"] == [STOP, "Thanks!"]
    assert STOP not in gate.api("host").get(f"/actions/{newer.id}").content.decode()
    gate.approve(newer)
    gate.work()
    assert (len(gate.paid()), explain(newer).agrees, gate.findings()) == (1, True, [])


def test_a_message_does_not_send_an_escalation_back_to_the_agent(gate):
    old = gate.feed(document := CaseFactory())
    new = gate.feed(says(document, "Thanks!"))
    gate.work()
    assert (latest(), fresh(new).state, new.run_id) == (new, "waiting", old.run_id)


def test_a_message_that_comes_with_new_facts_outlives_the_void(alone):
    document = DuplicateCaseFactory()
    alone.feed(document | {"not_consulted": ["order_system"]})
    again = alone.feed(says(shipped(document), STOP))
    alone.work()
    assert (reason(again, "later_message").data["messages"], alone.paid()) == ([STOP], [])


@pytest.mark.parametrize("to", ["its run", "another run of the case"])
def test_a_message_stops_a_refund_that_is_permitted_and_not_yet_sent(alone, to):
    run, other = alone.run_on(document := CaseFactory()), alone.run_on(document)
    old = alone.propose(run, "refund", {"amount_minor": 900})
    resealing.add_message(run=run if to == "its run" else other, text=STOP, actor=alone.actor("host"))
    alone.work()
    new = alone.propose(run, "refund", {"amount_minor": 900})
    assert (fresh(old).superseded_by, new.state, alone.paid()) == (new.id, "waiting", [])
    assert alone.findings() == []


def test_a_message_holds_only_what_was_proposed_without_it(alone):
    run = alone.run_on(document := CaseFactory())
    resealing.add_message(run=run, text="Any news?", actor=alone.actor("host"))
    assert alone.propose(run, "voucher", VOUCHER).state == "permitted"
    alone.work()
    stale, current = (alone.run_on(each) for each in (document, document))
    alone.feed(says(document, STOP) | {"decide": False})
    alone.read(current, "get_evidence")
    assert codes(alone.propose(current, "add_note", {"text": "Seen."})) == set()
    assert codes(alone.propose(stale, "refund", {"amount_minor": 900})) == {"later_message"}


@pytest.fixture
def ticket(gate):
    """The notes of a ticket in the order system, which answers with a new link and request id each time."""
    notes, reads = ["Charged twice."], count()
    with Upstream() as shop:
        gate.load(f"""extends = "store"
            [tools.get_evidence]
            http = {{ method = "GET", url = "{shop.url}/ticket" }}
            fields = {{ evidence = "$" }}""")
        shop.answers["/ticket"] = lambda _: (
            200,
            {"notes": notes, "photo": f"https://cdn.example/1?sig={next(reads)}", "request": f"req_{next(reads)}"},
        )
        yield notes


@pytest.mark.parametrize("found_by", ["the recheck", "an amendment"])
def test_a_message_that_only_the_order_system_has_is_shown_before_the_refund_is_sent(gate, ticket, found_by):
    action = gate.feed(DuplicateCaseFactory())
    ticket.append(STOP)
    if found_by == "an amendment":
        lower(gate, action)
    else:
        gate.approve(action)
    gate.work()
    assert (reason(latest(), "later_message").data["messages"], gate.paid()) == ([STOP], [])
    gate.approve(latest(), by="second")
    gate.work()
    assert len(gate.paid()) == 1


def test_a_new_seal_does_not_hide_a_message_that_its_run_read_after_the_proposal(gate, ticket):
    gate.read(run := gate.run_on(CaseFactory()), "get_evidence")
    gate.propose(run, "refund", {"amount_minor": 900})
    ticket.append(STOP)
    gate.read(run, "get_evidence")
    resealing.add_message(run=run, text="Hello?", actor=gate.actor("host"))
    gate.approve(latest())
    gate.work()
    assert gate.paid() == []
    assert STOP in gate.api("reviewer").get(f"/actions/{latest().id}").json()["later_messages"]
    gate.approve(latest())
    gate.work()
    assert (len(gate.paid()), gate.findings()) == (1, [])


def test_nor_does_a_resolution_that_is_sealed_again(gate, ticket):
    def approve_and_work():
        resolution = Resolution.objects.get(state="waiting")
        resolutions.approve(resolution=resolution, seal=resolution.seal, actor=gate.actor("reviewer"))
        gate.work()

    gate.read(run := gate.run_on(CaseFactory()), "get_evidence")
    steps = [Proposal(tool="refund", input={"amount_minor": amount}) for amount in (900, 300)]
    resolutions.propose(run=run, steps=steps, actor=gate.actor("host"))
    ticket.append(STOP)
    gate.read(run, "get_evidence")
    resealing.add_message(run=run, text="Hello?", actor=gate.actor("host"))
    approve_and_work()
    assert gate.paid() == []
    approve_and_work()
    assert (len(gate.paid()), gate.findings()) == (2, [])


def test_evidence_that_changes_at_every_read_does_not_escalate_for_ever(gate, ticket):
    gate.feed(document := CaseFactory())
    gate.feed(shipped(document))
    for _ in range(10):
        sweeper.sweep()
    assert [action.state for action in Action.objects.order_by("id")] == ["void", "waiting"]


def test_a_payment_whose_id_is_in_another_letter_case_is_not_refunded_again_alone(alone):
    for name, ref in (("a", "Pay-7"), ("b", "PAY-7")):
        run = alone.run_on(CaseFactory(case_id=name, payments=[PaymentFactory(payment_ref=ref)]))
        second = alone.propose(run, "refund", {"amount_minor": 10_000})
        alone.work()
    assert (alone.paid(), "already_done" in codes(second)) == ([("Pay-7", 10_000)], True)


@pytest.mark.parametrize("then", ["add_note", "escalate"])
def test_an_agents_voided_refund_reaches_a_person_whatever_the_agent_did_next(gate, then):
    gate.load('extends = "store"\ntools.add_note = { risk = "safe" }')
    run = gate.run_on(document := CaseFactory())
    refund, after = gate.propose(run, "refund", {"amount_minor": 900}), gate.propose(run, then)
    if then == "escalate":
        gate.approve(after, note="The refund covers it.")
    gate.feed(shipped(document) | {"decide": False})
    gate.work()
    assert (fresh(refund).state, latest().state, reason(latest(), "voided").about) == ("void", "waiting", refund.id)


def test_a_newer_escalation_says_all_that_an_older_one_did(gate):
    run = gate.run_on(document := CaseFactory())
    refund = gate.propose(run, "refund", {"amount_minor": 900})
    with time_machine.travel(timezone.now() + timedelta(days=2)):
        gate.work()
        gate.feed(shipped(document))
        gate.work()
    assert (Action.objects.filter(state="waiting").get(), reason(latest(), "expired").about) == (latest(), refund.id)


def test_the_same_facts_with_decide_turned_on_are_decided(gate):
    assert gate.feed((document := DuplicateCaseFactory()) | {"decide": False}) is None
    assert gate.feed(document).tool == "refund_duplicate"


def test_an_approval_by_someone_who_has_lost_the_role_does_not_pay_and_the_refund_waits_again(gate):
    freeze(gate)
    old = gate.approve(gate.feed(DuplicateCaseFactory()), by="leaver")
    leaver = User.objects.get(username="leaver")
    roles.set_role(user=leaver, role=actors.Role.REVIEWER, granted=False, actor=actors.gate(gate.workspace))
    freeze(gate, False)
    gate.work()
    assert (gate.paid(), fresh(old).why, latest().state) == ([], "approver_left", "waiting")
    gate.approve(latest())
    gate.work()
    assert (len(gate.paid()), gate.findings()) == (1, [])


def test_the_clock_stops_during_a_freeze(gate):
    start = timezone.now()
    approved, waiting = gate.feed(DuplicateCaseFactory(case_id="a")), gate.feed(DuplicateCaseFactory(case_id="b"))
    with time_machine.travel(start + timedelta(hours=20)):
        freeze(gate)
        gate.approve(approved)
    with time_machine.travel(start + timedelta(days=5)):
        gate.work()
        freeze(gate, False)
        gate.work()
        assert (fresh(approved).state, fresh(waiting).state) == ("done", "waiting")
    with time_machine.travel(start + timedelta(days=5, hours=4, minutes=1)):
        gate.work()
    assert (fresh(waiting).state, gate.findings()) == ("expired", [])
