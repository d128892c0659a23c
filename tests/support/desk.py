"""People at the admin desk: through Django's test client, or in Chromium.

def test_a_page(gate):
    assert logged_in(gate, "auditor").get("/admin/").status_code == 200

@pytest.mark.outside
def test_a_page_in_a_browser(live_gate, live_server):
    with chromium() as browser:
        tab = Tab(browser, live_server.url, login(live_gate, "reviewer"), width=390, scheme="dark")
        tab.open("/admin/")
        tab.check()
"""

import html
import os
import re
import shutil
from contextlib import contextmanager
from datetime import timedelta
from unittest import mock

import time_machine
from django.test import Client
from django.urls import URLResolver, get_resolver
from django.utils import timezone
from django.utils.html import strip_tags

from reviewapp.admin import presses
from sealing.effects import dispatch, quarantine
from sealing.models import Action
from sealing.runs import receipts
from sealing.workspaces import actors, roles

PASSWORD = "a long enough password"
PAYABLES = """
extends = "store"

[tools.get_vendor]
risk = "read"
trusted = ["$.account"]

[tools.pay]
risk = "irreversible"
grounded = ["account"]
money = {}

[tools.deploy]
risk = "irreversible"
"""


def login(gate, *held, name=None):
    """A user with these roles in the gate's workspace, whose password is PASSWORD."""
    user = roles.principal(name or "-".join((gate.slug, *held)))
    user.is_staff = True
    user.set_password(PASSWORD)
    user.save()
    for role in held:
        roles.set_role(user=user, role=actors.Role(role), granted=True, actor=actors.gate(gate.workspace))
    return user


class Person(Client):
    """Sends each form from a page that was rendered a few seconds ago, unless the fields bring a stamp of their own."""

    def post(self, path, data=None, **options):
        if isinstance(data, dict | None):
            with time_machine.travel(timezone.now() - timedelta(seconds=5)):
                data = {presses.FIELD: presses.stamp(self.user)} | (data or {})
        return super().post(path, data, **options)


def stamp_on(response):
    """The hidden field that says when this page was rendered."""
    return {presses.FIELD: re.search(f'name="{presses.FIELD}" value="([^"]+)"', response.content.decode())[1]}


def logged_in(gate, *held, name=None):
    client = Person()
    client.user = login(gate, *held, name=name)
    client.force_login(client.user)
    return client


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium")
    assert path, "install chromium"
    # Playwright keeps an event loop in this thread, which Django would take for async code.
    with mock.patch.dict(os.environ, DJANGO_ALLOW_ASYNC_UNSAFE="1"), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        try:
            yield browser
        finally:
            browser.close()


class Tab:
    """A browser tab, logged in through the form. `page` is Playwright's."""

    def __init__(self, browser, url, user, *, password=PASSWORD, width=1280, scheme="light"):
        context = browser.new_context(base_url=url, viewport={"width": width, "height": 900}, color_scheme=scheme)
        context.set_default_timeout(90_000)
        self.page, self.errors = context.new_page(), []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda it: "Content Security Policy" in it.text and self.errors.append(it.text))
        self.open("/admin/login/")
        self.page.get_by_label("Username").fill(str(user))
        self.page.get_by_label("Password").fill(password)
        self.press("Log in")

    def open(self, path):
        return self.page.goto(path)

    def press(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=name, exact=True).click()

    def text(self):
        return self.page.inner_text("body")

    def check(self):
        """No script error, nothing that the policy blocked, no sideways scrolling, no serious axe finding."""
        from axe_playwright_python.sync_playwright import Axe

        assert self.errors == []
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), self.page.url
        # Preloading fetches the stylesheets in a way that the policy forbids.
        found = Axe().run(self.page, options={"resultTypes": ["violations"], "preload": False}).response["violations"]
        serious = [it for it in found if it["impact"] in ("serious", "critical")]
        assert not serious, (self.page.url, [(it["id"], [node["html"] for node in it["nodes"]]) for it in serious])


def routes(patterns=None, prefix=""):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(pattern.pattern)
        yield from routes(pattern.url_patterns, route) if isinstance(pattern, URLResolver) else [route]


def url_of(row, view="change"):
    return f"/admin/sealing/{row._meta.model_name}/{row.id}/{view}/"


def decide(client, action, view, query="", **fields):
    return client.post(url_of(action, view) + query, {"seal": action.seal} | fields)


def successor(action):
    return Action.objects.get(id=Action.objects.get(id=action.id).superseded_by)


def text_of(response):
    """What a person reads on the page."""
    return " ".join(html.unescape(strip_tags(response.content.decode())).split())


def quarantined(gate):
    """A deploy whose caller redeemed its permit and was never heard from. The policy must include PAYABLES."""
    action = gate.approve(gate.propose(gate.open_run(), "deploy", {"build": "41"}))
    dispatch.spend(action)
    quarantine.presume_lost(action)
    return action


def payable(gate, account="GB-1", *, note="Pay by Friday.", **input):
    """A payment to an account that the vendor's record gives as GB-1. The policy must include PAYABLES."""
    run = gate.open_run(ref="T-77", ref_url="https://help.example/t/77")
    output = {"account": "GB-1", "note": note}
    receipts.report(run=run, tool="get_vendor", arguments={}, output=output, actor=gate.actor("host"))
    return gate.propose(run, "pay", {"account": account, "amount_minor": 5000, "currency": "GBP"} | input)
