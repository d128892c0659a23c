"""npm's oidc-provider, and a browser tab that signs in through it."""

import json
import subprocess
import tempfile
from collections import UserDict
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.desk import Tab
from tests.support.oidc import CLIENT_ID, CLIENT_SECRET, install


class People(UserDict):
    """Each subject's claims. The provider reads them afresh at each sign-in, so assign to change someone's groups."""

    def __init__(self, path):
        super().__init__()
        self.path = path
        path.write_text("{}")

    def __setitem__(self, subject, claims):
        super().__setitem__(subject, claims)
        self.path.write_text(json.dumps(self.data))


class Provider:
    def __init__(self, desk_url, *, claims_in="id_token"):
        callback = f"{desk_url}/admin/login/provider/callback/"
        client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "redirect_uris": [callback]}
        self.config = {"folder": str(install.FOLDER), "client": client, "claimsIn": claims_in}

    def __enter__(self):
        install.install()
        self.scratch = tempfile.TemporaryDirectory()
        self.people = People(Path(self.scratch.name) / "people.json")
        config = json.dumps(self.config | {"peopleFile": str(self.people.path)})
        command = ["node", Path(__file__).with_name("provider.mjs"), config]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.issuer = next((line.split()[1] for line in self.process.stdout if line.startswith("issuer ")), None)
        assert self.issuer, "oidc-provider did not start"
        return self

    @property
    def environment(self):
        """For a server in another process."""
        values = {"ISSUER": self.issuer, "CLIENT_ID": CLIENT_ID, "CLIENT_SECRET": CLIENT_SECRET}
        return {f"COUNTERFOIL_OIDC_{name}": value for name, value in values.items()}

    def stop(self):
        if self.process.poll() is None:
            self.process.communicate(timeout=30)

    def __exit__(self, *error):
        self.stop()
        self.scratch.cleanup()


class ProviderTab(Tab):
    """A tab that is not logged in yet. The desk is on `localhost` and the provider on 127.0.0.1: two sites."""

    def __init__(self, browser, url, *, width=1280, scheme="light"):
        context = browser.new_context(base_url=url, viewport={"width": width, "height": 900}, color_scheme=scheme)
        context.set_default_timeout(60_000)
        # The provider's pages ask for a web font.
        context.route(lambda to: urlsplit(to).hostname not in ("localhost", "127.0.0.1"), lambda route: route.abort())
        self.url, self.page, self.errors = url, context.new_page(), []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda it: "Content Security Policy" in it.text and self.errors.append(it.text))

    def follow(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("link", name=name, exact=True).click()

    def sign_in(self, subject, path="/admin/", *, consent=True):
        """Open a page of the desk, and go through the provider's login and consent."""
        self.open(path)
        self.follow("Log in with single sign-on")
        self.page.locator("[name=login]").fill(subject)
        self.page.locator("[name=password]").fill("any")
        self.press("Sign-in")
        if consent:
            self.press("Continue")
        else:
            self.follow("[ Cancel ]")
