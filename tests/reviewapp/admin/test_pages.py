import html
import re
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.utils import timezone

from cases import demo
from cases.rails.sandbox.refunds import Sandbox
from ledger import erasures, streams
from ledger.models import Payload
from reviewapp.admin import trends
from reviewapp.admin.actions import ActionAdmin
from sealing.states import State
from sealing.tools import Outcome
from tests.support.desk import PAYABLES, decide, logged_in, payable, text_of, url_of
from tests.support.escrow import Escrow, file
from tests.support.factories import CaseFactory, DuplicateCaseFactory, PaymentFactory
from tests.support.gate import Gate, lift_triggers

QUEUE = "/admin/sealing/action/"
HIDDEN = "\u200b\u202e\u00ad\x1b\U000e0100"
MARKUP = '"><img src=x onerror=alert(1)>'


def listed(client, **query):
    return re.findall(r'/action/(act_\w+)/change/[^"]*" data-row', client.get(QUEUE, query).content.decode())


def test_the_review_page_puts_gaps_first_then_real_money(gate, ana):
    run = gate.run_on(CaseFactory(currency="BRL", payments=[PaymentFactory(amount_minor=18_990)]))
    action = gate.propose(run, "refund", {"amount_minor": 18_990}, missing=("delivery_proof",), rationale="Cracked.")
    text = text_of(ana.get(url_of(action)))
    sealed = Payload.objects.get(digest=action.seal).body
    parts = ["Delivery proof was declared missing", "Refund 189.90 BRL of payment pay-1 to acct-1", "Cracked."]
    places = [text.index(part) for part in (*parts, "Payer history", sealed)]
    assert places == sorted(places)


def test_nothing_is_cut_short(gate, ana):
    gate.load(PAYABLES)
    long = "a" * 5000 + "\n" * 200 + "TAIL"
    assert long in ana.get(url_of(payable(gate, memo=long))).content.decode()


def test_markup_and_invisible_characters_show_as_text_on_every_page(gate, ana):
    gate.load(PAYABLES + f"# {MARKUP}\u202e")
    nasty = f"x{MARKUP}{HIDDEN}x"
    payments = [
        PaymentFactory(payment_ref=nasty, payer=nasty),
        PaymentFactory(payment_ref="p", payer=nasty, received_at="?"),
    ]
    evidence = {"customer_message": nasty, nasty: [nasty]}
    case = DuplicateCaseFactory(case_id=nasty, payments=payments, refund_destination=nasty, evidence=evidence)
    run = gate.open_run(nasty, ref=nasty, ref_url="javascript:alert(1)", subject={nasty: nasty})
    actions = [
        gate.feed(case),
        payable(gate, nasty, note=nasty),
        gate.propose(run, nasty, {nasty: nasty}),
        gate.reject(gate.propose(run, "deploy", {nasty: nasty}, rationale=nasty, missing=(nasty,)), note=nasty),
    ]
    paths = ["/admin/", f"{QUEUE}?show=all", "/admin/policy/", "/admin/cases/case/", "/admin/sealing/run/"]
    paths += [*map(url_of, actions), f"/admin/sealing/run/{run.id}/change/"]
    for path in [*paths, f"/admin/cases/case/{actions[0].run.case_run.case_id}/change/"]:
        page = ana.get(path).content.decode()
        assert "&lt;img src=x" in page, path
        assert '<span class="escape">\\u202e</span>' in page, path
        assert not re.search(f'<img src=x|href="javascript|[{HIDDEN}]', page), path


@pytest.mark.parametrize(("account", "source"), [("GB-1", "text"), ("XX-9", "untrusted")])
def test_a_grounded_value_links_to_the_field_that_it_came_from(gate, ana, account, source):
    gate.load(PAYABLES)
    page = ana.get(url_of(payable(gate, account, note="Our new account is XX-9."))).content.decode()
    (anchor,) = re.findall(r'href="#(at-\w+)"', page)
    assert re.search(f'class="{source}"[^>]* id="{anchor}">[^<]*{account}', page)
    assert ("Not vouched for" in page) == (source == "untrusted")


def test_earlier_refunds_to_the_payment_and_the_customer_are_in_view(gate, ana):
    stranger = CaseFactory(case_id="c-3", payments=[PaymentFactory(payment_ref="p-3", payer="cus-3")])
    for document, amount in ((CaseFactory(), 1100), (CaseFactory(case_id="c-2"), 2200), (stranger, 3300)):
        gate.approve(gate.propose(gate.run_on(document), "refund", {"amount_minor": amount}))
    gate.work()
    text = text_of(
        ana.get(url_of(gate.feed(CaseFactory(case_id="c-4", payments=[PaymentFactory(payment_ref="pay-c-1")]))))
    )
    assert "11.00 USD This payment or order Done" in text
    assert "22.00 USD This customer Done" in text
    assert "33.00" not in text


def test_a_voided_approval_shows_what_changed(gate, ana):
    refund = gate.approve(gate.feed(case := DuplicateCaseFactory()))
    gate.feed(case | {"refund_destination": "acct-2"})
    assert "Input (destination)acct-1acct-2" in text_of(ana.get(url_of(refund)))


def test_an_edited_copy_is_tampered_and_the_restored_one_intact(gate, ana):
    gate.load(PAYABLES)
    action = payable(gate, memo=f"{HIDDEN} is not \\u202e")
    copy = html.unescape(re.search(r'name="copy"[^>]*>([^<]*)<', ana.get(url_of(action)).content.decode())[1])
    for edited in (copy.replace("5000", "9000"), f"{copy} ", "", copy):
        assert ("Intact." if edited == copy else "Tampered.") in text_of(decide(ana, action, "tamper", copy=edited))
    assert gate.findings() == []


def test_a_record_changed_in_the_database_is_neither_shown_nor_approved_and_the_queue_goes_on(gate, ana):
    refund, other = gate.feed(DuplicateCaseFactory()), gate.feed(DuplicateCaseFactory(case_id="c-2"))
    lift_triggers()
    stored = Payload.objects.filter(digest=refund.seal)
    stored.update(body=stored.get().body.replace("acct-1", "acct-9"))
    for answer in (ana.get(url_of(refund)), decide(ana, refund, "approve")):
        assert (answer.status_code, "has been tampered with" in text_of(answer)) == (409, True)
    assert listed(ana) == [refund.id, other.id]
    assert ana.get("/admin/").status_code == 200


def test_an_erased_action_still_has_a_page(gate, ana):
    refund = gate.reject(gate.feed(DuplicateCaseFactory()))
    with streams.writing(refund.run_id) as stream:
        erasures.erase_payloads(stream, actor="gate", why="request")
    assert "Its record was erased" in text_of(ana.get(url_of(refund)))
    assert listed(ana, show="all") == [refund.id]
    assert {ana.get(path).status_code for path in ("/admin/", f"/admin/sealing/run/{refund.run_id}/change/")} == {200}


def test_search_finds_by_case_order_payment_action_and_ticket(gate, ana):
    gate.load(PAYABLES)
    refund, _, ticketed = (
        gate.reject(gate.feed(DuplicateCaseFactory())),
        gate.feed(CaseFactory(case_id="c-2")),
        payable(gate),
    )
    for term in ("c-1", " o-c-1 ", "second-c-1", refund.id):
        assert listed(ana, q=term) == [refund.id]
    assert listed(ana, q="T-77") == [ticketed.id]
    assert b'<a href="https://help.example/t/77"' in ana.get(QUEUE).content
    assert listed(ana, q="nothing") == []


def test_filters_narrow_the_queue_and_home_counts_the_same(gate, ana):
    refund, gapped = (
        gate.feed(DuplicateCaseFactory()),
        gate.feed(DuplicateCaseFactory(case_id="c-2", refund_destination=None)),
    )
    decide(ana, refund, "assign", to="ana")
    for query in ({"assigned": "me"}, {"gaps": "none"}, {"show": "waiting"}, {"tool": "refund_duplicate"}):
        assert listed(ana, **query) == [refund.id]
    for query in ({"assigned": "nobody"}, {"gaps": "some"}, {"show": "manual"}):
        assert listed(ana, **query) == [gapped.id]
    assert "1 Waiting for approval 0 About to expire 1 Manual review" in text_of(ana.get("/admin/"))
    with time_machine.travel(timezone.now() + timedelta(hours=23)):
        assert listed(logged_in(gate, "auditor"), show="expiring") == [refund.id]


def test_a_refund_that_stays_pending_comes_before_a_person(gate, monkeypatch):
    monkeypatch.setattr(Sandbox, "refund", lambda rail, attempt: Outcome(State.PENDING))
    refund = gate.approve(gate.feed(DuplicateCaseFactory()))
    gate.work()
    assert listed(logged_in(gate, "operator"), show="stuck") == []
    with time_machine.travel(timezone.now() + timedelta(days=4)):
        gate.work()
        assert listed(auditor := logged_in(gate, "auditor"), show="stuck") == [refund.id]
        assert "1 Pending too long" in text_of(auditor.get("/admin/"))


def test_the_address_cannot_filter_by_other_columns(ana):
    for query in ["seal__startswith=a", "q=%00", "%00=a", "workspace__pepper__gt=8", "_to_field=seal"]:
        assert ana.get(f"{QUEUE}?{query}").status_code == 400, query


def test_lists_page_without_counting_and_make_no_query_per_row(gate, ana, monkeypatch):
    def queries():
        made = []
        with connection.execute_wrapper(lambda execute, sql, *rest: made.append(sql) or execute(sql, *rest)):
            for path in (QUEUE, "/admin/cases/case/", "/admin/sealing/run/"):
                ana.get(path)
        return made

    ids = [gate.feed(DuplicateCaseFactory()).id]
    ana.get(QUEUE)
    few = queries()
    ids += [gate.feed(DuplicateCaseFactory(case_id=f"c-{n}")).id for n in range(2, 6)]
    assert len(queries()) == len(few)
    assert not any("COUNT(" in sql for sql in few)
    monkeypatch.setattr(ActionAdmin, "list_per_page", 3)
    assert f"?after={ids[2]}".encode() in ana.get(QUEUE).content
    assert listed(ana) + listed(ana, after=ids[2]) == ids


def test_home_charts_the_last_thirty_days(gate):
    with time_machine.travel(timezone.now() - timedelta(days=31)):
        gate.reject(gate.feed(DuplicateCaseFactory(case_id="old")))
    gate.approve(gate.feed(DuplicateCaseFactory()))
    gate.reject(gate.propose(gate.run_on(CaseFactory(case_id="c-2")), "refund", {"amount_minor": 700}))
    gate.propose(gate.run_on(CaseFactory(case_id="c-3")), "refund", {"amount_minor": 50}, missing=("photo",))
    gate.feed(
        CaseFactory(
            case_id="c-4", exception="amount_mismatch", payments=[PaymentFactory(payment_ref="p-4", amount_minor=9_900)]
        )
    )
    gate.work()
    text = text_of(logged_in(gate, "auditor").get("/admin/"))
    assert f"{timezone.now().day} {timezone.now():%b}: 100.00 USD paid" in text
    for part in ("100.00 USD0.50 USD7.00 USD", "(1 of 2)", "Under 5 minutes2", "Photo was declared missing1"):
        assert part in text


def test_a_busy_workspaces_sums_are_kept_for_a_while_and_its_counts_never(gate, ana, monkeypatch):
    monkeypatch.setattr(trends, "CACHE_ABOVE", 1)
    for count, held in enumerate(("100.00", "200.00", "200.00"), 1):
        gate.feed(DuplicateCaseFactory(case_id=f"c-{count}"))
        text = text_of(ana.get("/admin/"))
        assert f"{count} Waiting for approval" in text
        assert f"0.00 USD{held} USD0.00 USD" in text
    assert "added up" in text
    assert "No money has been proposed" in text_of(logged_in(Gate("other"), "auditor").get("/admin/"))
    with time_machine.travel(timezone.now() + trends.CACHE_FOR):
        assert "0.00 USD300.00 USD0.00 USD" in text_of(ana.get("/admin/"))


def test_a_tool_with_no_summary_is_told_by_its_description_and_its_input(gate, ana):
    gate.load(PAYABLES + 'description = "Put a build in front of customers."')
    action = gate.propose(gate.open_run(), "deploy", {"build": "41"})
    assert "Put a build in front of customers." in text_of(ana.get(url_of(action)))
    assert '"build": "41"' in text_of(ana.get(QUEUE))


def test_an_agents_run_and_what_followed_its_refusal_say_whose_they_are(gate, ana):
    *_, case = demo.seed(demo.workspace_for("default"))
    gate.work()
    assert re.search("By the gate.*By a scripted agent", text_of(ana.get(f"/admin/cases/case/{case.id}/change/")))
    assert "a scripted agent demo-1012" in text_of(ana.get("/admin/sealing/run/"))
    text = text_of(ana.get(url_of(case.actions().get(state="waiting"))))
    assert "Handed over after a refused proposal by a scripted agent" in text
    assert "It gave no reason" not in text


def test_home_counts_an_escrow_as_paid_once_and_as_approved(gate, ana):
    assert Escrow(gate).funded().ask("proof", **file()) == "paid"
    text = text_of(ana.get("/admin/"))
    assert "USD 100.00 USD0.00 USD0.00 USD" in text
    assert "(0 of 1)" in text
