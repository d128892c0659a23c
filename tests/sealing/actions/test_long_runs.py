from collections import Counter

import pytest
from django.db import connection, transaction
from django.db.models.signals import post_init
from django.test.utils import CaptureQueriesContext

from counterfoil.errors import BrokenIntegrity
from counterfoil.records import FIRST_FORMAT, FORMAT, commits_to
from ledger import payloads
from ledger.models import Event, Payload
from sealing.actions import records, resealing
from sealing.actions.records import record_of
from sealing.audit import erasure
from sealing.audit.explain import explain
from sealing.effects.dispatch import dispatch
from sealing.runs import history
from sealing.runs.history import RunEvents, history_of
from sealing.states import State
from tests.benchmarks.long_runs import KINDS, POLICY, Payer, stored_bytes
from tests.support.gate import fresh, lift_triggers


@pytest.fixture
def payer(gate):
    gate.load(POLICY)
    payer = Payer(gate, "pay_alone", message_every=2)
    for _ in range(3):
        payer.pay()
    return payer


@pytest.mark.parametrize("kind", KINDS)
def test_a_later_action_stores_and_reads_no_more_than_an_early_one(gate, monkeypatch, kind):
    gate.load(POLICY)
    payer, read, read_rows, costs = Payer(gate, *KINDS[kind]), [], payloads.read_rows, []
    monkeypatch.setattr(payloads, "read_rows", lambda digests: read.extend(digests) or read_rows(digests))
    for _ in range(4):
        for _ in range(4):
            payer.pay()
        costs.append((stored_bytes(payer.run), len(read)))
    (bytes_1, read_1), (bytes_2, read_2), (bytes_3, read_3), (bytes_4, read_4) = costs
    assert bytes_4 - bytes_3 < 1.01 * (bytes_2 - bytes_1)
    assert read_4 - read_3 == read_2 - read_1


def test_a_record_lists_what_it_rests_on_and_commits_to_the_rest_by_hash(gate, payer):
    record = record_of(action := payer.propose())
    assert record.head == Event.objects.get(stream=payer.run.id, seq=record.events - 1).hash
    assert [each.id for each in record.receipts] == list(record.proposal.evidence)
    assert (explain(action).agrees, explain(action).receipts, gate.findings()) == (True, 4, [])


def test_a_record_that_sealed_another_history_is_noticed_and_not_paid(gate, payer, monkeypatch):
    compose = records.compose
    monkeypatch.setattr(records, "compose", lambda **given: compose(**given).model_copy(update={"head": "0" * 64}))
    action = payer.propose()
    for use in (dispatch, explain):
        with pytest.raises(BrokenIntegrity, match="not the one that it sealed"):
            use(action)
    assert gate.findings() == [f"action {action.id}: its run's history is not the one that it sealed"]
    assert fresh(action).sends == 0


def test_each_format_is_held_to_its_own_commitment():
    assert commits_to(FORMAT, "head", ["b"], "head", ["a", "b"])
    assert commits_to(FIRST_FORMAT, "", ["a", "b"], "head", ["a", "b"])
    assert not commits_to(FORMAT, "", ["a", "b"], "head", ["a", "b"])
    assert not commits_to(FORMAT, "head", ["c"], "head", ["a", "b"])
    assert not commits_to(FIRST_FORMAT, "head", ["b"], "head", ["a", "b"])
    assert not commits_to("counterfoil.record/3", "head", [], "head", [])


@pytest.mark.parametrize("which", ["record", "receipt"])
def test_what_an_action_rests_on_is_not_taken_from_memory(payer, which):
    action = payer.propose()
    history_of(payer.run)
    lift_triggers()
    stored = Payload.objects.filter(digest=action.seal if which == "record" else record_of(action).receipts[0].digest)
    stored.update(body=stored.get().body.replace("DE-", "FR-"))
    with pytest.raises(BrokenIntegrity):
        dispatch(action)
    assert (fresh(action).state, fresh(action).sends) == (State.PERMITTED, 0)


def test_an_edited_event_breaks_the_history(payer):
    action = payer.propose()
    lift_triggers()
    event = Event.objects.filter(stream=payer.run.id, seq=1)
    event.update(body=event.get().body.replace('"at":"2', '"at":"1'))
    with pytest.raises(BrokenIntegrity, match="#1 is not the event"):
        explain(action)


def test_a_kept_history_is_the_stored_one_at_every_length(payer):
    kept, stored = history.timeline_of(payer.run), RunEvents(payer.run)
    for length in range(1, len(stored.events) + 1):
        assert (
            kept.history(length)
            == history.Timeline(payer.run).extended(stored.events[:length], stored.values).history()
        )
    assert [action.recent for action in kept.history().actions] == [False, False, True]


def test_what_was_rolled_back_leaves_the_history(payer):
    with transaction.atomic():
        resealing.add_message(run=payer.run, text="Undone.", actor=payer.host)
        assert history_of(payer.run).messages[-1].text == "Undone."
        transaction.set_rollback(True)
    resealing.add_message(run=payer.run, text="Said.", actor=payer.host)
    assert [message.text for message in history_of(payer.run).messages[-2:]] == [
        "Go on from number 2, please.",
        "Said.",
    ]


def test_erased_text_leaves_the_history_and_the_cache(gate, payer):
    assert "INV-" in history_of(payer.run).model_dump_json()
    erasure.erase(roots=[payer.run.id], actor=gate.actor("operator"), why="asked")
    after = history_of(payer.run)
    assert (after.receipts, after.actions, [message.text for message in after.messages]) == ((), (), [""])
    assert history.cache.get(payer.run.id) is None


def test_the_cache_drops_the_oldest_run_to_stay_within_its_bytes(gate, payer, monkeypatch):
    monkeypatch.setattr(history, "MAX_CACHED_HISTORY_BYTES", limit := history.timeline_of(payer.run).bytes)
    history_of(other := gate.open_run())
    assert (history.cache.get(payer.run.id), history.cache.bytes <= limit) == (None, True)
    payer.pay()  # too large to keep now, and paid all the same
    assert (history.cache.get(payer.run.id), payer.run.actions.filter(state=State.DONE).count()) == (None, 4)
    assert history_of(other).length


@pytest.mark.parametrize("kind", KINDS)
def test_a_later_action_loads_no_more_actions_runs_or_events_than_an_early_one(gate, kind):
    gate.load(POLICY)
    payer, loaded, counts = Payer(gate, *KINDS[kind]), [], []
    post_init.connect(note := lambda sender, **_: loaded.append(sender))
    for _ in range(3):
        loaded.clear()
        for _ in range(4):
            payer.pay()
        counts.append(Counter(loaded))
    post_init.disconnect(note)
    assert counts[1] == counts[2]


def test_a_child_that_repeats_a_sibling_from_long_before_is_held(gate):
    gate.load(POLICY)
    payer = Payer(gate, "pay", 0, "children")
    read = gate.read(payer.run, "invoice", id="INV-1").output
    input = {"invoice": "INV-1", "account": read["account"], "amount_minor": 2500, "currency": "USD"}
    first = gate.propose(payer.run, "pay_unfenced", input)
    payer.tool = "pay_unfenced"
    for _ in range(3):
        child = payer.propose().run  # each is compared with the first, whose hash is then kept
    gate.read(child, "invoice", id="INV-1")
    reasons = record_of(gate.propose(child, "pay_unfenced", input)).checks.reasons
    assert [reason.about for reason in reasons if reason.code == "repeat"] == [first.id]


def test_each_approval_in_a_case_is_shown_with_its_note_at_no_further_statement(gate):
    gate.load(POLICY)
    payer, notes, statements = Payer(gate, "pay", 0, "case"), {}, []
    for number in range(5):
        with CaptureQueriesContext(connection) as queries:
            action = payer.propose()
        statements.append(len(queries))
        shown = {it.about: it.data["note"] for it in record_of(action).checks.reasons if it.code == "beyond_decision"}
        assert shown == notes
        gate.approve(action, note=notes.setdefault(action.id, f"Checked invoice {number}."))
    assert statements[2] == statements[4]
