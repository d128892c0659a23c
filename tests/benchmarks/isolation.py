"""What slow calls cost everyone else: an effect beside 50 calls that hang, and a fast read beside 100 slow ones."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from sealing.models import Job
from tests.benchmarks.harness import here, report, seconds
from tests.benchmarks.upstream import upstream
from tests.support import hanging
from tests.support.gate import Gate
from tests.support.services import eventually
from tests.support.upstream import Upstream

HANGING, WAYS = 50, (hanging.effects, hanging.rechecks, hanging.webhooks)
SLOW_READS, SLOW_SECONDS = 100, 10
_ids = map(str, count())


def approval_to_effect(*, broker):
    with upstream() as provider, here() as installation:
        (gate := Gate()).load(provider.policy)
        installation.env["COUNTERFOIL_OTHER_HOOK"] = hanging.SECRET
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

        idle, busy = [delay() for _ in range(14)][4:], {}
        other = Gate("other")
        for way in WAYS:
            with hanging.hanging(other, way, HANGING):
                busy[way.__name__] = [delay() for _ in range(20)]
        eventually(lambda: not Job.objects.filter(kind="notify.webhook", running=True).exists())
        idle += [delay() for _ in range(10)]
    setting = "Celery on Redis" if broker else "no broker"
    for name, delays in busy.items():
        compare(f"approval to effect, {setting}, {HANGING} {name} hanging", delays, idle)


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
