"""The faults. Each takes the sweep and a trial, arms itself, and returns a function that says whether it struck."""

import threading
import time

from tests.faults.traps import STALL_SECONDS
from tests.support.shopify.books import CARD, GIFT_CARD
from tests.support.shopify.server import Fault as AtShopify
from tests.support.stripe import Fault

# How long the gate waits for the provider, under the sweep's policy.
TIMEOUT_SECONDS = 2
# The longest that a fault holds a request back.
LATE_SECONDS = STALL_SECONDS + 1


def trap(step, kind="kill"):
    return lambda sweep, trial: sweep.traps.set(trial.run_id, trial.tool, step, kind)


def between(step, kind="kill"):
    return lambda sweep, trial: sweep.traps.set(trial.run_id, trial.later_tool, step, kind)


def provider(fault=None, *, reads=False, times=1, **hooks):
    def arm(sweep, trial):
        bound = {name: lambda hook=hook: hook(sweep, trial) for name, hook in hooks.items()}
        trouble = trial.spoil(fault, reads=reads, times=times, **bound)
        return lambda: trouble.times < times

    return arm


def both(first, second):
    def arm(sweep, trial):
        struck = [first(sweep, trial), second(sweep, trial)]
        return lambda: all(has_struck() for has_struck in struck)

    return arm


def _kill_sender(sweep, trial):
    sweep.traps.kill_sender(trial.run_id)


def _be_slow(sweep, trial):
    time.sleep(TIMEOUT_SECONDS + 2)


def unreadable(fault):
    return provider(fault, reads=True, times=3)


def ending(refund, cancellation, *, later=None):
    """The step's refund has these statuses, or its cancellation goes this way. What is unfinished ends as `later`."""

    def begin(sweep, trial):
        trial.order.refunds_are, trial.order.cancellations_are = (refund, {}) if trial.refunds else ({}, cancellation)

    def settle(sweep, trial):
        with sweep.provider.lock:
            trial.order.settle(later)

    def wait(*given):
        if later:
            threading.Timer(TIMEOUT_SECONDS, settle, given).start()

    return provider(before=begin, after=wait)


def _crash_postgres(sweep, trial):
    sweep.outage.acquire()
    sweep.postgres.crash()
    sweep.restarts["PostgreSQL"] += 1
    threading.Thread(target=lambda: (sweep.postgres.start(), sweep.outage.release())).start()


def _deliver_twice(sweep, trial):
    sweep.start(trial)
    for _ in range(2):
        sweep.nudge(trial)
    return lambda: True


def _call_out_of_turn(sweep, trial):
    sweep.start(trial)
    sweep.make_due(trial, trial.steps[1:])
    return lambda: True


def _empty_redis(sweep, trial):
    """The approval's nudge is lost, and with it whatever else was queued."""
    sweep.redis.crash()
    sweep.start(trial)
    sweep.redis.start()
    sweep.restarts["Redis"] += 1
    return lambda: True


IN_A_WORKER = {
    "killed after claiming": trap("claimed"),
    "killed after the recheck": trap("rechecked"),
    "killed spending the permit": trap("spending"),
    "killed before the call": trap("committed"),
    "killed as the provider begins": provider(before=_kill_sender),
    "killed as the provider answers": provider(after=_kill_sender),
    "killed holding the answer": trap("answered"),
    "killed recording the answer": trap("recording"),
    "killed after recording": trap("recorded"),
}


def _anywhere(lost_request, lost_reply, unauthorized, bad_gateway):
    """The faults that any provider can meet, given its simulator's names for four of them."""
    return IN_A_WORKER | {
        "reply lost, killed quarantining": both(provider(lost_reply), trap("quarantining")),
        "reply lost, killed looking up": both(provider(lost_reply), trap("looking_up")),
        "request lost, killed resending": both(provider(lost_request), trap("resending")),
        "stalled after the recheck": trap("rechecked", "stall"),
        "stalled before the call": trap("committed", "stall"),
        "request lost": provider(lost_request),
        "reply lost": provider(lost_reply),
        "reply lost, look-ups fail": provider(lost_reply, after=unreadable(bad_gateway)),
        "request lost, resend gets 401": both(provider(lost_request), provider(unauthorized)),
        "slower than the timeout": provider(before=_be_slow),
        "502": provider(bad_gateway),
        "recheck cannot read": unreadable(bad_gateway),
    }


ON_STRIPE = _anywhere(Fault.LOST_REQUEST, Fault.LOST_REPLY, Fault.UNAUTHORIZED, Fault.BAD_GATEWAY) | {
    "409": provider(Fault.CONFLICT),
    "429, twice": provider(Fault.RATE_LIMITED, times=2),
    "500 stored, money moved": provider(Fault.DONE_BUT_500),
    "500 stored, nothing moved": provider(Fault.STORED_500),
}
ON_SHOPIFY = _anywhere(AtShopify.LOSE_REQUEST, AtShopify.LOSE_REPLY, AtShopify.REVOKE_TOKEN, AtShopify.BAD_GATEWAY) | {
    "killed beginning the next step": between("beginning"),
    "killed between two steps": between("between"),
    "stalled between two steps": between("between", "stall"),
    "later steps called out of turn": _call_out_of_turn,
    "throttled, twice": provider(AtShopify.THROTTLE, times=2),
    "token revoked": provider(AtShopify.REVOKE_TOKEN),
    "reply garbled": provider(AtShopify.GARBLE_REPLY),
    "internal error, after acting": provider(AtShopify.INTERNAL_ERROR),
    "errors beside data": provider(AtShopify.ERRORS_BESIDE_DATA),
    "said to be still running": provider(AtShopify.STILL_RUNNING),
    "unfinished, then succeeds": ending({CARD: "PENDING"}, {"polls": 99}, later="SUCCESS"),
    "unfinished, then fails": ending({CARD: "PENDING"}, {"polls": 99, "ends": "FAILED"}, later="FAILURE"),
    "fails outright": ending({CARD: "FAILURE", GIFT_CARD: "FAILURE"}, {"ends": "FAILED"}),
    "card fails, or order is emptied": ending({CARD: "FAILURE"}, {"empties": True}),
}
BY_PROVIDER = {"stripe": ON_STRIPE, "shopify": ON_SHOPIFY}
WITH_SERVICES = {
    "task delivered twice": _deliver_twice,
    "Redis restarted empty": _empty_redis,
    "PostgreSQL crashed at the answer": provider(after=_crash_postgres),
}
