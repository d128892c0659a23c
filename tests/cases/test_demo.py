from datetime import timedelta

import time_machine
from django.utils import timezone

from agents.replies import drafts
from cases import demo
from cases.workflow.decide import decided_by
from ledger.models import Event
from sealing.models import Action
from sealing.workspaces import policies
from tests.support.gate import codes


def test_the_demos_cases_are_varied_and_fresh_in_any_year_and_pay_nothing_unasked(gate):
    with time_machine.travel(timezone.now() + timedelta(days=900)) as clock:
        latest = [case.actions().last() for case in demo.seed(demo.workspace_for("default"))]
        gate.work()
        events = Event.objects.count()
        clock.shift(timedelta(days=1))
        list(demo.seed(demo.workspace_for("default")))
    assert Event.objects.count() == events, "seeding again a day later changed something"
    assert {decided_by(action) for action in latest} == {"rule:R1", "rule:R2", "rule:R3", "scripted"}
    assert not any("outside_window" in codes(action) for action in latest)
    assert Action.objects.filter(state="refused").count() == 2
    assert (gate.paid(), gate.findings()) == ([], [])


def test_the_demo_opens_on_whole_tickets_that_each_show_something_else(gate):
    with time_machine.travel(timezone.now() + timedelta(days=900)):
        broken, second, strangers, credit, question = demo.seed_tickets(demo.workspace_for("default"))
        gate.work()
        events = Event.objects.count()
        list(demo.seed_tickets(demo.workspace_for("default")))
    assert Event.objects.count() == events, "seeding again changed something"
    assert Action.objects.earliest("id") == broken.actions().first()
    assert [(step.tool, step.state, step.decided_by) for step in broken.actions()] == [
        (tool, "waiting", "scripted") for tool in ("refund_items", "cancel_order", "refund_items")
    ]
    assert {code for step in broken.actions() for code in codes(step)} == {"needs_approval"}
    assert "second_remedy" in codes(second.actions().get())
    assert "no_order" in codes(strangers.actions().get(state="refused"))
    assert [step.tool for step in credit.actions()] == ["give_store_credit", "replace_items"]
    assert not question.actions()
    assert [draft.next for draft in drafts.of_run(question.runs.get().run)] == ["proceed"]
    assert (gate.paid(), gate.findings()) == ([], [])


def test_the_demo_leaves_a_workspace_with_its_own_policy_alone(gate):
    gate.load('extends = "store"\n[store]\ntolerance_minor = 5')
    assert demo.workspace_for("default").slug == "demo"
    assert "check_stock" not in policies.current(gate.workspace).tools
