from datetime import timedelta
from io import StringIO

import pytest
import time_machine
from django.contrib.auth import authenticate
from django.core.management import CommandError, call_command
from django.test import Client, RequestFactory
from django.utils import timezone
from django_otp.plugins.otp_totp.models import TOTPDevice

from ledger.models import Event
from sealing.workspaces import login_links
from tests.support.desk import PASSWORD, logged_in, login, text_of
from tests.support.gate import refused
from tests.support.oidc import GROUPS


def run(*arguments):
    call_command(*arguments, stdout=(out := StringIO()))
    return out.getvalue().strip()


def later(**by):
    return time_machine.travel(timezone.now() + timedelta(**by))


def test_switching_passwords_off_ends_the_form_the_backend_and_live_logins(gate, settings, client):
    ana = logged_in(gate, "reviewer", name="ana")
    settings.COUNTERFOIL_PASSWORDS = False
    assert ana.get("/admin/").status_code == 302
    page = client.post("/admin/login/", {"username": "ana", "password": PASSWORD}, follow=True)
    assert (b'type="password"' in page.content, "login_link" in text_of(page)) == (False, True)
    assert authenticate(RequestFactory().get("/"), username="ana", password=PASSWORD) is None


def test_with_passwords_off_the_command_line_makes_a_login_and_lets_it_in(gate, settings, client):
    settings.COUNTERFOIL_PASSWORDS = False
    assert "password:" not in run("create_user", "rescue", "--role=operator")
    with pytest.raises(CommandError, match="switched off"):
        run("create_user", "rescue", "--role=operator", "--new-password")
    home = client.post(run("login_link", "rescue"), follow=True)
    assert ("rescue in default" in text_of(home), "Change password" in text_of(home)) == (True, False)
    assert "no password here to change" in text_of(client.get("/admin/password_change/"))


def test_a_link_is_spent_by_a_press_only_and_once_and_is_in_the_ledger(gate, client):
    login(gate, "reviewer", name="ana")
    link = run("login_link", "ana")
    assert (client.head(link).status_code, "Log in as ana" in text_of(client.get(link))) == (200, True)
    assert client.get("/admin/").status_code == 302
    assert Client(enforce_csrf_checks=True).post(link).status_code == 403
    assert client.post(link).url == "/admin/"
    assert "make another" in text_of(Client().post(link))
    events = Event.objects.filter(kind__startswith="login.").order_by("id")
    assert [event.kind for event in events] == ["login.link_made", "login.link_used"]
    assert link.partition("=")[2] not in str([event.entry for event in events])
    assert "The login link for ana was used" in text_of(client.get("/admin/people/"))
    assert gate.findings() == []


def test_of_two_presses_that_both_found_a_link_one_spends_it(gate):
    secret = login_links.make(login(gate, "reviewer"))
    first, second = login_links.find(secret), login_links.find(secret)
    login_links.spend(first)
    with refused("link_spent"):
        login_links.spend(second)


def test_a_link_ends_after_ten_minutes_or_when_another_is_made(gate, client):
    login(gate, "reviewer", name="ana")
    old, new = run("login_link", "ana"), run("login_link", "ana")
    assert [client.get(link).status_code for link in (old, new)] == [403, 200]
    with later(minutes=11):
        assert client.post(new).status_code == 403


def test_a_link_lets_a_providers_person_in_for_an_hour_while_the_provider_is_down(gate, provider, client):
    gate.load(GROUPS)
    name = provider.signed_in("s1", groups=["leads"]).user.username
    with later(days=3):
        client.post(run("login_link", name))
        with later(minutes=59):
            assert client.get("/admin/").status_code == 200
        with later(minutes=61):
            assert client.get("/admin/").status_code == 302


def test_a_link_is_no_way_round_a_second_factor_and_none_is_made_for_a_program(gate, client):
    TOTPDevice.objects.create(user=login(gate, "reviewer", name="ana"))
    client.post(run("login_link", "ana"))
    assert client.get("/admin/").url.startswith("/admin/second-factor/")
    gate.token("host", "shop")
    with pytest.raises(CommandError, match="not a login with a role"):
        run("login_link", "shop")
