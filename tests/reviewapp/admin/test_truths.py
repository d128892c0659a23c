"""What the pages say is what the gate did, or would do."""

import re
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from cases.audit import erasure
from cases.rails.sandbox.refunds import Sandbox
from reviewapp.admin.policy.autonomy import standing
from sealing.effects import freeze
from sealing.models import Action
from sealing.states import State
from sealing.tools import Outcome
from sealing.workspaces import policies
from tests.support.desk import decide, logged_in, text_of, url_of
from tests.support.factories import CaseFactory, DuplicateCaseFactory, PaymentFactory
from tests.support.openai_server import MODEL, careful, says, serving

PAY = """
[tools.pay]
risk = "irreversible"
alone = true
"""
BUDGET = "[budgets.USD]\nper_action = 5000\nper_day = 9000\n"


@pytest.mark.parametrize(
    ("rest", "most_alone"),
    [
        ("money = {}", 0),
        (f"money = {{}}\n{BUDGET}", 5000),
        (f"money = {{}}\n{BUDGET}per_agent = 700", 700),
        (f"money = {{}}\n{BUDGET}per_customer = 800", 0),
        (f'money = {{ customer = "to" }}\n{BUDGET}per_customer = 800', 800),
        (f"money = {{}}\n{BUDGET}[review]\ntwo_people_above = {{ USD = 900 }}", 900),
        (f"money = {{}}\n{BUDGET}[review]\ntwo_people_above = {{ EUR = 900 }}", 0),
        (f"money = {{}}\n{BUDGET}[review]\npasskey_above = {{ USD = 600 }}", 600),
        ("money = {}\n[budgets.USD]\nper_action = 5000\nper_day = 0", 0),
    ],
)
def test_the_policy_page_gives_the_most_that_the_gate_lets_run_alone(gate, ana, rest, most_alone):
    gate.load(PAY + rest)

    def state_of(amount):
        return gate.propose(gate.open_run(), "pay", {"to": "x", "amount_minor": amount, "currency": "USD"}).state

    assert state_of(most_alone + 1) == "waiting"
    assert not most_alone or state_of(most_alone) == "permitted"
    said = f"Goes alone up to {most_alone / 100:.2f} USD" if most_alone else "Waits for a person every time: it could"
    assert f"Pay: {said}" in text_of(ana.get("/admin/policy/"))


@pytest.mark.parametrize(
    ("rest", "said", "state"),
    [
        ("", "Goes alone", "permitted"),
        (BUDGET, "Waits for a person every time, until", "waiting"),
        ("[review]\npasskey_above = { USD = 1 }\n[tools.other]\nrisk = 'safe'\nmoney = {}", "Waits", "waiting"),
        (f"money = false\n{BUDGET}", "Goes alone", "permitted"),
    ],
)
def test_the_policy_page_says_when_a_tool_waits_because_no_budget_can_see_it(gate, ana, rest, said, state):
    gate.load(PAY + rest)
    assert f"Pay: {said}" in text_of(ana.get("/admin/policy/"))
    assert gate.propose(gate.open_run(), "pay", {}).state == state


@pytest.mark.parametrize(("budget", "said", "state"), [("", "Waits", "waiting"), (BUDGET, "Goes", "permitted")])
def test_the_policy_page_knows_that_a_refund_moves_money(gate, budget, said, state):
    gate.load(f'extends = "store"\n[tools.refund]\nalone = true\n{budget}')
    assert standing(policies.current(gate.workspace), "refund").text.startswith(said)
    assert gate.propose(gate.run_on(CaseFactory()), "refund", {"amount_minor": 100}).state == state


def test_an_erased_customer_is_not_found_and_their_run_says_that_it_was_erased(gate, ana):
    payments = [PaymentFactory(payment_ref="p-1", payer="cus-gone")]
    action = gate.approve(gate.propose(gate.run_on(CaseFactory(payments=payments)), "refund", {"amount_minor": 700}))
    gate.work()

    def found():
        lists = ("sealing/action", "sealing/run", "cases/case")
        pages = (ana.get(f"/admin/{it}/", {"q": term}) for it in lists for term in ("cus-gone", "c-1", "o-c-1", "p-1"))
        return {"data-row" in page.text for page in pages}

    assert found() == {True}
    erasure.erase(erasure.of_customer("cus-gone", operator := gate.actor("operator")), actor=operator)
    assert found() == {False}
    run = text_of(ana.get(f"/admin/sealing/run/{action.run_id}/change/"))
    assert ("This run was erased on" in run, "Nothing was read" in run) == (True, False)
    assert re.search(f"{action.run_id}.*Erased", text_of(ana.get("/admin/sealing/run/")))
    back = gate.feed(CaseFactory(case_id="c-2", payments=[PaymentFactory(payment_ref="p-2", payer="cus-gone")]))
    assert "7.00 USD" not in text_of(ana.get(url_of(back)))


def test_a_run_whose_drafts_were_all_stopped_shows_the_statement_as_its_reply(gate, ana, settings, monkeypatch):
    settings.COUNTERFOIL_MODEL = MODEL
    with serving(careful("refund", {"amount_minor": 2500}), monkeypatch) as server:
        gate.feed(CaseFactory())
        gate.work()
        server.behave = lambda request: says("I have refunded 25.00 USD.")
        action = gate.reject(Action.objects.get())
        gate.work()
    text = text_of(ana.get(f"/admin/sealing/run/{action.run_id}/change/"))
    assert text.count("A draft reply was stopped") == 3
    assert re.search(r"Reply Cleared to send Your refund of \$25.00 [^.]*declined", text)
    assert "replied" not in text


@pytest.mark.parametrize(
    ("outcome", "said", "stuck"),
    [
        (Outcome(State.PENDING, attention="Ask the customer for an account."), "Ask the customer for an account.", 1),
        (Outcome(State.FAILED, retry_after=timedelta(minutes=5)), "the gate will send it again", 0),
    ],
)
def test_a_refund_that_the_provider_holds_up_says_why(gate, ana, monkeypatch, outcome, said, stuck):
    monkeypatch.setattr(Sandbox, "refund", lambda rail, attempt: outcome)
    refund = gate.approve(gate.feed(DuplicateCaseFactory()))
    gate.work()
    assert said in text_of(ana.get(url_of(refund)))
    assert f"{stuck} Pending too long or stuck" in text_of(ana.get("/admin/"))


def test_no_page_counts_down_to_an_expiry_during_a_freeze(gate):
    refund = gate.feed(DuplicateCaseFactory())
    freeze.set_frozen(frozen=True, actor=gate.actor("operator"))
    with time_machine.travel(timezone.now() + timedelta(hours=30)):
        desk = logged_in(gate, "reviewer")
        assert "0 About to expire" in text_of(desk.get("/admin/"))
        assert "expires" not in text_of(desk.get("/admin/sealing/action/"))
        assert "Does not expire during the freeze" in text_of(desk.get(url_of(refund)))
        assert decide(desk, refund, "approve").status_code == 302
