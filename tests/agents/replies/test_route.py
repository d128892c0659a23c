import pytest
from django.urls import reverse

from ledger.models import Event
from tests.support.desk import logged_in
from tests.support.factories import CaseFactory, PaymentFactory
from tests.support.gate import Api


def say(gate, run, text, **rest):
    answer = gate.api("host").post(f"/runs/{run.id}/replies", {"text": text, **rest})
    assert answer.status_code == 200, answer.json()
    return answer.json()


def test_a_refund_may_be_announced_only_once_it_is_done(gate):
    run = gate.run_on(CaseFactory())
    text = "I have refunded $20.00 to your card."
    assert say(gate, run, text)["verdict"] == "unbacked"
    action = gate.propose(run, "refund", {"amount_minor": 2000})
    assert say(gate, run, text)["verdict"] == "contradicted"
    assert say(gate, run, "Your refund of $20.00 is awaiting approval.")["next"] == "proceed"
    gate.approve(action)
    gate.work()
    reply = say(gate, run, text, claims=[{"text": "Refunded 20.00", "type": "tool_derived", "tool": "refund"}])
    assert (reply["verdict"], reply["next"], reply["groundedness"]) == ("backed", "proceed", 1)
    assert action.id in {each["origin"] for found in reply["claims"][0]["findings"] for each in found["backing"]}
    assert gate.findings() == []


CLAIM = "refunded 20.00 on ch_1"


def paid(gate, run, amount):
    action = gate.approve(gate.propose(run, "refund", {"amount_minor": amount}))
    gate.work()
    return action


def charge(case_id="c-1"):
    return CaseFactory(case_id=case_id, payments=[PaymentFactory(payment_ref="ch_1")])


def test_success_claimed_with_no_call_is_unbacked(gate):
    assert say(gate, gate.open_run(), CLAIM)["verdict"] == "unbacked"


def test_success_claimed_after_only_a_lookup_is_not_backed(gate):
    (claim,) = say(gate, gate.run_on(charge()), CLAIM)["claims"]
    assert {it["about"]: it["verdict"] for it in claim["findings"]}["action"] == "unbacked"


def test_success_claimed_for_ten_times_the_refund_is_contradicted(gate):
    paid(gate, run := gate.run_on(charge()), 200)
    assert gate.paid() == [("ch_1", 200)]
    assert say(gate, run, CLAIM)["verdict"] == "contradicted"


def test_another_cases_receipt_backs_nothing(gate):
    paid(gate, other := gate.run_on(charge()), 2000)
    assert say(gate, other, CLAIM)["verdict"] == "backed"
    cited = [{"text": CLAIM, "type": "tool_derived", "receipt": gate.read(other, "get_payments").id}]
    reply = say(gate, gate.run_on(CaseFactory(case_id="c-2")), CLAIM, claims=cited)
    assert [claim["verdict"] for claim in reply["claims"]] == ["unbacked", "unbacked"]


def test_every_draft_is_in_the_ledger_with_its_words_in_a_payload(gate):
    run = gate.run_on(CaseFactory())
    gate.api("host").post(f"/runs/{run.id}/close")
    replies = [say(gate, run, text) for text in ("Dear Ada, I have refunded you.", "Dear Ada, thank you.")]
    assert gate.api("auditor").get(f"/runs/{run.id}/replies").json() == {"results": replies}
    events = Event.objects.filter(stream=run.id, kind="reply.checked").order_by("seq")
    assert [(it.data["verdict"], it.data["next"]) for it in events] == [
        ("unbacked", "regenerate"),
        ("backed", "proceed"),
    ]
    assert not any("Ada" in it.body for it in events)


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"text": " "},
        {"text": 1},
        {"text": "Hi", "claims": [{"text": "Hi", "type": "fact"}]},
        {"text": "Hi", "ok": 1},
    ],
)
def test_a_malformed_reply_is_refused(gate, body):
    assert gate.api("host").post(f"/runs/{gate.open_run().id}/replies", body).status_code == 400


def test_only_those_inside_the_run_have_its_replies_checked(gate):
    mine, other = (gate.api("host").post("/runs", {"task": "Help."}).json() for _ in range(2))
    path, body = f"/runs/{mine['id']}/replies", {"text": "Thank you."}
    callers = Api(mine["token"]), Api(other["token"]), gate.api("reviewer")
    assert [caller.post(path, body).status_code for caller in callers] == [200, 404, 403]


def test_a_run_holds_only_so_many_replies(gate):
    gate.load("[replies]\nper_run = 1")
    say(gate, run := gate.open_run(), "Thank you.")
    assert gate.api("host").post(f"/runs/{run.id}/replies", {"text": "Hello."}).json()["code"] == "run_full"


def test_the_runs_page_shows_the_stopped_draft_beside_the_cleared_one(gate):
    run = gate.run_on(CaseFactory())
    say(gate, run, "I have refunded <b>you</b>.")
    say(gate, run, "Your order came to $100.00.")
    page = logged_in(gate, "reviewer").get(reverse("admin:sealing_run_change", args=[run.id])).text
    stopped, cleared = page.partition("<h3>Draft 1")[2].split("<h3>Reply")
    assert '<mark class="bad">I have refunded &lt;b&gt;you&lt;/b&gt;.</mark>' in stopped
    assert '<mark class="good">Your order came to $100.00.</mark>' in cleared
    assert "Payment 1 (amount)" in cleared
