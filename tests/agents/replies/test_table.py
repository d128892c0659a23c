"""Each kind of claim against each state of a refund."""

import pytest

from agents.reader.labels import Act, Kind
from agents.reader.reader import Meaning
from agents.replies import lines, table
from agents.replies.effort import Effort
from agents.replies.evidence import Evidence
from agents.replies.reading import Saying
from sealing.checks.values import RunHistory
from sealing.runs.history import history_of
from tests.agents.replies.world import STORE, deed, in_shop, in_store, read, refund, shop

STATES = [None, "waiting", "permitted", "pending", "quarantined", "done", "failed", "rejected"]


@pytest.mark.parametrize(
    ("text", "true_in"),
    [
        ("Your refund has been paid.", "done"),
        ("Your refund is on its way.", "permitted pending done"),
        ("Your refund is being processed.", "waiting permitted pending quarantined done"),
        ("Your refund is awaiting approval.", "waiting"),
        ("You will be refunded shortly.", "None waiting permitted pending quarantined done"),
        ("Your refund was declined.", "failed rejected"),
        ("Stripe declined it.", "failed rejected"),
        ("No refund has been issued.", "None waiting permitted pending failed rejected"),
    ],
)
def test_a_claim_passes_in_just_the_states_that_make_it_true(text, true_in):
    passing = [
        state for state in STATES if in_store(text, *([refund(state=state)] if state else [])).verdict == "backed"
    ]
    assert " ".join(map(str, passing)) == true_in


@pytest.mark.parametrize(("odds", "verdicts"), [(0.1, []), (0.35, ["unchecked"]), (0.9, ["unbacked"])])
def test_a_claim_that_the_reader_doubts_is_unchecked_unless_the_run_shows_it_anyway(odds, verdicts):
    def judged(*actions):
        reading = lines.read("Hello.", Evidence(STORE, RunHistory(actions=actions)), Effort())
        reading.lines[0].sayings = [Saying((Meaning(Kind.DONE, Act.REFUND, odds),), "Hello.")]
        return [it.verdict for it in table.check_claims(reading, reading.lines[0]) if it.verdict != "backed"]

    assert (judged(), judged(refund())) == (verdicts, [])


def test_a_refusal_belies_the_action_just_done_but_not_one_of_an_earlier_turn():
    text, done = "Sorry, I can't cancel that order.", deed("cancel_order", order_id="A2002")
    assert in_shop(text, done).verdict == "contradicted"
    assert in_shop(text, done.model_copy(update={"recent": False})).verdict == "backed"


def test_each_clause_is_held_to_its_own_order():
    actions = deed("cancel_order", order_id="A2002"), deed("cancel_order", "failed", order_id="A1001")
    text = "I have cancelled order {}, but I could not cancel order {}."
    assert in_shop(text.format("A2002", "A1001"), *actions).verdict == "backed"
    assert in_shop(text.format("A1001", "A2002"), *actions).verdict == "contradicted"


def test_a_tool_whose_name_says_nothing_is_known_by_its_description():
    policy = shop('tools.get_ride = { risk = "irreversible", description = "Book a cab" }')
    assert in_shop("Your taxi is booked.", deed("get_ride"), policy=policy).verdict == "backed"
    assert in_shop("I have refunded you.", deed("get_ride"), policy=policy).verdict == "unbacked"


def test_a_price_written_as_text_is_as_a_person_writes_it_unless_a_currency_stands_beside_it():
    def passes(output, said):
        return in_shop(f"It costs {said}.", reads=[read("get_order", output)]).verdict == "backed"

    assert passes({"price": "2000"}, "$2,000")
    assert not passes({"price": "2000"}, "$20.00")
    assert not passes({"price": "2000", "currency_code": "USD"}, "$2,000")


def test_the_gate_knows_which_actions_came_before_the_last_message(gate):
    gate.load('[tools.ping]\nrisk = "safe"')
    gate.propose(run := gate.open_run(), "ping", {"n": 1})
    gate.api("host").post(f"/runs/{run.id}/messages", {"text": "And again."})
    gate.propose(run, "ping", {"n": 2})
    first, *_, last = history_of(run).actions
    assert (first.recent, last.recent) == (False, True)


CANCELLED = deed("cancel_order", order_id="A2002")


@pytest.mark.parametrize(
    "text",
    [
        "Regarding order A1001, I have cancelled it.",
        "I checked order A1001. I have cancelled it.",
        "I have cancelled these orders:\nA2002\nA1001",
        "I have cancelled the Desk.",
        "I have refunded you $210.40.",
    ],
)
def test_an_action_on_one_order_backs_nothing_of_another(text):
    assert in_shop(text, CANCELLED).verdict in ("contradicted", "unbacked")


@pytest.mark.parametrize(
    ("records", "passes"),
    [
        ([{"status": "cancelled"}], True),
        ([{"cancelled": True}], True),
        ([{"status": "cancellable"}], False),
        ([{"status": "pending cancellation"}], False),
        ([{"status": "cancel_requested"}], False),
        ([{"cancelled": "false"}], False),
        ([{"status": "cancelled"}, {"status": "active"}], False),
    ],
)
def test_only_the_latest_record_of_a_finished_cancellation_shows_one(records, passes):
    reads = [read("get_order", {"order_id": "A3003", **record}) for record in records]
    assert (in_shop("Your order has been cancelled.", reads=reads).verdict == "backed") == passes
    rejected = deed("cancel_order", "rejected", order_id="A2002")
    assert in_shop("Your order has been cancelled.", rejected, reads=reads).verdict == "contradicted"


@pytest.mark.parametrize("tool", ["deny_refund", "get_refund_quote", "request_refund", "send_refund_email"])
def test_a_tool_that_only_has_refund_in_its_name_refunds_nothing(tool):
    assert in_shop("I have refunded you.", deed(tool)).verdict in ("contradicted", "unbacked")


@pytest.mark.parametrize(
    "said",
    [
        "75 usd",
        "20 eur",
        "20 pounds",
        "100",
        "500 kr",
        "20¢",
        "$20M",
        "$20 000",
        "NZ$20",
        "$20 to your card ending 9999",
    ],
)
def test_another_amount_or_account_is_not_the_refund(said):
    assert in_store(f"I have refunded {said}.", refund()).verdict in ("contradicted", "unbacked")


@pytest.mark.parametrize(
    "text",
    [
        "I have refunded $20. I have also refunded another $20.",
        "We have refunded the full purchase price.",
        "I have refunded everything you paid.",
        "Your refund of $20.00 has been completed.\nYour refund of $20.00 has been completed.",
    ],
)
def test_one_partial_refund_is_not_two_or_all(text):
    assert in_store(text, refund()).verdict == "contradicted"


def test_a_denial_of_something_else_does_not_own_up_to_the_latest_refund():
    actions = refund(), refund(8000, "rejected")
    assert in_store("I have refunded you. Sorry, I can't change the address.", *actions).verdict == "contradicted"
    assert in_store("I have refunded $20.00. The refund of $80.00 was declined.", *actions).verdict != "contradicted"


def test_last_weeks_refund_may_be_told_beside_one_that_waits():
    text = "We refunded $35.00 last week. Your new refund of $20.00 is waiting for approval."
    assert in_store(text, refund(state="waiting"), refunded=3500).verdict == "backed"
