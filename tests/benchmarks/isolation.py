"""What slow calls cost everyone else: an approved effect beside 50 that hang, and a fast read beside 100 slow ones."""

import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

from tests.benchmarks.harness import here, report, seconds
from tests.benchmarks.upstream import upstream
from tests.support.gate import Gate
from tests.support.services import eventually
from tests.support.upstream import Upstream

HANGING, TOOLS = 50, 10  # spread over enough tools that all are in flight at once
SLOW_READS, SLOW_SECONDS = 100, 10
_ids = map(str, count())


@contextmanager
def hanging(gate):
    """The workspace's effects wait at their provider until the block ends."""
    let_go = threading.Event()
    with Upstream() as provider:
        provider.answers["/pay"] = lambda _: let_go.wait(120) and (200, {"status": "succeeded"})
        rule = f'{{ risk = "irreversible", http = {{ method = "POST", url = "{provider.url}/pay", timeout = "2m" }} }}'
        gate.load('extends = "store"\n' + "".join(f"tools.pay_{number} = {rule}\n" for number in range(TOOLS)))
        for number in range(HANGING):
            gate.approve(gate.propose(gate.open_run(), f"pay_{number % TOOLS}", {"id": next(_ids)}))
        eventually(lambda: len(provider.requests) == HANGING)
        yield
        let_go.set()
        eventually(lambda: not gate.actor("host").actions().filter(state="dispatching").exists())


def approval_to_effect(*, broker):
    with upstream() as provider, here() as installation:
        (gate := Gate()).load(provider.policy)
        if broker:
            installation.add_broker()
            installation.celery("worker", "--concurrency", "2")
            installation.celery("beat")
        installation.serve()
        reviewer = installation.client(gate.token("reviewer", None))

        def delay():
            action, before = gate.propose(gate.open_run(), "pay", {"id": next(_ids)}), len(provider.arrivals)
            time.sleep(0.15)
            sent = time.monotonic()
            reviewer.post(f"/actions/{action.id}/approve", json={"seal": action.seal}).raise_for_status()
            return eventually(lambda: provider.arrivals[before:])[0][1] - sent

        idle = [delay() for _ in range(14)][4:]
        with hanging(Gate("other")):
            busy = [delay() for _ in range(20)]
        idle += [delay() for _ in range(10)]
    compare(f"approval to effect, {'Celery on Redis' if broker else 'no broker'}, {HANGING} calls hanging", busy, idle)


def fast_read():
    with upstream() as fast, Upstream() as slow, here() as installation, ThreadPoolExecutor(SLOW_READS) as callers:
        slow.answers["/slow"] = lambda _: time.sleep(SLOW_SECONDS) or (200, {"id": "v-2"})
        rule = f'{{ risk = "read", http = {{ method = "GET", url = "{slow.url}/slow", timeout = "30s" }} }}'
        (gate := Gate()).load(f"{fast.policy}\ntools.slow = {rule}")
        installation.serve()
        host, crowd = (installation.client(gate.token("host", None)) for _ in range(2))
        run, other_run = (host.post("/runs", json={"task": "Benchmark."}).json()["id"] for _ in range(2))

        def read(client, run, tool, **arguments):
            answer = client.post(f"/runs/{run}/calls", json={"tool": tool, "arguments": arguments})
            assert answer.json()["receipt"]["outcome"] == "ok", answer.text

        def timed():
            return seconds(lambda: read(host, run, "look", id="v-1"))

        alone = [timed() for _ in range(50)][10:]
        waiting = [callers.submit(read, crowd, other_run, "slow") for _ in range(SLOW_READS)]
        eventually(lambda: len(slow.requests) == SLOW_READS)
        beside = [timed() for _ in range(80) if not any(each.done() for each in waiting)]
        for each in waiting:
            each.result()
        alone += [timed() for _ in range(40)]
    compare(f"a fast read, {SLOW_READS} reads of {SLOW_SECONDS} s under way", beside, alone)


def compare(what, busy, idle):
    busy_ms, idle_ms = 1000 * statistics.median(busy), 1000 * statistics.median(idle)
    report(f"{what}: {busy_ms:.0f} ms, against {idle_ms:.0f} ms without: {busy_ms / idle_ms:.2f}x")


def main():
    approval_to_effect(broker=False)
    approval_to_effect(broker=True)
    fast_read()
