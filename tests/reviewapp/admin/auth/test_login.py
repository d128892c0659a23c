import re

import pytest
import time_machine
from django.test import Client
from django.utils import timezone
from django_otp.oath import totp
from django_otp.plugins.otp_totp.models import TOTPDevice

from tests.support.desk import PASSWORD, logged_in, login, text_of

SECOND_FACTOR = "/admin/second-factor/"


def log_in(client, user, password=PASSWORD):
    return client.post("/admin/login/", {"username": user.username, "password": password})


def code(user):
    return f"{totp(TOTPDevice.objects.get(user=user).bin_key):06d}"


def test_a_name_and_a_password_are_enough_where_no_second_factor_is_demanded(gate, client):
    assert client.get("/", follow=True).request["PATH_INFO"] == "/admin/login/"
    assert log_in(client, login(gate, "reviewer")).url == "/admin/"
    home = client.get("/admin/")
    assert home.status_code == 200
    assert "script-src 'self';" in home.headers["Content-Security-Policy"]


def test_five_wrong_passwords_lock_the_login_for_a_while(gate, client):
    user = login(gate, "reviewer")
    assert [log_in(client, user, "wrong").status_code for _ in range(5)] == [200, 200, 200, 200, 429]
    start, told = timezone.now().timestamp(), text_of(log_in(client, user))
    until = re.search(r"Wait 15 minutes, (until .* UTC)", told)[1]
    for password in ("wrong", PASSWORD):  # neither makes the wait longer
        with time_machine.travel(start + 14.5 * 60):
            assert f"Wait 1 minute, {until}" in text_of(log_in(client, user, password))
    with time_machine.travel(start + 15 * 60 + 1):
        assert log_in(client, user).status_code == 302


def test_the_errors_that_django_answers_itself_say_what_to_do_next(gate, monkeypatch):
    monkeypatch.setattr("reviewapp.admin.home.trends", lambda actor: 1 / 0)
    client = Client(enforce_csrf_checks=True, raise_request_exception=False)
    client.force_login(login(gate, "reviewer"))
    for answer, status, advice in (
        (client.get("/admin/", headers={"Host": "elsewhere.example"}), 400, "COUNTERFOIL_URL"),
        (client.post("/admin/freeze/"), 403, "Nothing was done."),
        (client.get("/nowhere"), 404, "Check the address."),
        (client.get("/admin/"), 500, "see how it stands"),
    ):
        assert answer.status_code == status
        assert advice in text_of(answer)


def test_a_workspace_that_demands_a_second_factor_shows_nothing_until_one_is_enrolled(gate):
    gate.load('extends = "store"\n[review]\nsecond_factor = true')
    client = logged_in(gate, "reviewer")
    assert client.get("/admin/").url.startswith(SECOND_FACTOR)
    assert b"data:image/svg+xml" in client.get(SECOND_FACTOR).content
    assert client.post(f"{SECOND_FACTOR}?next=//elsewhere.example", {"code": code(client.user)}).url == "/admin/"
    assert client.get("/admin/").status_code == 200


@pytest.mark.parametrize("path", ["/admin/", "/admin/password_change/"])
def test_once_enrolled_a_password_alone_opens_nothing_and_a_code_is_good_once(gate, path):
    first = logged_in(gate, "reviewer")
    first.get(SECOND_FACTOR)
    first.post(SECOND_FACTOR, {"code": (used := code(first.user))})
    log_in(second := Client(), first.user)
    assert second.get(path).url.startswith(SECOND_FACTOR)
    assert b"data:image" not in second.get(SECOND_FACTOR).content
    assert b"wrong or used" in second.post(SECOND_FACTOR, {"code": used}).content
    with time_machine.travel(timezone.now().timestamp() + 60):
        second.post(SECOND_FACTOR, {"code": code(first.user)})
        assert second.get(path).status_code == 200
