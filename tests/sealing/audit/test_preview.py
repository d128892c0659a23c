"""What a change of policy would have done, set against what the live gate does."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from cases.audit import erasure
from sealing.audit import preview as previewing
from sealing.audit.preview import Effect, preview
from sealing.policy import Policy
from tests.support.gate import Gate
from tests.support.policy_changes import document_with

PAY = '[tools.pay]\nrisk = "irreversible"\nmoney = { customer = "to" }\n'
BUDGET = "alone = true\n[budgets.USD]\nper_action = 5000\nper_day = 9000\n"
WINDOW = '[[budgets.USD.rolling]]\nwithin = "7d"\namount = 8000\n'


def pay(gate, amount, *, days_ago=0, to="ann"):
    with time_machine.travel(timezone.now() - timedelta(days=days_ago)):
        return gate.propose(gate.open_run(), "pay", {"to": to, "amount_minor": amount, "currency": "USD"})


def tried(gate, values):
    return preview(workspace=gate.workspace, candidate=Policy.model_validate(document_with(gate, values)))


def test_it_lets_through_exactly_what_the_live_gate_does(gate):
    other = Gate("other")
    gate.load(PAY)
    other.load(f"{PAY}{BUDGET}per_customer = 6000\n{WINDOW.replace('8000', '12000')}")
    asked = [(9, 4000, "a"), (9, 4000, "a"), (9, 6000, "b"), (9, 4000, "b"), (9, 2000, "c"), (5, 4500, "a")]
    asked += [(5, 4000, "b"), (1, 4500, "a")]
    ours, live = ([pay(it, amount, days_ago=ago, to=to) for ago, amount, to in asked] for it in (gate, other))
    found = preview(workspace=gate.workspace, candidate=Policy.model_validate(document_with(other, {})))
    assert found.effects == {
        Effect.ALONE: [it for it, twin in zip(ours, live, strict=True) if twin.state == "permitted"]
    }
    assert (found.reviews_before, found.reviews_after) == (8, 4)


def test_a_rolling_budget_starts_with_what_was_spent_before_the_period(gate):
    gate.load(PAY + BUDGET + WINDOW)
    pay(gate, 5000, days_ago=33)
    over = pay(gate, 4000, days_ago=29)
    assert tried(gate, {"budgets.USD.per_action": 4500}).reviews_after == 1
    assert tried(gate, {"budgets.USD.rolling": [{"within": "7d", "amount": 9000}]}).effects == {Effect.ALONE: [over]}


def test_an_earlier_change_is_not_put_down_to_this_one(gate):
    gate.load(PAY)
    small, large = gate.reject(pay(gate, 100)), gate.reject(pay(gate, 6000))
    gate.load(PAY + BUDGET)
    assert tried(gate, {"budgets.USD.per_action": 6000}).effects == {Effect.OVERRULED: [large], Effect.ALONE: [large]}
    assert tried(gate, {"review.two_people_above.USD": 50}).effects == {
        Effect.NOT_ALONE: [small],
        Effect.TWO_PEOPLE: [small, large],
    }


def test_it_says_what_it_could_not_judge(gate):
    gate.load(PAY)
    action = gate.reject(pay(gate, 100))
    erasure.erase(erasure.Selection.of(cases=erasure.Q(), roots={action.run_id}), actor=gate.actor("operator"))
    found = tried(gate, {"limits.wait": "1h"})
    assert (found.judged, found.skipped, found.is_partial) == (0, 1, False)


@pytest.mark.parametrize(("bound", "value", "judged"), [("MAX_ACTIONS", 2, 3), ("MAX_SECONDS", -1, 0)])
def test_a_busy_workspace_gets_whole_recent_days_or_what_time_allows(gate, monkeypatch, bound, value, judged):
    gate.load(PAY)
    for days_ago in (20, 2, 2, 1):
        pay(gate, 100, days_ago=days_ago)
    monkeypatch.setattr(previewing, bound, value)
    found = tried(gate, {"limits.wait": "1h"})
    assert (found.judged, found.total, found.is_partial) == (judged, 4, True)
