"""Propose 2 KB, wait, approve, spend the permit, record a no-op effect: ours, and LangGraph's."""

import os
import statistics
import time
import uuid
from typing import TypedDict

from ledger import tree
from sealing import approvals, proposals, runs, sweeper, tokens
from sealing.checks.values import Proposal
from sealing.models import Action
from sealing.states import State
from sealing.tools import Outcome, Tool, builtin
from tests.benchmarks.harness import report
from tests.support.gate import Gate
from tests.support.racing import race

POLICY = '[tools.act]\nrisk = "irreversible"\nbuiltin = "benchmark.nothing"'
EACH, ROUNDS = 150, 3


@builtin("benchmark.nothing")
class Nothing(Tool):
    has_executor = True

    def execute(self, attempt):
        return Outcome(State.DONE, {})


def open_run(host):
    return runs.open_run(opening=runs.Opening(task="Benchmark."), actor=host)


def lifecycle(run, host, reviewer_token):
    proposal = Proposal(tool="act", input={"id": run.id, "text": "x" * 2000})
    action = proposals.propose(run=run, proposal=proposal, actor=host)
    approvals.approve(action=action, seal=action.seal, actor=tokens.authenticate(reviewer_token))
    sweeper.advance(action.id)


def ours(gate, *, opening):
    """Each lifecycle has a run of its own. With `opening`, opening it is timed too."""
    host, reviewer = gate.actor("host"), gate.token("reviewer", None)
    ready = [[None if opening else open_run(host) for _ in range(EACH)] for _ in range(4)]
    tree.sequence()

    def work(number, _):
        started = time.monotonic()
        for count, run in enumerate(ready[number], 1):
            lifecycle(run or open_run(host), host, reviewer)
            if count % 50 == 0:  # about as often as a worker signs
                tree.sequence()
        return started, time.monotonic()

    return work


def langgraph():
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.graph import END, START, StateGraph
    from langgraph.types import Command, interrupt

    class Step(TypedDict, total=False):
        action: dict
        approved: bool
        done: bool

    builder = StateGraph(Step)
    builder.add_node("approve", lambda state: {"approved": interrupt(state["action"])})
    builder.add_node("effect", lambda state: {"done": state["approved"]})
    builder.add_edge(START, "approve").add_edge("approve", "effect").add_edge("effect", END)
    with PostgresSaver.from_conn_string(os.environ["DATABASE_URL"]) as saver:
        saver.setup()

    def work(number, _):
        with PostgresSaver.from_conn_string(os.environ["DATABASE_URL"]) as saver:
            graph, started = builder.compile(checkpointer=saver), time.monotonic()
            for _ in range(EACH):
                config = {"configurable": {"thread_id": (id := str(uuid.uuid4()))}}
                graph.invoke({"action": {"id": id, "text": "x" * 2000}}, config, durability="sync")
                assert graph.invoke(Command(resume=True), config, durability="sync")["done"]
            return started, time.monotonic()

    return work


def rate(work, processes):
    (spans,) = race(work, processes=processes)
    return processes * EACH / (max(end for _, end in spans) - min(start for start, _ in spans))


def main():
    (gate := Gate()).load(POLICY)
    graph = langgraph()
    for processes in (1, 4):
        rounds = [
            [rate(work, processes) for work in (ours(gate, opening=False), ours(gate, opening=True), graph)]
            for _ in range(ROUNDS)
        ]
        mine, opening, theirs = (statistics.median(each) for each in zip(*rounds, strict=True))
        report(f"{processes} processes: {mine:.0f} a second, LangGraph {theirs:.0f}: {mine / theirs:.2f}x")
        report(f"  with opening the run: {opening:.0f} a second: {opening / theirs:.2f}x")
    assert Action.objects.filter(state=State.DONE).count() == 2 * 5 * EACH * ROUNDS
    assert gate.findings() == []
