"""Several reviewers at one queue: claims, races, assigning, and what becomes of typed text."""

import html
import re
from contextlib import nullcontext
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.db.models import Value
from django.utils import timezone

from ledger.models import Event
from reviewapp.admin import presence
from reviewapp.models import Presence
from sealing.actions import approvals, resolutions
from sealing.checks.values import Proposal
from sealing.refusals import Forbidden
from sealing.workspaces import roles
from sealing.workspaces.actors import Role
from tests.support.desk import PAYABLES, decide, logged_in, payable, quarantined, successor, text_of, url_of
from tests.support.factories import CaseFactory, DuplicateCaseFactory
from tests.support.gate import fresh
from tests.support.orders import SHOP, run_on, units
from tests.support.racing import race

QUEUE, NEXT = "/admin/sealing/action/", "/admin/next/"
WORDS = "Keep my words."


def refunds(gate, count):
    return [gate.feed(DuplicateCaseFactory(case_id=f"c-{n}")) for n in range(count)]


def fields_on(page):
    """What a browser would send from the page, untouched."""
    shown = [*page.context["decisions"], page.context["assign"], page.context["attest"]]
    fields = {field.html_name: field.value() for form in shown if form for field in form}
    return {name: "" if value is None else value for name, value in fields.items() if value is not False}


def press(client, page, view, **typed):
    typed = {name.replace("__", "-"): value for name, value in typed.items()}
    return client.post(url_of(page.context["row"], view), fields_on(page) | typed, follow=True)


def link(page, label):
    return html.unescape(re.search(f'href="([^"]*)" data-key="."[^>]*>{label}</a>', page.text)[1])


def test_open_next_gives_each_a_case_of_their_own_and_says_when_colleagues_have_the_rest(gate, ana, ben):
    first, second = refunds(gate, 2)
    cy = logged_in(gate, "reviewer", name="cy")
    links = [link(who.get(page), "Open next") for who, page in ((ana, "/admin/"), (ben, QUEUE))]
    before = Event.objects.count()
    assert [ben.get(links[1]).url, ana.get(links[0]).url] == [url_of(first), url_of(second)]
    text = text_of(cy.get(NEXT, follow=True))
    assert "Nothing is left for you. 2 are with colleagues." in text
    assert ("ben is working on this." in text, Event.objects.count()) == (True, before)


def test_a_claim_blocks_no_decision_and_each_sees_the_other(gate, ana, ben):
    (refund,) = refunds(gate, 1)
    version = ana.get(url_of(refund)).context["version"]
    assert "ana is working on this." in text_of(ben.get(url_of(refund)))
    news = lambda: ana.get(url_of(refund, "news"), {"version": version}).json()  # noqa: E731
    assert (news()["company"], news()["words"]) == ("ben is looking at this.", "")
    decide(ben, refund, "approve")
    assert re.fullmatch(r"ben approved this on .* UTC\.", news()["words"])


def test_a_claim_lapses_unless_its_page_asks_for_news(gate, ana, ben):
    (refund,) = refunds(gate, 1)
    with time_machine.travel(timezone.now(), tick=False) as clock:
        ana.get(NEXT)
        clock.shift(timedelta(seconds=100))
        ana.get(url_of(refund, "news"))
        clock.shift(timedelta(seconds=100))
        assert ben.get(NEXT).url == QUEUE
        clock.shift(timedelta(seconds=21))
        assert ben.get(NEXT).url == url_of(refund)
        assert ana.get(url_of(refund, "news")).json()["company"] == "ben is working on this."


def test_a_claim_follows_an_amendment_and_ends_on_moving_on(gate, ana, ben):
    first, second = refunds(gate, 2)
    cy = logged_in(gate, "reviewer", name="cy")
    ana.get(NEXT)
    decide(ben, first, "lower", amount="40")
    assert cy.get(NEXT).url == url_of(second)
    assert cy.get(NEXT, {"from": second.id}).url == QUEUE
    ana.get(QUEUE)
    assert cy.get(NEXT, {"from": second.id}).url == url_of(successor(first))


def test_an_auditor_who_looks_holds_nothing_up(gate, ana):
    (refund,) = refunds(gate, 1)
    logged_in(gate, "auditor", name="aud").get(url_of(refund))
    assert "aud is looking at this." in text_of(page := ana.get(NEXT, follow=True))
    assert page.context["row"] == refund


@pytest.mark.parametrize("cause", ["approved", "amended", "limit", "tools", "guard"])
def test_open_next_passes_over_what_this_person_cannot_move_forward(gate, ana, ben, monkeypatch, cause):
    def guard(action, actor):
        if actor.name == "ana":
            raise Forbidden("party", "You are a party to it.")

    rules = {
        "approved": "two_people_above = { USD = 1 }",
        "limit": "limits.ana.up_to = { USD = 9999 }",
        "tools": 'limits.ana.tools = ["refund"]',
    }
    gate.load(f'extends = "store"\n[review]\n{rules.get(cause, "")}')
    (refund,) = refunds(gate, 1)
    if cause == "approved":
        decide(ana, refund, "approve")
    elif cause == "amended":
        decide(ana, refund, "lower", amount="40")
        refund = successor(refund)
    elif cause == "guard":
        monkeypatch.setattr(approvals, "decision_guards", [guard])
    assert "Nothing is left for you. 1 needs someone else's decision." in text_of(ana.get(NEXT, follow=True))
    ana.get(url_of(refund))
    assert ben.get(NEXT).url == url_of(refund)


@pytest.mark.parametrize("guarded", [True, False])
def test_of_four_who_claim_at_once_one_wins_and_without_the_guard_more_do(live_gate, monkeypatch, guarded):
    people = [roles.principal(f"reviewer-{number}") for number in range(4)]
    (guard,) = (each for each in Presence._meta.constraints if each.name == "one_claim_per_case")
    # The condition would hide most of the race, so both runs are left with the index alone.
    monkeypatch.setattr(presence, "Exists", lambda rows: Value(False))
    with nullcontext() if guarded else connection.schema_editor() as editor:
        guarded or editor.remove_constraint(Presence, guard)
    try:
        won = race(lambda number, case: presence.claim(case, people[number]), processes=4, rounds="abcdefghij")
    finally:
        Presence.objects.all().delete()
        with nullcontext() if guarded else connection.schema_editor() as editor:
            guarded or editor.add_constraint(Presence, guard)
    assert ({sum(each) for each in won} == {1}) == guarded


def test_four_who_press_open_next_at_once_get_four_cases(live_gate):
    people, waiting = [logged_in(live_gate, "reviewer", name=f"r{n}") for n in range(4)], refunds(live_gate, 4)
    (opened,) = race(lambda number, _: people[number].get(NEXT).url, processes=4)
    assert sorted(opened) == sorted(map(url_of, waiting))


def test_the_loser_of_a_race_learns_who_won_and_keeps_every_word(gate, ana, ben):
    (refund,) = refunds(gate, 1)
    page = ana.get(url_of(refund))
    decide(ben, refund, "approve")
    answer = press(ana, page, "reject", reject__note=WORDS, lower__amount="12.34", note="And these.")
    text = text_of(answer)
    assert re.search(
        r"ben approved this on \d+ \w+ \d+, [\d:]+ UTC, so your rejection was not recorded\. ?Open next", text
    )
    assert all(typed in text.partition("What you typed")[2] for typed in (WORDS, "12.34", "And these."))
    assert (answer.status_code, "wrong_state" in text, fresh(refund).state) == (409, False, "permitted")


@pytest.mark.parametrize(
    ("view", "typed"),
    [("approve", {"note": WORDS}), ("reject", {"reject__note": WORDS}), ("lower", {"lower__amount": "5"})],
)
def test_a_decision_that_is_sent_twice_is_said_to_be_recorded_once(gate, ana, view, typed):
    (refund,) = refunds(gate, 1)
    page = ana.get(url_of(refund))
    press(ana, page, view, **typed)
    before = Event.objects.count()
    text = text_of(press(ana, page, view, **typed))
    assert ("That was recorded, once" in text, "not recorded" in text, Event.objects.count()) == (True, False, before)


def test_a_change_of_mind_is_not_passed_off_as_recorded(gate, ana):
    (refund,) = refunds(gate, 1)
    page = ana.get(url_of(refund))
    press(ana, page, "approve")
    assert re.search(
        "You approved this on .* your rejection was not", text_of(press(ana, page, "reject", reject__note="No"))
    )


def test_a_change_to_a_resolution_that_came_too_late_is_kept_under_its_step(gate, ana, ben):
    gate.load(SHOP)
    steps = [
        Proposal(tool="refund_items", input={"order_id": "o-1001", "lines": units(mug=1)}),
        Proposal(tool="cancel_order", input={"order_id": "o-1002"}),
    ]
    page = ana.get(url_of(resolution := resolutions.propose(run=run_on(gate), steps=steps, actor=gate.actor("host"))))
    assert "has not been sent" in text_of(press(ana, page, "approve", lower__step2__drop="on"))
    decide(ben, resolution, "reject", note="No.")
    text = text_of(press(ana, page, "lower", lower__step2__drop="on", lower__note=WORDS))
    assert re.search("ben rejected this on .* so your amendment was not recorded", text)
    assert re.search(rf"What you typed 2\. .*: Drop this step Yes.*{WORDS}", text)


def test_typed_text_outlives_a_lost_role_and_a_colleagues_attestation(gate, ben):
    gate.load(PAYABLES)
    ana, cy = (logged_in(gate, "reviewer", "operator", name=name) for name in ("ana", "cy"))
    waiting, lost = ana.get(url_of(payable(gate))), ana.get(url_of(action := quarantined(gate)))
    decide(cy, action, "resolve", outcome="done", evidence="It is live.")
    text = text_of(press(ana, lost, "resolve", resolve__outcome="failed", resolve__evidence=WORDS))
    assert re.search(f"cy said what happened on .* was not recorded.*It surely did not happen.*{WORDS}", text)
    roles.set_role(user=ana.user, role=Role.REVIEWER, granted=False, actor=gate.actor("operator"))
    answer = press(ana, waiting, "reject", reject__note=WORDS)
    assert (answer.status_code, WORDS in text_of(answer), "wrong_role" in answer.text) == (403, True, False)


def test_the_server_refuses_approve_beside_a_change_that_was_not_sent(gate, ana):
    gate.load(PAYABLES)
    for action, typed in [
        (gate.feed(DuplicateCaseFactory()), {"lower__amount": "40"}),
        (gate.feed(CaseFactory(case_id="c-2")), {"act__amount": "40"}),
        (payable(gate), {"edit__input": "{}"}),
    ]:
        page = ana.get(url_of(action))
        refused = press(ana, page, "approve", note=WORDS, **typed)
        assert ("has not been sent" in text_of(refused), fresh(action).state) == (True, "waiting")
        assert {WORDS, *typed.values()} <= set(fields_on(refused).values())
        as_a_browser_sends = {name: str(value).replace("\n", "\r\n") for name, value in fields_on(page).items()}
        press(ana, page, "approve", **as_a_browser_sends | {"note": WORDS})
        assert fresh(action).state == "permitted"


def test_assigning_keeps_a_note_and_asks_before_it_takes_a_colleagues_case(gate, ana, ben):
    (refund,) = refunds(gate, 1)
    stale = ana.get(url_of(refund))
    assert fields_on(press(ben, ben.get(url_of(refund)), "assign", assign__to="ben", note=WORDS))["note"] == WORDS
    asked = press(ana, stale, "assign", assign__to="ana", reject__note=WORDS)
    assert "This has been assigned to ben since you opened it." in text_of(asked)
    assert (">Take it from ben</button>" in asked.text, refund.run.grants.get().user) == (True, ben.user)
    taken = press(ana, asked, "assign")
    assert (refund.run.grants.get().user, fields_on(taken)["reject-note"]) == (ana.user, WORDS)


def test_showing_a_changed_page_afresh_keeps_what_was_typed(gate, ana, ben):
    (refund,) = refunds(gate, 1)
    page = ana.get(url_of(refund))
    decide(ben, refund, "lower", amount="40")
    shown = press(ana, page, "refresh", ask__note=WORDS)
    assert (shown.context["row"], fields_on(shown)["ask-note"]) == (successor(refund), WORDS)


def test_the_search_and_the_page_are_carried_to_the_next_case_and_back(gate, ana):
    first, _, third = (gate.feed(DuplicateCaseFactory(case_id=f"c-{n}", customer=f"Cus-{n % 2}x")) for n in range(3))
    query = f"?show=manual&q=CUS-0X&after={third.id}z"
    opened = ana.get(link(ana.get(QUEUE + query), "Open next")).url
    assert opened == url_of(first) + query
    assert link(ana.get(opened), "Queue") == QUEUE + query
    assert ana.get(link(ana.get(opened), "Next")).url == url_of(third) + query
