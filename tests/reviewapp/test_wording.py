"""Every code that the source can produce has words, and no reason shows a person what was written for an agent."""

import ast
import json
import re
from typing import get_args

import pytest
from pydantic import ValidationError

from agents.replies.values import ClaimType, ClaimVerdict, NextStep
from cases.escrow.terms import Terms
from reviewapp import wording
from reviewapp.admin.review.sheets import Sheet
from reviewapp.wording.codes import CLAIMS, REASONS, REFUSALS
from sealing.checks.judge import GAP_WORDS
from sealing.checks.values import Gap, Reason, hold, refuse
from sealing.models import Action
from sealing.refusals import Conflict
from sealing.states import ResolutionState, State, Why
from tests.support import codes, orders
from tests.support.desk import logged_in, text_of, url_of
from tests.support.escrow import TERMS
from tests.support.jargon import jargon_in

ACTION = "act_" + "0" * 28


def without_a_sentence(found, sentences):
    return {code: place for code, place in found.items() if code not in sentences}


def reasons():
    return codes.find("reason") | codes.find("why") | dict.fromkeys(map(str, Why), "sealing.states")


def test_every_reason_and_refusal_has_a_sentence_in_wording_codes():
    assert without_a_sentence(reasons(), REASONS) == {}
    assert without_a_sentence(codes.find("refusal"), REASONS | REFUSALS) == {}


def test_no_sentence_outlives_its_code():
    assert REASONS.keys() - reasons().keys() == set()
    assert REFUSALS.keys() - (codes.find("refusal").keys() - REASONS.keys()) == set()


def test_every_state_gap_and_claim_has_words():
    assert set(wording.STATES) == set(State)
    assert set(wording.RESOLUTION_STATES) == set(ResolutionState)
    assert set(GAP_WORDS) == set(get_args(Gap.model_fields["why"].annotation))
    assert set(CLAIMS) == {*ClaimType, *ClaimVerdict, *NextStep}


def test_no_sentence_is_itself_jargon():
    assert jargon_in(" ".join((REASONS | REFUSALS | CLAIMS).values())) == []


def found_in(source):
    return set(codes.find("reason", codes.sites_in(ast.parse(source), "sealing.checks.judge")))


def test_a_code_is_found_through_constants_variables_and_choices():
    source = """
def check(late):
    code = "a" if late else "b"
    yield (hold if late else refuse)(f"very_{code}", "")
    yield routine_hold(NEEDS_CONFIRMATION, "")
    yield Reason(code="c")
"""
    assert found_in(source) == {"very_a", "very_b", "needs_confirmation", "c"}


def test_a_code_that_cannot_be_worked_out_fails_the_search():
    with pytest.raises(codes.Unresolved, match="say in RANGES"):
        found_in("def check(kind): yield hold(kind.lower(), '')")


def test_a_reason_that_is_written_in_syntax_has_words_or_a_plain_beginning():
    shown = {}
    for site in codes.sites():
        match site.call:
            case ast.Call(
                func=ast.Name(id="hold" | "routine_hold" | "refuse" | "CannotBind"),
                args=[ast.Constant(value=code), ast.Constant() | ast.JoinedStr() as text, *_],
                keywords=[],
            ):
                parts = [part.value for part in getattr(text, "values", [text])]
                detail = "".join(part if isinstance(part, str) else "it" for part in parts)
                shown[str(site)] = wording.of_reason(hold(code, detail))
    assert len(shown) > 50
    assert {site: words for site, words in shown.items() if jargon_in(words)} == {}


def test_an_agent_is_told_which_call_to_make_and_a_person_is_not(gate):
    gate.load(orders.SHOP)
    action = gate.propose(orders.run_on(gate), "cancel_order", {"order_id": "o-1002"})
    told = json.dumps(gate.api("host").get(f"/actions/{action.id}").json()["reasons"])
    page = text_of(logged_in(gate, "reviewer").get(url_of(action)))
    assert "followed by refund_items" in told
    assert '"words"' not in told
    assert "49.90 EUR of this order would stay paid." in page.partition("The sealed record")[0]
    assert "followed by" not in page.partition("The sealed record")[0]


def test_a_reason_with_no_words_seals_the_bytes_that_it_always_did():
    assert list(hold("gap", "x").model_dump()) == ["verdict", "code", "detail", "about", "routine", "data"]


@pytest.mark.parametrize(
    ("code", "detail", "about", "words"),
    [
        ("needs_approval", "The policy has a person approve every refund_duplicate.", "",
         "The policy has a person approve every “Refund duplicate”."),
        ("over_budget", "It would pass today's per_customer limit of 5.00 USD.", "per_customer",
         "It would pass today's limit for one customer of 5.00 USD."),
        ("money_unseen", "The budgets cannot see what this tool moves. Give it `money = false` in the policy.", "",
         "The budgets cannot see what this tool moves."),
        ("invalid_input", "At $.lines[0]: 'id' is a required property.", "",
         "The request is not in the form that the tool takes."),
        ("invalid_amount", "amount_minor must be a positive integer.", "", "The amount is not one that can be paid."),
        ("read_not_made", "Read get_order first.", "", "The agent had not looked up the record."),
        ("bound_argument", "customer_id is bound to the run's own subject.id.", "customer_id",
         "It names a record other than this customer's."),
        ("above_balance", 'Line mug has 1 of 3 left. Give {"id": "mug", "quantity": 1} at most.', "",
         "Line mug has 1 of 3 left."),
        ("already_done", "An earlier refund_items of 5.00 EUR on this was paid.", ACTION,
         "An earlier “Refund items” of 5.00 EUR on this was paid."),
        ("rejected_before", f"A person rejected this as {ACTION}, and the facts are the same.", ACTION,
         "A person rejected this as another action, and the facts are the same."),
        ("voided", "refund was voided. Changed since it was sealed: payments.ch_1.refunded_minor, checks (gap).", "",
         "“Refund” was voided. Changed since it was sealed: payments (ch_1, refunded); missing evidence."),
        ("condition", "The condition no-big_refunds forbids it.", "no-big_refunds",
         "The policy's rule “No big refunds” objects to it."),
    ],
)  # fmt: skip
def test_a_reason_that_was_sealed_with_no_words_still_reads_well(code, detail, about, words):
    assert wording.of_reason(Reason(verdict="hold", code=code, detail=detail, about=about)) == words


@pytest.mark.parametrize(
    "reason",
    [
        hold("destination_differs", "The stored destination is acct_one, but the money will go back to acct_two."),
        hold("evidence_requested", 'A reviewer asked for evidence: Is {"paid": true} in the log? See `order_log`.'),
        refuse("condition", "Ask finance_ops first.", "big"),
    ],
)
def test_accounts_and_what_people_wrote_are_never_respelt_or_cut(reason):
    assert wording.of_reason(reason) == reason.detail


def test_a_line_of_policy_is_kept_apart_and_whole():
    text = 'The answer has "queued" at $.job.state. If that means success, add `done = ["queued"]` to the tool.'
    assert wording.explained(text) == ('The answer has "queued" in its field “Job (state)”.', text)
    assert wording.explained("The provider is down.") == ("The provider is down.", "")


def test_a_refusal_that_is_all_syntax_is_said_by_its_code():
    assert wording.refusal(Conflict("no_store_policy", 'Give it `extends = "store"`.')) == (
        "This workspace's policy takes no cases."
    )
    assert wording.reason("vip-only") == "Vip only"


def test_what_the_reply_check_found_names_no_tool_or_key():
    found = "issue_refund is failed. The record has in_stock: 0, for ann_lee@shop.example."
    assert wording.finding(found, {"issue_refund"}) == (
        "“Issue refund” failed. The record has in stock: 0, for ann_lee@shop.example."
    )


def test_faults_in_terms_are_named_by_their_fields():
    with pytest.raises(ValidationError) as caught:
        Terms.model_validate(TERMS | {"proof": {"url": {"hosts": ["not a host"]}}, "amount_minor": 0})
    assert wording.faults(caught.value) == (
        "Amount: input should be greater than 0. Proof (url, host 1): that is not how one is written."
    )


@pytest.mark.parametrize("state", wording.CLOSING)
def test_closing_with_no_effect_is_never_being_sent(state):
    assert wording.status_of(Action(state=state, escalation=True)).label == "Closed"


@pytest.mark.parametrize(
    ("record", "shown"),
    [
        ({"currency": "jpy", "total_minor": 1200}, "Total ¥1,200"),
        ({"currency": "EUR", "shares_minor": [150, "250"]}, "Shares 1.50 EUR 2.50 EUR"),
        ({"terms": {"currency": "GBP"}, "held_minor": -500}, "Held -5.00 GBP"),
        ({"a": {"b": {"c": {"d": {"currency": "KWD", "fee_minor": 1500}}}}}, "D (fee) 1.500 KWD"),
        ({"a": {"currency": "GBP"}, "b": {"currency": "USD"}, "fee_minor": 5}, "Fee 5 in the smallest coin"),
        ({"paid_at": "2026-03-01T09:30:00.5+02:00"}, "Paid at 1 Mar 2026, 09:30:00 UTC+02:00"),
        ({"paid_at": "2026-13-01T09:30:00Z"}, "Paid at 2026-13-01T09:30:00Z"),
        ({"status": "partly_refunded", "account": "acct_one"}, "Status partly refunded Account acct_one"),
    ],
)
def test_a_sheet_shows_money_as_money_and_times_as_times(record, shown):
    assert shown in " ".join(re.sub("<[^>]+>", " ", Sheet().html(record)).split())
