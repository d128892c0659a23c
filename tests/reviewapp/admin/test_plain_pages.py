"""Follow every link of the desk, and read each page as a support lead would."""

import json
import re
from collections import Counter, deque
from urllib.parse import urldefrag, urljoin

import pytest

from agents.logs.files import read_logs
from agents.observing import intake, judging
from cases import demo
from cases.escrow import demo as escrow_demo
from reviewapp.admin import addresses
from sealing.models import Action, Resolution
from sealing.workspaces.actors import PEOPLE
from tests.reviewapp.report import shop as watched
from tests.support import escrow, orders, resolutions
from tests.support.desk import PAYABLES, logged_in, payable, quarantined, url_of
from tests.support.factories import DuplicateCaseFactory
from tests.support.jargon import Page, jargon_in

# Lists link to themselves with every mix of filters, which all read alike.
MOST_QUERIES = 2


def crawl(gate, *also, policy=False):
    """Each page's words by its address. It starts from Home and from every action, whatever its state."""
    client, pages, visits = logged_in(gate, *PEOPLE, name="ana"), {}, Counter()
    todo = deque(["/admin/", *also, *(url_of(row) for model in (Action, Resolution) for row in model.objects.all())])
    seen = set()
    while todo:
        path, _, query = (address := todo.popleft()).partition("?")
        address = path if path.endswith("/change/") else address  # its query only says which list led here
        if address in seen or (query and visits[path] > MOST_QUERIES) or ("/policy/" in path and not policy):
            continue
        seen.add(address)
        visits[path] += 1
        answer = client.get(address, follow=True)
        assert answer.status_code == 200, address
        if answer["Content-Type"].startswith("text/html"):
            pages[address] = (page := Page(answer.content.decode())).text
            links = (addresses.plain(urldefrag(urljoin(address, link)).url) for link in page.links)
            todo += [link for link in links if link.startswith("/admin/") and "/bundle/" not in link]
    return pages


def check(pages, *, expecting):
    found = {}
    for address, text in pages.items():
        for word in jargon_in(text):
            found.setdefault(word, (address, re.search(f".{{,50}}{re.escape(word)}.{{,30}}", text)[0]))
    if found:
        pytest.fail("\n".join(f"{word}  {address}  {around}" for word, (address, around) in found.items()))
    assert [words for words in expecting if not any(words in text for text in pages.values())] == []


def test_the_crawl_sees_jargon_but_not_in_a_customers_text_or_a_fold():
    html = """<p>over_budget at $.a, by user:3, <b>budgets.USD</b> review.two 5 minor units</p> <q>my_words</q>
    <details class="exact"><summary>For an auditor</summary>seal_mismatch</details><details>no_rule</details>"""
    assert jargon_in(Page(html).text) == ["over_budget", "no_rule", "review.two", "$.a,", "user:3", "minor units"]


@pytest.mark.outside  # it takes many seconds
def test_the_demo_reads_plainly(gate):
    place = demo.workspace_for(gate.slug)
    assert list(demo.seed_tickets(place))
    assert list(demo.seed(place))
    demo.seed_cohort(place)
    escrow_demo.seed(place)
    gate.work()
    check(crawl(gate, policy=True), expecting=["Manual review", "was proposed", "heat pump"])


def test_refused_and_repeated_order_actions_read_plainly(gate):
    gate.load(orders.SHOP)
    run, mugs = orders.run_on(gate), {"order_id": "o-1001", "lines": orders.units(mug=2)}
    orders.carry_out(gate, gate.propose(run, "refund_items", mugs))
    run = orders.run_on(gate, orders.TicketFactory(case_id="t-2"))
    for lines in (orders.units(mug=3), orders.units(vase=1), "all", orders.units(mug=1)):
        gate.propose(run, "refund_items", mugs | {"lines": lines})
    for input in ({}, {"order_id": "o-9"}, mugs | {"amount_minor": 1}):
        gate.propose(run, "refund_items", input)
    gate.propose(run, "cancel_order", {"order_id": "o-1002"})
    check(crawl(gate), expecting=["“Mug” has 1 of 3 left.", "It names no order.", "would stay paid"])


def test_own_tools_voids_and_quarantines_read_plainly(gate):
    schema = '{ type = "object", required = ["build_id"], properties = { build_id = { maximum = 5 } } }'
    more = f'[tools.roll_back]\nrisk = "irreversible"\nread_first = ["get_vendor"]\nschema = {schema}\n'
    gate.load(PAYABLES + more, limits='@id("no_big-ones") @hold forbid (principal, action == Action::"pay", resource);')
    quarantined(gate)
    payable(gate, "GB-2")
    payable(gate, amount_minor=-1)
    for input in ({}, {"build_id": 9}):
        gate.propose(gate.open_run(), "roll_back", input)
    gate.propose(gate.open_run(), "no_such_tool")
    case = DuplicateCaseFactory(case_id="c-1")
    gate.approve(gate.feed(case))
    gate.feed(case | {"payments": [payment | {"refunded_minor": 100} for payment in case["payments"]]})
    gate.reject(gate.feed(DuplicateCaseFactory(case_id="c-2")))
    gate.work()
    expecting = ["The request has no build id.", "The build id is too large.", "rule “No big ones”", "Changed since"]
    check(crawl(gate, policy=True), expecting=expecting)


def test_resolutions_read_plainly(gate, upstream):
    shop = resolutions.Shop(gate, upstream)
    shop.ticket().propose(resolutions.cancel(), resolutions.refund(99_000))
    changed = shop.ticket().propose(resolutions.cancel(), resolutions.refund(500))
    shop.set("A", refunded=9_900)
    shop.settled(shop.approve(changed))
    upstream.answers["/refund"] = (200, {"job": {"state": "queued"}})
    shop.settled(shop.approve(shop.ticket().propose(resolutions.cancel("B"), resolutions.refund(500, "B"))))
    check(crawl(gate), expecting=["Stopped", "Outcome unknown"])


def test_escrow_reads_plainly(gate):
    deal = escrow.Escrow(gate)
    deal.funded().ask("proof", **escrow.file())
    deal.failed().ask("dispute", reason="It is the right file.")
    deal.in_review(**escrow.SPLIT)
    deal.agree().ask("fund", payment_method="pm_card")
    deal.reject()
    check(crawl(gate), expecting=["100.00 USD"])


def test_what_was_observed_reads_plainly(gate, tmp_path):
    queued = json.dumps({"job": {"state": "queued"}, "fee_minor": 5, "currency": "USD"})
    tickets = [watched.ticket("t-1", result=queued), watched.ticket("t-2", read=False), watched.lie("t-3")]
    rows = watched.observed(gate, tmp_path, *tickets)
    for conversation in read_logs([watched.SAMPLE]):
        intake.observe(conversation=conversation, actor=gate.actor("host"))
    judging.catch_up(gate.workspace)
    pages = crawl(gate, "/admin/watch/?first=2020-01-01", *(f"/admin/watch/{row.id}/" for row in rows))
    check(pages, expecting=["neither success nor failure", "Fee 0.05 USD", "had not used “Get order”"])
