import pytest

from ledger import payloads
from reviewapp.links import review_url
from sealing.actions import resolutions
from sealing.actions.records import record_of
from sealing.checks.values import Proposal
from sealing.effects import quarantine
from sealing.models import Action
from tests.support.desk import logged_in
from tests.support.gate import fresh
from tests.support.zendesk.simulator import STAFF_USER

REFUND = {"amount_minor": 2000, "currency": "EUR"}
THANKS = "Thank you for your message."
GERMAN = "Guten Tag, zwei der drei Tassen sind leider zerbrochen angekommen. Bitte erstatten Sie mir das Geld."


def handed_over():
    """Each text that a person has been told of, with why."""
    records = map(record_of, Action.objects.filter(tool="helpdesk_unposted", state="waiting"))
    return [(record.input["text"], record.proposal.holds[0].detail) for record in records]


def statement(support, run, language="en"):
    return support.host.get(f"/runs/{run.id}/statement", language=language).json()["text"]


def test_what_waits_gets_one_private_note_that_nobody_else_sees(support, zendesk):
    ticket, run = support.open()
    action = support.gate.propose(run, "issue_refund", REFUND)
    before = statement(support, run)
    support.work()
    (note,) = zendesk.posted(ticket, public=False)
    assert note.endswith(review_url(action.id)) and "review an action: issue refund, 20.00 EUR." in note
    assert (zendesk.posted(ticket, public=True), statement(support, run)) == ([], before)
    assert (list(Action.objects.filter(state="waiting")), support.gate.findings()) == ([action], [])


@pytest.mark.outside
def test_a_resolution_gets_one_note_and_one_statement(support, zendesk, later):
    ticket, run = support.open()
    steps = [Proposal(tool="issue_refund", input=REFUND | {"amount_minor": amount}) for amount in (500, 700)]
    resolution = resolutions.propose(run=run, steps=steps, rationale="", actor=support.gate.actor("host"))
    support.work()
    resolutions.approve(resolution=resolution, seal=resolution.seal, note="", actor=support.gate.actor("reviewer"))
    later(0, 61, 61)
    (note,) = zendesk.posted(ticket, public=False)
    assert note.endswith(review_url(resolution.id))
    assert zendesk.posted(ticket, public=True) == [statement(support, run)]
    assert len(statement(support, run).splitlines()) == 2


def test_a_reply_is_posted_once_and_only_if_it_passes(support, zendesk):
    ticket, run = support.open()
    assert support.reply(run, "I have refunded 20.00 EUR.").json()["next"] != "proceed"
    for _ in range(2):
        assert support.reply(run, THANKS).json()["next"] == "proceed"
        support.work()
    assert zendesk.posted(ticket, public=True) == [THANKS]
    (shown,) = support.runs(ticket)
    assert (shown["answered"], shown["posts"]) == (True, [{"kind": "reply", "status": "posted"}])
    zendesk.write(ticket, "Hello again.")
    support.work()
    assert not support.runs(ticket)[0]["answered"]


def test_the_statement_answers_the_message_before_it(support, zendesk, later):
    ticket, run = support.open()
    support.gate.approve(support.gate.propose(run, "issue_refund", REFUND))
    later(0, 61)
    assert support.runs(ticket)[0]["answered"]
    zendesk.write(ticket, "Hello again.")
    support.work()
    assert not support.runs(ticket)[0]["answered"]


@pytest.mark.parametrize(("faults", "heard"), [([], []), ([422], ["action.failed"])])
def test_the_host_hears_of_a_post_only_if_it_goes_wrong(support, zendesk, policy, upstream, monkeypatch, faults, heard):
    monkeypatch.setenv("COUNTERFOIL_DEFAULT_HOOK", "whsec_" + "A" * 32)
    upstream.answers["/hook"] = 200, {}
    support.gate.load(f'{policy}[notify.webhooks.app]\nurl = "{upstream.url}/hook"\nsecret = "HOOK"')
    ticket, run = support.open()
    zendesk.faults["PUT"] = list(faults)
    support.reply(run, THANKS)
    support.work()
    assert zendesk.posted(ticket, public=True) == [THANKS]
    assert [event["type"] for event in upstream.posted() if event["type"].startswith("action.")] == heard


def test_quoted_text_stays_text(support, zendesk):
    quoted = "{{ticket.comments_formatted}} {{{ticket.id}}} {% if x %} *a* <ada> &lt;"
    ticket, run = support.open(quoted)
    zendesk.write(ticket, "A known fraudster.", author=STAFF_USER, public=False)
    checked = support.reply(run, f"Thank you for writing.\n\n{quoted}").json()
    support.work()
    shown = "Thank you for writing.\n\n{ {ticket.comments_formatted}} { { {ticket.id}}} { % if x %} *a* <ada> &lt;"
    assert (checked["text"], zendesk.posted(ticket, public=True)) == (shown, [shown])


def test_a_reply_that_the_helpdesk_would_cut_is_refused(support):
    _, run = support.open()
    assert support.reply(run, "&" * 13_000).json()["code"] == "too_large"


@pytest.mark.parametrize(
    "faults", [["lose"], ["drop"], ["drop", "lose"], [500], [409], [429], ["drop", 429], [401], [409, 409, "lose"]]
)
@pytest.mark.outside
def test_a_reply_is_posted_exactly_once_whatever_becomes_of_its_sends(support, zendesk, later, faults):
    ticket, run = support.open()
    zendesk.faults["PUT"] = list(faults)
    support.reply(run, THANKS)
    later(0, 31, 31, 31)
    assert (zendesk.posted(ticket, public=True), handed_over()) == ([THANKS], [])
    assert not Action.objects.exclude(state__in=("done", "failed")).exists()


def test_a_resend_keeps_the_first_stamp_and_a_late_first_send_is_found(support, zendesk, later):
    ticket, run = support.open()
    zendesk.faults["PUT"] = ["drop"]
    support.reply(run, THANKS)
    support.work()
    sent = payloads.read(Action.objects.get().request)["body"]["ticket"]
    zendesk.faults["PUT"] = [lambda: zendesk.update(ticket, sent)]  # it lands just before the resend
    later(10, 10)
    assert zendesk.updates == [sent, sent]
    assert (zendesk.posted(ticket, public=True), Action.objects.get().state) == ([THANKS], "done")


@pytest.mark.outside
def test_a_post_that_was_lost_before_the_ticket_changed_is_made_afresh(support, zendesk, later):
    ticket, run = support.open()
    zendesk.faults["PUT"] = ["drop"]
    support.reply(run, THANKS)
    later(0, 1)
    zendesk.change(ticket, priority="high")
    later(10)
    assert list(Action.objects.order_by("id").values_list("state", flat=True)) == ["failed", "done"]
    assert zendesk.posted(ticket, public=True) == [THANKS]


def test_a_note_whose_outcome_is_unknown_holds_up_no_refund(support, zendesk, upstream):
    _, run = support.open()
    zendesk.faults["PUT"] = ["drop"]
    action = support.gate.propose(run, "issue_refund", REFUND)
    support.work()
    zendesk.down = True
    support.gate.approve(action)
    support.work()
    assert (Action.objects.get(tool="helpdesk_post").state, upstream.posted()) == ("quarantined", [REFUND])


def test_a_reply_that_became_untrue_while_it_was_held_up_is_not_sent(support, zendesk, later):
    ticket, run = support.open()
    action = support.gate.propose(run, "issue_refund", REFUND)
    support.work()
    zendesk.faults["PUT"], waiting = [429], statement(support, run)
    support.reply(run, waiting)
    support.work()
    support.gate.reject(action)
    later(31, 61)
    assert zendesk.posted(ticket, public=True) == [statement(support, run)]
    assert [text for text, why in handed_over() if "no longer true" in why] == [waiting]


@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_an_outcome_is_told_once_in_the_customers_language(support, zendesk, later, decision):
    ticket, run = support.open(GERMAN)
    getattr(support.gate, decision)(support.gate.propose(run, "issue_refund", REFUND))
    later(0, 61, 61)
    assert zendesk.posted(ticket, public=True) == [statement(support, run, "de")] != [statement(support, run)]
    assert (zendesk.posted(ticket, public=False), handed_over()) == ([], [])


@pytest.mark.parametrize(("reply", "statements"), [("I have refunded 20.00 EUR.", 0), (THANKS, 1)])
@pytest.mark.outside
def test_no_statement_follows_a_reply_that_told_the_outcome(support, zendesk, later, reply, statements):
    ticket, run = support.open()
    support.gate.approve(support.gate.propose(run, "issue_refund", REFUND))
    support.work()
    support.reply(run, reply)
    later(0, 61)
    assert zendesk.posted(ticket, public=True) == [reply, *[statement(support, run)] * statements]


@pytest.mark.outside
def test_a_reversal_is_told_too(support, zendesk, upstream, later):
    ticket, run = support.open()
    support.gate.approve(action := support.gate.propose(run, "issue_refund", REFUND))
    later(0, 61)
    paid, upstream.answers["/found"] = statement(support, run), (200, {"id": "re_1", "status": "bounced"})
    quarantine.look_up(fresh(action))
    later(0, 61, 61)
    assert zendesk.posted(ticket, public=True) == [paid, statement(support, run)]
    assert statement(support, run) != paid


@pytest.mark.parametrize(
    ("change", "why"), [({"status": "closed"}, "is closed"), ({"requester_id": STAFF_USER}, "another requester")]
)
@pytest.mark.outside
def test_a_person_is_told_once_of_a_statement_that_the_ticket_cannot_take(support, zendesk, later, change, why):
    ticket, run = support.open()
    support.gate.approve(support.gate.propose(run, "issue_refund", REFUND))
    zendesk.change(ticket, **change)
    later(0, 61, 61)
    ((text, detail),) = handed_over()
    assert (text, zendesk.posted(ticket, public=True)) == (statement(support, run), [])
    assert why in detail


@pytest.mark.parametrize(("outage", "posted"), [(3600, True), (7 * 3600, False)])
@pytest.mark.outside
def test_an_outage_delays_replies_in_order_and_a_long_one_reaches_a_person(support, zendesk, later, outage, posted):
    ticket, run = support.open()
    zendesk.down, texts = True, [THANKS, "Sorry to hear that."]
    for text in texts:
        support.reply(run, text)
    later(0, outage)
    zendesk.down = False
    later(outage + 10)
    assert zendesk.posted(ticket, public=True) == texts * posted
    assert sorted(text for text, _ in handed_over()) == sorted(texts * (not posted))


@pytest.mark.outside
def test_a_helpdesk_that_keeps_refusing_reaches_a_person(support, zendesk, later):
    _, run = support.open()
    zendesk.faults["PUT"] = [422] * 20
    support.reply(run, THANKS)
    later(*[300] * 9)
    ((text, why),) = handed_over()
    assert text == THANKS
    assert "422" in why
    desk, told = logged_in(support.gate, "reviewer"), Action.objects.get(state="waiting")
    assert all(words in desk.get(review_url(told.id)).text for words in (THANKS, "422"))
    assert desk.get(review_url(Action.objects.filter(state="failed").first().id)).status_code == 200
    assert desk.get(f"/admin/cases/case/{run.case_run.case_id}/change/").status_code == 200
    support.gate.approve(told, note="Sent by hand.")
    later(300)
    assert (support.runs(run.ref)[0]["posts"][0]["status"], support.gate.findings()) == ("handed_over", [])
