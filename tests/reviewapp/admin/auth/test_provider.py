"""Signing in, against a simulator that can answer wrongly."""

import runpy
from datetime import timedelta
from html import unescape
from urllib.parse import parse_qs, urlsplit

import jwt
import pytest
import time_machine
from django.core.exceptions import ImproperlyConfigured
from django.test import Client
from django.utils import timezone

from reviewapp import doctor, oidc
from sealing.models import Identity
from sealing.workspaces import actors
from tests.support.desk import text_of
from tests.support.oidc import GROUPS
from tests.support.oidc.simulator import key

SUPPORT = {"groups": ["support"], "preferred_username": "ana"}


@pytest.fixture(autouse=True)
def mapped(gate):
    gate.load(GROUPS)


def is_in(client):
    return client.get("/admin/").status_code == 200


def later(**by):
    return time_machine.travel(timezone.now() + timedelta(**by))


def assert_refused(client, answer, status, words):
    assert (answer.status_code, is_in(client)) == (status, False)
    assert words in text_of(answer)
    assert "Try again" in text_of(answer)


@pytest.mark.parametrize(
    "claims", [SUPPORT, {"userinfo": SUPPORT}, SUPPORT | {"groups": "support"}, SUPPORT | {"groups": ["support", "\0"]}]
)
def test_groups_in_the_id_token_or_in_userinfo_give_the_role(gate, provider, claims):
    ana = provider.signed_in("s1", **claims)
    assert (actors.roles_of(ana.user, gate.workspace), is_in(ana)) == ({"reviewer"}, True)
    assert ana.user.username.startswith("ana+")


def test_the_name_of_the_claim_is_a_setting(provider, settings, client):
    settings.COUNTERFOIL_OIDC_GROUPS_CLAIM = "roles"
    assert_refused(client, provider.sign_in(client, "s1", **SUPPORT), 403, "sent none in the claim roles")
    assert is_in(provider.signed_in("s1", roles=["support"]))


def test_an_address_is_a_group_only_if_the_provider_has_verified_it(provider, settings, client):
    settings.COUNTERFOIL_OIDC_GROUPS_CLAIM = "email"
    assert provider.sign_in(client, "s1", email="support", email_verified="false").status_code == 403
    assert is_in(provider.signed_in("s1", email="support", email_verified=True))


def test_a_provider_that_takes_the_secret_only_in_the_form_gets_it_there(provider):
    provider.metadata["token_endpoint_auth_methods_supported"] = ["client_secret_post"]
    assert is_in(provider.signed_in("s1", **SUPPORT))


def test_someone_with_no_role_gets_no_login_and_is_shown_what_to_pass_on(provider, client):
    answer = provider.sign_in(client, "s1", groups=["<b>sales</b>", "Support"])
    assert_refused(client, answer, 403, "Your subjects1 Your groups<b>sales</b>, Support")
    assert not Identity.objects.exists()
    assert "afresh=1" in answer.content.decode()
    assert "prompt=login" in client.get("/admin/login/provider/?afresh=1").url


@pytest.mark.parametrize(
    "wrong",
    [
        {"nonce": "another"},
        {"nonce": None},
        {"iss": "https://elsewhere.example"},
        {"iss": None},
        {"aud": "another-client"},
        {"aud": "another-client", "azp": "counterfoil"},
        {"exp": 1},
        {"sub": None},
        {"groups": {"support": True}},
        {"groups": None, "userinfo": SUPPORT | {"sub": "someone-else"}},
    ],
    ids=str,
)
def test_a_wrong_claim_lets_nobody_in(provider, client, wrong):
    assert_refused(client, provider.sign_in(client, "s1", **SUPPORT | wrong), 502, "answer was not accepted")


@pytest.mark.parametrize("subject", ["a\0b", "s" * 256, 7])
def test_a_subject_that_cannot_be_one_lets_nobody_in(provider, client, subject):
    assert provider.sign_in(client, subject, **SUPPORT).status_code in (400, 502)
    assert not Identity.objects.exists()


@pytest.mark.parametrize("algorithm", ["RS256", "HS256", "none"])
def test_an_id_token_that_the_providers_key_did_not_sign_lets_nobody_in(provider, client, algorithm):
    secret = {"RS256": key("another"), "HS256": "s" * 32, "none": None}[algorithm]
    provider.metadata["id_token_signing_alg_values_supported"] = ["RS256", "HS256", "none"]
    provider.sign = lambda claims: jwt.encode(claims, secret, algorithm, {"kid": "1"})
    assert_refused(client, provider.sign_in(client, "s1", **SUPPORT), 502, "answer was not accepted")


def test_an_answer_with_no_id_token_lets_nobody_in_whatever_else_it_holds(provider, client):
    provider.edit_answer = lambda answer: {"access_token": "t", "userinfo": SUPPORT | {"sub": "s1"}}
    assert_refused(client, provider.sign_in(client, "s1", **SUPPORT), 502, "no ID token")


def test_a_wrong_client_secret_is_named_but_not_shown(provider, settings, client):
    settings.COUNTERFOIL_OIDC_CLIENT_SECRET = "mistyped"
    assert_refused(client, answer := provider.sign_in(client, "s1", **SUPPORT), 502, "client's id and secret")
    assert b"mistyped" not in answer.content


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        ({"issuer": "https://elsewhere.example"}, "does not match"),
        ({"authorization_endpoint": "http://elsewhere.example/"}, "not an https address"),
        ({"authorization_endpoint": "javascript:alert(1)"}, "not an https address"),
    ],
)
def test_a_discovery_document_that_leads_elsewhere_is_not_followed(provider, client, metadata, words):
    provider.metadata |= metadata
    assert_refused(client, client.get("/admin/login/provider/"), 502, words)


@pytest.mark.parametrize("path", ["/token", "/keys", "/userinfo"])
@pytest.mark.parametrize(("canned", "status"), [((503, b""), 503), ((200, b"<html>"), 502), ((200, [1]), 502)])
def test_a_provider_that_fails_half_way_takes_no_role_away(gate, provider, client, path, canned, status):
    ana = provider.signed_in("s1", **SUPPORT)
    provider.canned[path] = canned
    assert_refused(client, provider.sign_in(client, "s1"), status, "provider")
    assert actors.roles_of(ana.user, gate.workspace) == {"reviewer"}


def test_a_provider_that_does_not_answer_in_time_points_to_the_login_link(provider, client, monkeypatch):
    monkeypatch.setattr(oidc, "OIDC_TIMEOUT_SECONDS", 0.02)
    provider.delay = 0.1
    assert_refused(client, client.get("/admin/login/provider/"), 503, "login_link")


def test_too_many_groups_for_the_token_is_said_plainly_and_takes_no_role_away(gate, provider, client):
    ana = provider.signed_in("s1", **SUPPORT)
    assert_refused(client, provider.sign_in(client, "s1", _claim_names={"groups": "src1"}), 403, "so many groups")
    assert actors.roles_of(ana.user, gate.workspace) == {"reviewer"}


def test_a_denied_consent_can_be_tried_again_and_still_leads_to_the_same_page(provider, client):
    answer = provider.sign_in(client, "s1", error="access_denied", next="/admin/people/")
    assert_refused(client, answer, 403, "You cancelled")
    assert "/admin/login/provider/?next=%2Fadmin%2Fpeople%2F" in answer.content.decode()


def test_a_callback_works_once_and_only_in_the_browser_that_began_it(provider, client):
    back, other = provider.authorize(client, "s1", **SUPPORT), Client()
    assert_refused(other, other.get(back), 400, "began in another browser")
    assert client.get(back).status_code == 302
    assert "Go to Home" in text_of(client.get(back))
    assert is_in(client)


def test_two_tabs_sign_in_at_once_and_each_returns_to_its_own_page(provider, client):
    pages = ["/admin/people/?a=1&b=%26", "/admin/finance/"]
    backs = [provider.authorize(client, "s1", next=page, **SUPPORT) for page in pages]
    assert [client.get(back).url for back in backs] == pages


@pytest.mark.parametrize("next", ["//elsewhere.example", "https://elsewhere.example", "/\\elsewhere.example", "admin"])
def test_next_cannot_leave_the_site(provider, client, next):
    assert provider.sign_in(client, "s1", next=next, **SUPPORT).url == "/admin/"


def test_after_an_hour_the_session_goes_through_the_provider_once_with_no_click(provider):
    ana = provider.signed_in("s1", **SUPPORT)
    with later(minutes=59):
        assert is_in(ana)
    with later(minutes=61):
        page = ana.get("/admin/people/", follow=True)
        assert parse_qs(urlsplit(page["Refresh"].partition("url=")[2]).query) == {"next": ["/admin/people/"]}
        assert "Refresh" not in ana.get("/admin/people/", follow=True)
        csrf = ana.cookies["csrftoken"].value
        provider.sign_in(ana, "s1", **SUPPORT)
        assert (is_in(ana), ana.cookies["csrftoken"].value) == (True, csrf)
    with later(minutes=122):
        assert "Refresh" in ana.get("/admin/", follow=True)


def test_renewals_do_not_make_a_login_last_beyond_twelve_hours(provider):
    ana = provider.signed_in("s1", **SUPPORT)
    with later(hours=11, minutes=50):
        provider.sign_in(ana, "s1", **SUPPORT)
    with later(hours=12, minutes=1):
        assert not is_in(ana)


@pytest.mark.parametrize("minutes", [0, 61])
def test_logging_out_does_not_lead_straight_back_in(provider, minutes):
    ana = provider.signed_in("s1", **SUPPORT)
    with later(minutes=minutes):
        page = ana.post("/admin/logout/", follow=True)
    assert ("Refresh" in page, is_in(ana)) == (False, False)
    assert "also sign out at your provider" in text_of(page)


def test_the_same_subject_at_another_issuer_is_another_person(provider, settings):
    ana = provider.signed_in("s1", **SUPPORT)
    Identity.objects.update(issuer="https://earlier.example")
    assert not is_in(ana)
    assert provider.signed_in("s1", groups=["support"]).user != ana.user


def test_the_login_page_offers_the_provider_only_if_there_is_one(client, request):
    assert "single sign-on" not in text_of(client.get("/admin/login/"))
    assert client.get("/admin/login/provider/").url.startswith("/admin/login/?")
    request.getfixturevalue("provider")
    assert "/provider/?next=%2Fadmin%2Fx" in unescape(client.get("/admin/login/?next=/admin/x").content.decode())


def test_doctor_tries_the_provider_and_the_groups(gate, provider):
    def found(check):
        return next(f"{it.status}: {it.detail}" for it in doctor.examine() if it.check == check)

    assert "redirect to http://localhost:8000/admin/login/provider/callback/" in found("sign-in")
    assert found("groups default").startswith("warning: nobody is an operator")
    provider.canned["/keys"] = (404, {})
    assert found("sign-in") == f"failed: {provider.issuer} cannot be used: it answered with status 404"


@pytest.mark.parametrize(
    "wrong",
    [
        {"OIDC_ISSUER": "http://login.example.com"},
        {"OIDC_ISSUER": "http://localhost.example.com"},
        {"OIDC_ISSUER": "http://localhost@example.com"},
        {"OIDC_CLIENT_SECRET": ""},
        {"OIDC_MINUTES": "0"},
        {"PASSWORDS": "no"},
    ],
    ids=str,
)
def test_a_wrong_setting_stops_the_start_and_is_named(monkeypatch, wrong):
    right = {"OIDC_ISSUER": "https://login.example.com/a", "OIDC_CLIENT_ID": "id", "OIDC_CLIENT_SECRET": "secret"}
    for name, value in (right | wrong).items():
        monkeypatch.setenv(f"COUNTERFOIL_{name}", value)
    with pytest.raises(ImproperlyConfigured, match=next(iter(wrong))):
        runpy.run_path("config/settings/deployment.py")
