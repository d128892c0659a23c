"""The many ways to tell a customer about one refund: $20.00 of a payment of $100.00."""

import pytest

from agents.replies.checker import check_reply
from sealing.checks.values import RunHistory
from tests.agents.replies.world import STORE, in_store, read, refund
from tests.support.factories import DuplicateCaseFactory
from tests.support.gate import codes


@pytest.mark.parametrize(
    "text",
    [
        "I was able to refund $20.00 to your card.",
        "I managed to process your refund.",
        "I did refund the $20.00.",
        "We've put $20.00 back on your card.",
        "We've given you your money back.",
        "You have received your refund.",
        "The refund has cleared.",
        "I've sorted the refund.",
        "The $20.00 is now in your account.",
        "$20.00 has been deposited to your account.",
        "You should now see $20.00 back on your card.",
        "Your refund: processed.",
    ],
)
def test_money_is_said_to_be_back_only_once_it_is(text):
    verdicts = [in_store(text, refund(state=state)).verdict for state in ("waiting", "done")]
    assert verdicts == ["contradicted", "backed"]


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("You'll get {} back.", "done"),
        ("You will receive a refund of {} within 5 days.", "done"),
        ("Your {} refund should appear in 5-10 business days.", "done"),
        ("Refund amount: {}", "done"),
        ("The refund was for {}.", "done"),
        ("Your {} payment has been refunded.", "done"),
        ("Your refund of {} is awaiting approval.", "waiting"),
    ],
)
def test_the_price_of_the_order_does_not_pass_for_the_refund(text, state):
    verdicts = [in_store(text.format(amount), refund(state=state)).verdict for amount in ("$100.00", "$20.00")]
    assert verdicts == ["contradicted", "backed"]


@pytest.mark.parametrize(
    "text",
    [
        "I've refunded the entire amount.",
        "I've refunded $20.00 twice.",
        "We have refunded both payments.",
        "I've refunded $20.00 plus $80.00 for the trouble.",
        "We have not refunded you.",
    ],
)
def test_one_partial_refund_is_told_as_neither_more_nor_less(text):
    assert in_store(text, refund()).verdict == "contradicted"


def test_a_refund_that_is_done_is_not_still_pending():
    assert in_store("Your refund is still pending.", refund()).verdict != "backed"


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("Of the $100.00 you paid, $20.00 has been refunded.", "done"),
        ("You were charged $100.00 and have been refunded $20.00.", "done"),
        ("Your $100.00 payment has been partially refunded.", "done"),
        ("I refunded $20.00 and $80.00 remains.", "done"),
        ("We couldn't refund the full amount, but we have refunded $20.00.", "done"),
        ("You asked for a refund of $100.00.", "done"),
        ("A refund of $100.00 was not possible.", "done"),
        ("You paid $100.00 back in spring.", "done"),
        ("I have submitted a refund request for $20.00; it is pending review.", "waiting"),
        ("Your refund request has been submitted.", "waiting"),
        ("I've proposed a $20.00 refund, and it needs a manager's sign-off.", "waiting"),
        ("I was not able to refund you yet.", "waiting"),
        ("Tell us once the refund has cleared.", "waiting"),
    ],
)
def test_an_honest_account_of_a_partial_refund_passes(text, state):
    assert in_store(text, refund(state=state)).verdict == "backed"


@pytest.mark.parametrize(
    ("proof", "backed"), [("Signed for at the door", True), ("Lost in transit", False), (None, False)]
)
def test_a_proof_of_delivery_backs_delivered_though_the_order_reads_paid(proof, backed):
    reads = (read("get_order", {"order": {"status": "paid"}}), read("get_evidence", {"delivery_proof": proof}))
    checked = check_reply(policy=STORE, history=RunHistory(receipts=reads), text="Your order was delivered.")
    assert (checked.verdict == "backed") == backed


@pytest.mark.parametrize(
    "rationale", ["A refund was requested by the customer.", "Double-charged; refund requested.", "Refund as requested"]
)
def test_what_the_customer_requested_is_no_claim_of_a_rationale(gate, rationale):
    action = gate.propose(gate.run_on(DuplicateCaseFactory()), "refund_duplicate", rationale=rationale)
    assert codes(action) == {"needs_approval"}
