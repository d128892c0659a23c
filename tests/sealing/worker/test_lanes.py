"""Calls that hang delay only their own tool."""

import signal
import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from reviewapp.wording.states import HELD_BACK, status_of
from sealing import outside
from sealing.effects.recheck import recheck_soon
from sealing.jobs import nudges
from sealing.models import Action, Job
from sealing.worker import backlog, lag, lanes
from sealing.worker.threads import PLACES, Worker
from tests.support.factories import DuplicateCaseFactory
from tests.support.gate import Gate, fresh
from tests.support.services import eventually

PAID = (200, {"status": "succeeded"})


@pytest.fixture
def let_go(upstream):
    event = threading.Event()
    upstream.answers |= {"/slow": lambda _: event.wait(60) and PAID, "/fast": PAID}
    yield event
    event.set()


def policy(upstream):
    rule = 'tools.{0} = {{ risk = "irreversible", http = {{ method = "POST", url = "{1}/{0}" }} }}\n'
    return 'extends = "store"\n' + rule.format("slow", upstream.url) + rule.format("fast", upstream.url)


def approved(gate, tool, number=0):
    return gate.approve(gate.propose(gate.open_run(), tool, {"id": number}))


def test_a_hanging_tool_delays_only_itself_and_loses_nothing(live_gate, upstream, let_go, monkeypatch):
    bound, other = PLACES + 1, Gate("other")
    monkeypatch.setattr(lanes, "MAX_WORK_PER_TOOL", bound)
    monkeypatch.setattr(backlog, "FULL_EVERY", timedelta(seconds=0.05))
    for gate in (live_gate, other):
        gate.load(policy(upstream))
    *_, last = slow = [approved(other, "slow", number) for number in range(bound + 1)]
    with Worker().running():
        eventually(lambda: len(upstream.requests) == bound)
        fast = [approved(live_gate, "fast"), approved(other, "fast")]
        eventually(lambda: all(fresh(action).state == "done" for action in fast))
        eventually(lambda: status_of(fresh(last)) == HELD_BACK)
        assert (fresh(last).state, fresh(last).updated_at, fresh(last).tries) == ("permitted", last.updated_at, 0)
        assert lag.overdue_seconds(nudges.ACTIONS) == 0 == lag.held_back_seconds(nudges.ACTIONS, live_gate.workspace.id)
        assert lag.held_back_seconds(nudges.ACTIONS, other.workspace.id) > 0
        let_go.set()
        eventually(lambda: all(fresh(action).state == "done" for action in slow))
    assert sorted(each.body["id"] for each in upstream.requests if each.target == "/slow") == list(range(bound + 1))


def test_a_workspace_is_bounded_over_all_of_its_tools(monkeypatch):
    monkeypatch.setattr(lanes, "MAX_WORK_PER_WORKSPACE", 3)
    begun, let_go = [], threading.Event()

    def perform(work):
        with outside.waiting():
            begun.append(work.lane.workspace_id)
            let_go.wait(60)

    shared, owners = lanes.Lanes({"jobs": 1}, perform), enumerate("aaaaab")
    shared.offer(backlog.Work(backlog.Lane("jobs", owner, str(n)), str(n), timezone.now()) for n, owner in owners)
    eventually(lambda: len(begun) == 4)
    assert begun == ["a", "b", "a", "a"] and len(shared.full()) == 2
    let_go.set()
    shared.close()


def test_one_workspaces_backlog_does_not_hide_anothers_job(gate, monkeypatch):
    monkeypatch.setattr(backlog, "BATCH", 3)
    crowd, run = Gate("other").open_run(), gate.open_run()
    for key in [*(f"{crowd.id} {number}" for number in range(5)), run.id]:
        recheck_soon.enqueue(key)
    found = [work.lane for work in backlog.oldest_of_each_lane(nudges.JOBS) if work.lane.name == recheck_soon.name]
    assert [lane.workspace_id for lane in found] == [crowd.workspace_id] * 3 + [run.workspace_id]


def test_a_job_belongs_to_the_workspace_of_what_its_key_names(gate):
    action = gate.feed(DuplicateCaseFactory())
    owned = [action.id, f"{action.run.case_run.case_id}/1/0", f"{gate.workspace.id} 17"]
    for key in [*owned, "", f"act_{'0' * 28}"]:
        recheck_soon.enqueue(key)
    jobs = Job.objects.filter(kind=recheck_soon.name)
    assert set(jobs.filter(workspace_id=gate.workspace.id).values_list("key", flat=True)) == set(owned)
    assert jobs.filter(workspace_id="").count() == 2


def test_a_dead_workers_word_that_a_lane_is_full_lapses(gate, upstream, time_machine):
    gate.load(policy(upstream))
    approved(gate, "slow")
    backlog.note_full([backlog.Lane(nudges.ACTIONS, gate.workspace.id, "slow")])
    assert lag.overdue_seconds(nudges.ACTIONS) == 0
    time_machine.move_to(timezone.now() + timedelta(minutes=1))
    assert "overdue_work" in lag.problems()


def test_a_wait_gives_a_pooled_connection_back(live_gate):
    assert not Action.objects.exists()
    with outside.waiting():
        assert (connection.connection is None) == (connection.vendor == "postgresql")


@pytest.mark.services
def test_one_celery_process_pays_beside_a_hanging_call_and_finishes_it_before_stopping(installation, upstream, let_go):
    (installation.folder / "policy").mkdir()
    (installation.folder / "policy" / "policy.toml").write_text(policy(upstream))
    installation.run("init")
    installation.run("load_policy", "policy")
    installation.add_broker()
    worker = installation.celery("worker", "--concurrency", 1, "--without-mingle")
    installation.serve()
    host, reviewer = (installation.client(installation.token(role, role)) for role in ("host", "reviewer"))

    def approve(tool):
        run = host.post("/runs", json={"task": "Pay."}).json()["id"]
        action = host.post(f"/runs/{run}/actions", json={"tool": tool, "input": {"id": 1}}).json()
        reviewer.post(f"/actions/{action['id']}/approve", json={"seal": action["seal"]}).raise_for_status()
        return lambda: host.get(f"/actions/{action['id']}").json()["state"]

    slow = approve("slow")
    eventually(lambda: upstream.requests)
    fast = approve("fast")
    eventually(lambda: fast() == "done")
    assert slow() == "dispatching"
    worker.send_signal(signal.SIGTERM)
    threading.Timer(5, let_go.set).start()
    assert worker.wait(60) == 0 and slow() == "done"
