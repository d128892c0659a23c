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

import os
import shutil
from contextlib import contextmanager
from unittest import mock

from django.test import Client

from sealing import actors, roles

PASSWORD = "a long enough password"


def login(gate, *held, name=None):
    """A user with these roles in the gate's workspace, whose password is PASSWORD."""
    user = roles.principal(name or "-".join((gate.slug, *held)))
    user.is_staff = True
    user.set_password(PASSWORD)
    user.save()
    for role in held:
        roles.set_role(user=user, role=actors.Role(role), held=True, actor=actors.gate(gate.workspace))
    return user


def logged_in(gate, *held, name=None):
    client = Client()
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
        assert [(it["id"], [node["html"] for node in it["nodes"]]) for it in serious] == [], self.page.url
