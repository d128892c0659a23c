"""A press counts only on a page that there was time to see, and makes its thing once."""

import re
from datetime import timedelta

import pytest
import time_machine
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from cases.models import Execution
from ledger.models import Event
from reviewapp.admin import presses
from reviewapp.models import KeyedRequest
from sealing.actions import transitions
from sealing.actions.records import record_of
from sealing.effects import dispatch
from sealing.models import Run, Token
from sealing.runs import tokens
from sealing.states import State
from sealing.tools import Outcome
from tests.support.desk import PAYABLES, decide, logged_in, login, payable, quarantined, stamp_on, text_of, url_of
from tests.support.escrow import PDF, Escrow
from tests.support.factories import CaseFactory, DuplicateCaseFactory
from tests.support.gate import fresh
from tests.support.racing import race

TOKENS, NEW_AGREEMENT = "/admin/sealing/token/", "/admin/cases/execution/new/"
AGREEMENT = {"brief": "Keep my words.", "amount": "100", "currency": "USD", "payee": "installer", "rungs": ["person"]}
AGREEMENT |= {"proof_within": "1d", "review_within": "1d", "dispute_window": "1d"}
WORDS = "Keep my words."


@pytest.fixture
def clock():
    with time_machine.travel(timezone.now(), tick=False) as traveller:
        yield lambda **span: traveller.shift(timedelta(**span))


@pytest.fixture
def ana(gate):
    return logged_in(gate, "reviewer", "operator", name="ana")


def test_the_second_click_of_a_double_click_pays_nothing(gate, ana, clock):
    first, second = (gate.feed(DuplicateCaseFactory(case_id=f"c-{n}")) for n in range(2))
    page = ana.get(url_of(first))
    clock(seconds=5)
    page = ana.get(decide(ana, first, "approve", next="", **stamp_on(page)).url)
    clock(milliseconds=400)
    again = decide(ana, second, "approve", next="", **stamp_on(page))
    assert (again.status_code, fresh(second).state) == (409, "waiting")
    assert "as in a double click" in text_of(again)
    clock(milliseconds=900)  # a third click, on the page that says so
    assert decide(ana, second, "approve", **stamp_on(again)).status_code == 409
    gate.work()
    assert len(gate.paid()) == 1
    clock(milliseconds=100)
    assert decide(ana, second, "approve", **stamp_on(again)).status_code == 302


def on_action(make, view, **fields):
    def prepare(gate, ana):
        action = make(gate)
        return url_of(action), url_of(action, view), {"seal": action.seal} | fields

    return prepare


def on_escrow(make, view, **fields):
    def prepare(gate, ana):
        here = f"/admin/cases/execution/{make(Escrow(gate), ana)}"
        return f"{here}/change/", f"{here}/{view}/", fields

    return prepare


def on_token(view):
    def prepare(gate, ana):
        gate.token("agent", None)
        return TOKENS, f"{TOKENS}{Token.objects.get().id}/{view}/", {}

    return prepare


def on_page(page, path, **fields):
    def prepare(gate, ana):
        if "payee" in fields:
            Escrow(gate)
        login(gate, "auditor", name="aud")
        return page, path, fields

    return prepare


def refund(gate):
    return gate.feed(DuplicateCaseFactory())


def reversed_deploy(gate):
    with transitions.locked(action := quarantined(gate)) as stream:
        for state in (State.DONE, State.FAILED):
            dispatch.record_outcome(stream, action, dispatch.sealed_tool(record_of(action)), Outcome(state))
    return action


def agreed_by(escrow, ana):
    return ana.post(NEW_AGREEMENT, AGREEMENT).url.split("/")[-3]


BUTTONS = {
    "approve": on_action(refund, "approve", note=WORDS),
    "reject": on_action(refund, "reject", note=WORDS),
    "ask": on_action(refund, "ask", note=WORDS),
    "lower": on_action(refund, "lower", amount="5", note=WORDS),
    "edit": on_action(payable, "edit", input='{"account": "GB-1", "amount_minor": 1, "currency": "GBP"}', note=WORDS),
    "act": on_action(lambda gate: gate.feed(CaseFactory()), "act", tool="refund", amount="5", note=WORDS),
    "assign": on_action(refund, "assign", to="ana"),
    "resolve": on_action(quarantined, "resolve", outcome="done", evidence=WORDS),
    "acknowledge": on_action(reversed_deploy, "acknowledge"),
    "freeze": on_page("/admin/", "/admin/freeze/", frozen="yes", note=WORDS),
    "role": on_page("/admin/people/", "/admin/people/role/", name="aud", role="reviewer"),
    "token/new": on_page(TOKENS, f"{TOKENS}new/", role="host", name="shop"),
    "revoke": on_token("revoke"),
    "renew": on_token("renew"),
    "execution/new": on_page(NEW_AGREEMENT, NEW_AGREEMENT, **AGREEMENT),
    "fund": on_escrow(agreed_by, "fund", payment_method="pm_card"),
    "cancel": on_escrow(agreed_by, "cancel", confirmed="on"),
    "proof": on_escrow(
        lambda escrow, ana: escrow.funded(proof={}, rungs=["person"]).id, "proof", text=WORDS, confirmed="on"
    ),
    "dispute": on_escrow(lambda escrow, ana: escrow.failed().id, "dispute", reason=WORDS, confirmed="on"),
    "ruling": on_escrow(lambda escrow, ana: escrow.in_review().id, "ruling", amount="5", reason=WORDS),
}


@pytest.mark.parametrize("button", BUTTONS)
def test_no_button_counts_too_soon_and_nothing_typed_is_lost(gate, ana, button):
    gate.load(PAYABLES)
    page, path, fields = BUTTONS[button](gate, ana)
    with time_machine.travel(timezone.now(), tick=False) as clock:
        fields, before = fields | stamp_on(ana.get(page)), Event.objects.count()
        clock.shift(timedelta(milliseconds=400))
        answer = ana.post(path, fields, follow=True)
        assert Event.objects.count() == before
        assert "That press did not count" in text_of(answer)
        assert (WORDS in answer.content.decode()) >= (WORDS in fields.values())
        clock.shift(timedelta(seconds=1))
        ana.post(path, fields | stamp_on(answer))
    assert Event.objects.count() > before


def test_a_page_that_is_anothers_or_a_day_old_or_has_no_stamp_does_not_count(gate, ana, clock):
    action = gate.feed(CaseFactory())
    old = stamp_on(ana.get(url_of(action)))
    clock(hours=25)
    ana.force_login(ana.user)
    anothers = stamp_on(logged_in(gate, "reviewer").get(url_of(action)))
    clock(seconds=5)
    for stamp in (old, anothers, {presses.FIELD: ""}):
        answer = text_of(decide(ana, action, "reject", note=WORDS, **stamp))
        assert ("the page was out of date" in answer, WORDS in answer, fresh(action).state) == (True, True, "waiting")


def test_two_taps_store_one_agreement_and_a_changed_form_stores_another(gate, ana, clock):
    Escrow(gate)
    form = AGREEMENT | stamp_on(ana.get(NEW_AGREEMENT))
    clock(seconds=5)
    assert ana.post(NEW_AGREEMENT, form).url == ana.post(NEW_AGREEMENT, form).url
    assert Execution.objects.count() == 1
    ana.post(NEW_AGREEMENT, form | {"amount": "200"})
    assert Execution.objects.count() == 2


def test_two_taps_show_one_token_and_a_later_reload_neither_makes_nor_shows_one(gate, ana, clock):
    form = {"role": "host", "name": "shop"} | stamp_on(ana.get(TOKENS))
    clock(seconds=5)
    (secret,) = {re.search(r"cf_[\w-]+", ana.post(f"{TOKENS}new/", form).text)[0] for _ in range(2)}
    clock(minutes=2)
    reloaded = ana.post(f"{TOKENS}new/", form)
    assert (secret in reloaded.text, "no second one was made" in reloaded.text) == (False, True)
    assert (Token.objects.count(), tokens.authenticate(secret).name) == (1, "shop")
    assert secret.encode() not in bytes(KeyedRequest.objects.get().answer)


def test_two_taps_renew_once_hand_in_one_proof_and_propose_one_ruling(gate, ana):
    def twice(page, path, fields=dict):
        with time_machine.travel(timezone.now() - timedelta(seconds=5)):
            stamp = stamp_on(ana.get(page))
        assert [ana.post(path, fields() | stamp).status_code for _ in range(2)] == [302, 302]

    gate.token("agent", None)
    twice(TOKENS, f"{TOKENS}{Token.objects.get().id}/renew/")
    assert Run.objects.count() == 2
    here = f"/admin/cases/execution/{(escrow := Escrow(gate).funded(rungs=['person'])).id}"
    twice(
        f"{here}/change/", f"{here}/proof/", lambda: {"file": SimpleUploadedFile("report.pdf", PDF), "confirmed": "on"}
    )
    assert (escrow.work(), ana.get(f"{here}/file/").content) == ("manual_review", PDF)
    twice(f"{here}/change/", f"{here}/ruling/", lambda: {"amount": "40"})
    assert escrow.actions(tool="escrow_ruling", amount_minor=4000).count() == 1


def test_taps_that_arrive_together_store_one_agreement(live_gate):
    Escrow(live_gate)
    ana = logged_in(live_gate, "operator")
    with time_machine.travel(timezone.now() - timedelta(seconds=5)):
        stamps = [stamp_on(ana.get(NEW_AGREEMENT)) for _ in range(3)]
    answers = race(lambda _, stamp: ana.post(NEW_AGREEMENT, AGREEMENT | stamp).url, processes=3, rounds=stamps)
    assert [len(set(urls)) for urls in answers] == [1] * 3
    assert Execution.objects.count() == 3
