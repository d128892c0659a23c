"""What holds around every page: logins that end, several workspaces, refusals and the menu."""

import html
import re
from datetime import timedelta

import pytest
import time_machine
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone
from django_otp.oath import totp
from django_otp.plugins.otp_totp.models import TOTPDevice

from cases.audit import erasure
from reviewapp.admin.unsent import CARRIED
from reviewapp.api.idempotency import forget_old_requests
from reviewapp.links import review_url
from sealing.refusals import Conflict
from tests.support.desk import PASSWORD, login, text_of, url_of
from tests.support.escrow import Escrow
from tests.support.factories import DuplicateCaseFactory
from tests.support.gate import Gate, fresh

WORDS = "Two parcels, <not> one."
SHOWN = html.escape(WORDS).encode()
DEMANDS_A_FACTOR = 'extends = "store"\n[review]\nsecond_factor = true'


def browser_of(user):
    browser = Client(enforce_csrf_checks=True, raise_request_exception=False, headers={"Accept": "text/html"})
    log_in(browser, user)
    return browser


def form_on(page, ending):
    """The address that ends so, to which one of the page's forms can be sent, and that form's hidden fields."""
    for form in re.findall("<form.*?</form>", page.text, re.DOTALL):
        if address := re.search(f'action="([^"]*{ending}[^"]*)"', form):
            hidden = re.findall(r'type="hidden" name="([\w-]+)" value="([^"]*)"', form)
            return html.unescape(address[1]), {name: html.unescape(value) for name, value in hidden}
    raise AssertionError(text_of(page))


def log_in(browser, user, page=None):
    action, hidden = form_on(page or browser.get("/admin/login/"), "login/")
    return browser.post(action, hidden | {"username": user.username, "password": PASSWORD}, follow=True)


def path_of(response):
    return response.request["PATH_INFO"]


class Rejection:
    """A reviewer has had an action's page open for a while, and has typed a reason."""

    def __init__(self, gate):
        self.action, self.user = gate.feed(DuplicateCaseFactory()), login(gate, "reviewer", name="ana")
        self.browser = browser_of(self.user)
        with time_machine.travel(timezone.now() - timedelta(seconds=5)):
            self.address, self.hidden = form_on(self.browser.get(url_of(self.action)), "reject/")

    def end_login(self):
        Session.objects.all().delete()

    def send(self, **headers):
        return self.browser.post(self.address, self.hidden | {"reject-note": WORDS}, follow=True, headers=headers)

    def check_given_back(self, page):
        assert (page.status_code, path_of(page)) == (200, url_of(self.action))
        assert "Nothing was recorded" in text_of(page)
        assert SHOWN in page.content
        assert fresh(self.action).state == "waiting"
        assert SHOWN not in self.browser.get(url_of(self.action)).content


@pytest.fixture
def rejection(gate):
    return Rejection(gate)


def test_a_form_sent_after_the_login_ended_comes_back_once_logged_in(rejection):
    rejection.end_login()
    asked = rejection.send()
    assert "Your login had ended" in text_of(asked)
    assert "parcels" not in asked.text + str(asked.redirect_chain) + str(rejection.browser.cookies)
    rejection.check_given_back(log_in(rejection.browser, rejection.user, asked))


def test_a_form_comes_back_after_a_login_in_another_tab(rejection):
    rejection.end_login()
    log_in(rejection.browser, rejection.user)
    rejection.check_given_back(rejection.send())


def test_a_login_page_left_open_leads_on_once_another_tab_has_logged_in(rejection):
    rejection.end_login()
    asked = rejection.send()
    log_in(rejection.browser, rejection.user)
    rejection.check_given_back(log_in(rejection.browser, rejection.user, asked))


def test_a_form_comes_back_after_a_second_factor_that_was_owed(gate, rejection):
    gate.load(DEMANDS_A_FACTOR)
    asked = rejection.send()
    code = f"{totp(TOTPDevice.objects.get().bin_key):06d}"
    given = {"code": code, "csrfmiddlewaretoken": rejection.hidden["csrfmiddlewaretoken"]}
    page = rejection.browser.post(asked.redirect_chain[-1][0], given, follow=True)
    assert SHOWN in page.content
    assert fresh(rejection.action).state != "rejected"


def test_what_was_typed_follows_an_action_that_was_amended_meanwhile(gate, ben, rejection):
    ben.post(url_of(rejection.action, "lower"), {"seal": rejection.action.seal, "amount": "5"})
    rejection.end_login()
    page = log_in(rejection.browser, rejection.user, rejection.send())
    assert fresh(rejection.action).superseded_by in path_of(page)
    assert SHOWN in page.content


def test_nobody_else_is_given_what_was_typed(gate, rejection):
    rejection.end_login()
    page = log_in(rejection.browser, login(gate, "reviewer", name="ben"), rejection.send())
    assert (page.status_code, SHOWN in page.content) == (200, False)
    refused = rejection.send()
    assert (refused.status_code, SHOWN in refused.content) == (403, False)


@pytest.mark.parametrize("headers", [{"Origin": "https://elsewhere.example"}, {"Sec-Fetch-Mode": "cors"}])
def test_a_form_from_another_site_or_a_script_is_not_kept(rejection, headers):
    rejection.end_login()
    rejection.send(**headers)
    assert not Session.objects.exists()


def test_what_was_typed_on_a_case_is_erased_with_it(gate, rejection):
    rejection.end_login()
    rejection.send()
    (carrying := SessionStore())[CARRIED] = {"row": rejection.action.id, "typed": [["reject", "note", WORDS]]}
    carrying["workspace"] = "default"
    carrying.create()
    erasure.erase(erasure.of_case("c-1", operator := gate.actor("operator")), actor=operator)
    assert "parcels" not in str([session.get_decoded() for session in Session.objects.all()])
    assert SessionStore(carrying.session_key).load() == {"workspace": "default"}


def test_a_form_that_nobody_came_back_for_is_deleted(rejection):
    rejection.end_login()
    rejection.send()
    assert Session.objects.exists()
    with time_machine.travel(timezone.now() + timedelta(hours=13)):
        forget_old_requests.handler("")
    assert not Session.objects.exists()


@pytest.mark.parametrize(("error", "status"), [(Conflict("odd_code", "Not now."), 409), (ZeroDivisionError(), 500)])
def test_an_error_page_has_what_was_typed_and_a_way_back_but_no_code(gate, monkeypatch, error, status):
    def fail(**_):
        raise error

    monkeypatch.setattr("reviewapp.admin.home.set_frozen", fail)
    browser = browser_of(login(gate, "operator"))
    with time_machine.travel(timezone.now() - timedelta(seconds=5)):
        address, hidden = form_on(browser.get("/admin/?currency=USD"), "freeze/")
    page = browser.post(address, hidden | {"note": WORDS, "password": "hunter2"})
    assert (page.status_code, SHOWN in page.content) == (status, True)
    assert 'href="/admin/?currency=USD">Back to the page' in page.text
    assert not any(unfit in page.text for unfit in ("odd_code", "hunter2", hidden["shown"]))


def test_a_get_of_a_forms_address_leads_to_its_page(gate, ana):
    action = gate.feed(DuplicateCaseFactory())
    for address, page in {
        url_of(action, "approve") + "?view=mine": url_of(action) + "?view=mine",
        "/admin/freeze/": "/admin/",
        "/admin/logout/": "/admin/",
        "/admin/in/default/watch/obs_1/mark/": "/admin/in/default/watch/obs_1/",
        "/admin/sealing/token/tok_1/revoke/": "/admin/sealing/token/",
    }.items():
        assert ana.get(address).url == page


@pytest.fixture
def in_both(gate):
    other = Gate("other")
    login(other, "reviewer", "operator", name="ana")
    return browser_of(login(gate, "reviewer", "operator", name="ana")), other


def test_every_link_and_form_of_a_tab_stays_in_its_workspace(in_both):
    browser, other = in_both
    action = other.feed(DuplicateCaseFactory())
    linked = browser.get(review_url(action.id), follow=True)
    assert path_of(linked) == url_of(action).replace("/admin/", "/admin/in/other/")
    for address in re.findall(r'href="(/admin/in/other/[^"]*)"', linked.text):
        assert path_of(browser.get("/admin/in/default/")) == "/admin/in/default/"  # the other tab
        page = browser.get(html.unescape(address), follow=True)
        assert path_of(page).startswith("/admin/in/other/")
        leaving = re.findall(r'(?:href|action)="(/admin/(?!in/other/)[^"]*)"', page.text)
        assert set(leaving) <= {"/admin/in/default/"}, address


def test_released_addresses_lead_into_a_workspace_and_a_strangers_is_not_found(in_both):
    browser, _ = in_both
    Gate("third")
    assert path_of(browser.get("/admin/?workspace=other", follow=True)) == "/admin/in/other/"
    assert path_of(browser.get("/admin/finance/", follow=True)) == "/admin/in/other/finance/"
    assert browser.get("/admin/finance/", headers={"Accept": "*/*"}).status_code == 200
    assert [browser.get(f"/admin/in/{slug}/").status_code for slug in ("third", "none")] == [404, 404]


def test_one_workspaces_second_factor_leaves_the_others_open(gate, in_both):
    browser, other = in_both
    gate.load(DEMANDS_A_FACTOR)
    assert path_of(browser.get("/admin/", follow=True)) == "/admin/in/other/"
    assert (
        browser.get(url_of(other.feed(DuplicateCaseFactory())), follow=True).context["actor"].workspace.slug == "other"
    )
    asked = browser.get("/admin/in/default/", follow=True)
    assert path_of(asked).endswith("/second-factor/")
    assert 'href="/admin/in/other/">Go to other' in asked.text


def test_a_slip_in_a_filter_stays_on_its_page(ana):
    page = ana.get("/admin/finance/", {"first": "2026-03-02", "last": "2026-03-01"})
    assert (page.status_code, list(page.context["form"].errors)) == (400, ["last"])
    assert 'value="2026-03-02"' in page.text
    for slip in ({"colour": "red"}, {"state": "lost"}):
        page = ana.get("/admin/cases/execution/", slip | {"q": "exe_1"})
        assert (page.status_code, "no such filter" in page.text, 'value="exe_1"' in page.text) == (400, True, True)


def test_the_bar_shows_only_what_a_workspace_uses_and_the_menu_has_the_rest(gate, ana):
    def unused(path="/admin/"):
        return [label for _, label in ana.get(path).context["unused"]]

    assert unused() == ["Watch", "Escrow", "Cohorts"]
    assert unused("/admin/watch/") == ["Escrow", "Cohorts"]
    Escrow(gate).agree()
    assert unused() == ["Watch", "Cohorts"]


@pytest.mark.parametrize(("path", "marked"), [("/admin/", ["Home"]), ("/admin/second-factor/", [])])
def test_home_is_marked_as_the_current_page_only_on_home(gate, path, marked):
    page = browser_of(login(gate, "reviewer")).get(path)
    assert re.findall('aria-current="page">([^<]+)', page.text) == marked
