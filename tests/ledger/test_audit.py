"""With the triggers lifted, every change is found and located."""

from datetime import timedelta
from functools import partial
from itertools import product

import pytest
from django.db import connection, transaction
from django.utils import timezone

from cases.models import Case
from counterfoil.errors import BrokenIntegrity
from counterfoil.events import hash_event, sign_receipt
from counterfoil.notes import Signer
from ledger import payloads, streams, tree
from ledger.audit import audit
from ledger.models import Checkpoint, Event, Leaf, Payload
from ledger.queries import write
from sealing.models import Action, Fence, Reservation, Run, Tally, Workspace
from tests.ledger.appending import append
from tests.support.factories import DuplicateCaseFactory
from tests.support.gate import fresh, lift_triggers

SCHEDULE = ("due_at", "tries", "decided_revision")  # the only columns that no event records


@pytest.fixture
def paid(gate):
    tree.sequence()
    action = gate.feed(DuplicateCaseFactory())
    tree.sequence()
    gate.approve(action, note="Seen on the statement.")
    gate.work()
    assert gate.findings() == []
    lift_triggers()
    if connection.vendor == "postgresql":
        connection.cursor().execute("SET CONSTRAINTS ALL DEFERRED")
    return fresh(action)


def findings_after(change):
    with transaction.atomic():
        change()
        found = audit().findings
        transaction.set_rollback(True)
    return found


def another(field, value):
    if isinstance(value, bool):
        return not value
    if field.get_internal_type() == "DateTimeField":
        return (value or timezone.now()) + timedelta(seconds=1)
    if isinstance(value, str):
        return value[:-1] + ("1" if value[-1:] == "0" else "0")
    return "x" if field.is_relation and "Char" in field.target_field.get_internal_type() else (value or 0) + 30_000


def test_a_change_to_any_column_of_a_middle_or_last_row_is_found(paid, monkeypatch):
    monkeypatch.setattr("ledger.audit.MAX_FINDINGS", 1)  # each audit stops at its first finding
    for model in (Event, Payload, Leaf, Checkpoint, Action, Run, Case):
        rows = list(model.objects.order_by("pk"))
        fields = [field for field in model._meta.concrete_fields if field.name not in SCHEDULE]
        for row, field in product({rows[len(rows) // 2], rows[-1]}, fields):
            change = {field.attname: another(field, getattr(row, field.attname))}
            assert findings_after(partial(model.objects.filter(pk=row.pk).update, **change)), field


def test_a_finding_names_the_row_and_the_column(paid):
    found = findings_after(lambda: Action.objects.update(amount_minor=1))
    assert f"action {paid.id}: amount_minor differs from its events" in found


def test_an_event_that_is_rewritten_with_a_matching_hash_is_found(paid):
    last = Event.objects.latest("id")
    body = last.body.replace('"actor":"gate"', '"actor":"user:1"')
    (finding,) = findings_after(lambda: Event.objects.filter(id=last.id).update(body=body, hash=hash_event(body)))
    assert f"event {last.id} " in finding


@pytest.mark.parametrize("helpers", [0, 1])
def test_a_receipt_added_without_the_key_is_found_though_the_sequencer_signed_over_it(paid, helpers, monkeypatch):
    monkeypatch.setattr("ledger.snapshots.BATCH", 1)  # more batches than may wait for a helper
    for name in ("a-first", "z-last"):
        receipt = payloads.salted({"output": "made up"})
        data = {"signature": sign_receipt(receipt.digest, Signer("stranger"))}
        with streams.writing(name) as stream:
            stream.append("receipt", actor="gate", subject="rcp_1", data=data, payloads={"receipt": receipt})
    tree.sequence()
    assert [finding.partition("(")[2] for finding in audit(helpers=helpers).findings] == [
        "a-first #0): no trusted key signed the receipt",
        "z-last #0): no trusted key signed the receipt",
    ]


def test_progress_is_told_of_each_table_to_its_last_row(paid):
    last = {}
    audit(progress=lambda table, done, total: last.update({table: (done, total)}))
    assert last["events"] == last["leaves"] == (Event.objects.count(),) * 2
    assert last["actions"] == last["cases"] == (1, 1)


def test_rows_that_vanish_are_found(paid):
    for model in (Payload, Event, Leaf, Checkpoint, Action, Fence):
        assert findings_after(partial(write, f"DELETE FROM {model._meta.db_table}")), model


def test_a_balance_or_fence_that_was_reset_is_found(paid):
    assert findings_after(lambda: Tally.objects.update(total_minor=0))
    assert findings_after(lambda: Fence.objects.update(shut=True))
    found = findings_after(lambda: (Reservation.objects.all().delete(), Tally.objects.update(total_minor=0)))
    assert found == [f"action {paid.id}: its reservations are not the sealed ones"]


def test_events_that_were_renumbered_to_bring_back_an_old_policy_are_found(paid, gate):
    lax = gate.workspace
    gate.load('extends = "store"\nforbidden = ["refund"]')
    tree.sequence()
    first = Event.objects.filter(stream=lax.id, body__contains=lax.policy_digest).earliest("seq")

    def renumber():
        Leaf.objects.filter(event=first).update(event_id=10**9)
        Event.objects.filter(id=first.id).update(id=10**9)
        Workspace.objects.update(policy_version=lax.policy_version, policy_digest=lax.policy_digest)

    (finding,) = findings_after(renumber)
    assert finding.endswith("its id is not after that of the event before it")


@pytest.mark.parametrize("left", [3, 0])
def test_a_cut_tail_fails_against_a_checkpoint_kept_outside(db, left):
    for _ in range(5):
        append("one")
        tree.sequence()
    kept = tree.latest_checkpoint().note
    assert audit(kept=kept).findings == []
    lift_triggers()
    Checkpoint.objects.filter(size__gt=left).delete()
    Leaf.objects.filter(position__gte=left).delete()
    Event.objects.filter(seq__gte=left).delete()
    assert audit().findings == []
    assert audit(kept=kept).findings == [f"the kept checkpoint: it covers 5 events, and only {left} remain"]


def test_a_tampered_record_is_never_approved_and_a_row_alone_never_pays(gate):
    tampered, promoted = gate.feed(DuplicateCaseFactory()), gate.feed(DuplicateCaseFactory(case_id="c-2"))
    lift_triggers()
    record = Payload.objects.filter(digest=tampered.seal)
    record.update(body=record.get().body.replace("acct-1", "acct-2"))
    with pytest.raises(BrokenIntegrity):
        gate.approve(tampered)
    Action.objects.filter(id=promoted.id).update(state="permitted", due_at=timezone.now())
    gate.work()
    assert gate.paid() == []
