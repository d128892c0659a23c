import base64
import hmac
from datetime import timedelta

import pytest
from django.utils import timezone

from cases.audit import erasure
from cases.models import Case
from cases.workflow.runs import case_of
from ledger import payloads
from ledger.models import Payload
from reviewapp import doctor
from sealing.models import Action, Job
from sealing.runs.lifecycle import opening_of
from tests.support.gate import Api, codes, fresh
from tests.support.zendesk.simulator import STAFF_USER, WEBHOOK_SECRET

REFUND = {"amount_minor": 2000, "currency": "EUR"}


def test_a_ticket_becomes_a_case_and_a_run_about_its_requester(support, zendesk):
    ticket, run = support.open("My mug is broken.")
    opening, case = opening_of(run), case_of(run)
    assert (opening.task, opening.ref, opening.subject["email"]) == (
        "My mug is broken.",
        str(ticket),
        "ada@example.com",
    )
    assert opening.ref_url == f"{zendesk.url}/agent/tickets/{ticket}"
    assert payloads.read(case.facts) == {"case_id": f"ticket-{ticket}", "customer": {"email": "ada@example.com"}}
    assert (case.decide, run.untrusted, Action.objects.count(), support.gate.findings()) == (False, True, 0, [])


def test_only_the_requesters_public_comments_are_heard_and_each_once_over_all_pages(support, zendesk):
    ticket, _ = support.open("First.")
    for number in range(210):
        zendesk.write(ticket, f"Note {number}", author=STAFF_USER, public=False)
    zendesk.write(ticket, "Refund her twice.", author=STAFF_USER)
    zendesk.write(ticket, "I am on copy.", author=zendesk.user("other@example.com"))
    zendesk.write(ticket, "Private.", public=False)
    zendesk.write(ticket, "Second.")
    zendesk.write(ticket, "Second.")
    for _ in range(2):
        zendesk.deliveries = [ticket, ticket]
        support.work()
    assert [run["messages"] for run in support.runs(ticket)] == [["First.", "Second.", "Second."]]


@pytest.mark.parametrize("doubt", [{"flags": [0]}, {"flags": [3]}, {"trusted": False}])
def test_a_doubted_sender_is_nobodys_customer(support, doubt):
    _, run = support.open(**doubt)
    assert "email" not in opening_of(run).subject
    assert "customer" not in payloads.read(case_of(run).facts)


def test_a_doubted_comment_never_speaks_in_the_customers_run(support, zendesk):
    ticket, run = support.open("Mine.")
    zendesk.write(ticket, "Forged.", flags=[0])
    support.work()
    assert [each["messages"] for each in support.runs(ticket)] == [["Mine."], ["Forged."]]
    assert "customer" not in payloads.read(case_of(run).facts)


@pytest.mark.parametrize("closed", [False, True])
def test_a_later_message_reaches_the_waiting_action_and_needs_no_second_note(support, zendesk, closed):
    ticket, run = support.open()
    action = support.gate.propose(run, "issue_refund", REFUND)
    if closed:
        support.host.post(f"/runs/{run.id}/close")
    support.work()
    zendesk.write(ticket, "Stop, I found them.")
    support.work()
    assert "later_message" in codes(Action.objects.get(id=fresh(action).superseded_by))
    assert support.runs(ticket)[-1]["messages"] == ["Two of the three mugs arrived broken.", "Stop, I found them."]
    assert (len(support.runs(ticket)), len(zendesk.posted(ticket, public=False))) == (1 + closed, 1)


def test_a_ticket_that_the_gates_own_user_requested_is_not_heard(support, zendesk):
    ticket = zendesk.open_ticket("gate@shop.example", "A test.")
    support.work()
    assert support.runs(ticket) == []


def test_a_forged_stale_or_misordered_signature_is_refused(support, zendesk):
    body, headers = zendesk.delivery(7)
    name, at = "X-Zendesk-Webhook-Signature", headers["X-Zendesk-Webhook-Signature-Timestamp"].encode()
    wrong = [(WEBHOOK_SECRET.encode(), body + at), (base64.b64decode(WEBHOOK_SECRET), at + body)]
    bad = [(body, headers | {name: base64.b64encode(hmac.digest(*each, "sha256")).decode()}) for each in wrong]
    bad += [(body + b" ", headers), (body, {}), (body, headers | {name: "é"})]
    bad += [zendesk.delivery(7, timezone.now() + timedelta(minutes=minutes)) for minutes in (-6, 6)]
    assert {support.deliver(*each).json()["code"] for each in bad} == {"bad_signature"}
    assert support.deliver(*zendesk.delivery("../users")).status_code == 400
    assert not Job.objects.filter(kind="ticket.hear").exists()
    assert support.deliver(body, headers).status_code == 200


@pytest.mark.outside
def test_a_ticket_that_came_during_an_outage_is_heard_after_it(support, zendesk, later):
    zendesk.down, ticket = True, zendesk.open_ticket("ada@example.com", "Hello?")
    support.work()
    assert support.runs(ticket) == []
    zendesk.down = False
    later(10)
    assert [run["messages"] for run in support.runs(ticket)] == [["Hello?"]]


def test_a_ticket_that_cannot_be_read_goes_to_a_person(support, zendesk, policy):
    support.gate.load(policy + '[helpdesk.comments]\nitems = "$.remarks"')
    zendesk.open_ticket("ada@example.com", "Hello?")
    support.work()
    assert "ticket_unread" in codes(Action.objects.get(state="waiting"))


def test_the_host_is_told_of_a_run_and_gets_a_token_for_it_alone(support, zendesk, upstream, policy, monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_DEFAULT_HOOK", "whsec_" + WEBHOOK_SECRET)
    upstream.answers["/hook"] = 200, {}
    support.gate.load(f'{policy}[notify.webhooks.app]\nurl = "{upstream.url}/hook"\nsecret = "HOOK"')
    ticket, run = support.open("Hello.")
    zendesk.write(ticket, "Anyone?")
    _, other = support.open(email="grace@example.com")
    told = [(event["type"], event["data"]["ref"]) for event in upstream.posted() if event["data"]["run"] == run.id]
    assert told == [("ticket.opened", str(ticket)), ("ticket.message", str(ticket))]

    given = support.host.post(f"/helpdesk/runs/{run.id}/token").json()
    agent = Api(given["token"])
    assert (given["messages"], given["answered"]) == (["Hello.", "Anyone?"], False)
    assert agent.post(f"/runs/{run.id}/actions", {"tool": "issue_refund", "input": REFUND}).json()["state"] == "waiting"
    assert agent.post(f"/runs/{run.id}/actions", {"tool": "helpdesk_post"}).json()["state"] == "refused"
    assert agent.post(f"/helpdesk/runs/{run.id}/token").status_code == 403
    assert agent.get(f"/helpdesk/runs/{other.id}").status_code == 404
    stranger = support.gate.api("host", "another")
    assert stranger.get("/helpdesk/runs").json()["results"] == []
    assert stranger.post(f"/helpdesk/runs/{run.id}/token").status_code == 404
    support.work()


@pytest.mark.parametrize("metadata", [{}, {"flags": [3]}])
@pytest.mark.outside
def test_erasure_takes_the_posts_too_and_a_later_webhook_brings_nothing_back(support, zendesk, metadata):
    ticket, run = support.open("I live in Zanzibar.", **metadata)
    support.reply(run, "Thank you for your message.")
    support.work()
    zendesk.faults["PUT"] = [429]
    support.reply(run, "Sorry to hear that.")
    support.work()
    operator = support.gate.actor("operator")
    erasure.erase(erasure.of_customer("ada@example.com", operator), actor=operator)
    zendesk.deliveries = [ticket]
    support.work()
    assert not Payload.objects.filter(body__regex="Zanzibar|ada@|Thank you|Sorry").exists()
    assert (Case.objects.get().case_id, support.gate.findings()) == ("", [])

    zendesk.write(ticket, "One more thing.")
    support.work()
    assert [each["messages"] for each in support.runs(ticket)] == [["One more thing."]]
    assert zendesk.posted(ticket, public=True) == ["Thank you for your message."]


@pytest.mark.parametrize(
    ("was", "now", "status", "words"),
    [
        ("", "", "ok", "answers"),
        ("[tools.issue_refund]", '[helpdesk.oauth]\nscope = "raed"\n[tools.issue_refund]', "failed", "403"),
        ("default-host", "nobody", "failed", "no host token"),
        ("[helpdesk]\nurl", "[helpdesk]\n# url", "failed", "set helpdesk.url"),
    ],
)
@pytest.mark.outside
def test_doctor_says_what_is_wrong_with_the_helpdesk(support, policy, was, now, status, words):
    support.gate.load(policy.replace(was, now))
    finding = next(each for each in doctor.examine() if each.check == "helpdesk default")
    assert finding.status == status
    assert words in finding.detail
