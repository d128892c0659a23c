import pytest

from agents.replies import drafts
from cases import demo
from cases.models import Case
from cases.workflow.agent.consulting import recordings
from cases.workflow.agent.replying import reply
from ledger.models import Event
from sealing.models import Action
from sealing.runs.history import history_of
from tests.support.factories import CaseFactory
from tests.support.gate import codes
from tests.support.openai_server import MODEL, READS, calls, says, serving

TRUE = "I have refunded 25.00 USD."
WRONG_AMOUNT = "I have refunded 100.00 USD."
INVENTED = "Your tracking number is ZX4471902236."


@pytest.fixture
def settle(gate, settings, monkeypatch):
    """Take a refund of 25.00 USD to its outcome, with a model that then gives these drafts in turn."""
    settings.COUNTERFOIL_MODEL = MODEL
    proposal = ("final_result", {"tool": "refund", "input": {"amount_minor": 2500}})
    with serving(lambda request: calls(*((name, {}) for name in READS), proposal), monkeypatch) as server:

        def settle(*texts, verdict=gate.approve, **case):
            gate.feed(CaseFactory(refund_destination="acct-1", **case))
            gate.work()
            action = Action.objects.get()
            assert drafts.of_run(action.run) == []
            server.requests.clear()
            replies = [says(text) if isinstance(text, str) else text for text in texts]
            server.behave = lambda request: replies[min(len(server.requests), len(replies)) - 1]
            verdict(action)
            gate.work()
            return action, server.requests

        yield settle


def steps(action):
    return [draft.next for draft in drafts.of_run(action.run)]


def test_a_true_reply_is_drafted_once_after_the_outcome(gate, settle):
    action, requests = settle(TRUE)
    reply.handler(action.id)
    assert (steps(action), Action.objects.count(), gate.findings()) == (["proceed"], 1, [])
    assert "disputes_90d" not in str(requests)
    assert next(recordings(Case.objects.get()))["replies"] == {"done": [TRUE]}


def test_a_contradicted_reply_is_drafted_again_with_what_failed(settle):
    action, requests = settle(WRONG_AMOUNT, TRUE)
    assert steps(action) == ["regenerate", "proceed"]
    assert WRONG_AMOUNT in str(requests[1])


def test_an_unbacked_reply_reads_again_before_the_next_draft(settle):
    action, _ = settle(INVENTED, TRUE)
    assert steps(action) == ["replan", "proceed"]
    assert [receipt.tool for receipt in history_of(action.run).receipts].count("get_order") == 2


def last(action):
    draft = drafts.of_run(action.run)[-1]
    return draft.text, draft.next


def test_a_model_that_goes_on_claiming_a_rejected_refund_gives_way_to_the_statement(gate, settle):
    action, _ = settle(TRUE, verdict=gate.reject)
    assert (len(steps(action)), last(action)) == (4, ("Your refund of $25.00 was declined.", "proceed"))
    assert (Action.objects.count(), gate.paid()) == (1, [])
    assert next(recordings(Case.objects.get()))["replies"] == {"rejected": [TRUE] * 3}


def test_the_statement_is_in_the_language_of_the_drafts_that_failed(settle):
    action, _ = settle("Wir haben Ihnen bereits 100,00 $ auf Ihre Karte zurückerstattet und danken für die Geduld.")
    assert last(action) == ("Ihre Erstattung in Höhe von 25,00\xa0$ wurde ausgeführt.", "proceed")
    assert Action.objects.count() == 1


def test_the_statement_is_in_the_language_that_the_case_gives(settle):
    action, _ = settle(WRONG_AMOUNT, evidence={"language": "ja"})
    assert last(action)[0] == "$25.00のご返金が完了しました。"


def test_a_case_escalates_only_if_even_the_statement_cannot_be_cleared(gate, settle):
    gate.load('extends = "store"\nreplies.per_run = 3')
    action, _ = settle(WRONG_AMOUNT)
    assert steps(action) == ["regenerate"] * 3
    assert "reply_failed" in codes(Action.objects.get(state="waiting"))


def test_a_model_that_is_down_leaves_a_settled_case_settled_with_the_statement_to_send(settle):
    action, _ = settle(404)
    assert (last(action), Action.objects.get().state) == (
        ("Your refund of $25.00 has been completed.", "proceed"),
        "done",
    )
    assert Event.objects.filter(kind="agent.undrafted", subject=action.id).exists()
    assert next(recordings(Case.objects.get()))["replies"] == {}


def test_the_demos_two_false_replies_are_caught_and_redrafted(gate):
    cases = {case.case_id: case for case in demo.seed(demo.workspace_for("default"))}
    gate.work()
    for case_id in ("demo-1008", "demo-1009"):
        first, second = drafts.of_run(cases[case_id].actions().get().run)
        assert (first.verdict, second.verdict) == ("contradicted", "backed"), second.feedback
    gate.approve(refund := cases["demo-1008"].actions().get())
    gate.work()
    assert steps(refund)[2:] == ["proceed"]
