import re
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone
from django_otp import DEVICE_ID_SESSION_KEY
from django_otp.plugins.otp_totp.models import TOTPDevice

from sealing.actions import transitions
from sealing.actions.records import record_of
from sealing.effects import dispatch
from sealing.states import State
from sealing.tools import Outcome
from sealing.workspaces import roles
from tests.support.desk import PAYABLES, decide, logged_in, login, payable, quarantined, successor, text_of, url_of
from tests.support.factories import CaseFactory, DuplicateCaseFactory, PaymentFactory, ago
from tests.support.gate import fresh


@pytest.fixture
def refund(gate):
    return gate.feed(DuplicateCaseFactory())


def review(gate, rules):
    gate.load(f'extends = "store"\n[review]\n{rules}')


def test_approving_twice_pays_once_and_looking_pays_nothing(gate, ana, refund):
    assert [ana.get(url_of(refund, view)).status_code for view in ("change", "approve")] == [200, 302]
    assert fresh(refund).state == "waiting"
    assert [decide(ana, refund, "approve").status_code for _ in range(2)] == [302, 302]
    assert gate.paid() == []
    gate.work()
    assert gate.paid() == [("second-c-1", 10_000)]
    assert "Approved by ana" in text_of(ana.get(url_of(refund)))
    assert gate.findings() == []


def test_a_form_with_another_seal_decides_nothing(ana, refund):
    answer = decide(ana, refund, "approve", seal="0" * 64)
    assert (answer.status_code, fresh(refund).state) == (409, "waiting")
    assert "That is not this action's seal" in text_of(answer)
    assert f'name="seal" value="{refund.seal}"' in answer.text


def test_a_form_that_was_left_open_until_expiry_says_so(gate, refund):
    with time_machine.travel(timezone.now() + timedelta(hours=25)):
        answer = decide(logged_in(gate, "reviewer"), refund, "approve")
    assert (answer.status_code, fresh(refund).state) == (409, "expired")
    assert "This no longer waits for a decision, so your approval was not recorded." in text_of(answer)


@pytest.mark.parametrize(("view", "state"), [("reject", "rejected"), ("ask", "void")])
def test_declining_needs_a_reason_and_the_agent_receives_it(gate, ana, refund, view, state):
    assert decide(ana, refund, view, note="  ").status_code == 400
    decide(ana, refund, view, note="Two parcels.\r\nSee the ticket.")
    seen = gate.api("host").get(f"/actions/{refund.id}").json()
    assert (seen["state"], seen["note"]) == (state, "Two parcels.\nSee the ticket.")


def test_a_lowered_amount_is_a_new_action_for_someone_else(gate, ana, ben, refund):
    answer, lowered = decide(ana, refund, "lower", amount=" 40,5 "), successor(refund)
    assert answer.url == url_of(lowered)
    assert b">Approve</button>" not in ana.get(url_of(lowered)).content
    assert decide(ana, lowered, "approve").status_code == 403
    decide(ben, lowered, "approve")
    gate.work()
    assert gate.paid() == [("second-c-1", 4050)]


def test_an_amount_that_could_be_misread_is_sent_back_with_the_cause(ana, refund):
    for typed, cause in [
        ("1.000", "for thousands or for decimals?"),
        ("€40", "Leave out the €"),
        ("0", "above zero"),
        ("100", "less than 100.00 USD"),
    ]:
        answer = decide(ana, refund, "lower", amount=typed, note="Keep my words.")
        assert (answer.status_code, fresh(refund).state) == (400, "waiting")
        assert cause in text_of(answer)
        assert "Keep my words." in text_of(answer)


def test_yen_are_typed_as_yen(gate, ana):
    decide(ana, refund := gate.feed(DuplicateCaseFactory(currency="JPY")), "lower", amount="500")
    assert "Refund ¥500 of payment" in text_of(ana.get(url_of(successor(refund))))


def test_a_team_of_one_may_approve_its_own_lowering_but_not_its_own_refund(gate, ana, refund):
    review(gate, "self_lowering = true")
    decide(ana, refund, "lower", amount="40")
    assert decide(ana, successor(refund), "approve").status_code == 302
    decide(ana, escalation := gate.feed(CaseFactory(case_id="c-2")), "act", tool="refund", amount="30")
    decide(ana, made_up := successor(escalation), "lower", amount="20")
    assert decide(ana, successor(made_up), "approve").status_code == 403


def test_an_escalation_becomes_a_refund_only_if_the_checks_allow_it(gate, ana, ben):
    escalation = gate.feed(CaseFactory())
    assert "Give the amount" in text_of(decide(ana, escalation, "act", tool="refund"))
    assert decide(ana, escalation, "act", tool="pay_external_account").status_code == 400
    assert "above what the payment has left" in text_of(decide(ana, escalation, "act", tool="refund", amount="101"))
    decide(ana, escalation, "act", tool="refund", amount="25.00")
    decide(ben, successor(escalation), "approve")
    gate.work()
    assert gate.paid() == [("pay-c-1", 2500)]


def test_where_times_are_tied_a_reviewer_picks_the_payment(gate, ana):
    at = ago(hours=1)
    tied = gate.feed(
        DuplicateCaseFactory(payments=[PaymentFactory(payment_ref=ref, received_at=at) for ref in ("a", "b")])
    )
    decide(ana, tied, "act", tool="refund", amount="100", payment="1")
    assert record_of(successor(tied)).input["payment_ref"] == "b"


def test_closing_an_escalation_takes_a_note_and_pays_nothing(gate, ana):
    escalation = gate.feed(CaseFactory())
    assert decide(ana, escalation, "approve").status_code == 400
    decide(ana, escalation, "approve", note="Sent a new lid.")
    gate.work()
    assert (fresh(escalation).state, gate.paid()) == ("done", [])


def test_any_tools_input_can_be_corrected(gate, ana):
    gate.load(PAYABLES)
    action = payable(gate, "XX-9")
    assert decide(ana, action, "edit", input="[").status_code == 400
    decide(ana, action, "edit", input='{"account": "GB-1", "amount_minor": 5000, "currency": "GBP"}')
    assert record_of(successor(action)).input["account"] == "GB-1"


def test_above_the_threshold_it_takes_two_different_people(gate, ana, ben):
    review(gate, "two_people_above = { USD = 9999 }")
    decide(ana, refund := gate.feed(DuplicateCaseFactory()), "approve")
    assert (decide(ana, refund, "approve").status_code, fresh(refund).state) == (302, "waiting")
    assert "Two different people must approve this. ana has." in text_of(ben.get(url_of(refund)))
    decide(ben, refund, "approve")
    assert fresh(refund).state == "permitted"


def test_a_reviewer_is_told_of_their_limit_and_held_to_it(gate, ana, ben):
    for number, limit in enumerate(["up_to = { USD = 9999 }", "up_to = { EUR = 99999 }", 'tools = ["refund"]']):
        refund = gate.feed(DuplicateCaseFactory(case_id=f"c-{number}"))
        review(gate, f"limits.ana = {{ {limit} }}")
        assert "you approve" in text_of(ana.get(url_of(refund))), limit
        assert [decide(who, refund, "approve").status_code for who in (ana, ben)] == [403, 302], limit


def test_where_a_second_factor_is_demanded_only_a_login_that_gave_one_approves(gate, ana, refund):
    review(gate, "second_factor = true")
    answer = gate.api("reviewer", "ana").post(f"/actions/{refund.id}/approve", {"seal": refund.seal})
    assert answer.json()["code"] == "second_factor_required"
    assert decide(ana, refund, "approve").url.startswith("/admin/second-factor/")
    session = ana.session
    session[DEVICE_ID_SESSION_KEY] = TOTPDevice.objects.create(user=ana.user).persistent_id
    session.save()
    decide(ana, refund, "approve")
    assert fresh(refund).state == "permitted"


def test_a_superuser_cannot_approve_what_they_proposed(gate):
    action = gate.propose(gate.run_on(CaseFactory()), "refund", {"amount_minor": 100})
    host = logged_in(gate, name="default-host")
    host.user.is_superuser = True
    host.user.save()
    assert "Nobody approves what they proposed" in text_of(decide(host, action, "approve"))
    assert fresh(action).state == "waiting"


def test_the_next_keeps_to_the_filter_and_passes_over_anothers_work(gate, ana, ben):
    first, manual, bens, last = (
        gate.feed(make(case_id=f"c-{n}"))
        for n, make in enumerate([DuplicateCaseFactory, CaseFactory, *[DuplicateCaseFactory] * 2])
    )
    decide(ana, bens, "assign", to="ben")
    assert decide(ana, first, "approve", "?show=waiting", next="").url == f"{url_of(last)}?show=waiting"
    assert decide(ana, last, "approve", next="").url == url_of(manual)
    assert decide(ana, manual, "reject", note="No.", next="").url == "/admin/sealing/action/"


def test_someone_with_only_a_run_assigned_sees_and_decides_that_run_alone(gate, refund):
    other, guest = gate.feed(DuplicateCaseFactory(case_id="c-2")), logged_in(gate, name="guest")
    roles.assign(run=refund.run, user=guest.user, actor=gate.actor("operator"))
    assert all("c-2" not in text_of(guest.get(path)) for path in ("/admin/sealing/action/", url_of(refund)))
    assert [guest.get(path).status_code for path in ("/admin/", "/admin/policy/", url_of(other))] == [200, 403, 404]
    assert [decide(guest, action, "approve").status_code for action in (other, refund)] == [404, 302]


def test_a_run_is_assigned_in_admin_only_to_a_reviewer(gate, ana, refund):
    login(gate, "auditor", name="aud")
    assert decide(ana, refund, "assign", to="aud").status_code == 400
    assert not refund.run.grants.exists()


def test_an_operator_attests_with_evidence_and_a_reversal_stays_until_it_is_seen(gate, ana):
    gate.load(PAYABLES)
    action, operator = quarantined(gate), logged_in(gate, "operator")
    assert url_of(action).encode() in operator.get("/admin/quarantine/").content
    assert decide(operator, action, "resolve", outcome="done").status_code == 400
    decide(operator, action, "resolve", outcome="done", evidence="Build 41 is live.")
    with transitions.locked(action) as stream:
        assert (action.state, action.why) == ("done", "attested")
        dispatch.record_outcome(stream, action, dispatch.sealed_tool(record_of(action)), Outcome(State.FAILED))
    assert "1 Reversed" in text_of(ana.get("/admin/"))
    decide(ana, action, "acknowledge")
    assert "0 Reversed" in text_of(ana.get("/admin/"))


def test_the_freeze_switch_holds_an_approved_refund_until_it_is_lifted(gate, refund):
    operator = logged_in(gate, "operator")
    operator.post("/admin/freeze/", {"frozen": "yes"})
    gate.approve(refund)
    gate.work()
    assert gate.paid() == []
    operator.post("/admin/freeze/", {"frozen": "no"})
    gate.work()
    assert len(gate.paid()) == 1


def test_a_press_on_a_page_that_was_amended_meanwhile_leads_to_the_new_one_with_what_was_typed(ana, ben, refund):
    decide(ben, refund, "lower", amount="40")
    answer = decide(ana, refund, "reject", note="Keep my words.")
    assert (answer.url, successor(refund).state) == (url_of(successor(refund)), "waiting")
    text = text_of(ana.get(answer.url))
    assert re.search("ben amended this on .* UTC, so your rejection was not recorded", text)
    assert "Keep my words." in text
    assert "Keep my words." not in text_of(ana.get(answer.url))
