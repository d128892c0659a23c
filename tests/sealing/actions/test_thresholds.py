"""A threshold for two people or a passkey that is set while an action waits."""

import pytest

from sealing.models import Action, Resolution
from tests.support.desk import decide, logged_in, text_of, url_of
from tests.support.factories import DuplicateCaseFactory
from tests.support.gate import codes, fresh
from tests.support.resolutions import Shop, cancel, refund, states


def set_threshold(gate, key="two_people_above", amount=5000):
    gate.load(f'extends = "store"\nreview.{key} = {{ USD = {amount} }}')


def waiting():
    return Action.objects.get(state="waiting")


@pytest.mark.parametrize(("key", "code"), [("two_people_above", "two_people"), ("passkey_above", "needs_passkey")])
def test_the_worker_seals_it_again_so_that_it_asks_for_what_is_now_needed(gate, key, code):
    old = gate.feed(DuplicateCaseFactory())
    set_threshold(gate, key)
    gate.work()
    assert (fresh(old).why, fresh(old).superseded_by) == ("new_threshold", waiting().id)
    assert {"new_threshold", code} <= codes(waiting())
    assert gate.findings() == []


def test_an_approval_that_comes_before_the_worker_is_refused_and_two_people_then_pay_once(gate):
    old = gate.feed(DuplicateCaseFactory())
    set_threshold(gate)
    answer = gate.api("reviewer", "ana").post(f"/actions/{old.id}/approve", {"seal": old.seal})
    assert (answer.status_code, answer.json()["code"]) == (409, "new_threshold")
    assert "two different people" in answer.json()["detail"]
    assert [gate.approve(waiting(), by=name).state for name in ("ana", "ben")] == ["waiting", "permitted"]
    gate.work()
    assert (gate.paid(), gate.findings()) == ([("second-c-1", 10_000)], [])


def test_the_desk_says_why_keeps_the_note_and_shows_the_new_seal(gate):
    old, ana = gate.feed(DuplicateCaseFactory()), logged_in(gate, "reviewer")
    set_threshold(gate, "passkey_above")
    assert decide(ana, old, "approve", note="Checked with the bank.").url == url_of(waiting())
    page = ana.get(url_of(waiting()))
    assert "a second person or a passkey, so your approval was not recorded" in text_of(page)
    assert "Approving this needs a passkey" in text_of(page) and "Checked with the bank." in page.text


@pytest.mark.parametrize("amount", [10_000, 1])
def test_a_seal_that_already_asks_for_enough_is_kept_with_its_approval(gate, amount):
    set_threshold(gate, amount=9000)
    action = gate.approve(gate.feed(DuplicateCaseFactory()), by="ana")
    set_threshold(gate, amount=amount)
    gate.work()
    assert gate.approve(action, by="ben").state == "permitted"


@pytest.mark.parametrize("worker_is_first", [True, False])
def test_a_resolution_whose_sum_is_now_above_it_is_sealed_again_whole(gate, upstream, worker_is_first):
    shop, ana, ben = Shop(gate, upstream), gate.api("reviewer", "ana"), gate.api("reviewer", "ben")
    shop.load()
    old = shop.ticket().propose(cancel(), refund(3000), refund(3000, "B"))
    shop.load(top="review.two_people_above = { USD = 5000 }")
    if worker_is_first:
        gate.work()
    else:
        assert shop.post(ana, old, "approve")["code"] == "new_threshold"
    new = ana.get(f"/resolutions/{Resolution.objects.get(id=old['id']).superseded_by}").json()
    assert [shop.post(who, new, "approve")["state"] for who in (ana, ben)] == ["waiting", "running"]
    assert states(shop.settled(new)) == ("done", ["done"] * 3)
