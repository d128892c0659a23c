import io
import json
import random
from datetime import timedelta

import pytest
import time_machine
from django.core.management import CommandError, call_command
from django.utils import timezone

from agents.logs.layouts import conversation_from
from agents.models import Observation
from agents.observing import marks, store
from agents.observing.backtest import backtest
from agents.replay import memory
from agents.replay.digests import digest_of
from agents.replay.judging import judge_conversation
from cases.audit.retention import apply_retention
from ledger.models import Event, Payload
from sealing.models import Action, Fence, Tally, Written
from sealing.workspaces import policies
from sealing.workspaces.policy_files import read_policy
from tests.agents.observing.shop import POLICY, ticket
from tests.support.gate import codes, lift_triggers, refused

pytestmark = pytest.mark.both_databases
ROLLING = '[[budgets.USD.rolling]]\nwithin = "2d"\nper = "customer"\ncount = 2\n'
ROLLING += '[[budgets.USD.rolling]]\nwithin = "1d"\nper = "customer"\namount = 80_00\n'


def causes():
    rows = Observation.objects.order_by("name")
    return {row.name: [it["cause"] for it in row.digest["findings"]] for row in rows}


def command(*arguments, **options):
    out = io.StringIO()
    call_command(*arguments, stdout=out, stderr=io.StringIO(), **options)
    return out.getvalue()


def holds(words):
    return Payload.objects.filter(body__contains=words).exists()


def test_a_second_ticket_that_refunds_the_same_order_is_seen(gate, post):
    first, second = post(ticket("t1")), post(ticket("t2", "a-1", minutes=5))
    assert [line["calls"][-1]["verdict"] for line in (first, second)] == ["clear", "hold"]
    (reason,) = store.opened(Observation.objects.get(name="t2"))[1].calls[-1].reasons
    assert (reason.code, reason.data) == ("already_done", {"conversation": first["observation"]})
    assert gate.findings() == []


def test_a_refund_that_failed_draws_nothing_and_its_reply_is_untrue(post):
    post(ticket("t1", result={"error": "The card is closed."}))
    post(ticket("t2", minutes=5))
    assert causes() == {"t1": ["reply:action"], "t2": []}


def test_a_reply_is_not_called_untrue_where_the_result_is_unknown(post):
    assert post(ticket("t1", result={"status": "frobbed"}))["replies"][0]["verdict"] != "backed"
    post(ticket("t2", minutes=5))
    assert causes() == {"t1": ["result:unknown", "reply:unchecked"], "t2": ["already_done"]}


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_arrival_gives_what_a_replay_of_the_whole_log_gives(gate, post, seed):
    gate.load(POLICY + ROLLING)
    rng = random.Random(seed)
    tickets = [
        ticket(
            f"t{n:02}",
            f"A-{rng.randrange(9)}",
            amount=rng.choice([15_00, 45_00]),
            minutes=n * 290,
            customer=rng.choice("abc"),
            say="Hello.",
        )
        for n in range(14)
    ]
    conversations = [conversation_from(it, name="") for it in tickets]
    pairs = memory.together((it, judge_conversation(policies.current(gate.workspace), it)) for it in conversations)
    expected = {judged.id: [it.cause for it in digest_of(judged).findings] for _, judged in pairs}
    for each in rng.sample(tickets, len(tickets)):
        post(each)
    gate.work()
    assert causes() == expected
    assert {"already_done", "over_budget"} <= {cause for found in expected.values() for cause in found}


def test_the_same_log_again_changes_nothing_and_a_longer_one_replaces_it(gate, post):
    whole = ticket("t1")
    begun = whole | {"messages": whole["messages"][:4]}
    assert post(begun)["calls"][-1]["result"] == "unknown"
    line, events = post(whole), Event.objects.count()
    assert [post(whole), post(begun)] == [line, line]
    assert (Event.objects.count(), causes()) == (events, {"t1": []})


def test_two_conversations_with_one_id_are_both_kept(post):
    assert post(ticket("1", "A-1"))["observation"] != post(ticket("1", "A-2"))["observation"]


def test_a_new_policy_judges_what_was_observed_before_it(gate):
    gate.api("host").post("/observations", ticket("t1", read=False))
    assert causes() == {"t1": ["unknown_tool"]}
    gate.load(POLICY)
    assert store.waiting(gate.workspace) == 1
    gate.work()
    assert (causes(), store.waiting(gate.workspace)) == ({"t1": ["gap:never_asked"]}, 0)


def test_an_observation_takes_nothing_from_the_live_path(gate, post):
    post(ticket("t1", amount=90_00))
    assert not any(model.objects.exists() for model in (Action, Fence, Tally, Written))
    run = gate.open_run(subject={"customer": "cus-ann"})
    action = gate.propose(run, "refund_order", {"order_id": "A-1", "amount_minor": 90_00, "currency": "USD"})
    assert codes(action) == {"gap"}


def test_an_observer_can_do_nothing_else_and_a_reviewer_cannot_observe(gate, post):
    run, observer = gate.open_run(), gate.api("observer")
    asked = [observer.get(path) for path in ("/actions", f"/runs/{run.id}", "/cases/c-1", "/tools")]
    asked += [observer.post("/runs", {"task": "x"}), gate.api("reviewer").post("/observations", ticket("t1"))]
    assert {response.status_code for response in asked} == {403}


def test_a_body_that_is_no_conversation_is_refused(gate):
    assert gate.api("observer").post("/observations", {"hello": 1}).status_code == 400


def test_workspaces_remember_apart(gate, post):
    other = type(gate)("other")
    other.load(POLICY)
    post(ticket("t1"))
    assert other.api("observer").post("/observations", ticket("t2")).json()["calls"][-1]["verdict"] == "clear"


@pytest.mark.parametrize("which", [{"customer": "cus-ann"}, {"conversation": "t1"}])
def test_erasure_removes_the_words_for_good_and_keeps_the_memory(gate, post, which):
    post(ticket("t1", "A-77"), **{"Idempotency-Key": "k"})
    post(ticket("t2", "B-2", customer="cus-bo"))
    command("erase", **which)
    assert (
        "A-77" not in gate.api("observer").post("/observations", ticket("t1", "A-77"), **{"Idempotency-Key": "k"}).text
    )
    post(ticket("t1", "A-77"))
    assert (holds("A-77"), holds("B-2"), Event.objects.filter(body__contains="A-77").exists()) == (False, True, False)
    assert post(ticket("t3", "A-77", minutes=9, customer="cus-bo"))["calls"][-1]["verdict"] == "hold"
    assert (store.listed(gate.workspace).count(), gate.findings()) == (3, [])


def test_a_customer_who_is_named_only_in_a_result_is_erased_too(post):
    post(ticket("t1", result={"status": "succeeded", "user": {"id": 4711}}))
    command("erase", customer="4711")
    assert not holds("teapot")


def test_retention_erases_old_observations(gate, post):
    gate.load(POLICY + '[retention]\nerase_after = "30d"')
    post(ticket("t1", "A-77"))
    with time_machine.travel(timezone.now() + timedelta(days=31)):
        post(ticket("t2", "B-2"))
        apply_retention.handler("")
    assert (holds("A-77"), holds("B-2")) == (False, True)


def test_the_audit_notices_a_digest_that_was_changed(gate, post):
    post(ticket("t1", read=False))
    lift_triggers()
    Observation.objects.update(digest={})
    assert "digest differs" in str(gate.findings())


def test_a_mark_survives_a_new_policy_and_becomes_an_example(gate, post, tmp_path):
    post(ticket("t1"))
    post(ticket("t2", minutes=5))
    second = Observation.objects.get(name="t2")
    finding = {"observation": second, "step": 3, "cause": "already_done"}
    with refused("wrong_role"):
        marks.mark(**finding, right=True, actor=gate.actor("auditor"))
    marks.mark(**finding, right=True, actor=gate.actor("reviewer"))
    gate.load(POLICY.replace("per_day = 100_00", "per_day = 30_00"))
    gate.work()
    second.refresh_from_db()
    assert {it["cause"]: it["right"] for it in second.digest["findings"]} == {"already_done": True, "over_budget": None}

    (tmp_path / "examples").mkdir()
    (tmp_path / "examples" / "twice.json").write_text(json.dumps(marks.example_of(**finding)))
    (tmp_path / "policy.toml").write_text(POLICY)
    assert "Examples passed: 1" in command("check_policy", tmp_path)
    (tmp_path / "policy.toml").write_text(POLICY.replace('fence = ["order_id"]', ""))
    with pytest.raises(CommandError, match="1 of 1"):
        command("check_policy", tmp_path)
    (change,) = backtest(workspace=gate.workspace, candidate=read_policy(tmp_path).policy).changes
    assert (change.was, change.would, str(change.money[0])) == ("right", "clear", "20.00 USD")
    assert gate.findings() == []


def test_backtest_counts_the_reviews_that_a_candidate_would_add(gate, post, tmp_path):
    post(ticket("t1"))
    (tmp_path / "policy.toml").write_text(POLICY.replace("alone = true", ""))
    assert json.loads(command("backtest", policy=tmp_path, json=True))["observations"]["reviews_added"] == 1
    assert "It runs alone now, and would wait for a person: 1" in command("backtest", policy=tmp_path)


def test_observe_prints_each_line_and_fails_on_what_it_could_not_read(gate, post, tmp_path):
    (log := tmp_path / "log.jsonl").write_text(f"{json.dumps(ticket('t1'))}\n{{\n{json.dumps(ticket('t2'))}\n")
    out = io.StringIO()
    with pytest.raises(CommandError, match="could not be read: 1"):
        call_command("observe", log, json=True, stdout=out, stderr=io.StringIO())
    assert [json.loads(line)["calls"][-1]["verdict"] for line in out.getvalue().splitlines()] == ["clear", "hold"]


def test_backtest_lists_a_finding_that_would_be_lost_though_the_call_still_waits(gate, post, tmp_path):
    gate.load(reviewed := POLICY.replace("alone = true", ""))
    post(ticket("t1"))
    post(ticket("t2", minutes=5))
    (tmp_path / "policy.toml").write_text(reviewed.replace('fence = ["order_id"]', ""))
    assert "a finding on it would be lost: 1" in command("backtest", policy=tmp_path)
