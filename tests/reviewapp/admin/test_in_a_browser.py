import re
import time

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from agents.logs.conversation import Conversation, Text
from agents.observing.intake import observe
from cases import demo
from cases.escrow import demo as escrow_demo
from cases.models import Cohort, Execution
from ledger import payloads
from sealing.actions.resolutions import steps_of
from sealing.effects.dispatch import dispatch
from sealing.models import Action, Resolution, Token
from tests.support.desk import PASSWORD, PAYABLES, Tab, chromium, login, payable, quarantined, routes, url_of
from tests.support.escrow import Escrow
from tests.support.factories import CaseFactory, DuplicateCaseFactory
from tests.support.gate import Gate, fresh
from tests.support.orders import post
from tests.support.policy_changes import proposed

pytestmark = pytest.mark.outside
PATIENCE_MS = 60_000
on_each_screen = pytest.mark.parametrize(("width", "scheme"), [(390, "dark"), (1280, "light")])


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def open_tab(browser, live_gate, live_server):
    yield lambda **screen: Tab(browser, live_server.url, login(live_gate, "reviewer", "operator", name="ana"), **screen)
    for context in browser.contexts:
        context.close()


def send(tab, action, fold, button, fields):
    tab.open(url_of(action))
    if fold:
        tab.page.locator("summary", has_text=fold).click()
    for label, value in fields.items():
        field = tab.page.get_by_label(label).filter(visible=True).first
        (field.select_option if field.evaluate("it => it.tagName") == "SELECT" else field.fill)(value)
    tab.check()
    tab.press(button)
    return fresh(action)


@on_each_screen
def test_each_decision_can_be_made(live_gate, open_tab, width, scheme):
    gate, tab = live_gate, open_tab(width=width, scheme=scheme)
    gate.load(PAYABLES)
    refunds = [gate.feed(DuplicateCaseFactory(case_id=f"c-{n}")) for n in range(4)]
    assert send(tab, refunds[0], "", "Approve", {}).state == "permitted"
    assert send(tab, refunds[1], "Reject", "Reject", {"Reason": "Two parcels."}).state == "rejected"
    assert send(tab, refunds[2], "Ask for", "Send back", {"What do you need": "A photo."}).why == "evidence_requested"
    lowered = send(tab, refunds[3], "Lower", "Amend", {"New amount": "40.50"})
    manual = gate.feed(CaseFactory(case_id="c-9"))
    acted = send(tab, manual, "", "Send for approval", {"Action": "Refund", "Amount of": "9"})
    assert [Action.objects.get(id=it.superseded_by).amount_minor for it in (lowered, acted)] == [4050, 900]
    assert "Nobody approves what they proposed or amended" in tab.text()
    closed = send(tab, gate.feed(CaseFactory(case_id="c-10")), "Close it", "Close it", {"How was it": "By telephone."})
    assert closed.state == "permitted"
    attested = {"What does the provider show": "It happened", "How do you know": "Build 41 is live."}
    assert send(tab, quarantined(gate), "", "Attest", attested).state == "done"
    tab.check()
    gate.work()
    assert gate.paid() == [("second-c-0", 10_000)]


def demo_addresses(gate):
    """Every route of the desk, with each of the demo's rows that fits it. For a new noun, add a row."""
    place = demo.workspace_for("default")
    cases = [*demo.seed_tickets(place), *demo.seed(place)]
    demo.seed_cohort(place)
    execution = escrow_demo.seed(place)
    gate.load(PAYABLES)
    wide = payable(gate, "W" * 300, note="W" * 300 + "\u202e<b>", memo={"a": {"b": {"c": {"d": ["W" * 300]}}}})
    gate.token("agent", "an-agent")
    untrue = Conversation(id="c-1", steps=[Text(index=0, kind="reply", text="I have refunded your order.")])
    manual = Action.objects.filter(escalation=True, state="waiting").earliest("id")
    rows = {
        "action": [wide, manual, quarantined(gate), execution.run.actions.earliest("id")],
        "change": [proposed(gate, "ben", why="Fewer reviews.")],
        "resolution": [Resolution.objects.earliest("id")],
        "run": [wide.run],
        "case": [cases[0], cases[-1]],
        "execution": [execution],
        "cohort": [Cohort.objects.earliest("id")],
        "token": [Token.objects.earliest("id")],
        "watch": [observe(conversation=untrue, actor=gate.actor("host"))[0]],
    }
    queries = {
        "admin/watch/findings/": "?cause=reply:action",
        "admin/sealing/action/<str:object_id>/turn/": "?tool=pay",
    }
    for route in routes():
        if route.startswith("admin/") and "(?P<url>" not in route:
            noun = re.search(r"(\w+?)s?/<", route)
            ids = [getattr(row, "pk", row) for row in rows[noun[1]]] if noun else [""]
            yield from (f"/{re.sub('<[^>]+>', str(id), route)}{queries.get(route, '')}" for id in ids)


@on_each_screen
def test_every_page_fits_and_can_be_read(live_gate, open_tab, width, scheme):
    addresses, tab, faults, seen = list(demo_addresses(live_gate)), open_tab(width=width, scheme=scheme), {}, []

    def check(address):
        seen.append(address)
        tab.open(address)
        tab.page.locator("main details:not(.menu)").evaluate_all("folds => folds.forEach(it => it.open = true)")
        try:
            tab.check()
        except AssertionError as fault:
            faults[address], tab.errors[:] = str(fault), []

    for address in [*addresses, "/admin/nowhere/", "/nowhere"]:
        answer = tab.page.request.get(address, max_redirects=0)
        assert answer.status < 500, address
        # A form's address redirects to its page, and a download is no page.
        if "location" not in answer.headers and "content-disposition" not in answer.headers:
            assert answer.status == 200 or re.search("nowhere|/(file|example|bundle)/|/login/", address), address
            if "text/html" in answer.headers.get("content-type", ""):
                check(address)
    tab.open("/admin/")
    assert set(tab.page.locator(".top nav a").evaluate_all("links => links.map(it => it.pathname)")) < set(seen)
    tab.page.context.clear_cookies()
    check("/admin/login/")
    assert faults == {}


def test_a_rejection_typed_before_the_login_ended_is_back_in_its_form(live_gate, open_tab):
    login(Gate("other"), "reviewer", name="ana")
    action, tab = live_gate.feed(DuplicateCaseFactory()), open_tab(width=390, scheme="dark")
    tab.open(url_of(action))
    tab.page.locator("summary", has_text="Reject").click()
    tab.page.get_by_label("Reason").filter(visible=True).fill("Two parcels.")
    tab.page.context.new_page().goto("/admin/in/other/")
    Session.objects.all().delete()
    tab.page.bring_to_front()
    tab.press("Reject")
    tab.page.get_by_label("Username").fill("ana")
    tab.page.get_by_label("Password").fill(PASSWORD)
    tab.press("Log in")
    expect(tab.page.get_by_role("alert").first).to_contain_text("Nothing was recorded")
    expect(tab.page.get_by_label("Reason").filter(visible=True)).to_have_value("Two parcels.")
    assert ("/admin/in/default/" in tab.page.url, fresh(action).state) == (True, "waiting")
    tab.check()
    tab.press("Reject")
    assert fresh(action).state == "rejected"


@on_each_screen
def test_a_ticket_is_lowered_approved_stopped_and_closed(live_gate, open_tab, width, scheme):
    gate, tab = live_gate, open_tab(width=width, scheme=scheme)
    ticket, second_remedy, *_ = demo.seed_tickets(demo.workspace_for("default"))
    first = Resolution.objects.earliest("id")
    tab.open(url_of(first))
    tab.page.locator("summary", has_text="Drop or lower").click()
    tab.page.get_by_label("Drop this step").first.check()
    tab.page.get_by_role("button", name="Approve", exact=True).click()
    expect(tab.page.get_by_role("alert")).to_contain_text("Your change below has not been sent")
    send(tab, first, "Drop or lower", "Show the new total", {"Stoneware mug": "1"})
    assert "72.10 USD" in tab.page.inner_text("#total")
    tab.press("Approve")
    lowered = Resolution.objects.get(state="running")
    tab.check()
    dispatch(steps_of(lowered)[0])
    facts = payloads.read(ticket.facts)
    facts["orders"][1]["status"] = "shipped"
    post(gate, facts | {"decide": False})
    gate.work()
    assert not send(tab, lowered, "Close it", "Close it", {"Why is the rest": "It had shipped."}).needs_person
    assert sum(amount for _, amount in gate.paid()) == 1750
    for path in (url_of(steps_of(lowered)[1]), url_of(second_remedy.actions().get()), "/admin/finance/"):
        tab.open(path)
        tab.check()


def test_the_queue_can_be_worked_from_the_keyboard(live_gate, open_tab):
    first, second, third = (live_gate.feed(DuplicateCaseFactory(case_id=f"c-{n}")) for n in range(3))
    page = open_tab().page

    def press(*keys, then):
        for key in keys:
            page.keyboard.press(key)
        page.wait_for_url(re.compile(f"{then}$"))

    page.goto("/admin/sealing/action/")
    press("j", "j", "k", "Enter", then=url_of(first))
    press("a", "n", then=url_of(second))
    assert fresh(first).state == "waiting"
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_enabled(timeout=PATIENCE_MS)
    press("a", "Tab", "Enter", then=url_of(third))
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_enabled(timeout=PATIENCE_MS)
    with page.expect_navigation():
        for key in ("r", "n", "o", "Control+Enter"):
            page.keyboard.press(key)
    assert [fresh(it).state for it in (second, third)] == ["permitted", "rejected"]


def test_a_copy_turns_tampered_as_it_is_edited_and_intact_when_restored(live_gate, open_tab):
    tab = open_tab()
    tab.open(url_of(live_gate.feed(DuplicateCaseFactory())))
    tab.page.get_by_text("The sealed record").click()
    tab.page.get_by_text("Try to tamper").click()
    copy, verdict = tab.page.locator("#copy"), tab.page.locator("#verdict")
    copy.fill(copy.input_value().replace("acct-1", "acct-2"))
    expect(verdict).to_contain_text("Tampered", timeout=PATIENCE_MS)
    tab.check()
    tab.page.get_by_role("button", name="Restore").click()
    expect(verdict).to_contain_text("Intact", timeout=PATIENCE_MS)
    assert live_gate.findings() == []


def test_a_press_as_the_next_page_appears_approves_nothing_and_says_why(live_gate, open_tab):
    first, second, _ = (live_gate.feed(DuplicateCaseFactory(case_id=f"c-{n}")) for n in range(3))
    tab = open_tab()
    tab.open(url_of(first))
    tab.page.clock.install()
    tab.page.clock.pause_at(time.time() + 60)  # however slow this machine, the next page has only just appeared
    tab.press("Approve and open next")
    tab.page.get_by_label("Note (optional)").fill("Keep my words.")
    tab.page.get_by_role("button", name="Approve and open next").click(force=True)
    expect(tab.page.get_by_role("alert")).to_contain_text("as in a double click")
    expect(tab.page.get_by_label("Note (optional)")).to_have_value("Keep my words.")
    assert [fresh(it).state for it in (first, second)] == ["permitted", "waiting"]


def test_a_decimal_comma_reaches_the_server_as_it_was_typed(live_gate, open_tab):
    Escrow(live_gate)
    tab = open_tab()
    tab.open("/admin/cases/execution/new/")
    tab.page.get_by_label("Brief").fill("Install the heat pump.")
    tab.page.get_by_label("Amount").press_sequentially("189,90")
    tab.page.get_by_label("A person").check()
    tab.press("Store the agreement")
    assert Execution.objects.get().amount_minor == 18_990
