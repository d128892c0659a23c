"""A reviewer's word fills a gap for one action, which somebody else approves."""

import pytest

from cases.audit import erasure
from cases.models import Case
from cases.rails.sandbox import refunds
from cases.workflow import manual
from ledger.models import Payload
from sealing.actions import amendments, resealing
from sealing.actions.records import record_of
from tests.cases.workflow.history import history
from tests.support.factories import CaseFactory, DuplicateCaseFactory, OrderFactory, PaymentFactory
from tests.support.gate import codes, fresh, gaps, refused

MINE = {"refund_destination": "acct-of-ana"}


def supply(gate, review, by="ana", facts=MINE, evidence="She rang us."):
    proposed = {"tool": "refund", "input": {"amount_minor": 5000}, "facts": facts, "evidence": evidence}
    return manual.turn_into(action=review, seal=review.seal, actor=gate.actor("reviewer", by), **proposed)


def lower(gate, action, by):
    input = record_of(action).input | {"amount_minor": action.amount_minor - 1}
    return amendments.amend(action=action, seal=action.seal, input=input, actor=gate.actor("reviewer", by))


def waiting():
    return Case.objects.get().actions().get(state="waiting")


@pytest.fixture
def document(gate):
    gate.load(
        'extends = "store"\nreview.self_lowering = true\ntools.refund.alone = true\n'
        "tools.refund_duplicate.alone = true\nbudgets.USD = { per_action = 50000, per_day = 50000 }"
    )
    return DuplicateCaseFactory(refund_destination=None)


def test_it_is_paid_only_on_another_persons_approval_and_erased_with_the_case(gate, document):
    refund = supply(gate, gate.feed(document))
    gate.work()
    assert (gate.paid(), "supplied_fact" in codes(refund)) == ([], True)
    assert gaps(refund) == {"refund_destination": "absent"}
    gate.approve(refund, "ben")
    gate.work()
    assert [row["destination"] for row in refunds.payments("default")] == ["acct-of-ana"]
    erasure.erase(erasure.of_case("c-1", operator := gate.actor("operator")), actor=operator)
    assert not Payload.objects.filter(body__regex="acct-of-ana|She rang").exists()
    assert gate.findings() == []


def test_it_fills_only_a_gap_and_only_with_evidence(gate, document):
    with refused("not_missing"):
        supply(gate, gate.feed(CaseFactory(case_id="whole")))
    review = gate.feed(document)
    with refused("not_missing"):
        supply(gate, review, facts=MINE | {"payments[1].amount_minor": 99_999})
    with refused("evidence_required"):
        supply(gate, review, evidence=" ")


def test_its_supplier_approves_neither_a_colleagues_lowering_nor_their_own_nor_a_resealed_copy(gate, document):
    run = gate.run_on(document)
    refund = lower(gate, supply(gate, gate.propose(run, "escalate")), "ben")
    with refused("own_fact"):
        gate.approve(refund, "ana")
    resealing.add_message(run=run, text="Any news?", actor=gate.actor("host"))
    assert waiting() != refund
    with refused("own_fact"):
        gate.approve(waiting(), "ana")
    with refused("own_fact"):
        gate.approve(lower(gate, waiting(), "ana"), "ana")


def test_after_a_void_the_fact_is_gone_and_its_first_supplier_still_cannot_approve_it(gate, document):
    supply(gate, gate.feed(document))
    gate.feed(document | {"order": document["order"] | {"status": "returned"}})
    assert waiting().escalation
    with refused("own_fact"):
        gate.approve(supply(gate, waiting(), "ben"), "ana")


def test_another_value_from_the_host_voids_it_even_once_it_is_approved(gate, document):
    refund = gate.approve(supply(gate, gate.feed(document)), "ben")
    gate.feed(document | {"refund_destination": "acct-real"})
    gate.work()
    assert (fresh(refund).state, gate.paid()) == ("void", [])
    gate.approve(waiting(), "ana")
    gate.work()
    assert [row["destination"] for row in refunds.payments("default")] == ["acct-real"]


def test_another_unreadable_value_from_the_host_voids_it_too(gate):
    document = CaseFactory(order={"id": "o-1", "amount_minor": "100.00"})
    refund = supply(gate, gate.feed(document), facts={"order.amount_minor": 10_000})
    gate.feed(document | {"order": {"id": "o-1", "amount_minor": "1.00"}})
    assert fresh(refund).state == "void"


def test_the_same_value_in_a_revision_neither_runs_alone_nor_lets_its_supplier_approve(gate, document):
    refund = supply(gate, gate.feed(document))
    assert gate.feed(document | MINE) == refund
    gate.feed(document | MINE | {"order": document["order"] | {"status": "returned"}})
    gate.work()
    assert (history()[-1], gate.paid()) == (("refund_duplicate", "waiting"), [])
    with refused("own_fact"):
        gate.approve(waiting(), "ana")


def test_no_agent_reads_it_or_can_refund_on_it(gate):
    run = gate.run_on(CaseFactory(refund_destination=None))
    gate.approve(supply(gate, gate.propose(run, "escalate")), "ben")
    gate.work()
    assert gate.read(run, "get_payments").output["refund_destination"] is None
    assert "incomplete_records" in codes(gate.propose(run, "refund", {"amount_minor": 1}))


def with_payment(case_id, **payment):
    return CaseFactory(case_id=case_id, order=OrderFactory(id="o-1"), payments=[PaymentFactory(**payment)])


def refund_in_full(gate):
    run = gate.run_on(with_payment("c-1", payment_ref="pay-1"))
    gate.approve(gate.propose(run, "refund", {"amount_minor": 10_000}))
    gate.work()


@pytest.mark.parametrize("refunded", [0, 10_000])
def test_a_supplied_amount_does_not_refill_a_payment_that_was_refunded(gate, refunded):
    refund_in_full(gate)
    review = gate.feed(with_payment("c-2", payment_ref="pay-1", amount_minor=None, refunded_minor=refunded))
    with refused("above_balance"):
        supply(gate, review, facts={"payments[0].amount_minor": 20_000})


def test_a_supplied_amount_pays_a_first_refund(gate):
    review = gate.feed(with_payment("c-1", payment_ref="pay-1", amount_minor=None))
    gate.approve(supply(gate, review, facts={"payments[0].amount_minor": 10_000}), "ben")
    gate.work()
    assert (gate.paid(), gate.findings()) == ([("pay-1", 5000)], [])


def test_a_supplied_reference_does_not_give_a_refunded_order_a_new_balance(gate):
    refund_in_full(gate)
    with refused("refunded_before"):
        supply(gate, gate.feed(with_payment("c-2", payment_ref=None)), facts={"payments[0].payment_ref": "PAY-1"})


def test_a_payment_with_no_reference_is_not_refunded_again_under_a_second_one(gate):
    run = gate.run_on(CaseFactory(order=None, payments=[PaymentFactory(payment_ref=None, amount_minor=5000)]))
    gate.approve(supply(gate, gate.propose(run, "escalate"), facts={"payments[0].payment_ref": "one"}), "ben")
    gate.work()
    with refused("refunded_before"):
        supply(gate, gate.propose(run, "hold_for_evidence"), facts={"payments[0].payment_ref": "two"})
    assert gate.paid() == [("one", 5000)]


def test_a_refund_under_the_hosts_later_reference_waits_and_shows_the_one_that_was_supplied(gate, document):
    first, second = document["payments"]
    review = gate.feed(document | MINE | {"payments": [first, second | {"payment_ref": None}]})
    proposed = {"tool": "refund_duplicate", "input": {}, "facts": {"payments[1].payment_ref": "typo"}}
    paid = manual.turn_into(
        action=review, seal=review.seal, actor=gate.actor("reviewer", "ana"), evidence="A statement.", **proposed
    )
    gate.approve(paid, "ben")
    gate.work()
    gate.feed(document | MINE)
    gate.work()
    shown = {(reason.code, reason.about) for reason in record_of(waiting()).checks.reasons}
    assert (gate.paid(), ("already_done", paid.id) in shown) == ([("typo", 10_000)], True)
