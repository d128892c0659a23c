"""A case's page and a run's tell what happened, in order, and every page says what to do next."""

import re
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from cases.audit import erasure
from cases.workflow import reopening
from reviewapp.admin import next_steps
from reviewapp.admin.items import Item
from sealing.actions import approvals, questions, resealing, transitions
from sealing.effects.freeze import set_frozen
from sealing.models import Action, Resolution
from sealing.runs import lifecycle
from sealing.states import ResolutionState, State
from sealing.workspaces import roles
from tests.support import orders, resolutions
from tests.support.desk import (
    PAYABLES,
    Tab,
    chromium,
    decide,
    logged_in,
    login,
    payable,
    quarantined,
    successor,
    text_of,
    url_of,
)
from tests.support.factories import CaseFactory, DuplicateCaseFactory, PaymentFactory
from tests.support.gate import fresh
from tests.support.upstream import upstream  # noqa: F401


def case_page(client, action):
    return client.get(f"/admin/cases/case/{action.run.root.case_run.case_id}/change/")


def in_order(text, *parts):
    for part in parts:
        assert part in text
        text = text.partition(part)[2]
    return True


def next_link(page):
    return re.search(r'id="next-step".*?href="([^"]+)"', page.text, re.DOTALL)[1]


def say(gate, run, text):
    resealing.add_message(run=fresh(run), text=text, actor=gate.actor("host"))


@pytest.fixture
def shop(gate, upstream):  # noqa: F811
    return resolutions.Shop(gate, upstream).ticket()


def test_a_case_tells_its_messages_revisions_decisions_and_remedies_in_order(gate, ana):
    run = gate.run_on(case := CaseFactory())
    first = gate.propose(run, "refund", {"amount_minor": 9000}, rationale="It is broken.")
    approvals.ask_for_evidence(action=first, seal=first.seal, note="A photo?", actor=gate.actor("reviewer", "cy"))
    say(gate, run, "Here is the photo.")
    gate.reject(gate.propose(run, "refund", {"amount_minor": 8000}), note="Only the lid.")
    evidence = {"customer_message": "Then 20 will do.", "delivery_proof": "signed"}
    run = gate.run_on(case | {"refund_destination": "acct-2", "evidence": evidence})
    gate.approve(paid := gate.propose(run, "refund", {"amount_minor": 2000}), by="di", note="Fair.")
    gate.work()
    assert in_order(
        text := text_of(case_page(ana, paid)),
        "Given back20.00 USD",
        "The case came in: Damaged item",
        "The lid is cracked.",
        "proposed: Refund, 90.00 USD",
        "It is broken.",
        "cy asked for evidence",
        "A photo?",
        "Here is the photo.",
        "default-reviewer rejected: Refund, 80.00 USD",
        "Only the lid.",
        "revision 2",
        "was acct-1 now acct-2",
        "Then 20 will do.",
        "di approved: Refund, 20.00 USD",
        "Fair.",
        "Done: Refund, 20.00 USD",
    )
    assert not re.search("Run opened|Permitted|Being sent|Linked to", text)


def test_a_payment_added_at_the_top_is_one_change(gate, ana):
    action = gate.feed(case := CaseFactory())
    gate.feed(case | {"payments": [PaymentFactory(payment_ref="new", amount_minor=700), *case["payments"]]})
    history = text_of(case_page(ana, action)).partition("revision 2")[2].partition("About")[0]
    assert in_order(history, "Payment new", "7.00 USD")
    assert "pay-c-1" not in history.partition("handed it")[0]


def test_a_question_is_told_with_what_it_asks_for(gate, ana):
    action = gate.feed(DuplicateCaseFactory(refund_destination=None))
    with transitions.locked(action) as stream:
        questions.put(
            stream, action, note="Where to?", facts=["refund_destination"], actor=gate.actor("reviewer", "cy")
        )
    assert in_order(text_of(case_page(ana, action)), "cy asked a question", "Where to?", "Refund destination")


def test_a_supplied_fact_and_a_reopening_are_told_with_who_and_why(gate, ana):
    review = gate.feed(DuplicateCaseFactory(refund_destination=None))
    decide(ana, review, "approve", note="Nothing is owed.")
    gate.work()
    reopening.record(case=review.run.case_run.case, note="Closed by mistake.", actor=gate.actor("reviewer", "cy"))
    gate.feed(DuplicateCaseFactory(refund_destination=None, evidence={}))
    gate.work()
    review = Action.objects.get(state="waiting")
    decide(ana, review, "act", tool="refund_duplicate", refund_destination="GB29 6016", evidence="By letter.")
    assert in_order(
        text_of(case_page(ana, review)),
        "ana closed, with no effect",
        "Nothing is owed.",
        "cy reopened the case",
        "Closed by mistake.",
        "ana supplied a missing fact",
        "Refund destination GB29",
        "By letter.",
    )


def test_messages_that_seal_a_proposal_anew_leave_one_proposal_and_cost_no_queries(gate, ana):
    def queries():
        with CaptureQueriesContext(connection) as made:
            ana.get(path)
        return len(made)

    action = gate.propose(run := gate.run_on(CaseFactory()), "refund", {"amount_minor": 700})
    path = case_page(ana, action).request["PATH_INFO"]
    few = queries()
    for number in range(4):
        say(gate, run, f"Message {number}")
        lifecycle.open_run(opening=lifecycle.Opening(task=f"Task {number}"), parent=run, actor=gate.actor("host"))
    assert queries() == few
    page = case_page(ana, action)
    assert in_order(text_of(page), "Message 0", "Task 0", "Message 3", "Task 3")
    assert text_of(page).count("proposed:") == 1
    assert next_link(page) == url_of(Action.objects.get(state="waiting"))


def test_a_run_with_no_case_tells_a_resolution_once_with_each_steps_outcome(shop, ana):
    proposed = shop.propose(resolutions.cancel(), resolutions.refund(4000))
    shop.upstream.answers["/refund"] = (422, {"error": "no"})
    shop.approve(proposed, by="cy")
    shop.gate.work()
    page = ana.get(f"/admin/sealing/run/{shop.run}/change/")
    steps = ["Cancel on order A", "Refund on order A, 40.00 USD"]
    assert in_order(text_of(page), "Given backNothing", "Help.", *steps, "cy approved", "Done:", "Failed:", "Stopped:")
    assert text_of(page).count("approved:") == 1
    assert next_link(page) == url_of(Resolution.objects.get())


def test_an_assignee_with_no_role_reads_only_their_own_run(gate):
    run = gate.run_on(CaseFactory())
    lifecycle.open_run(opening=lifecycle.Opening(task="Secret."), parent=run, actor=gate.actor("host"))
    action, guest = gate.propose(run, "refund", {"amount_minor": 700}), logged_in(gate, name="guest")
    roles.assign(run=run, user=guest.user, actor=gate.actor("operator"))
    assert "/cases/case/" not in guest.get(url_of(action)).text
    text = text_of(guest.get(url_of(run)))
    assert ("7.00 USD" in text, "Secret." in text, "The case came in" in text) == (True, False, False)


def test_an_erased_case_says_so_once_and_keeps_its_amounts(gate, ana):
    gate.approve(action := gate.feed(DuplicateCaseFactory()), note="Known to us.")
    gate.work()
    erasure.erase(erasure.of_case("c-1", operator := gate.actor("operator")), actor=operator)
    text = text_of(case_page(ana, action))
    assert in_order(text, "This case was erased", "Given back100.00 USD")
    assert (text.count("Its data was erased"), re.search("cracked|Known to us|c-1", text)) == (1, None)


@pytest.mark.parametrize(
    "row", [*(Action(state=it) for it in State), *(Resolution(state=it) for it in ResolutionState)]
)
def test_every_state_has_a_next_step(row):
    row.id, underway = "x", Action(id="y", state=State.PERMITTED)
    steps = [row] if isinstance(row, Action) else [underway] * (row.state == ResolutionState.RUNNING)
    assert next_steps.most_pressing([Item(row, steps)]) or next_steps.after(row, has_case=False)


def test_an_expired_refund_leads_to_the_manual_review_that_followed(gate):
    action = gate.feed(DuplicateCaseFactory())
    with time_machine.travel(timezone.now() + timedelta(days=2)):
        gate.work()
        page = logged_in(gate, "reviewer").get(url_of(action))
    assert next_link(page) == url_of(Action.objects.get(state="waiting", escalation=True))


def test_a_rejection_says_who_and_leads_to_the_story(gate, ana):
    gate.load(PAYABLES)
    page = ana.get(url_of(action := gate.reject(payable(gate))))
    assert ("Rejected by default-reviewer" in text_of(page), next_link(page)) == (True, url_of(action.run))
    assert next_link(ana.get(url_of(action.run))) == "https://help.example/t/77"


def test_a_freeze_says_who_and_why_on_every_page(gate, ana):
    set_frozen(frozen=True, note="Fraud <wave>", actor=gate.actor("operator", "olga"))
    for path, times in (("/admin/", 2), ("/admin/sealing/run/", 1)):
        assert text_of(ana.get(path)).count("Frozen by olga just now: Fraud <wave>") == times


def test_a_quarantined_row_names_its_ticket_and_its_run_leads_to_it(gate, ana, monkeypatch):
    gate.load(PAYABLES)
    run = gate.open_run(ref="T-9")
    monkeypatch.setattr(gate, "open_run", lambda: run)
    action = quarantined(gate)
    assert "Ticket T-9" in text_of(ana.get("/admin/quarantine/"))
    assert next_link(ana.get(url_of(run))) == url_of(action)


def test_a_step_is_headed_by_its_order_and_not_by_an_address_and_its_sibling_is_not_earlier(shop, ana):
    shop.propose(resolutions.refund(1000), resolutions.refund(2000))
    page = ana.get(url_of(Action.objects.get(amount_minor=2000)))
    assert '<p class="lead text">Refund on order A, 20.00 USD' in page.text
    assert "None through the gate" in page.text


def test_a_refusal_above_the_record_says_what_is_left(shop, ana):
    shop.set("A", refunded=2500)
    shop.ticket().propose(resolutions.refund(9000))
    action = Action.objects.get()
    for row in (action, action.resolution, action.run):
        assert "Of 100.00 USD, at most 75.00 USD is left." in text_of(ana.get(url_of(row)))


def test_an_own_tools_refund_shows_its_order_and_items(gate, ana):
    own = '[tools.give]\nrisk = "irreversible"\nmoney = {}\norder = { gives = "refund", lines = "lines" }\n'
    gate.load(orders.SHOP + own)
    input = {"order_id": "o-1001", "amount_minor": 2400, "currency": "EUR", "lines": orders.units(mug=2)}
    text = text_of(ana.get(url_of(gate.propose(orders.run_on(gate), "give", input))))
    assert in_order(text, "Refund on order #1001", "2 \u00d7 Mug of 3 ordered", "Refund24.00 EUR", "New amount")


def test_long_and_many_messages_are_folded_and_none_is_lost(gate, ana):
    action = gate.propose(run := gate.run_on(CaseFactory()), "refund", {"amount_minor": 700})
    texts = ["One.", "Two \u202e.", "Three.", "Long. " * 200 + "\U000e0041End."]
    for text in texts:
        say(gate, run, text)
        action = successor(action)
    card = ana.get(url_of(action)).text.partition('id="later-messages"')[2].partition("</section>")[0]
    assert in_order(
        card, "2 earlier messages", "hidden characters", "One.", "</details>", "Three.", "hidden ones", "End."
    )


@pytest.mark.outside
def test_twenty_long_messages_leave_approve_near_the_top_of_a_phone(live_gate, live_server):
    live_gate.propose(run := live_gate.run_on(CaseFactory()), "refund", {"amount_minor": 700})
    for number in range(20):
        say(live_gate, run, "وصل الطلب مكسورًا. " * 200 + f"End {number}.")
    with chromium() as browser:
        tab = Tab(browser, live_server.url, login(live_gate, "reviewer"), width=390)
        tab.open(url_of(run.actions.get(state="waiting")))
        approve = tab.page.get_by_role("button", name="Approve", exact=True)
        assert approve.bounding_box()["y"] < 2200
        tab.page.locator("#later-messages .more").last.click()
        assert "End 19." in tab.text()
        assert tab.page.locator("#later-messages blockquote").last.evaluate("it => it.matches(':dir(rtl)')")
        tab.page.get_by_role("link", name="Go to the decision").click()
        assert 0 < approve.bounding_box()["y"] < 900
        tab.check()
