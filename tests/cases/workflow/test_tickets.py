"""Cases about a customer's orders or question, which have no payment of their own."""

import pytest

from agents.replies import drafts
from agents.statement.summaries import summary_of
from cases.models import Case
from cases.rails.sandbox.orders import records
from cases.workflow.runs import attach
from sealing.actions import resolutions
from sealing.checks.values import Proposal
from sealing.models import Action, Resolution
from sealing.runs import lifecycle
from sealing.states import State
from sealing.tools import Outcome
from tests.support.commands import command_output
from tests.support.factories import CaseFactory
from tests.support.gate import Api, codes, fresh, gaps
from tests.support.openai_server import MODEL, calls, serving
from tests.support.orders import SHOP, TicketFactory, carry_out, post, run_on, units

STEPS = [
    {"tool": "refund_items", "input": {"order_id": "o-1001", "lines": units(mug=2)}},
    {"tool": "cancel_order", "input": {"order_id": "o-1002"}},
    {"tool": "refund_items", "input": {"order_id": "o-1002", "lines": units(kettle=1), "shipping": True}},
]
PAID = [("gift-o-1001", 2000), ("card-o-1001", 400), ("card-o-1002", 4990)]
ORDER_TOOLS = {"find_orders", "get_order_details", "refund_items", "give_store_credit", "replace_items", "cancel_order"}


@pytest.fixture(autouse=True)
def shop(gate):
    gate.load(SHOP)


def propose(gate, run):
    return resolutions.propose(run=run, steps=[Proposal(**step) for step in STEPS], actor=gate.actor("host"))


def approve(gate, resolution):
    resolutions.approve(resolution=resolution, seal=resolution.seal, actor=gate.actor("reviewer"))
    gate.work()


def escalations():
    return list(Action.objects.filter(escalation=True, state="waiting"))


def close(gate, run):
    lifecycle.close(run=fresh(run), actor=gate.actor("host"))
    gate.work()


def reply(gate, run, text):
    return drafts.submit(run=fresh(run), text=text, actor=gate.actor("host"))


@pytest.fixture
def stopped(gate, monkeypatch):
    """The first refund is paid, and the shop will not cancel."""
    resolution = propose(gate, run_on(gate))
    with monkeypatch.context() as patch:
        patch.setattr("cases.orders.tools.CancelOrder.execute", lambda *_: Outcome(State.FAILED, {"error": "locked"}))
        approve(gate, resolution)
    return fresh(resolution)


def test_a_stopped_resolution_escalates_once_and_its_statement_says_what_happened(gate, stopped):
    close(gate, stopped.run)
    (escalation,) = Action.objects.filter(escalation=True)
    assert (codes(escalation), gaps(escalation)) == ({"resolution_stopped", "escalation"}, {})
    text = drafts.statement_for(stopped.run, "en").text
    assert [line.rpartition(") ")[2] for line in text.splitlines()] == [
        "has been completed.",
        "The cancellation for order #1002 was not carried out.",
        "was not started, because an earlier step was not completed.",
        "Your request is with a member of our team for review.",
    ]
    assert reply(gate, stopped.run, text).next == "proceed"


def test_finishing_a_stopped_resolution_ends_its_escalation(gate, stopped):
    rest = resolutions.resume(resolution=stopped, actor=gate.actor("operator"))
    gate.work()
    assert escalations() == []
    approve(gate, rest)
    close(gate, stopped.run)
    assert (gate.paid(), escalations(), gate.findings()) == (PAID, [], [])
    assert drafts.statement_for(stopped.run, "en").text.count("\n") == 2


def test_a_half_done_resolution_that_is_sent_back_for_evidence_can_still_be_finished(gate, stopped):
    reviewer = gate.actor("reviewer")
    rest = resolutions.resume(resolution=stopped, actor=reviewer)
    resolutions.ask_for_evidence(resolution=rest, seal=rest.seal, note="Has it shipped?", actor=reviewer)
    gate.work()
    approve(gate, resolutions.resume(resolution=resolutions.needing_a_person(reviewer).get(), actor=reviewer))
    assert (gate.paid(), gate.findings()) == (PAID, [])


def test_closing_a_stopped_resolution_ends_its_escalation(gate, stopped):
    resolutions.close(resolution=stopped, actor=gate.actor("reviewer"), note="It has shipped.")
    gate.work()
    close(gate, stopped.run)
    assert (escalations(), gate.findings()) == ([], [])


def test_a_withdrawn_resolution_leaves_the_case_undecided(gate):
    resolution = propose(gate, run := run_on(gate))
    resolutions.withdraw(resolution=resolution, actor=gate.actor("host"))
    gate.work()
    assert escalations() == []
    close(gate, run)
    assert "undecided" in codes(*escalations())


def test_a_script_with_steps_decides_a_case_with_one_resolution(gate, tmp_path):
    script = {"case_id": "t-1", "proposal": {"steps": STEPS}, "replies": {"done": ["I have refunded two of the mugs."]}}
    feed(tmp_path, script)
    approve(gate, resolution := Resolution.objects.get())
    assert gate.paid() == PAID and "cancellation" in [row["kind"] for row in records(gate.slug)]
    assert [draft.next for draft in drafts.of_run(resolution.run)] == ["proceed"]
    assert (escalations(), gate.findings()) == ([], [])


@pytest.mark.parametrize("step", [{"tool": "cancel_order", "input": {"order_id": "o-1001"}}, {"tool": "escalate"}])
def test_a_script_whose_steps_are_refused_escalates_once(gate, tmp_path, step):
    feed(tmp_path, {"case_id": "t-1", "proposal": {"steps": [STEPS[0], step | {"input": {"order_id": "o-9"}}]}})
    assert "proposal_refused" in codes(*escalations())


def feed(tmp_path, script):
    command_output(tmp_path, "feed_cases", [TicketFactory(decide=True)], "--play", [script])


def test_the_built_in_agent_gets_the_order_tools_and_proposes_steps(gate, settings, monkeypatch):
    def script(request):
        if not any(message["role"] == "tool" for message in request["messages"]):
            return calls(*(("get_order_details", {"order_id": id}) for id in ("o-1001", "o-1002")))
        return calls(("final_result", {"steps": STEPS}))

    settings.COUNTERFOIL_MODEL = MODEL
    with serving(script, monkeypatch) as server:
        post(gate, TicketFactory(decide=True))
        gate.work()
    offered = {tool["function"]["name"] for tool in server.requests[0]["tools"]}
    assert offered == {"get_evidence", "find_orders", "get_order_details", "final_result"}
    assert [step.state for step in resolutions.steps_of(Resolution.objects.get())] == ["waiting"] * 3


def test_a_ticket_that_needed_only_a_reply_closes_quietly(gate):
    reply(gate, run := run_on(gate), "Thank you for writing to us.")
    close(gate, run)
    assert not Action.objects.exists()


def test_a_ticket_does_not_close_quietly_if_a_revision_brought_a_message_after_the_reply(gate):
    reply(gate, run := run_on(gate, ticket := TicketFactory()), "Thank you for writing to us.")
    post(gate, ticket | {"evidence": {"customer_message": "And the teapot?"}})
    close(gate, run)
    assert "undecided" in codes(*escalations())


@pytest.mark.parametrize("flaw", ["no reply", "stopped reply", "later message", "refused action", "exception"])
def test_any_other_undecided_case_escalates_with_no_gaps_about_payments(gate, flaw):
    run = run_on(gate, TicketFactory(exception="damaged_item" if flaw == "exception" else None))
    if flaw != "no reply":
        reply(gate, run, "I have refunded you." if flaw == "stopped reply" else "Thank you for writing to us.")
    if flaw == "later message":
        gate.api("host").post(f"/runs/{run.id}/messages", {"text": "And the teapot?"})
    if flaw == "refused action":
        gate.propose(run, "cancel_order", {"order_id": "o-9"})
    close(gate, run)
    assert ("undecided" in codes(*escalations()), gaps(*escalations())) == (True, {})


def test_a_later_run_on_the_case_tells_of_what_an_earlier_one_did(gate):
    carry_out(gate, gate.propose(run_on(gate), **STEPS[0]))
    attach(run=(later := gate.open_run()), case=Case.objects.get(), actor=gate.actor("host"))
    assert drafts.statement_for(later, "en").text.startswith("Your refund of €24.00 for order #1001 (2 \u00d7 “Mug”;")
    assert reply(gate, later, "No refund has been issued.").verdict == "contradicted"


def test_a_run_for_another_person_is_not_told_of_it(gate):
    carry_out(gate, gate.propose(run_on(gate, subject={"email": "customer@example.com"}), **STEPS[0]))
    other = run_on(gate, read=False, subject={"email": "other@example.com"})
    assert drafts.statement_for(other, "en").text.startswith("Nothing has been done")


def test_the_summary_of_a_resolution_has_every_step(gate):
    steps = resolutions.steps_of(propose(gate, run_on(gate)))
    assert summary_of(steps, "de").text.replace("\xa0", " ").splitlines()[2:] == [
        "2. Die Stornierung zur Bestellung #1002",
        "3. Ihre Erstattung in Höhe von 49,90 € zur Bestellung #1002 (1 \u00d7 „Kettle“; Versandkosten von 4,90 €;"
        " 49,90 € auf Ihre Karte mit den Endziffern 1002)",
    ]


def test_a_run_is_offered_only_the_tools_that_it_can_use(gate):
    def offered(run, **query):
        return {tool["name"] for tool in gate.api("host").get(f"/runs/{run.id}/tools", **query).json()["tools"]}

    bare = gate.open_run()
    assert offered(bare) == {"escalate"}
    assert not offered(run_on(gate, TicketFactory(case_id="t-2", customer=None), read=False)) & ORDER_TOOLS
    assert offered(bare, all="true") > {"refund", "get_order", *ORDER_TOOLS}
    assert gate.read(bare, "get_order").outcome == "errored"
    attach(run=bare, case=post(gate, TicketFactory()), actor=gate.actor("host"))
    assert offered(bare) > {"get_evidence", *ORDER_TOOLS} and "refund" not in offered(bare)
    assert offered(gate.run_on(CaseFactory())) & {"refund", *ORDER_TOOLS} == {"refund"}


def test_an_agent_is_told_the_exact_call_that_would_mend_a_refusal_or_a_gap(gate):
    gate.load(f"""{SHOP}
    tools.get_vendor.risk = "read"
    tools.pay = {{ risk = "irreversible", needs.vendor = {{ tool = "get_vendor", match = {{ id = "vendor_id" }} }} }}
    """)
    opened = gate.api("host").post("/runs", {"task": "Pay."}).json()

    def told(tool, **input):
        action = Api(opened["token"]).post(f"/runs/{opened['id']}/actions", {"tool": tool, "input": input}).json()
        return " ".join(reason["detail"] for reason in action["reasons"])

    assert 'Call get_vendor with {"id": "v-7"}, then withdraw this and propose it again.' in told(
        "pay", vendor_id="v-7"
    )
    assert "Call get_order and get_payments, then propose this again." in told("accept_order")
