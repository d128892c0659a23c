"""Reading the policy and changing a limit, on the desk."""

import io
import zipfile
from html.parser import HTMLParser

import pytest

from reviewapp.admin import presses
from sealing.actions import amendments
from sealing.workspaces import policies, policy_changes
from tests.support.desk import Tab, chromium, logged_in, login, text_of
from tests.support.factories import CaseFactory
from tests.support.policy_changes import approve, proposed

POLICY, LIMITS = "/admin/policy/", "/admin/policy/limits/"
UP_TO_50 = {"tools:refund:alone": "on", "budgets:USD:per_action": "50", "budgets:USD:per_day": "500,00"}


class Fields(HTMLParser):
    """What a browser would send from the form in a page's `main`."""

    def __init__(self, response):
        super().__init__()
        self.values, self.open = {}, None
        self.feed(response.text[response.text.index("<main") :])
        self.values.pop(presses.FIELD, None)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "input" and (given["type"] != "checkbox" or "checked" in given):
            self.values.setdefault(given["name"], []).append(given.get("value", "on" if "checked" in given else ""))
        elif tag == "select":
            self.open = given["name"]
        elif tag == "option" and "selected" in given:
            self.values[self.open] = [given["value"]]


def press(client, page, button, typed=None):
    return client.post(page.request["PATH_INFO"], Fields(page).values | {button: ""} | (typed or {}), follow=True)


def refund(gate, case_id, amount):
    return gate.propose(gate.run_on(CaseFactory(case_id=case_id)), "refund", {"amount_minor": amount})


def history(gate):
    approved, rejected, lowered = (
        gate.approve(refund(gate, "a", 1000)),
        refund(gate, "b", 2000),
        refund(gate, "c", 4000),
    )
    gate.reject(rejected)
    amendments.amend(action=lowered, seal=lowered.seal, input={"amount_minor": 1500}, actor=gate.actor("reviewer"))
    return approved, rejected, lowered, refund(gate, "d", 5001)


def rules(gate):
    return policies.current(gate.workspace)


def made(gate, olu, typed, page=None):
    shown = press(olu, page or olu.get(LIMITS), "preview", typed)
    press(olu, shown, "propose", {"why": "Because."})
    (change,) = policy_changes.waiting(gate.workspace)
    approve(gate, change.id)
    return rules(gate)


@pytest.fixture
def olu(gate):
    return logged_in(gate, "operator", name="olu")


def test_a_lead_lets_refunds_up_to_50_go_alone_and_a_second_operator_approves(gate, olu):
    pia, (_, rejected, lowered, _) = logged_in(gate, "operator", name="pia"), history(gate)
    shown = press(olu, olu.get(LIMITS), "preview", UP_TO_50)
    assert policy_changes.changes(gate.workspace) == {}
    press(olu, shown, "propose", {"why": "Small refunds clog the queue."})
    (change,) = policy_changes.waiting(gate.workspace)
    assert "Small refunds clog the queue." in text_of(pia.get("/admin/"))
    assert "clog" not in text_of(logged_in(gate, "reviewer").get("/admin/"))

    theirs = pia.get(f"{POLICY}changes/{change.id}/")
    for page in (shown, theirs):
        text = text_of(page)
        assert "Loosens Refund Before Waits for a person every time. After Goes alone up to 50.00 USD" in text
        assert "Reviews would have gone from 4 to 1." in text
        assert "3 more would have gone alone: 70.00 USD" in text
        assert "questioned by a person: 60.00 USD" in text
        assert "Lowered to 15.00 USD" in text
        assert all(action.id in page.text for action in (rejected, lowered))
    assert "The change is in force." in text_of(press(pia, theirs, "verdict", {"verdict": "approve"}))
    assert "Proposed by olu, and approved by pia. Small refunds clog the queue." in text_of(olu.get(POLICY))
    assert [refund(gate, id, amount).state for id, amount in (("e", 5000), ("f", 5001))] == ["permitted", "waiting"]
    assert gate.findings() == []


def test_with_one_operator_the_page_names_the_next_step(gate, olu):
    for path in (LIMITS, f"{POLICY}changes/{proposed(gate)}/"):
        assert "Give someone else the role of operator" in text_of(olu.get(path))


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ({"budgets:USD:per_action": "1,234"}, "thousands or for decimals"),
        ({"budgets:USD:per_day": ""}, "A budget needs a limit for one action and one for a day."),
        ({"store:refund_window": "45"}, "and a unit"),
        ({"store:refund_window": ""}, "required"),
        ({"budgets:USD:rolling:0:count": "3"}, "Say over how long"),
        ({"budgets:USD:rolling:0:within": "3 days"}, "Give an amount, a count or both."),
        ({"budgets:USD:per_action": "25"}, "Nothing is changed yet."),
        ({"replies:drafts": "0"}, "the policy would not load"),
        ({"new_currency": "dollars", "store:late_by": "3 days"}, "three-letter code"),
    ],
)
def test_a_slip_is_explained_and_what_was_typed_stays(gate, olu, typed, said):
    gate.load('extends = "stripe-store"')
    page = press(olu, olu.get(LIMITS), "preview", typed)
    assert (page.status_code, said in text_of(page)) == (400, True)
    assert all(Fields(page).values[name] == [value] for name, value in typed.items())


def test_a_currency_a_rolling_budget_and_a_reviewers_limit_can_be_added(gate, olu):
    gate.load('extends = "store"\n[review.limits.default]\ntools = ["refund"]')
    login(gate, "reviewer", name="ana.b")
    page = press(olu, olu.get(LIMITS), "add", {"new_currency": "kwd", "new_reviewer": "ana.b"})
    typed = {"per_action": "1.5", "per_day": "9", "rolling:0:within": "7 days", "rolling:0:count": "3"}
    typed = {f"budgets:KWD:{key}": value for key, value in typed.items()} | {"review:limits:ana.b:up_to:KWD": "20"}
    assert "No tool is ticked to go alone" in text_of(press(olu, page, "preview", typed))
    policy = made(gate, olu, typed, page)
    assert (policy.budgets["KWD"].per_action, policy.budgets["KWD"].rolling[0].count) == (1500, 3)
    assert dict(policy.review.limits["ana.b"]) == {"tools": ["refund"], "up_to": {"KWD": 20000}}

    # 1.500, as the form now shows it, has two readings. Nobody typed it, so nobody is asked.
    assert made(gate, olu, {"budgets:KWD:rolling:0:count": ""}).budgets["KWD"].rolling == []
    assert made(gate, olu, {"budgets:KWD:per_action": "", "budgets:KWD:per_day": ""}).budgets == {}


def test_only_what_was_previewed_is_proposed(gate, olu):
    shown = press(olu, olu.get(LIMITS), "preview", {"store:refund_window": "45 days"})
    again = press(olu, shown, "propose", {"store:refund_window": "450 days", "why": "Typed once."})
    assert "more than 450 days old" in text_of(again)
    assert "Typed once." in again.text
    assert "required" in text_of(press(olu, again, "propose"))
    assert policy_changes.changes(gate.workspace) == {}


def test_a_page_from_before_another_version_undoes_none_of_it(gate, olu):
    page = olu.get(LIMITS)
    approve(gate, proposed(gate))
    store = made(gate, olu, {"store:late_by": "3d"}, page).model_extra["store"]
    assert (store["refund_window"], store["late_by"]) == ("45d", "3d")


def test_the_loser_of_a_race_is_told_keeps_their_note_and_can_propose_it_again(gate, olu):
    pia, id = logged_in(gate, "operator", name="pia"), proposed(gate)
    page = pia.get(f"{POLICY}changes/{id}/")
    gate.load('extends = "store"\nstore.late_by = "1h"')
    text = text_of(press(pia, page, "verdict", {"verdict": "reject", "note": "Far too long."}))
    assert "Your press was not recorded. Version 2 has come into force" in text
    assert "Far too long." in text
    values = Fields(pia.get(LIMITS, {"again": id})).values
    assert (values["store:refund_window"], values["store:late_by"]) == (["45 days"], ["1 hour"])


def test_only_operators_change_anything(gate, olu):
    path = f"{POLICY}changes/{proposed(gate)}/"
    reviewer = logged_in(gate, "reviewer")
    assert [reviewer.get(it).status_code for it in (POLICY, path, LIMITS, f"{POLICY}files/")] == [200, 200, 403, 403]
    assert reviewer.post(path, {"verdict": "reject", "note": "No."}).status_code == 403


def test_any_two_versions_are_compared_in_sentences_and_any_is_downloaded(gate, olu):
    for tolerance in (300, 400):
        gate.load(f'extends = "store"\n[store]\ntolerance_minor = {tolerance}\n')
    text = text_of(olu.get(POLICY, {"against": 1}))
    assert "Loosens Before The rules accept an order whose payment is over or under by at most 2.00" in text
    assert "After The rules accept an order whose payment is over or under by at most 4.00" in text
    archive = zipfile.ZipFile(io.BytesIO(olu.get(f"{POLICY}files/", {"version": 2}).content))
    assert b"tolerance_minor = 300" in archive.read("policy-default-2/policy.toml")
    assert olu.get(POLICY, {"version": 9}).status_code == 404


def test_a_credential_that_was_pasted_into_a_header_is_not_shown(gate, olu):
    http = 'http = { method = "GET", url = "https://erp.example/", headers = { X-Api-Key = "hunter2" } }'
    gate.load(f'[tools.get_sale]\nrisk = "read"\n{http}')
    assert "hunter2" not in olu.get(POLICY).text


@pytest.mark.outside
@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (390, "dark")])
def test_a_limit_is_changed_in_a_browser(live_gate, live_server, width, scheme):
    history(live_gate)
    people = [login(live_gate, "operator", name=name) for name in ("olu", "pia")]
    with chromium() as browser:
        olu, pia = (Tab(browser, live_server.url, user, width=width, scheme=scheme) for user in people)

        def look(tab):
            tab.check()
            tab.page.wait_for_timeout(presses.TIME_TO_SEE.total_seconds() * 1100)

        olu.open(LIMITS)
        look(olu)
        olu.page.get_by_label("Refund", exact=True).check()
        olu.page.get_by_label("Most in one action").fill("50")
        olu.page.get_by_label("all tools together").fill("500")
        with olu.page.expect_navigation():
            olu.page.keyboard.press("Enter")
        look(olu)
        olu.page.get_by_label("Why?").fill("Small refunds clog the queue.")
        olu.press("Propose this change")
        pia.open("/admin/")
        look(pia)
        pia.page.get_by_role("link", name="Proposed by olu").click()
        look(pia)
        pia.press("Approve")
        pia.open(POLICY)
        look(pia)
        assert "Goes alone up to 50.00 USD" in pia.text()


def test_the_form_begins_with_what_is_seldom_changed_folded(gate):
    page = logged_in(gate, "operator").get(LIMITS)
    is_open = {group.title: group.is_open for group in page.context["form"].groups()}
    assert (is_open["The store's rules"], is_open["Times and counts"]) == (True, False)
