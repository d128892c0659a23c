"""Running faulted trials against real workers, and judging them by the simulator's books."""

import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import cycle, islice

from django.db import Error, connection

from cases.reconciliation.reports import reconcile
from ledger import payloads
from sealing.jobs import nudges
from sealing.models import Action
from sealing.states import State
from tests.faults import faults
from tests.faults.release import Release
from tests.faults.resolution import Resolution
from tests.faults.scenarios import Refund
from tests.faults.traps import Traps
from tests.support.gate import Gate, fresh

SCENARIOS = {"refund": Refund, "release": Release, "resolution": Resolution}
# Trials under way at once: enough that every crash also hits bystanders.
WINDOW = 30
# If no trial ends for this long, the rest are stuck. Longer than the lease of a job whose worker was killed.
STUCK_AFTER_SECONDS = 180
# A decoy is a trial that nobody approves. There is one for every so many trials.
DECOY_EVERY = 20


class Limits:
    """Only the waits are shorter than by default. That adds faults: a busy worker is sooner taken for dead."""

    timeout = faults.TIMEOUT_SECONDS
    toml = "[limits]\nsender = 1\nretry = 0.25\n"


@dataclass
class Row:
    fault: str
    make: Callable
    struck: object = None
    ending: str = ""  # done, person or stuck
    cause: str = ""  # why it was left for a person

    @cached_property
    def trial(self):
        return _retrying(self.make)


class Sweep:
    def __init__(self, installation, provider, postgres, redis, *, seed, faults):
        self.installation, self.provider, self.postgres, self.redis = installation, provider, postgres, redis
        self.traps, self.rng = Traps(installation.folder / "traps"), random.Random(seed)
        self.outage, self.restarts = threading.Lock(), Counter()
        self.faults = faults
        self.gates, self.rows, self.decoys = [], [], set()

    def prepare(self, slug, kind, count):
        self.gates.append(gate := Gate(slug))
        kind.set_up(gate, self.provider, Limits)
        for role in ("host", "reviewer", "operator"):
            gate.token(role, None)
        for number, fault in enumerate(islice(cycle(self.faults), count)):
            self.rows.append(row := Row(fault, partial(kind, gate, self.provider, number, self.rng)))
            if kind.made_before_workers:
                row.trial = row.make()
        self.rng.shuffle(self.rows)

    def start_workers(self, count, *, control):
        command = ("-m", "tests.faults.worker", self.traps.folder, *(["--control"] if control else []))
        self.new_worker = partial(self.installation.start, *command)
        self.workers = [self.new_worker() for _ in range(count)]

    def run(self, progress):
        to_come, under_way, last_ending = list(self.rows), [], time.monotonic()
        while (to_come or under_way) and time.monotonic() - last_ending < STUCK_AFTER_SECONDS:
            while to_come and len(under_way) < WINDOW:
                under_way.append(row := to_come.pop())
                row.struck = self.faults[row.fault](self, row.trial)
                self.start(row.trial)
                if row.trial.has_decoys and len(to_come) % DECOY_EVERY == 0:
                    _retrying(self._nudge_decoy, _retrying(row.make))
            time.sleep(0.3)
            self._supervise()
            _retrying(self._judge, under_way)
            if any(row.ending for row in under_way):
                under_way, last_ending = [row for row in under_way if not row.ending], time.monotonic()
                progress(len(self.rows) - len(to_come) - len(under_way))
        if any(row.fault.startswith(("stalled", "slower")) for row in self.rows):
            time.sleep(faults.LATE_SECONDS)  # a stalled sender may yet wake, and pay
        with self.outage:
            _retrying(lambda: self._judge(self.rows, final=True))

    def start(self, trial):
        _retrying(trial.start)

    def nudge(self, trial):
        for id in _retrying(list, Action.objects.filter(run=trial.run_id).values_list("id", flat=True)):
            nudges.send(nudges.ACTIONS, id)

    def make_due(self, trial, actions):
        """Tell the workers that these actions are due, though they are not."""
        for action in actions:
            _retrying(partial(Action.objects.filter(id=action.id).update, due_at=action.created_at))
        self.nudge(trial)

    def differences(self):
        self.provider.calm()  # a fault that never struck must not strike the reconciliation
        findings = [finding for gate in self.gates for finding in reconcile(actor=gate.actor("operator")).findings]
        for finding in findings:
            print(f"{finding.code}: {finding}", file=sys.stderr)
        return len(findings)

    def _supervise(self):
        """Restart dead workers, as systemd would. Celery's main process sometimes exits when Redis is down."""
        for place, worker in enumerate(self.workers):
            if worker.poll() is not None:
                self.workers[place] = self.new_worker()
                self.restarts["Celery"] += 1

    def _nudge_decoy(self, decoy):
        """Make a worker look at a trial that nobody approved. Every second decoy is rejected first."""
        self.decoys.add(decoy)
        if len(self.decoys) % 2 and fresh(decoy.action).state == State.WAITING:
            decoy.reject()
        self.make_due(decoy, [decoy.action])

    def _judge(self, rows, final=False):
        by_run = {row.trial.run_id: [] for row in rows}
        for action in Action.objects.filter(run__in=by_run).select_related("workspace"):
            by_run[action.run_id].append(action)
        for row in rows:
            actions = by_run[row.trial.run_id]
            if row.trial.is_done(actions):
                row.ending = "done"
            elif (final or any(map(row.trial.has_stopped, actions))) and row.trial.is_before_a_person(actions):
                row.ending, row.cause = "person", _cause(actions)
            elif final:
                row.ending = "stuck"


def _cause(actions):
    first = min(actions, key=lambda action: (action.state == State.DONE, action.step or 0, action.id))
    error = (payloads.read(first.result) or {}).get("error") if first.result else None
    return f"{first.tool} {first.state}: {error or first.why}"


def _retrying(function, *arguments):
    """Retry the sweep's own queries while the database, which the sweep crashes, is down."""
    deadline = time.monotonic() + STUCK_AFTER_SECONDS
    while True:
        try:
            return function(*arguments)
        except Error:
            if time.monotonic() > deadline:
                raise
            connection.close()
            time.sleep(0.2)
