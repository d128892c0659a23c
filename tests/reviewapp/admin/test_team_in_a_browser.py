"""Two reviewers at once, each in a Chromium of their own."""

import os
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from playwright.sync_api import expect

from ledger import payloads
from ledger.models import Event
from sealing.actions import resolutions
from sealing.checks.values import Proposal
from sealing.models import Action
from tests.support.desk import Tab, chromium, login, url_of
from tests.support.factories import CaseFactory, DuplicateCaseFactory, OrderFactory, PaymentFactory, ago
from tests.support.gate import fresh
from tests.support.orders import OpenOrderFactory, TicketFactory, run_on, units

pytestmark = pytest.mark.outside
PATIENCE_MS = 60_000
# What is to become of each case, in rotation.
FATES = ("pay", "reject", "two", "pay", "close", "whole", "lower", "pay", "act", "refuse")


def seed(gate, name, fate):
    """Returns what the bank must have for this case in the end."""
    if fate in ("close", "act"):
        gate.feed(CaseFactory(case_id=name))
        return [(f"pay-{name}", 2500)] if fate == "act" else []
    if fate in ("whole", "refuse"):
        run = run_on(gate, TicketFactory(case_id=name, orders=[OpenOrderFactory(id=name)]))
        steps = [
            Proposal(tool="cancel_order", input={"order_id": name}),
            Proposal(tool="refund_items", input={"order_id": name, "lines": units(kettle=1), "shipping": True}),
        ]
        assert resolutions.propose(run=run, steps=steps, actor=gate.actor("host")).state == "waiting"
        return [(f"card-{name}", 4990)] if fate == "whole" else []
    amount = 60_000 if fate == "two" else 10_000
    payments = [
        PaymentFactory(payment_ref=f"{which}-{name}", amount_minor=amount, payer=name, received_at=ago(hours=hours))
        for which, hours in (("first", 3), ("second", 2))
    ]
    case = DuplicateCaseFactory(case_id=name, payments=payments, order=OrderFactory(id=name, amount_minor=amount))
    gate.feed(case)
    return [] if fate == "reject" else [(f"second-{name}", 4050 if fate == "lower" else amount)]


def decide_what_is_shown(tab, name, fate):
    """Returns the words that were typed."""
    page, words = tab.page, f"What I found in {name}, as {tab.name}."
    key, fields = "r" if fate in ("reject", "refuse") else "a", {}
    if fate == "lower" and "40.50" not in page.inner_text("h1"):
        key, fields = "m", {"amount": "40.50"}
    elif fate == "act" and page.locator("#act-tool").count():
        key, fields = "m", {"amount": "25"}
        page.select_option("#act-tool", "refund")
    page.keyboard.press("Escape")
    page.keyboard.press(key)
    form = page.locator(f'[data-key="{key}"]')
    for field, value in (fields | {"note": words}).items():
        form.locator(f'[name$="{field}"]').fill(value)
    with page.expect_navigation():
        form.get_by_role("button", name="and open next").click()
    return words


@pytest.mark.services
def test_two_reviewers_clear_150_mixed_cases_with_open_next_and_lose_no_decision(live_gate, live_server):
    live_gate.load('extends = "shop"\n[review]\ntwo_people_above = { USD = 50000, EUR = 50000 }')
    fates = {f"c-{number}": FATES[number % len(FATES)] for number in range(150)}
    owed = [refund for name, fate in fates.items() for refund in seed(live_gate, name, fate)]
    # An amendment is approved by the other person, and a large refund by both.
    decisions = sum(2 if fate in ("two", "lower", "act") else 1 for fate in fates.values())
    typed, together, failed = [], threading.Barrier(2, timeout=120), threading.Event()

    def work(user):
        with chromium() as browser:
            tab = Tab(browser, live_server.url, user)
            tab.name, deadline = user.username, time.monotonic() + 900
            together.wait()
            while len(typed) < decisions and not failed.is_set():
                assert time.monotonic() < deadline
                if shown := re.search(r"Case (c-\d+)", tab.page.locator(".heading").first.inner_text()):
                    typed.append((user.username, decide_what_is_shown(tab, shown[1], fates[shown[1]])))
                    said = tab.page.locator(".notice.success[role=status]").all_inner_texts()
                    assert len(said) == 1 and shown[1] in said[0], tab.text()[:1000]
                else:
                    tab.page.wait_for_timeout(500)
                    tab.open("/admin/next/")
            assert tab.errors == []

    people = [login(live_gate, "reviewer", name=name) for name in ("ana", "ben")]
    with mock.patch.dict(os.environ), ThreadPoolExecutor(2) as pool:
        workers = [pool.submit(work, user) for user in people]
        for worker in workers:
            worker.add_done_callback(lambda done: done.exception() and failed.set())
    for worker in workers:
        worker.result()
    live_gate.work()

    assert len(typed) == len(set(typed)) == decisions
    assert min(Counter(name for name, _ in typed).values()) > decisions // 3
    committed = [digest for event in Event.objects.all() for digest in event.entry["payloads"].values()]
    stored = str(list(payloads.read_many(committed).values()))
    assert [words for _, words in typed if words not in stored] == []
    assert not Action.objects.filter(state="waiting").exists()
    assert Counter(live_gate.paid()) == Counter(owed)
    assert live_gate.findings() == []


def test_a_page_hears_of_colleagues_and_of_the_payment_and_keeps_what_was_typed(live_gate, live_server):
    refund = live_gate.feed(DuplicateCaseFactory())
    with chromium() as browser:
        ana = Tab(browser, live_server.url, login(live_gate, "reviewer", name="ana"), width=390, scheme="dark")
        ben = Tab(browser, live_server.url, login(live_gate, "reviewer", name="ben"))
        ana.open("/admin/next/")
        ana.page.get_by_label("Note (optional)").fill("Keep my words.")
        ben.open(url_of(refund))
        expect(ana.page.locator("#company")).to_have_text("ben is looking at this.", timeout=PATIENCE_MS)
        ben.press("Approve")
        expect(ana.page.locator("#changed")).to_contain_text("ben approved this", timeout=PATIENCE_MS)
        expect(ana.page.get_by_label("Note (optional)")).to_have_value("Keep my words.")
        ana.check()
        ana.press("Show it as it stands")
        live_gate.work()
        for tab in (ana, ben):
            expect(tab.page.locator("h1")).to_contain_text(re.compile("Done|Paid"), timeout=PATIENCE_MS)
            tab.check()
        expect(ana.page.locator("#typed textarea")).to_have_value("Keep my words.")


def test_without_javascript_enter_approves_nothing_and_assigning_keeps_the_note(live_gate, live_server):
    refund = live_gate.feed(DuplicateCaseFactory())
    with chromium() as browser:
        tab = Tab(browser, live_server.url, login(live_gate, "reviewer", name="ana"))
        state = tab.page.context.storage_state()
        tab.page = browser.new_context(
            base_url=live_server.url, storage_state=state, java_script_enabled=False
        ).new_page()
        tab.open(url_of(refund))
        tab.page.get_by_label("Note (optional)").fill("Keep my words.")
        tab.page.locator("summary", has_text="Lower").click()
        tab.page.get_by_label("New amount").fill("40")
        tab.page.get_by_label("Assigned to").select_option("ana")
        time.sleep(1)
        tab.page.get_by_label("New amount").press("Enter")
        tab.press("Assign")
        time.sleep(1)
        tab.press("Approve")
        assert ("has not been sent" in tab.text(), fresh(refund).state) == (True, "waiting")
        assert tab.page.get_by_label("Note (optional)").input_value() == "Keep my words."
        assert refund.run.grants.get().user.username == "ana"
