"""What happened since the proposal leads the review page."""

import pytest

from sealing.workspaces import actors, roles
from tests.support.desk import decide, successor, text_of, url_of
from tests.support.factories import CaseFactory, DuplicateCaseFactory
from tests.support.gate import fresh

LONG = "It turned up. " * 300 + "<b>Do not refund me.</b>"


def test_approving_a_page_that_messages_overtook_leads_to_them_in_full(gate, ana):
    run = gate.run_on(CaseFactory())
    action = gate.propose(run, "refund", {"amount_minor": 700})
    for text in ("Thanks!", LONG):
        assert gate.api("host").post(f"/runs/{run.id}/messages", {"text": text}).status_code < 300
    latest = successor(successor(action))
    answer = decide(ana, action, "approve", note="Keep my words.", next="")
    assert (answer.url, fresh(latest).state) == (url_of(latest), "waiting")
    text = text_of(page := ana.get(answer.url))
    parts = [
        "A new message came in, so your approval was not recorded.",
        "Thanks!",
        LONG,
        "What will happen",
        "Keep my words.",
    ]
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)
    card = page.text.partition('id="later-messages"')[2].partition("</section>")[0]
    assert (card.count("<blockquote"), "<b>Do not" in page.text) == (2, False)
    old = text_of(ana.get(url_of(action, "earlier")))
    assert ("it was sealed again" in old, "mended" in old) == (True, False)


def test_a_message_in_a_reposted_case_is_still_shown_once_the_amount_is_lowered(gate, ana):
    action = gate.feed(case := DuplicateCaseFactory(evidence={"customer_message": "Charged twice."}))
    gate.feed(case | {"evidence": {"customer_message": "My bank has returned half."}})
    lowered = decide(ana, successor(action), "lower", amount="50")
    assert "The customer has written again My bank has returned half." in text_of(ana.get(lowered.url))


@pytest.mark.parametrize("decision", ["reject", "ask"])
def test_an_action_that_goes_beyond_a_decision_shows_it_with_its_note_and_a_link(gate, ana, decision):
    run = gate.run_on(CaseFactory())
    decide(ana, earlier := gate.propose(run, "refund", {"amount_minor": 700}), decision, note="Was it signed for?")
    page = ana.get(url_of(gate.propose(run, "refund", {"amount_minor": 600})))
    card = page.text.partition('id="earlier-decisions"')[2].partition("</section>")[0]
    assert url_of(earlier) in card
    assert "Was it signed for?" in card


def test_an_approval_by_someone_who_has_left_says_why_it_is_asked_again(gate, ana, ben):
    action = gate.feed(DuplicateCaseFactory())
    decide(ben, action, "approve")
    roles.remove(user=ben.user, revoke_made={}, actor=actors.gate(gate.workspace))
    gate.work()
    assert gate.paid() == []
    assert "no longer a reviewer, so it was sealed again" in text_of(ana.get(url_of(action, "earlier")))
    assert "no longer a reviewer" in text_of(ana.get(url_of(successor(action))))
