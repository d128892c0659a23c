from sealing.models import Action
from tests.support.gate import codes, fresh

THANKS, HOUR = "Thank you for your message.", 3600


def test_a_run_that_needed_only_an_answer_closes_quietly_and_a_new_comment_opens_another(support, zendesk, later):
    ticket, run = support.open("Hello.")
    support.reply(run, THANKS)
    later(0, HOUR - 60)
    assert fresh(run).state == "open"
    later(120)
    assert fresh(run).state == "closed"
    assert (zendesk.posted(ticket, public=True), zendesk.posted(ticket, public=False)) == ([THANKS], [])
    assert not Action.objects.filter(state="waiting").exists()
    zendesk.write(ticket, "One more thing.")
    support.work()
    again = support.runs(ticket)[-1]
    assert (again["state"], again["answered"], again["messages"]) == ("open", False, ["Hello.", "One more thing."])


def test_a_run_stays_open_while_its_customers_last_comment_is_unanswered(support, zendesk, later):
    ticket, run = support.open("Hello.")
    support.reply(run, THANKS)
    support.work()
    zendesk.write(ticket, "One more thing.")
    later(0, 2 * HOUR)
    assert fresh(run).state == "open"


def test_a_run_with_an_action_stays_open(support, later):
    _, run = support.open()
    support.gate.propose(run, "issue_refund", {"amount_minor": 2000, "currency": "EUR"})
    assert support.reply(run, THANKS).json()["next"] == "proceed"
    later(0, 2 * HOUR)
    assert fresh(run).state == "open"


def test_a_run_whose_only_proposal_was_refused_closes_and_goes_to_a_person(support, later):
    _, run = support.open()
    refused = support.gate.propose(run, "cancel_order", {"order_id": "#9"})
    support.reply(run, THANKS)
    later(0, 2 * HOUR)
    assert (refused.state, fresh(run).state) == ("refused", "closed")
    assert "undecided" in codes(Action.objects.get(state="waiting"))
