import html
import json
import re

import pytest
from django.test import Client

from sealing.actions import resolutions
from sealing.checks.values import Proposal
from sealing.models import Passkey
from tests.support.desk import PASSWORD, decide, logged_in, login, text_of, url_of
from tests.support.factories import DuplicateCaseFactory
from tests.support.gate import fresh
from tests.support.orders import SHOP, run_on, units
from tests.support.passkeys import Device

PAGE, LOGIN = "/admin/passkeys/", "/admin/login/passkey/"


def asked_on(response):
    return json.loads(html.unescape(re.search('data-passkey="([^"]+)"', response.text)[1]))


def add(client, device, label="Laptop"):
    made = device.create(asked_on(client.get(PAGE))["options"])
    return client.post(PAGE, {"label": label, "passkey": json.dumps(made)})


def log_in(device, client=None, page="/admin/login/", **query):
    client = client or Client()
    answer = device.answer(asked_on(client.get(page, follow=True)))
    return client, client.post(LOGIN, {"passkey": json.dumps(answer)}, query_params=query)


@pytest.fixture
def ana(gate):
    client = logged_in(gate, "reviewer", name="ana")
    client.device = Device()
    assert add(client, client.device).status_code == 302
    return client


def test_a_second_passkey_is_added_only_once_the_first_has_confirmed_it(ana):
    page = add(ana, phone := Device(), "<b>Phone</b>")
    for device, count in ((phone, 1), (ana.device, 2)):
        assert "confirm it with one that you had before" in text_of(page)
        answer = json.dumps(device.answer(asked_on(page)))
        page = ana.post(PAGE, {"label": "<b>Phone</b>", "endorse": "", "passkey": answer}, follow=True)
        assert Passkey.objects.count() == count
    assert "&lt;b&gt;Phone" in page.text and "<b>Phone" not in page.text


@pytest.mark.parametrize("answer", ["", "{", "[]", '{"id": 1}'])
def test_an_answer_that_is_missing_or_unreadable_gets_a_sentence_and_keeps_the_name(ana, answer):
    page = ana.post(PAGE, {"label": "Old phone", "passkey": answer})
    assert (page.status_code, "Try again" in page.text, "Old phone" in page.text) == (400, True, True)
    assert "could not be read" in Client().post(LOGIN, {"passkey": answer}).text


def test_a_passkey_logs_in_with_passwords_off_and_is_a_second_factor(gate, ana, settings):
    settings.COUNTERFOIL_PASSWORDS = False
    gate.load('extends = "store"\nreview.second_factor = true')
    client, answer = log_in(ana.device, next="/admin/policy/")
    assert (answer.url, client.get("/admin/policy/").status_code) == ("/admin/policy/", 200)
    assert log_in(ana.device, next="https://elsewhere.example/")[1].url == "/admin/"
    assert log_in(Device())[1].status_code == 403


def test_with_a_provider_and_no_passwords_a_passkey_is_no_way_round_the_provider(ana, settings):
    client, _ = log_in(ana.device)
    answer = json.dumps(ana.device.answer(asked_on(Client().get("/admin/login/"))))
    settings.COUNTERFOIL_PASSWORDS, settings.COUNTERFOIL_OIDC_ISSUER = False, "https://id.example"
    assert (client.get("/admin/").status_code, Client().post(LOGIN, {"passkey": answer}).status_code) == (302, 403)


def test_a_password_alone_cannot_put_an_app_in_the_place_of_a_passkey(gate, ana):
    gate.load('extends = "store"\nreview.second_factor = true')
    (client := Client()).post("/admin/login/", {"username": "ana", "password": PASSWORD})
    page = client.get("/admin/", follow=True)
    assert "Your passkey is your second factor" in page.text and "QR" not in page.text
    log_in(ana.device, client, "/admin/")
    assert client.get("/admin/").status_code == 200


def test_removing_a_passkey_ends_its_logins_and_no_other(ana):
    thief, _ = log_in(ana.device)
    page = ana.post(f"{PAGE}remove/", {"id": Passkey.objects.get().id}, follow=True)
    assert "Ask an operator to reset your passkeys" in text_of(page)
    assert [client.get("/admin/").status_code for client in (ana, thief)] == [200, 302]


def test_an_operator_or_the_command_line_resets_a_colleagues_passkeys(gate, ana, command):
    olga, reset = logged_in(gate, "operator"), {"person": ana.user.pk}
    assert logged_in(gate, "reviewer").post(f"{PAGE}reset/", reset).status_code == 403
    assert "ana, 1 passkey" in text_of(olga.get(PAGE))
    olga.post(f"{PAGE}reset/", reset)
    assert ana.get("/admin/").status_code == 302
    ana.force_login(ana.user)
    add(ana, Device())
    assert "ana has no passkey now" in command("reset_passkeys", "ana")
    assert [bool(key.removed_at) for key in Passkey.objects.all()] == [True, True]


def test_an_approval_that_needs_a_passkey_says_so_keeps_the_note_and_pays_once_signed(gate, ana):
    gate.load('extends = "store"\nreview.passkey_above = { USD = 0 }')
    action = gate.feed(DuplicateCaseFactory())
    assert "you have none. Add a passkey" in text_of(logged_in(gate, "reviewer").get(url_of(action)))
    page = decide(ana, action, "approve", note="Checked with the bank.")
    assert (page.status_code, fresh(action).state) == (403, "waiting")
    assert "must be signed with your passkey" in page.text and "Checked with the bank." in page.text
    decide(ana, action, "approve", passkey=json.dumps(ana.device.answer(asked_on(page))))
    gate.work()
    assert gate.paid() == [("second-c-1", 10_000)]


def test_the_page_says_why_no_passkey_can_be_made_at_an_ip_address(gate, settings):
    settings.COUNTERFOIL_URL = "http://10.0.0.4:8000"
    (client := Client()).force_login(login(gate, "reviewer"))
    assert "no passkey on an IP address" in client.get(PAGE).text


@pytest.mark.parametrize("signed", [True, False])
@pytest.mark.parametrize("kind", ["action", "resolution"])
def test_the_page_and_the_story_say_whether_an_approval_was_signed(gate, ana, kind, signed):
    gate.load(f"review.passkey_above = {{ USD = 0 }}\n{SHOP}" if signed else SHOP)
    if kind == "action":
        row = gate.feed(DuplicateCaseFactory())
    else:
        steps = [Proposal(tool="refund_items", input={"order_id": "o-1001", "lines": units(mug=1)})]
        steps.append(Proposal(tool="cancel_order", input={"order_id": "o-1002"}))
        row = resolutions.propose(run=run_on(gate), steps=steps, rationale="As asked.", actor=gate.actor("host"))
    page = decide(ana, row, "approve")
    if signed:
        decide(ana, row, "approve", passkey=json.dumps(ana.device.answer(asked_on(page))))
    page = ana.get(url_of(row))
    story = text_of(ana.get(page.context["review"].story.url))
    assert "Approved by ana." in text_of(page)
    assert ("Signed with a passkey by ana." in text_of(page), story.count("Signed with a passkey.")) == (signed, signed)
