import json
from base64 import b64encode
from datetime import timedelta
from io import StringIO

import pytest
import time_machine
from django.core.management import CommandError, call_command
from django.utils import timezone
from standardwebhooks import Webhook

from cases.workflow import manual
from reviewapp.notifications import people, webhooks
from sealing.effects import permits, quarantine
from sealing.models import Job
from sealing.states import State
from tests.support.factories import DuplicateCaseFactory
from tests.support.gate import fresh, refused
from tests.support.resolutions import MAIL, SHIP, Shop

SIGNING = f"whsec_{b64encode(b'0123456789abcdef01234567').decode()}"
CHANNEL = '[notify.channels.support]\nsecret_url = "CHAT_URL"\n'
WEBHOOK = '[notify.webhooks.shop]\nsecret_url = "HOOK_URL"\nsecret = "HOOK_SECRET"\n'


@pytest.fixture(autouse=True)
def recipients(upstream, monkeypatch):
    upstream.answers = {"/chat/s3cret": (200, {}), "/hook/s3cret": (200, {})}
    monkeypatch.setenv("COUNTERFOIL_DEFAULT_CHAT_URL", f"{upstream.url.replace('http', 'json')}/chat/s3cret")
    monkeypatch.setenv("COUNTERFOIL_DEFAULT_HOOK_URL", f"{upstream.url}/hook/s3cret")
    monkeypatch.setenv("COUNTERFOIL_DEFAULT_HOOK_SECRET", SIGNING)


def work_later(gate, **span):
    with time_machine.travel(timezone.now() + timedelta(**span)):
        gate.work()


def held(gate, section):
    gate.load(f'extends = "general"\n{section}')
    action = gate.propose(gate.open_run(), "publish")
    gate.work()
    return action


def titles(upstream):
    return [message["title"] for message in upstream.posted()]


def owed():
    return Job.objects.filter(kind__startswith="notify.").count()


def test_people_get_a_link_and_nothing_personal(gate, upstream):
    gate.load(f'extends = "store"\n{CHANNEL}')
    action = gate.feed(DuplicateCaseFactory(case_id="ana@example.com"))
    assert upstream.requests == []  # nothing calls out of the transaction
    gate.work()
    (message,) = upstream.posted()
    assert message["title"] == "refund_duplicate of 100.00 USD is waiting for review"
    link = gate.api("host").get(f"/actions/{action.id}").json()["review_url"]
    assert message["message"].splitlines()[-1] == link
    assert not [word for word in ("ana@", "acct-1", "cus-1", "cracked", action.seal) if word in json.dumps(message)]

    for open_link in (gate.api("reviewer").client.get, gate.api("reviewer").client.head):
        open_link(link)
    assert fresh(action).state == "waiting"


def test_a_reminder_comes_once_before_expiry_and_only_for_what_still_waits(gate, upstream):
    forgotten = held(gate, CHANNEL + 'on = ["expiring"]')
    gate.reject(gate.propose(gate.open_run(), "send_email"))
    work_later(gate, hours=22)
    assert titles(upstream) == []
    for minutes in (10, 20):
        work_later(gate, hours=23, minutes=minutes)
    assert titles(upstream) == ["publish will soon expire unreviewed"]
    assert forgotten.id in upstream.posted()[0]["message"] and owed() == 0


def test_people_are_told_of_a_quarantine_and_of_a_reversal(gate, upstream):
    action, host = gate.approve(held(gate, CHANNEL)), gate.actor("host")
    permit = permits.permit_for(action, {}, host)
    permits.redeem(permit=permit, tool="publish", input={}, actor=host)
    work_later(gate, minutes=16)
    quarantine.resolve(action=action, outcome=State.FAILED, evidence={"seen": False}, actor=gate.actor("operator"))
    permits.report(action=action, permit=permit, outcome=State.DONE, evidence="It is live.", actor=host)
    gate.work()
    assert titles(upstream)[1:] == ["Nobody knows whether publish happened", "The outcome of publish has changed"]


def test_the_host_gets_a_signed_webhook_for_each_change_of_state(gate, upstream):
    gate.load(f'extends = "store"\n{WEBHOOK}')
    action = gate.approve(gate.feed(DuplicateCaseFactory()))
    gate.work()
    events = [
        Webhook(SIGNING).verify(json.dumps(it.body, separators=(",", ":")), dict(it.headers))
        for it in upstream.requests
    ]
    events.sort(key=lambda event: event["timestamp"])
    states = ["waiting", "permitted", "dispatching", "done"]
    assert [event["type"] for event in events] == [f"action.{state}" for state in states]
    assert [event["data"]["previous"] for event in events] == [None, *states[:-1]]
    assert {event["data"]["id"] for event in events} == {action.id}
    assert len({it.headers["webhook-id"] for it in upstream.requests}) == 4


def test_a_webhook_can_be_kept_to_some_agents(gate, upstream):
    held(gate, WEBHOOK + 'agents = ["another"]')
    assert upstream.requests == []
    held(gate, WEBHOOK + 'agents = ["default-host"]')
    assert len(upstream.requests) == 1


@pytest.mark.parametrize("failure", [(500, {}), (302, {}, {"Location": "/chat/s3cret"}), lambda handler: None])
def test_a_webhook_is_retried_from_the_database_with_the_same_id_and_body(gate, upstream, caplog, failure):
    upstream.answers["/hook/s3cret"] = failure
    held(gate, WEBHOOK)
    assert (len(upstream.requests), owed()) == (1, 1)
    upstream.answers["/hook/s3cret"] = (204, b"")
    work_later(gate, minutes=10)
    first, second = upstream.requests
    assert (first.headers["webhook-id"], first.body, owed()) == (second.headers["webhook-id"], second.body, 0)
    assert int(second.headers["webhook-timestamp"]) >= int(first.headers["webhook-timestamp"]) + 600
    assert "could not tell shop" in caplog.text and "s3cret" not in caplog.text


def test_retry_after_is_heeded_and_retries_end_when_the_policy_says_or_at_410(gate, upstream, caplog):
    upstream.answers["/hook/s3cret"] = (429, {}, {"Retry-After": 7200})
    held(gate, f'[notify]\nretry_for = "3h"\n{WEBHOOK}')
    work_later(gate, minutes=119)
    assert len(upstream.requests) == 1
    work_later(gate, minutes=125)
    assert (len(upstream.requests), owed()) == (2, 0) and "gave up" in caplog.text
    upstream.answers["/hook/s3cret"] = (410, {})
    held(gate, WEBHOOK)
    assert (len(upstream.requests), owed()) == (3, 0)


def test_a_channel_that_is_down_is_tried_again_and_its_url_is_never_logged(gate, upstream, caplog):
    upstream.answers["/chat/s3cret"] = (500, {})
    held(gate, CHANNEL)
    upstream.answers["/chat/s3cret"] = (200, {})
    work_later(gate, minutes=10)
    assert titles(upstream) == ["publish is waiting for review"] * 2
    assert "could not tell support" in caplog.text and "s3cret" not in caplog.text


def test_without_the_section_the_listeners_make_no_query(gate, django_assert_num_queries):
    action = held(gate, "")
    with django_assert_num_queries(0):
        people.follow_action(None, action, None)
        people.follow_reversal(action)
        webhooks.follow_move(None, action, None)


def test_a_mistake_or_a_credential_in_the_section_does_not_load(gate):
    for section in [
        '[notify.channels.support]\nsecret_url = "slack://a/b/c"',
        CHANNEL + 'on = ["waitng"]',
        WEBHOOK + 'url = "https://shop.example/hook"',
        '[notify.webhooks.shop]\nsecret = "KEY"\nurl = "https://shop.example/hook?key=abc"',
        '[notify.webhooks.shop]\nurl = "https://shop.example/hook"',
    ]:
        with refused("invalid_policy"):
            gate.load(section)


def test_a_trial_names_what_is_set_up_wrongly(gate, upstream, monkeypatch):
    gate.load(CHANNEL + WEBHOOK)
    call_command("try_notifications", stdout=StringIO())
    assert len(upstream.requests) == 2
    monkeypatch.setenv("COUNTERFOIL_DEFAULT_CHAT_URL", "s3cret")
    monkeypatch.setenv("COUNTERFOIL_DEFAULT_HOOK_SECRET", "whsec_")
    with pytest.raises(CommandError, match=r"channels\.support, webhooks\.shop"):
        call_command("try_notifications", stdout=(said := StringIO()))
    assert "CHAT_URL is not an apprise URL" in said.getvalue() and "HOOK_SECRET is not whsec_" in said.getvalue()


def test_a_resolution_pages_once_for_review_and_once_when_it_stops(gate, upstream):
    answers, shop = upstream.answers, Shop(gate, upstream)
    upstream.answers |= answers
    shop.load(CHANNEL + WEBHOOK)
    resolution = shop.settled(shop.ticket().propose(SHIP, MAIL))
    shop.perform(shop.approve(resolution), 0, "failed")
    gate.work()
    assert [body["title"] for body in upstream.posted() if "title" in body] == [
        "ship, then mail is waiting for review",
        "ship, then mail has stopped, and a person must finish or close it",
    ]
    hooks = [body for body in upstream.posted() if "data" in body]
    told = {hook["type"] for hook in hooks if hook["data"]["id"] == resolution["id"]}
    assert told == {"resolution.waiting", "resolution.running", "resolution.stopped"}
    assert {hook["data"]["ref"] for hook in hooks} == {"T-7"}


def test_what_waits_only_for_its_customer_pages_nobody(gate, upstream):
    held(gate, f"tools.publish = {{ alone = true, confirm = true }}\n{CHANNEL}")
    work_later(gate, hours=23, minutes=30)
    assert titles(upstream) == []


def test_the_host_hears_once_what_a_reviewer_asks_it_for(gate, upstream):
    gate.load(f'extends = "store"\n{WEBHOOK}')
    review = gate.feed(DuplicateCaseFactory(refund_destination=None))
    asking = {"facts": ["refund_destination"], "note": "The IBAN.", "actor": gate.actor("reviewer")}
    manual.ask_the_host(action=review, seal=review.seal, **asking)
    gate.work()
    (data,) = (event["data"] for event in upstream.posted() if event["type"] == "question.asked")
    assert (data["case_id"], data["facts"], data["note"]) == ("c-1", ["refund_destination"], "The IBAN.")
