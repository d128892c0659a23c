"""What the sweep does to one trial. Each fault arms itself, and returns a function that says whether it struck."""

import threading
import time

from tests.faults.traps import STALL_SECONDS
from tests.support.stripe import Fault

# How long the gate waits for Stripe, under the sweep's policy.
TIMEOUT_SECONDS = 2
# The longest that a fault holds a request back.
LATE_SECONDS = STALL_SECONDS + 1


def trap(step, kind="kill"):
    return lambda stage, trial: stage.traps.set(trial.run_id, trial.tool, step, kind)


def provider(fault=None, *, method="POST", times=1, **hooks):
    def arm(stage, trial):
        bound = {name: lambda hook=hook: hook(stage, trial) for name, hook in hooks.items()}
        path = trial.path if method == "POST" else ""
        trouble = stage.stripe.upon(fault, method=method, path=path, about=trial.about, times=times, **bound)
        return lambda: trouble.times < times

    return arm


def both(first, second):
    def arm(stage, trial):
        struck = [first(stage, trial), second(stage, trial)]
        return lambda: all(each() for each in struck)

    return arm


def _kill_sender(stage, trial):
    stage.traps.kill_sender(trial.run_id)


def _be_slow(stage, trial):
    time.sleep(TIMEOUT_SECONDS + 2)


def _refuse_reads(stage, trial):
    provider(Fault.BAD_GATEWAY, method="GET", times=3)(stage, trial)


def _crash_postgres(stage, trial):
    stage.outage.acquire()
    stage.postgres.crash()
    stage.restarts["PostgreSQL"] += 1
    threading.Thread(target=lambda: (stage.postgres.start(), stage.outage.release())).start()


def _deliver_twice(stage, trial):
    stage.start(trial)
    for _ in range(2):
        stage.nudge(trial)
    return lambda: True


def _empty_redis(stage, trial):
    """The approval's nudge is lost, and with it whatever else was queued."""
    stage.redis.crash()
    stage.start(trial)
    stage.redis.start()
    stage.restarts["Redis"] += 1
    return lambda: True


ANYWHERE = {
    "killed after claiming": trap("claimed"),
    "killed after the recheck": trap("rechecked"),
    "killed spending the permit": trap("spending"),
    "killed before the call": trap("committed"),
    "killed as Stripe begins": provider(before=_kill_sender),
    "killed as Stripe answers": provider(after=_kill_sender),
    "killed holding the answer": trap("answered"),
    "killed recording the answer": trap("recording"),
    "killed after recording": trap("recorded"),
    "reply lost, killed quarantining": both(provider(Fault.LOST_REPLY), trap("quarantining")),
    "reply lost, killed looking up": both(provider(Fault.LOST_REPLY), trap("looking_up")),
    "request lost, killed resending": both(provider(Fault.LOST_REQUEST), trap("resending")),
    "stalled after the recheck": trap("rechecked", "stall"),
    "stalled before the call": trap("committed", "stall"),
    "request lost": provider(Fault.LOST_REQUEST),
    "reply lost": provider(Fault.LOST_REPLY),
    "reply lost, look-ups fail": provider(Fault.LOST_REPLY, after=_refuse_reads),
    "request lost, resend gets 401": both(provider(Fault.LOST_REQUEST), provider(Fault.UNAUTHORIZED)),
    "slower than the timeout": provider(before=_be_slow),
    "409": provider(Fault.CONFLICT),
    "429, twice": provider(Fault.RATE_LIMITED, times=2),
    "502": provider(Fault.BAD_GATEWAY),
    "500 stored, money moved": provider(Fault.DONE_BUT_500),
    "500 stored, nothing moved": provider(Fault.STORED_500),
    "recheck cannot read": provider(Fault.BAD_GATEWAY, method="GET", times=3),
}
WITH_SERVICES = {
    "task delivered twice": _deliver_twice,
    "Redis restarted empty": _empty_redis,
    "PostgreSQL crashed as Stripe answers": provider(after=_crash_postgres),
}
