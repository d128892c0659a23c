import html
import re

import pytest

from cases.workflow.runs import case_of
from ledger.models import Payload
from sealing.actions import resolutions
from sealing.checks.values import Proposal
from sealing.effects import quarantine
from tests.support.desk import PAYABLES, Tab, chromium, logged_in, login, quarantined, text_of, url_of
from tests.support.escrow import PDF, Escrow, file
from tests.support.factories import CaseFactory
from tests.support.gate import Gate
from tests.support.large_runs import SHAPES, link_in, pages_behind, payment_after, report

MAX_BYTES = 90_000
PAY = {"account": "GB-0", "amount_minor": 5000, "currency": "GBP"}


@pytest.fixture
def desk(gate):
    gate.load(PAYABLES)
    return logged_in(gate, "reviewer")


def body(page):
    return page.content.decode()


def assert_every_link_lands(page):
    targets = re.findall(r'href="#(at-\w+)"', body(page))
    assert targets
    assert all(f'id="{target}"' in body(page) for target in targets)


def all_text(pages):
    assert max(len(page.content) for page in pages) < MAX_BYTES
    return " ".join(map(text_of, pages))


@pytest.mark.parametrize("shape", SHAPES)
def test_large_reads_make_at_most_three_times_the_page_and_the_source_stays(gate, desk, shape):
    small = desk.get(url_of(payment_after(gate, ["Pay by Friday."] * 5)))
    action = payment_after(gate, [SHAPES[shape](50_000)] * 25)
    large = desk.get(url_of(action))
    assert 'class="rest"' not in body(small)
    assert max(len(large.content), len(desk.get(url_of(action.run)).content)) < 3 * len(small.content)
    assert_every_link_lands(large)
    assert re.search(r'<span class="text" id="at-\w+">GB-0</span>', body(large))


def test_all_of_a_read_is_behind_its_link_with_its_marks(gate, desk):
    bulk = {"items": SHAPES["a long list"](12_000), "k" * 9000 + "END": None, "z": "é" * 9000 + "\u202e<b>"}
    pages = pages_behind(desk, desk.get(url_of(payment_after(gate, [bulk]))), "See all of it")
    text, markup = all_text(pages), "".join(map(body, pages))
    assert len(pages) > 1
    assert re.findall(r"item \d{6}", text) == bulk["items"]
    assert text.count("é") == 9000
    assert "kEND" in text
    assert re.search(r'class="untrusted"[^>]*>é+<span class="escape">\\u202e</span>&lt;b&gt;', markup)


def test_many_reads_are_listed_on_demand_as_they_were_when_sealed(gate, desk):
    action = payment_after(gate, ["small"] * 60)
    report(gate, action.run, {"account": "GB-later"})
    page = desk.get(url_of(action))
    assert "See all 60 reads (39 not shown here)" in text_of(page)
    assert_every_link_lands(page)
    assert re.findall(r"GB-(\w+)", all_text(pages_behind(desk, page, "See all 60"))) == [str(n) for n in range(60)]


def test_later_reads_do_not_push_one_that_the_checks_needed_off_the_page(gate, desk):
    need = 'needs.vendor = { tool = "get_vendor", match = { id = "vendor" }, reported = true }'
    gate.load(f'{PAYABLES}[tools.ship]\nrisk = "irreversible"\n{need}')
    needed = report(gate, run := gate.open_run(), {"status": "under investigation"}, id="7")
    for number in range(25):
        report(gate, run, {"status": "fine"}, id=f"other-{number}")
    assert f'id="{needed.id}"' in body(desk.get(url_of(gate.propose(run, "ship", {"vendor": "7"}))))


def test_a_part_of_a_part_is_reached(gate, desk):
    page = desk.get(url_of(payment_after(gate, ["small", "x" * 60_000 + " the end", *["small"] * 21])))
    listed = pages_behind(desk, page, "See all 23")[0]
    assert "the end" in all_text(pages_behind(desk, listed, "See all of it"))


def test_each_step_of_a_resolution_keeps_its_source(gate, desk):
    run = gate.open_run()
    report(gate, run, {"a_bulk": "x" * 60_000, "account": "GB-0"})
    report(gate, run, {"a_bulk": "x" * 60_000, "account": "GB-1"})
    for number in range(22):
        report(gate, run, {"n": number})
    steps = [Proposal(tool="pay", input=PAY | {"account": account}) for account in ("GB-0", "GB-1")]
    page = desk.get(url_of(resolutions.propose(run=run, steps=steps, actor=gate.actor("host"))))
    assert len(page.content) < 50_000
    assert_every_link_lands(page)


def test_a_long_message_shows_its_beginning_and_warns_of_what_it_hides(gate, desk):
    action = gate.propose(gate.open_run("word " * 19_000 + "\u202elast"), "deploy", {"build": "1"})
    for row in (action, action.run):
        page = desk.get(url_of(row))
        assert len(page.content) < 30_000
        assert "With hidden characters Read all 95,005 characters" in text_of(page).replace("sRead", "s Read")
        text = all_text(pages_behind(desk, page, "Read all 95,005"))
        assert "\\u202elast" in text


def test_a_long_history_and_many_actions_are_on_demand(gate, desk):
    run = gate.open_run()
    actions = [gate.propose(run, "deploy", {"build": str(number)}) for number in range(45)]
    page = desk.get(url_of(run))
    assert actions[1].id not in body(page)
    for words in ("See all 45 actions", r"See all \d+ entries"):
        markup = "".join(map(body, pages_behind(desk, page, words)))
        assert all(action.id in markup for action in actions)


def test_a_large_record_is_on_demand_and_can_still_be_tampered_with(gate, desk):
    action = gate.propose(gate.open_run(), "deploy", {"build": "1"}, rationale="because " * 12_000)
    page, sealed = desk.get(url_of(action)), Payload.objects.get(digest=action.seal).body
    assert len(page.content) < 30_000
    pages = pages_behind(desk, page, r"Read all [\d,]+ characters of the record")
    assert "".join(html.unescape(re.search('<pre class="bytes">(.*)</pre>', body(it))[1]) for it in pages) == sealed
    copy = html.unescape(re.search(">([^<]*)</textarea>", body(desk.get(link_in(page, "Try to tamper"))))[1])
    assert "Intact." in text_of(desk.post(url_of(action, "tamper"), {"copy": copy}))
    assert "Tampered." in text_of(desk.post(url_of(action, "tamper"), {"copy": copy + " "}))


def test_a_large_answer_is_on_demand(gate, desk):
    action = quarantined(gate)
    evidence = {"log": "line " * 15_000 + "the end"}
    quarantine.resolve(action=action, outcome="done", evidence=evidence, actor=gate.actor("operator"))
    for row in (action, action.run):
        assert len((page := desk.get(url_of(row))).content) < 30_000
        assert "the end" in all_text(pages_behind(desk, page, "(?:See|Read) all"))


def test_large_facts_of_a_case_are_on_demand(gate, desk):
    evidence = {"customer_message": "please " * 30_000, "scans": SHAPES["a wide object"](20_000)}
    page = desk.get(f"/admin/cases/case/{case_of(gate.run_on(CaseFactory(evidence=evidence))).id}/change/")
    assert len(page.content) < 30_000
    assert "value 000700" in all_text(pages_behind(desk, page, "See all of it"))


def test_a_large_proof_is_read_only_on_demand(gate):
    escrow, desk = Escrow(gate).funded(rungs=["person"]), logged_in(gate, "reviewer")
    escrow.ask("proof", text="done " * 15_000 + "at last", **file(PDF + b" " * 1_000_000))
    page = desk.get(f"/admin/cases/execution/{escrow.id}/change/")
    assert "report.pdf" not in body(page)
    assert len(desk.get(link_in(page, "Download its file")).content) > 1_000_000
    (proof,) = pages_behind(desk, page, "See the proof")
    assert "report.pdf" in body(proof)
    assert "at last" in all_text(pages_behind(desk, proof, "Read all"))


def test_a_part_is_only_for_those_who_see_its_page_and_a_bad_address_is_refused(gate, desk):
    address = link_in(desk.get(url_of(payment_after(gate, ["x" * 60_000]))), "See all of it")
    for outsider in (logged_in(Gate("other"), "reviewer"), logged_in(gate, name="no-role")):
        assert outsider.get(address).status_code in (403, 404)
    start = address.partition("?")[0]
    assert desk.get(address + "999").status_code == desk.get(f"{start}?at=x").status_code == 404
    assert "has moved or was erased" in text_of(desk.get(f"{start}?at={'0' * 12}.0"))


@pytest.mark.outside
def test_a_large_page_and_its_parts_fit_a_phone(live_gate, live_server):
    live_gate.load(PAYABLES)
    action = payment_after(live_gate, [make(60_000) for make in SHAPES.values()] * 6)
    with chromium() as browser:
        tab = Tab(browser, live_server.url, login(live_gate, "reviewer"), width=390, scheme="dark")
        tab.open(url_of(action))
        tab.page.locator("main details").evaluate_all("folds => folds.forEach(it => it.open = true)")
        tab.check()
        for address in tab.page.locator(".rest a").evaluate_all("links => links.slice(0, 4).map(it => it.href)"):
            tab.open(address)
            tab.check()
