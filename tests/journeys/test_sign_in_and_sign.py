"""Through a real provider and Chromium's own authenticator, to a bundle that an outsider checks."""

import json

import pytest

from counterfoil.passkeys import from_base64url, to_base64url
from tests.support.custody import rewrite_history
from tests.support.desk import Tab, chromium, login, url_of
from tests.support.factories import DuplicateCaseFactory
from tests.support.gate import fresh
from tests.support.oidc.real import ProviderTab
from tests.support.passkeys import add_virtual_authenticator
from tests.support.resolutions import Shop, refund, states

pytestmark = pytest.mark.outside
THRESHOLD = "review.passkey_above = { USD = 5000 }\n"


@pytest.fixture
def gate(live_gate, live_server, settings):
    settings.COUNTERFOIL_URL = live_server.url
    return live_gate


def alter(entry):
    signature = from_base64url(entry["data"]["signed"]["signature"])
    entry["data"]["signed"]["signature"] = to_base64url(bytes([signature[0] ^ 1]) + signature[1:])


def test_a_person_signs_in_through_the_provider_and_approves_with_a_passkey(
    gate, live_server, real_provider, bundle_of, verify
):
    gate.load(f'extends = "store"\n{THRESHOLD}[groups]\nreviewer = ["support"]')
    real_provider.people["ana-7"] = {"preferred_username": "ana", "groups": ["support"]}
    action = gate.feed(DuplicateCaseFactory())
    with chromium() as browser:
        tab = ProviderTab(browser, live_server.url, width=390, scheme="dark")
        device = add_virtual_authenticator(tab.page)
        tab.sign_in("ana-7", url_of(action))
        tab.follow("Add a passkey")
        tab.check()
        tab.press("Add a passkey")
        assert tab.page.url.endswith(url_of(action))
        tab.check()

        device("setUserVerified", isUserVerified=False)
        tab.page.get_by_label("Note (optional)").fill("Both charges are on the statement.")
        tab.page.get_by_role("button", name="Approve", exact=True).click()
        tab.page.get_by_text("The passkey was not given").wait_for()
        assert fresh(action).state == "waiting"
        device("setUserVerified", isUserVerified=True)
        tab.press("Approve and open next")

        tab.open("/admin/passkeys/")
        tab.check()
        fingerprint = tab.page.locator("dd code").inner_text()
        tab.page.context.clear_cookies()
        tab.open("/admin/")
        tab.press("Use a passkey")
        assert "Log in with single sign-on" in tab.text()
        tab.check()
    gate.work()
    assert (gate.paid(), gate.findings()) == ([("second-c-1", 10_000)], [])
    story = verify(bundle := bundle_of(action), "--passkey", fingerprint)
    assert f"Signed with passkey {fingerprint}" in story and "Both charges are on the statement." in story

    approval = next(event for event in bundle["events"] if '"signed"' in event["body"])
    alter(entry := json.loads(approval["body"]))
    approval["body"] = json.dumps(entry, sort_keys=True, separators=(",", ":"))
    verify(bundle, status=1)
    rewrite_history("approval", alter)
    assert "the passkey's signature does not hold" in verify(bundle_of(action), status=1)


def test_a_passkey_logs_in_and_signs_a_whole_resolution(gate, live_server, upstream):
    shop = Shop(gate, upstream)
    shop.load(top=THRESHOLD)
    resolution = shop.ticket().propose(refund(3000), refund(3000, "B"))
    with chromium() as browser:
        tab = Tab(browser, live_server.url, login(gate, "reviewer"))
        add_virtual_authenticator(tab.page)
        tab.open("/admin/passkeys/")
        tab.press("Add a passkey")
        tab.page.context.clear_cookies()
        tab.open(resolution["review_url"])
        tab.check()
        tab.press("Use a passkey")
        tab.press("Approve")
    assert states(shop.settled(resolution)) == ("done", ["done", "done"])
