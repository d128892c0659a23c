"""In Chromium, against npm's oidc-provider."""

from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.db.models import F

from sealing.models import Identity
from sealing.workspaces import actors
from tests.support.desk import chromium
from tests.support.oidc import GROUPS
from tests.support.oidc.real import ProviderTab

pytestmark = pytest.mark.outside
ANA = {"preferred_username": "ana", "groups": ["support", "leads"]}


@pytest.fixture
def tab(live_gate, live_server):
    live_gate.load(GROUPS)
    with chromium() as browser:
        yield ProviderTab(browser, live_server.url, width=390, scheme="dark")


def lapse():
    Identity.objects.update(confirmed_at=F("confirmed_at") - timedelta(minutes=61))


@pytest.mark.parametrize("real_provider", ["id_token", "userinfo"], indirect=True)
def test_a_person_signs_in_is_renewed_with_no_click_and_leaves_with_their_groups(live_gate, real_provider, tab):
    real_provider.people["s1"] = ANA
    tab.sign_in("s1", "/admin/people/")
    assert tab.page.url == f"{tab.url}/admin/people/"
    assert "From their groups" in tab.text()
    tab.check()

    # The form's redirect must get to the provider although the page allows forms to lead only here.
    tab.page.get_by_label("Login", exact=True).fill("half-typed")
    lapse()
    tab.page.get_by_role("button", name="Give the role").click()
    tab.page.get_by_text("Nothing was recorded,").wait_for()
    tab.page.wait_for_load_state()
    assert tab.page.get_by_label("Login", exact=True).input_value() == "half-typed"
    assert tab.errors == []

    real_provider.people["s1"] = ANA | {"groups": ["sales"]}
    lapse()
    tab.open("/admin/")
    tab.page.get_by_role("heading", name="You have no role here").wait_for()
    tab.check()
    assert actors.roles_of(Identity.objects.get().user, live_gate.workspace) == set()


def test_each_failure_has_a_next_step_and_a_link_gets_in_without_the_provider(live_gate, real_provider, tab, settings):
    settings.COUNTERFOIL_PASSWORDS, settings.COUNTERFOIL_URL = False, tab.url
    real_provider.people["s1"] = ANA
    tab.sign_in("s1", consent=False)
    assert "You cancelled" in tab.text()
    tab.page.reload()
    assert "That sign-in is over" in tab.text()
    tab.follow("Try again")
    tab.press("Continue")
    tab.page.locator("details.menu summary").click()
    tab.press("Log out")
    assert "You are logged out here" in tab.text()
    tab.check()

    real_provider.stop()
    tab.follow("Log in with single sign-on")
    assert "The provider cannot be reached" in tab.text()
    tab.check()
    name = Identity.objects.get().user.username
    call_command("login_link", name, stdout=(out := StringIO()))
    tab.open(out.getvalue().strip())
    tab.check()
    tab.press(f"Log in as {name}")
    assert tab.page.url == f"{tab.url}/admin/"
