"""A ticket has several runs, and may have had several requesters."""

import pytest

from cases.workflow import runs
from sealing.effects import quarantine
from sealing.models import Run
from tests.support.gate import fresh
from tests.support.orders import TicketFactory, post
from tests.support.zendesk.simulator import STAFF_USER

REFUND = {"amount_minor": 2000, "currency": "EUR"}


def latest_run(support, ticket):
    support.work()
    return Run.objects.get(id=support.runs(ticket)[-1]["id"])


def test_a_doubted_senders_run_gains_no_orders_when_the_real_customer_writes(support, zendesk):
    gate = support.gate
    ticket, forged = support.open("Forged.", email="customer@example.com", flags=[0])
    post(gate, TicketFactory(case_id=f"ticket-{ticket}"))
    zendesk.write(ticket, "Mine.")
    real = latest_run(support, ticket)
    assert gate.read(real, "get_order_details", order_id="o-1001").outcome == "ok"
    assert not gate.read(forged, "get_order_details", order_id="o-1001").answered
    assert not gate.read(forged, "find_orders").answered


@pytest.mark.outside
def test_a_held_up_reply_is_not_sent_once_an_earlier_runs_refund_is_reversed(support, zendesk, upstream, later):
    ticket, first = support.open()
    support.gate.approve(action := support.gate.propose(first, "issue_refund", REFUND))
    later(0, 61)
    support.host.post(f"/runs/{first.id}/close")
    zendesk.write(ticket, "Where is my money?")
    second, paid = latest_run(support, ticket), "I have refunded 20.00 EUR."
    zendesk.down = True
    assert support.reply(second, paid).json()["next"] == "proceed"
    support.work()
    upstream.answers["/found"] = 200, {"id": "re_1", "status": "bounced"}
    quarantine.look_up(fresh(action))
    zendesk.down = False
    later(61, 61)
    assert paid not in zendesk.posted(ticket, public=True)


def test_a_new_requester_is_not_told_of_a_refund_from_a_run_that_names_nobody(support, zendesk):
    gate = support.gate
    ticket, first = support.open()
    runs.attach(run=(nameless := gate.open_run()), case=runs.case_of(first), actor=gate.actor("host"))
    gate.approve(gate.propose(nameless, "issue_refund", REFUND))
    zendesk.change(ticket, requester_id=STAFF_USER)
    zendesk.write(ticket, "What has happened here?")
    second = latest_run(support, ticket)
    told = ["20.00" in support.host.get(f"/runs/{run.id}/statement").json()["text"] for run in (first, second)]
    assert told == [True, False]


def test_what_a_host_posted_is_read_only_by_its_own_customers_runs(support, zendesk):
    def sees(run):
        reads = ("get_order", "get_payments", "get_payer_history", "get_evidence")
        return {gate.read(run, read).answered for read in reads}

    gate = support.gate
    ticket, real = support.open(email="customer@example.com")
    post(gate, TicketFactory(case_id=f"ticket-{ticket}"))
    zendesk.write(ticket, "Forged.", flags=[0])
    forged = latest_run(support, ticket)
    assert (sees(real), sees(forged)) == ({True}, {False})
    zendesk.change(ticket, requester_id=STAFF_USER)
    zendesk.write(ticket, "What has happened here?")
    assert (sees(latest_run(support, ticket)), sees(forged), sees(real)) == ({False}, {False}, {True})
