from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.utils import timezone

from sealing.actions import resolutions
from sealing.audit import erasure
from sealing.audit.explain import explain
from sealing.effects import dispatch, freeze, recheck, restore
from sealing.models import Action, Fence, Tally
from sealing.worker import sweeper
from tests.support.factories import CaseFactory
from tests.support.gate import refused
from tests.support.resolutions import ALONE, MAIL, SHIP, Shop, budget, cancel, reasons, refund, states


@pytest.fixture
def shop(gate, upstream):
    """Whatever a test does, the ledger must verify afterwards, and every seal must be explained."""
    yield Shop(gate, upstream).ticket()
    assert gate.findings() == []
    for action in Action.objects.exclude(run__ref=""):
        assert explain(action).differences == ()


def later(**span):
    return time_machine.travel(timezone.now() + timedelta(**span))


def needing_a_person(shop):
    return [each.id for each in resolutions.needing_a_person(shop.gate.actor("reviewer"))]


def reserved():
    return sum(Tally.objects.values_list("total_minor", flat=True))


def on_cancel(shop, **fields):
    shop.upstream.answers["/cancel"] = lambda _: shop.set("A", **fields) or (200, {"id": "c-1"})


def test_one_approval_cancels_and_then_refunds_though_the_cancellation_changes_the_order(shop):
    on_cancel(shop, status="cancelled")
    resolution = shop.propose(cancel(), refund(4000))
    assert states(shop.settled(resolution)) == ("waiting", ["waiting", "waiting"])
    assert reasons(resolution) == [{"needs_approval"}] * 2
    assert "$40.00" in resolution["summary"]
    assert shop.get(resolution["id"])["review_url"].endswith(f"/resolution/{resolution['id']}/change/")
    assert states(shop.approve(resolution)) == ("running", ["permitted", "permitted"])
    assert states(shop.settled(resolution)) == ("done", ["done", "done"])
    assert shop.propose(cancel(), refund(4000))["id"] == resolution["id"]
    assert shop.sent() == [None, 4000]


def test_a_resolution_that_ends_while_it_is_being_read_is_answered_in_one_state(shop):
    resolution = shop.approve(shop.propose(cancel(), refund(4000)))
    meanwhile = [shop.gate.work]

    def work_before_the_steps_are_read(execute, sql, *rest):
        if meanwhile and 'FROM "sealing_action"' in sql:
            meanwhile.pop()()
        return execute(sql, *rest)

    with connection.execute_wrapper(work_before_the_steps_are_read):
        assert states(shop.get(resolution["id"])) == ("done", ["done", "done"])


@pytest.mark.parametrize(
    ("after", "ending"),
    [({}, "done"), ({"status": "shipped"}, "void"), ({"status": "cancelled", "total": 9000}, "void")],
)
def test_a_recheck_accepts_the_declared_change_or_none_and_no_other(shop, after, ending):
    on_cancel(shop, **after)
    assert states(shop.settled(shop.approve(shop.propose(cancel(), refund(4000)))))[1] == ["done", ending]


def test_a_declared_change_is_not_accepted_on_another_record(shop):
    resolution = shop.approve(shop.propose(cancel("A"), refund(4000, "B")))
    shop.set("B", status="cancelled")
    assert states(shop.settled(resolution)) == ("stopped", ["done", "void"])


def test_a_step_is_judged_on_the_record_as_earlier_steps_will_leave_it(shop):
    shop.load(rules='forbid (principal, action == Action::"refund", resource) when '
              '{ context.evidence.order.status != "cancelled" };')  # fmt: skip
    assert shop.propose(refund(1), cancel())["state"] == "refused"
    assert shop.propose(cancel(), refund(1))["state"] == "waiting"


def test_a_step_that_rests_on_a_change_is_void_if_the_record_does_not_show_it(shop):
    shop.load(rules='forbid (principal, action == Action::"refund", resource) when '
              '{ context.evidence.order.status != "cancelled" };')  # fmt: skip
    resolution = shop.settled(shop.approve(shop.propose(cancel(), refund(4000))))
    assert (states(resolution), shop.sent()) == (("stopped", ["done", "void"]), [None])


def test_two_refunds_share_a_fence_and_a_balance_that_the_first_moves(shop):
    shop.upstream.answers["/refund"] = lambda _: shop.set("A", refunded=sum(shop.sent())) or (200, {"id": "r"})
    assert reasons(shop.propose(refund(6000), refund(4001)))[1] >= {"above_record"}
    resolution = shop.propose(refund(6000), refund(4000))
    assert reasons(resolution) == [{"needs_approval"}] * 2
    assert states(shop.settled(shop.approve(resolution)))[0] == "done"


def test_an_early_recheck_foresees_the_steps_that_are_still_to_come(shop):
    step = Action.objects.get(id=shop.propose(cancel(), refund(4000))["actions"][1]["id"])
    assert recheck.recheck(step).changes == []


def test_a_fence_stays_shut_between_the_steps_that_share_it(shop):
    resolution = shop.approve(shop.propose(cancel(), refund(4000)))
    sweeper.advance(resolution["actions"][0]["id"])
    assert states(shop.get(resolution["id"])) == ("running", ["done", "permitted"])
    assert "fenced" in reasons(shop.ticket().propose(refund(1)))[0]


@pytest.mark.parametrize("bad", [refund(10_001), {"tool": "format_disk"}, cancel()])
def test_if_one_step_is_refused_none_runs_and_none_keeps_a_fence(shop, bad):
    shop.load(budget(), **ALONE)
    assert states(shop.settled(shop.propose(cancel(), bad))) == ("refused", ["refused", "refused"])
    assert (shop.sent(), Fence.objects.count(), reserved()) == ([], 0, 0)


@pytest.mark.parametrize("steps", [[], [MAIL] * 9, [{"tool": "get_order"}], [{"tool": "mail", "repeat_of": "act_1"}]])
def test_steps_that_make_no_resolution_are_malformed(shop, steps):
    assert shop.model.post(f"/runs/{shop.run}/resolutions", {"steps": steps}).status_code == 400


def test_if_one_step_holds_all_wait_and_if_all_clear_it_runs_alone(shop):
    shop.load(budget(), **ALONE)
    assert reasons(shop.propose(cancel("B"), SHIP)) == [{"other_step"}, {"needs_approval"}]
    assert states(shop.settled(shop.propose(cancel(), refund(4000)))) == ("done", ["done", "done"])
    assert shop.sent() == [None, 4000]


@pytest.mark.parametrize(
    "limits",
    [budget(per_action=5000), budget(per_day=5000), budget(more=', rolling = [{ within = "1h", amount = 5000 }]')],
)
def test_a_budget_sees_the_sum_and_reserves_all_of_it_or_none(shop, limits):
    shop.load(limits, **ALONE)
    assert reasons(shop.propose(refund(3000), refund(3000, "B"))) == [{"other_step"}, {"over_budget"}]
    assert reserved() == 0


def test_a_reviewers_limit_and_two_people_see_the_sum(shop):
    shop.load("review = { two_people_above.USD = 5000, limits.junior.up_to.USD = 5000 }")
    resolution = shop.propose(refund(3000), refund(3000, "B"))
    assert shop.approve(resolution, "junior")["code"] == "above_limit"
    assert shop.approve(resolution, "ana")["state"] == "waiting"
    assert shop.approve(resolution, "ana")["code"] == "already_approved"
    assert shop.approve(resolution, "bea")["state"] == "running"


def test_only_a_reviewer_decides_and_only_the_whole_under_its_own_seal(shop):
    resolution = shop.propose(cancel(), refund(4000))
    step = resolution["actions"][1]
    assert shop.post(shop.host, resolution, "approve")["code"] == "wrong_role"
    assert shop.post(shop.reviewer, resolution, "approve", seal=step["seal"])["code"] == "seal_mismatch"
    for verb, body in [("approve", {}), ("reject", {"note": "No."}), ("amend", {"input": {}})]:
        assert shop.post(shop.reviewer, step, verb, **body)["code"] == "wrong_state"
    assert shop.ticket().model.get(f"/resolutions/{resolution['id']}").status_code == 404
    shop.approve(resolution)
    with refused("out_of_turn"):
        dispatch.dispatch(Action.objects.get(id=step["id"]))


def test_a_rejection_ends_every_step_and_the_same_steps_are_then_refused(shop):
    resolution = shop.propose(cancel(), refund(4000))
    assert shop.post(shop.reviewer, resolution, "reject")["code"] == "note_required"
    assert states(shop.post(shop.reviewer, resolution, "reject", note="No.")) == ("rejected", ["rejected"] * 2)
    assert shop.propose(cancel(), refund(4000))["state"] == "refused"


def test_a_reviewer_drops_a_step_and_lowers_another_and_someone_else_approves(shop):
    old = shop.propose(cancel("B"), cancel(), refund(4000))
    steps = [None, cancel()["input"], refund(10_001)["input"]]
    assert shop.post(shop.reviewer, old, "amend", steps=steps)["code"] == "above_record"
    assert shop.get(old["id"])["state"] == "waiting"
    new = shop.post(shop.reviewer, old, "amend", steps=[*steps[:2], refund(1000)["input"]])
    assert states(shop.get(old["id"])) == ("superseded", ["rejected", "superseded", "superseded"])
    assert reasons(new) == [{"needs_approval", "amendment"}] * 2
    assert shop.approve(new)["code"] == "self_approval"
    assert shop.settled(shop.approve(new, "bea"))["state"] == "done"
    assert shop.propose(cancel("B"), cancel(), refund(4000))["id"] == new["id"]
    assert shop.sent() == [None, 1000]


@pytest.mark.parametrize(
    ("steps", "allowed"),
    [
        ([cancel(), refund(1)], True),
        ([cancel(), None], True),
        ([None, refund(1)], False),
        ([cancel(), refund(5000)], False),
    ],
)
def test_self_lowering_covers_less_money_and_nothing_else(shop, steps, allowed):
    shop.load("review.self_lowering = true")
    old = shop.propose(cancel(), refund(4000))
    new = shop.post(shop.reviewer, old, "amend", steps=[step and step["input"] for step in steps])
    assert shop.approve(new).get("code") == (None if allowed else "self_approval")


def stopped_at_the_refund(shop):
    on_cancel(shop, status="cancelled")
    shop.upstream.answers["/refund"] = (422, {"error": "card closed"})
    resolution = shop.settled(shop.approve(shop.propose(cancel(), refund(4000), refund(500, "B"))))
    assert states(resolution) == ("stopped", ["done", "failed", "void"])
    shop.upstream.answers["/refund"] = (200, {"id": "r-2"})
    return resolution


def test_a_failed_step_stops_the_rest_and_a_person_finishes_them_without_repeating_any(shop):
    stopped = stopped_at_the_refund(shop)
    assert (needing_a_person(shop), reserved()) == ([stopped["id"]], 0)
    assert shop.propose(cancel(), refund(4000), refund(500, "B"))["id"] == stopped["id"]
    assert "already_done" in reasons(shop.propose(cancel(), refund(4000)))[0]
    assert shop.post(shop.host, stopped, "resume")["code"] == "wrong_role"
    rest = shop.post(shop.reviewer, stopped, "resume")
    assert states(rest) == ("waiting", ["done", "waiting", "waiting"])
    assert "failed_before" in reasons(rest)[1]
    assert shop.post(shop.reviewer, stopped, "resume")["code"] == "wrong_state"
    assert states(shop.settled(shop.approve(rest))) == ("done", ["done"] * 3)
    assert (shop.sent(), needing_a_person(shop)) == ([None, 4000, 4000, 500], [])


def test_whoever_finishes_the_rest_sees_fresh_facts_and_what_the_customer_wrote_meanwhile(shop):
    stopped = stopped_at_the_refund(shop)
    shop.host.post(f"/runs/{shop.run}/messages", {"text": "Keep the money."})
    shop.set("A", status="cancelled", refunded=10_000)
    assert shop.post(shop.reviewer, stopped, "resume")["code"] == "above_record"
    shop.set("A", status="cancelled")
    assert shop.post(shop.reviewer, stopped, "resume")["actions"][1]["later_messages"] == ["Keep the money."]


def test_a_half_done_resolution_is_not_erased_until_a_person_closes_it(shop):
    stopped, operator = stopped_at_the_refund(shop), shop.gate.actor("operator")
    with refused("money_in_flight"):
        erasure.erase(roots=[shop.run], actor=operator, why="request")
    assert shop.post(shop.reviewer, stopped, "close")["code"] == "note_required"
    assert shop.post(shop.reviewer, stopped, "close", note="Paid by hand.")["needs_person"] is False
    waiting = shop.propose(MAIL, SHIP)
    erasure.erase(roots=[shop.run], actor=operator, why="request")
    assert [shop.get(each["id"])["summary"] for each in (stopped, waiting)] == ["", ""]
    assert (shop.get(waiting["id"])["state"], needing_a_person(shop)) == ("stopped", [])


def test_a_handed_out_step_has_no_permit_before_its_turn_and_waits_out_a_long_quarantine(shop):
    resolution = shop.approve(shop.propose(SHIP, MAIL))
    assert [bool(step["permit"]) for step in shop.get(resolution["id"])["actions"]] == [True, False]
    step = shop.perform(resolution, 0, "in_doubt")
    with later(days=3):
        assert states(shop.settled(resolution)) == ("running", ["quarantined", "permitted"])
        shop.report(step, "done")
        shop.perform(resolution, 1)
    assert shop.get(resolution["id"])["state"] == "done"


def test_a_reversal_stops_a_resolution_and_a_second_one_stops_the_copy_that_was_to_finish_it(shop):
    resolution = shop.approve(shop.propose(SHIP, MAIL))
    step = shop.perform(resolution, 0, "in_doubt")
    attested = {"outcome": "failed", "evidence": {"by": "phone"}}
    shop.gate.api("operator").post(f"/actions/{step['id']}/resolve", attested)
    rest = shop.post(shop.reviewer, resolution, "resume")
    shop.report(step, "done")
    assert states(shop.get(rest["id"])) == ("stopped", ["void", "void"])
    again = shop.post(shop.reviewer, rest, "resume")
    assert [action["tool"] for action in again["actions"] if action["state"] == "waiting"] == ["mail"]


def test_a_step_that_was_taken_for_done_and_failed_stops_the_later_ones(shop):
    resolution = shop.approve(shop.propose(SHIP, MAIL))
    step = shop.perform(resolution, 0, "in_doubt")
    shop.gate.api("operator").post(f"/actions/{step['id']}/resolve", {"outcome": "done", "evidence": {"by": "phone"}})
    shop.report(step, "failed")
    assert states(shop.get(resolution["id"])) == ("stopped", ["failed", "void"])
    assert needing_a_person(shop) == [resolution["id"]]


def test_withdrawing_tells_nobody_unless_a_step_was_sent_and_expiry_tells_a_person(shop):
    assert states(shop.post(shop.model, shop.propose(cancel(), SHIP), "withdraw")) == ("stopped", ["void", "void"])
    assert needing_a_person(shop) == []
    forgotten = shop.propose(cancel(), SHIP)
    with later(hours=25):
        assert shop.approve(forgotten)["code"] == "wrong_state"
    assert needing_a_person(shop) == [forgotten["id"]]
    half = shop.settled(shop.approve(shop.propose(cancel(), SHIP)))
    assert states(shop.post(shop.model, half, "withdraw")) == ("stopped", ["done", "void"])
    assert needing_a_person(shop) == [half["id"]]


def test_a_freeze_between_steps_holds_the_rest_until_the_thaw(shop):
    resolution, operator = shop.approve(shop.propose(cancel(), refund(1), refund(2))), shop.gate.actor("operator")
    sweeper.advance(resolution["actions"][0]["id"])
    freeze.set_frozen(frozen=True, actor=operator)
    with later(days=2):
        assert states(shop.settled(resolution)) == ("running", ["done", "permitted", "permitted"])
        freeze.set_frozen(frozen=False, actor=operator)
        assert shop.settled(resolution)["state"] == "done"


def test_a_later_message_between_steps_puts_the_rest_before_a_person_again(shop):
    on_cancel(shop, status="cancelled")
    old = shop.approve(shop.propose(cancel(), refund(4000), MAIL))
    sweeper.advance(old["actions"][0]["id"])
    shop.host.post(f"/runs/{shop.run}/messages", {"text": "Use my other card."})
    new = shop.get(shop.settled(old)["superseded_by"])
    assert states(new) == ("waiting", ["done", "waiting", "waiting"])
    assert ("later_message" in reasons(new)[1], reserved()) == (True, 0)
    shop.settled(shop.approve(new))
    shop.perform(new, 2)
    assert (shop.get(new["id"])["state"], shop.sent()) == ("done", [None, 4000])


def test_the_rest_needs_a_new_approval_once_the_approver_has_left(shop, django_user_model):
    old = shop.approve(shop.propose(cancel(), refund(4000)), "ana")
    sweeper.advance(old["actions"][0]["id"])
    django_user_model.objects.filter(username="ana").update(is_active=False)
    new = shop.get(shop.settled(old)["superseded_by"])
    assert "approver_left" in reasons(new)[1]
    assert shop.settled(shop.approve(new))["state"] == "done"


def test_a_policy_that_changes_between_steps_stops_the_rest(shop):
    resolution = shop.approve(shop.propose(cancel(), refund(4000)))
    sweeper.advance(resolution["actions"][0]["id"])
    shop.load('forbidden = ["refund"]')
    assert states(shop.settled(resolution)) == ("stopped", ["done", "void"])


def test_after_a_crash_in_one_step_the_next_waits_for_a_person_to_settle_it(shop):
    resolution = shop.approve(shop.propose(cancel(), refund(4000)))
    first = resolution["actions"][0]["id"]
    dispatch.spend(Action.objects.get(id=first))
    with later(minutes=5):
        assert states(shop.settled(resolution)) == ("running", ["quarantined", "permitted"])
        shop.gate.api("operator").post(f"/actions/{first}/resolve", {"outcome": "done", "evidence": {"by": "phone"}})
        assert (shop.settled(resolution)["state"], shop.sent()) == ("done", [4000])


def test_after_a_restore_every_permitted_step_is_in_doubt(shop):
    resolution = shop.approve(shop.propose(cancel(), refund(4000)))
    restore.distrust_everything()
    assert (states(shop.settled(resolution)), shop.sent()) == (("running", ["quarantined"] * 2), [])


def test_in_a_case_the_stores_refunds_under_one_approval_do_not_hold_or_void_each_other(shop):
    shop.gate.load('extends = "store"')
    shop.run, shop.model = shop.gate.run_on(CaseFactory()).id, shop.host
    old = shop.propose(*({"tool": "refund", "input": {"amount_minor": amount}} for amount in (1000, 3000, 500)))
    new = shop.post(shop.reviewer, old, "amend", steps=[{"amount_minor": 900}, {"amount_minor": 3000}, None])
    assert reasons(new) == [{"needs_approval", "amendment"}] * 2
    done = shop.settled(shop.approve(new, "bea"))
    assert (reasons(done), [amount for _, amount in shop.gate.paid()]) == (reasons(new), [900, 3000])
    assert "beyond_decision" in reasons(shop.propose({"tool": "refund", "input": {"amount_minor": 50}}))[0]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ('ship = { "$.status" = "x" }', "not a read tool"),
        ("get = {}", "name each field"),
        ('get = { "status" = "x" }', "not a JSONPath"),
        ('get = { "$.to" = { argument = "n" } }', "give the new value"),
        ('get = { "$.sum" = { plus = "m" } }', "m is not in the tool's schema"),
        ('get = { "$.status" = "x" }', "has no argument order_id"),
    ],
)
def test_changes_that_can_never_apply_do_not_load(gate, changes, words):
    with pytest.raises(Exception, match=words):
        gate.load(f"""
            tools.get = {{ risk = "read", schema = {{ type = "object", required = ["order_id"] }} }}
            tools.ship = {{ risk = "safe", schema.properties.n.type = "integer", changes.{changes} }}
        """)
