import json
from datetime import timedelta
from io import StringIO

import pytest
import time_machine
from django.core.management import call_command
from django.utils import timezone

from sealing.audit.explain import explain
from sealing.models import Action
from tests.support.resolutions import Shop, budget, cancel, reasons, refund, states

CONFIRM, ALONE = "confirm = true", "confirm = true\nalone = true"


@pytest.fixture
def shop(gate, upstream):
    yield Shop(gate, upstream).ticket()
    assert gate.findings() == []


@pytest.fixture(params=["action", "resolution"])
def propose(request, shop):
    """A refund of 40.00, by itself or after a cancellation."""
    if request.param == "action":
        return lambda: shop.model.post(f"/runs/{shop.run}/actions", refund(4000)).json()
    return lambda: shop.propose(cancel(), refund(4000))


def load(shop, refund, top=None):
    shop.load(top or budget(), cancel="alone = true", refund=refund)


def confirm(shop, subject):
    return shop.post(shop.host, subject, "confirm")


def queue():
    return Action.objects.filter(state="waiting", customer_only=False).count()


def test_what_runs_alone_goes_ahead_on_the_hosts_word_for_that_seal_and_troubles_no_reviewer(shop, propose):
    load(shop, ALONE)
    asked = shop.settled(propose())
    assert (asked["state"], asked["awaits_confirmation"], "$40.00" in asked["summary"]) == ("waiting", True, True)
    assert queue() == 0
    for api in (shop.model, shop.reviewer, shop.gate.api("host", "another")):
        assert shop.post(api, asked, "confirm")["code"] == "wrong_role"
    assert shop.post(shop.host, asked, "confirm", seal="0" * 64)["code"] == "seal_mismatch"
    assert shop.settled(confirm(shop, asked))["state"] == "done"


def test_an_agents_token_cannot_confirm_its_own_action(shop):
    shop.gate.load('tools.ship = { risk = "safe", confirm = true }')
    agent = shop.gate.api("agent")
    action = agent.post(f"/runs/{agent.get('/tools').json()['run']}/actions", {"tool": "ship"}).json()
    assert shop.post(agent, action, "confirm")["code"] == "wrong_role"


def test_the_summary_is_served_in_the_customers_language(shop, propose):
    load(shop, ALONE)
    subject = propose()
    kind = "resolutions" if "actions" in subject else "actions"
    german = shop.host.get(f"/{kind}/{subject['id']}", language="de").json()
    assert (german["language"], "40,00" in german["summary"]) == ("de", True)


@pytest.mark.parametrize("yes_first", [True, False])
def test_neither_an_approval_nor_a_yes_stands_for_the_other(shop, propose, yes_first):
    load(shop, CONFIRM)
    subject, acts = propose(), [lambda it: confirm(shop, it), shop.approve]
    first, second = acts if yes_first else reversed(acts)
    assert (shop.settled(first(subject))["state"], shop.sent(), bool(queue())) == ("waiting", [], yes_first)
    assert first(subject)["code"] in ("wrong_state", "already_approved")
    assert shop.settled(second(subject))["state"] == "done"


def test_a_yes_that_would_pass_the_budget_goes_to_a_reviewer_and_is_not_asked_for_again(shop, propose):
    load(shop, ALONE, budget(per_day=5000))
    subject = propose()
    confirm(shop, shop.propose(refund(2000, "B")))
    held = confirm(shop, subject)
    assert (held["state"], held["awaits_confirmation"], bool(queue())) == ("waiting", False, True)
    assert shop.settled(shop.approve(held))["state"] == "done"


def test_a_copy_that_is_refused_after_a_yes_over_the_budget_can_be_explained(shop):
    load(shop, ALONE)
    subject = shop.propose(refund(4000))
    load(shop, ALONE, f'forbidden = ["refund"]\n{budget(per_day=1000)}')
    assert reasons(confirm(shop, subject)) == [{"forbidden_tool", "over_budget"}]
    assert explain(Action.objects.latest("id")).agrees


def test_a_yes_draws_on_the_budget_of_its_own_day(shop):
    load(shop, ALONE, f'limits.wait = "3d"\n{budget(per_day=5000)}')
    yesterdays = shop.propose(refund(4000))
    with time_machine.travel(timezone.now() + timedelta(days=1)):
        confirm(shop, shop.propose(refund(2000, "B")))
        assert "over_budget" in reasons(confirm(shop, yesterdays))[0]


def test_a_later_message_needs_a_new_yes(shop, propose):
    load(shop, CONFIRM)
    old = confirm(shop, propose())
    shop.host.post(f"/runs/{shop.run}/messages", {"text": "Wait."})
    assert shop.get(shop.get(old["id"])["superseded_by"])["awaits_confirmation"]


def test_an_amendment_needs_a_new_yes(shop, propose):
    load(shop, CONFIRM)
    old, less = confirm(shop, propose()), refund(1000)["input"]
    change = {"steps": [cancel()["input"], less]} if "actions" in old else {"input": less}
    new = shop.approve(shop.post(shop.reviewer, old, "amend", **change), "bea")
    assert (shop.settled(new)["awaits_confirmation"], shop.sent()) == (True, [])


@pytest.mark.parametrize(("before", "verb"), [(ALONE, "confirm"), ("", "approve")])
def test_a_policy_that_comes_to_ask_for_both_voids_what_had_only_one(shop, before, verb):
    load(shop, before)
    resolution = shop.post(shop.host if verb == "confirm" else shop.reviewer, shop.propose(refund(1)), verb)
    load(shop, CONFIRM)
    assert states(shop.settled(resolution)) == ("stopped", ["void"])


def test_a_customer_who_never_answers_troubles_nobody(shop):
    load(shop, ALONE)
    resolution = shop.propose(cancel(), refund(1))
    assert shop.post(shop.host, resolution["actions"][1], "confirm")["code"] == "wrong_state"
    with time_machine.travel(timezone.now() + timedelta(hours=25)):
        assert (shop.settled(resolution)["state"], shop.settled(resolution)["needs_person"]) == ("stopped", False)


def test_in_a_log_the_hold_for_a_yes_is_routine_and_no_finding(gate):
    gate.load('tools.ship = { risk = "safe", confirm = true }')
    call = {"id": "c1", "type": "function", "function": {"name": "ship", "arguments": "{}"}}
    messages = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c1", "content": "ok"}]
    (judged,) = gate.api("host").post("/observations", {"id": "1", "messages": messages}).json()["calls"]
    assert (judged["verdict"], judged["reasons"][0]["code"]) == ("hold", "needs_confirmation")
    printed = StringIO()
    call_command("report", "--json", stdout=printed)
    assert json.loads(printed.getvalue())["findings"] == []
