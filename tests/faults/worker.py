"""The product's own worker, with traps wrapped around the steps of an effect. A killed worker is replaced by a fork."""

import dataclasses
import gc
import os
import secrets
import sys

import django

from tests.faults.traps import Traps

PROCESSES = 2


def install_traps(traps):
    from django.db import transaction

    from sealing.actions.steps import Steps
    from sealing.effects import dispatch

    def wrap(name, action_at, *, before=None, after=None):
        original = getattr(dispatch, name)

        def wrapped(*arguments, **options):
            action = arguments[action_at]
            if before:
                before(action)
            result = original(*arguments, **options)
            traps.reach(action, after(action) if callable(after) else after)
            return result

        setattr(dispatch, name, wrapped)

    def sending(action):
        traps.note_sender(action)
        traps.reach(action, "committed" if action.sends == 1 else "resending")

    def recording(action):
        if action.state == "quarantined":
            return "quarantining"
        return "looking_up" if action.why == "looked_up" else "recording"

    wrap("recheck", 0, before=lambda action: traps.reach(action, "claimed"), after="rechecked")
    wrap("_mark_dispatching", 1, after="spending")
    wrap("_send", 0, before=sending, after="answered")
    wrap("record_outcome", 1, after=recording)
    wrap("dispatch", 0, after="recorded")

    def begin(steps, stream, step, original=Steps.begin):
        transaction.on_commit(lambda: traps.reach(step, "between"))  # first, so that it comes before the nudge
        original(steps, stream, step)
        traps.reach(step, "beginning")

    Steps.begin = begin


def remove_the_protection():
    """Retry as a task queue does: under a new key, with no look-up, and whatever the facts now are."""
    from sealing.effects import dispatch, quarantine

    attempt_of, recheck, look_up = dispatch.attempt_of, dispatch.recheck, quarantine.look_up
    dispatch.attempt_of = lambda *given: dataclasses.replace(attempt_of(*given), idempotency_key=secrets.token_hex())
    dispatch.recheck = lambda action: dataclasses.replace(recheck(action), changes=[])
    # Shopify's answer may be only an id to follow, and with no look-up at all no resolution would reach its last step.
    quarantine.look_up = lambda action: bool(action.resolution_id and action.provider_ref) and look_up(action)


def main(folder, *flags):
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    django.setup()
    import stripe
    from django.core.management import call_command

    stripe.StripeClient("warm")  # this imports most of the SDK, which every fork would otherwise do again
    if "--control" in flags:
        remove_the_protection()
    install_traps(Traps(folder))
    gc.freeze()  # or each fork's first collection would copy the whole heap
    if os.environ.get("REDIS_URL"):
        from config.celery import app

        # Celery's pool forks a new process for each that dies.
        app.worker_main(["worker", f"--concurrency={PROCESSES}", "--without-mingle", "--without-gossip"])
        return
    while True:
        if os.fork() == 0:
            call_command("work")
            os._exit(0)
        os.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
