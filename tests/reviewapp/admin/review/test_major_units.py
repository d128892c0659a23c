import pytest

from sealing.actions.records import record_of
from tests.support.desk import decide, successor, text_of, url_of
from tests.support.factories import CaseFactory

PAY = """
extends = "store"
[tools.pay]
risk = "irreversible"
money = { amount = "amount", unit = "major", fixed_currency = "USD" }
schema = { type = "object", properties.amount.type = ["number", "string"] }
"""


@pytest.mark.parametrize(("proposed", "lowered"), [(30, 19.9), ("30", "19.90")])
def test_a_major_amount_is_shown_as_money_and_lowered_in_the_tools_own_form(gate, ana, proposed, lowered):
    gate.load(PAY)
    action = gate.propose(gate.open_run(), "pay", {"amount": proposed})
    assert "Amount 30.00 USD" in text_of(ana.get(url_of(action)))
    decide(ana, action, "lower", amount="19,90")
    assert (record_of(successor(action)).input, successor(action).amount_minor) == ({"amount": lowered}, 1990)


def test_an_escalation_becomes_a_major_amount_only_in_the_tools_currency(gate, ana):
    gate.load(PAY)
    euros = gate.feed(CaseFactory(currency="EUR"))
    assert "Amount, in USD" in text_of(ana.get(url_of(euros, "turn"), {"tool": "pay"}))
    decide(ana, euros, "turn", "?tool=pay", **{"input-amount": "12.50"})
    assert record_of(successor(euros)).input == {"amount": 12.5}
