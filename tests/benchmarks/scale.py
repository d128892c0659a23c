"""Pages and proofs at 100,000 actions against 1,000, and `verify_ledger` on the million events that they make."""

import hashlib

from django.contrib.auth.models import User
from django.db import connection, transaction
from django.test import Client

from ledger import keys, tree
from ledger.models import Event
from sealing.models import Action
from tests.benchmarks.cloning import Template, grow
from tests.benchmarks.harness import here, medians_ms, processor_clock, report, run_measured, seconds
from tests.support.factories import DuplicateCaseFactory
from tests.support.gate import Gate


def page_times(browser):
    action, size = Action.objects.filter(state="waiting").latest("id"), tree.latest_checkpoint().size

    def page(path):
        assert browser.get(path, follow=True).status_code == 200

    def fixed_loop():
        sum(number * number for number in range(200_000))

    *times, loop_ms = medians_ms(
        lambda: page("/admin/sealing/action/"),
        lambda: page(f"/admin/sealing/action/{action.id}/change/"),
        lambda: tree.prove_inclusion(index=size // 3, size=size),
        fixed_loop,
        times=60,
        clock=processor_clock(),
    )
    return times, loop_ms


def read_and_hash():
    with transaction.atomic():
        for table in ("ledger_event", "ledger_payload"):
            with connection.chunked_cursor() as cursor:
                cursor.execute(f"SELECT * FROM {table}")
                while rows := cursor.fetchmany(2000):
                    for row in rows:
                        hashlib.sha256(row[-1].encode()).digest()


def main():
    gate = Gate()
    paid, waiting = (gate.feed(DuplicateCaseFactory(case_id=name)) for name in ("was-paid", "is-waiting"))
    gate.approve(paid)
    gate.work()
    templates = [Template(paid, "was-paid")] * 9 + [Template(waiting, "is-waiting")]
    reviewer, browser = User.objects.get(username="default-reviewer"), Client(SERVER_NAME="127.0.0.1")
    reviewer.is_staff = True
    reviewer.save()
    browser.force_login(reviewer)

    grow(templates, actions=1000)
    few, before = page_times(browser)
    grow(templates, actions=100_000)
    many, after = page_times(browser)
    for name, small, large in zip(("queue", "review page", "inclusion proof"), few, many, strict=True):
        report(f"{name}: {small:.1f} ms, then {large:.1f} ms: {large / small:.2f}x")
    report(f"a fixed loop, at the same two moments: {before:.1f} ms, then {after:.1f} ms")

    verify()


def verify():
    before = seconds(read_and_hash)
    with here() as installation:
        cost = run_measured(installation, "verify_ledger")
    baseline = (before + seconds(read_and_hash)) / 2
    report(f"verify_ledger on {Event.objects.count():,} events: {cost.seconds:.0f} s in {cost.peak_mb:.0f} MB")
    report(f"only reading and hashing events and payloads: {baseline:.1f} s: {cost.seconds / baseline:.1f}x")
    signer, receipts = keys.log_signer(), Event.objects.filter(kind="receipt").count()
    signature = signer.key.sign(b"")
    (each_ms,) = medians_ms(lambda: signer.verifier.check(b"", signature), times=5000)
    report(
        f"processor time: {cost.processor_seconds:.0f} s; {receipts:,} signatures: {receipts * each_ms / 1000:.0f} s"
    )
