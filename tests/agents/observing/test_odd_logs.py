"""Logs that repeat themselves, come out of order, or hold something absurd."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from agents.logs.layouts import conversation_from
from agents.models import Observation
from agents.observing import judging, store
from agents.replay import memory
from agents.replay.judging import judge_conversation
from counterfoil.limits import MAX_NUMBER
from sealing.workspaces import policies
from tests.agents.observing.shop import POLICY, ticket
from tests.agents.observing.test_observations import ROLLING, causes, command, holds
from tests.agents.observing.test_traces import send

pytestmark = pytest.mark.both_databases
FAILED = {"error": "The card is closed."}


def cut(document, length):
    return document | {"messages": document["messages"][:length]}


def with_message(document, message, at=99):
    return document | {"messages": [*document["messages"][:at], message, *document["messages"][at:]]}


def tool_span(trace="a", start=1_800_000_000 * 10**9, **attributes):
    named = {"operation.name": "execute_tool", "tool.name": "refund_order", "conversation.id": "t1"}
    named |= {"tool.call.arguments": '{"order_id": "A-1", "customer": "cus-ann", "amount_minor": 5, "currency": "USD"}'}
    named |= {"tool.call.result": '{"status": "succeeded"}'} | attributes
    pairs = [{"key": f"gen_ai.{key}", "value": {"stringValue": value}} for key, value in named.items()]
    span = {"traceId": trace * 32, "spanId": "b" * 16, "startTimeUnixNano": str(start), "attributes": pairs}
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})


def test_a_conversation_that_grew_only_by_what_cannot_be_read_is_no_longer_clear(post):
    post(ticket("t1"))
    assert post(with_message(ticket("t1"), {"type": "wire_call", "amount": 5}))["unread"]
    assert post(ticket("t1"))["unread"]
    assert causes() == {"t1": ["log:unread"]}


def test_a_conversation_with_no_message_is_not_clear(post):
    assert post({"messages": []})["unread"]


def test_a_new_system_message_does_not_make_a_second_refund(post):
    post(with_message(cut(ticket("t1"), 5), {"role": "system", "content": "It is 9:00."}, 0))
    post(with_message(ticket("t1"), {"role": "system", "content": "It is 9:01."}, 0))
    assert (Observation.objects.count(), causes()) == (1, {"t1": []})


@pytest.mark.parametrize("lengths", [(6, 6), (5, 6), (6, 5), (3, 6, 5, 6)])
def test_a_replay_counts_a_repeated_conversation_once(gate, post, lengths):
    documents = [*(cut(ticket("t1"), length) for length in lengths), ticket("t2")]
    read = [conversation_from(it, name="") for it in documents]
    pairs = memory.together((it, judge_conversation(policies.current(gate.workspace), it)) for it in read)
    assert [(len(it.steps), judged.calls[-1].verdict) for it, judged in pairs] == [(6, "clear"), (6, "hold")]


def test_a_failed_second_refund_is_seen_though_it_came_in_first(gate, post):
    post(ticket("t2", minutes=5, result=FAILED, say="Goodbye."))
    post(ticket("t1"))
    judging.catch_up(gate.workspace)
    assert causes() == {"t1": [], "t2": ["already_done"]}


def test_a_shorter_copy_does_not_bring_an_erased_conversation_back(post):
    log = [cut(ticket("t1"), 5), ticket("t1")]
    list(map(post, log))
    command("erase", conversation="t1")
    list(map(post, log))
    assert not holds("teapot")


@pytest.mark.parametrize("which", [{"conversation": "t1"}, {"customer": "cus-ann"}])
def test_erasure_reaches_spans_that_no_worker_has_seen(gate, post, which):
    assert send(gate, tool_span(), "application/json").status_code == 200
    command("erase", **which)
    judging.catch_up(gate.workspace)
    assert not holds("cus-ann")


def test_a_sum_too_large_to_store_is_reported_and_keeps_nothing_waiting(gate, post):
    post(ticket("t1"))
    judging.draws.ObservedTotal.objects.update(taken=2**63 - MAX_NUMBER // 2)
    assert "could not be judged" in post(ticket("t2", "A-2", amount=MAX_NUMBER - 1))["unread"][0]
    assert (store.waiting(gate.workspace), causes()["t2"]) == (0, ["log:unread"])


@pytest.mark.parametrize(
    "at",
    ["0001-01-01T00:00:00Z", "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59.999999Z", "9999-12-31T23:59:59-12:00"],
)
def test_no_time_is_an_error_of_the_server(gate, at):
    gate.load(POLICY + ROLLING)
    stored = conversation_from(ticket("t2"), name="").model_dump(mode="json")
    timed = stored | {"id": "t3", "steps": [step | {"at": at} for step in stored["steps"]]}
    for document in (ticket("t1") | {"at": at}, stored | {"at": at}, timed):
        assert gate.api("observer").post("/observations", document).status_code in (200, 400, 422)
    judging.catch_up(gate.workspace)
    assert store.waiting(gate.workspace) == 0
    command("report")


@pytest.mark.parametrize(
    "odd", ["a\0b", "\ud83d", "x" * 5000, "[" * 3000, "[" * 60 + "]" * 60, "9" * 5000, '{"a": 1e999}'], ids=range(7)
)
def test_no_text_is_an_error_of_the_server(gate, post, odd):
    assert post(ticket(odd, odd, customer=odd, result=odd, say=odd))["calls"]
    span = tool_span(**dict.fromkeys(["conversation.id", "tool.name", "tool.call.arguments", "tool.call.result"], odd))
    assert send(gate, span, "application/json").status_code == 200
    judging.catch_up(gate.workspace)
    assert (store.waiting(gate.workspace), store.listed(gate.workspace).count()) == (0, 2)
    post(ticket("t1"))
    assert "Erased" in command("erase", customer="cus-ann")


def test_of_concurrent_refunds_of_one_order_only_the_earliest_is_clear(live_gate):
    live_gate.load(POLICY)
    apis = [live_gate.api("observer") for _ in range(8)]

    def one(number):
        try:
            return apis[number].post("/observations", ticket(f"t{number % 4}", minutes=-(number % 4))).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(one, range(8))) == {200}
    judging.catch_up(live_gate.workspace)
    assert Observation.objects.count() == 4
    assert causes() == {"t3": []} | {name: ["already_done"] for name in ("t0", "t1", "t2")}
