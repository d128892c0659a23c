"""Given a good input with random damage, each of our parsers returns a result or raises its own refusal.

The parsers of JSON, notes, amounts, times and exports are fuzzed beside their other tests.
"""

import json
from contextlib import suppress
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from agents.logs.conversation import Unread
from agents.logs.files import read_logs
from agents.reader.sentences import sentences
from agents.replay.judging import judge_conversation
from cases.escrow import conditions
from cases.files.reader import read_cases
from counterfoil import merkle, stories
from counterfoil.attestations import InvalidAttestation, check_attestation, sign_attestation
from counterfoil.bundles import Trust, check_bundle, sign_bundle
from counterfoil.errors import BrokenIntegrity
from counterfoil.keyrings import check_handover, sign_handover
from counterfoil.limits import MAX_SENTENCE_CHARS
from counterfoil.notes import Signer, Verifier, sign_checkpoint
from counterfoil.witnessing import Declined, Witness, request_body
from ledger import keys
from sealing.checks import cedar_files
from sealing.policy import Duration
from sealing.refusals import Malformed
from sealing.workspaces.policy_files import SHIPPED, read_policy
from tests.support.factories import CaseFactory, DuplicateCaseFactory

LOG = Signer("log.example", Ed25519PrivateKey.from_private_bytes(bytes(32)))
NEXT_LOG = Signer("log.example", Ed25519PrivateKey.from_private_bytes(bytes(range(32))))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 2**53 - 1) | st.floats(-1e9, 1e9) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)
CHAT = {
    "id": "1",
    "at": "2026-11-02T10:00:00Z",
    "subject": {"customer": "cus-9"},
    "messages": [
        {"role": "user", "content": [{"type": "text", "text": "Refund $20."}]},
        {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "refund", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "c", "content": '{"id": "re_1"}'},
        {"role": "assistant", "content": "I have refunded $20.00."},
    ],
}


@st.composite
def spliced(draw, text):
    """The text, with a short stretch replaced."""
    start = draw(st.sampled_from(range(len(text))))
    damage = draw(st.text(max_size=4) | st.text('\n "=+;,.[]{}0', max_size=3))
    return text[:start] + damage + text[start + draw(st.integers(0, 6)) :]


@st.composite
def altered(draw, value):
    """The JSON value, with one part at any depth replaced."""
    if not value or not isinstance(value, dict | list):
        return draw(VALUES)
    place = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy = value.copy()
    copy[place] = draw(altered(value[place]) if draw(st.integers(0, 4)) else VALUES)
    return copy


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers")


@pytest.fixture(scope="module")
def store():
    return read_policy(SHIPPED / "store").policy


@given(line=spliced(json.dumps(CHAT)) | altered(CHAT).map(json.dumps))
def test_a_damaged_transcript_is_judged_or_named_and_the_next_is_still_read(folder, store, line):
    (path := folder / "chats.jsonl").write_text(f"{line}\n{json.dumps(CHAT)}\n", encoding="utf-8")
    *entries, last = read_logs([path])
    assert last.id == "1"
    for entry in entries:
        assert entry.problem if isinstance(entry, Unread) else judge_conversation(store, entry).id == entry.id


@given(text=spliced(json.dumps(CaseFactory())) | spliced(json.dumps([CaseFactory()], indent=1)))
def test_a_damaged_file_of_cases_gives_cases_and_problems_only(folder, text):
    (path := folder / "cases.json").write_text(text, encoding="utf-8")
    entries = list(read_cases(path))
    assert entries and all(entry.problem or entry.document is not None for entry in entries)


@given(text=spliced((SHIPPED / "stripe-store" / "policy.toml").read_text()))
def test_a_damaged_policy_loads_or_is_refused_with_its_place(folder, text):
    (folder / "policy.toml").write_text(text, encoding="utf-8")
    try:
        assert read_policy(folder).files["policy.toml"]
    except Malformed as refusal:
        assert refusal.detail.startswith(str(folder))


@given(spliced('// a; b\n@reason("a; b") forbid (principal, action, resource)\nwhen { context.input.n > 5 };\n' * 2))
def test_damaged_cedar_is_split_as_cedar_splits_it_or_refused_with_its_line(text):
    try:
        file = cedar_files.parsed("a.cedar", text)
    except ValueError as error:
        assert str(error).startswith("a.cedar:")
    else:
        assert len(file.rules) == len(file.policies)


@given(VALUES | st.floats() | st.from_regex(r"\d{0,12}[smhdw]?", fullmatch=True))
def test_any_value_is_a_duration_or_is_refused(value):
    with suppress(ValidationError):
        assert TypeAdapter(Duration).validate_python(value) >= timedelta(0)


@given(st.integers(1, 99_999), st.sampled_from(["seconds", "minutes", "hours", "days"]))
def test_a_duration_is_what_it_says(count, unit):
    assert TypeAdapter(Duration).validate_python(f"{count}{unit[0]}") == timedelta(**{unit: count})


@given(st.lists(st.text() | st.sampled_from(["\n", "- ", "1. ", ". ", "? ", ", but ", "$5.20", "word " * 150])))
def test_sentences_stand_where_they_say_in_order_and_lose_no_letter(parts):
    text, end, between = "".join(parts), 0, ""
    for sentence in sentences(text):
        assert sentence.start >= end and text.startswith(sentence.text, sentence.start)
        assert len(sentence.text) <= MAX_SENTENCE_CHARS + 1
        between, end = between + text[end : sentence.start], sentence.start + len(sentence.text)
    assert not any(char.isascii() and char.isalpha() for char in between + text[end:])


@given(altered({"and": [{"==": [{"var": "status"}, "installed"]}, {"all": [{"var": "parts"}, {"var": "ok"}]}]}))
def test_a_damaged_condition_is_refused_or_never_holds_of_nothing(rule):
    try:
        conditions.checked(rule)
    except ValueError:
        return
    assert conditions.objection(rule, {})


ATTESTATION = sign_attestation({"status": "installed"}, execution="exe_1", attester="ana", key=LOG.key)


@given(st.just(ATTESTATION["payload"]) | spliced(ATTESTATION["payload"]), spliced(ATTESTATION["signature"]))
def test_a_damaged_attestation_never_says_anything_else(payload, signature):
    with suppress(InvalidAttestation):
        claims = check_attestation(payload=payload, signature=signature, execution="exe_1", key=LOG.key.public_key())
        assert claims == {"status": "installed", "execution": "exe_1"}


@given(spliced(str(LOG.verifier)))
def test_a_damaged_key_is_never_another_key(text):
    with suppress(ValueError):
        assert Verifier.parse(text) == LOG.verifier


@given(spliced(sign_handover(old=LOG, new=NEXT_LOG, size=7)))
def test_a_damaged_handover_never_says_anything_else(note):
    with suppress(BrokenIntegrity):
        handover = check_handover(note)
        assert (handover.old, handover.new, handover.size) == (LOG.verifier, NEXT_LOG.verifier, 7)


CHECKPOINT = sign_checkpoint(size=1, root=merkle.hash_leaf(b"a"), signer=LOG)


@given(body=spliced(request_body(old_size=0, proof=[], note=CHECKPOINT)))
def test_a_witness_declines_a_damaged_request_or_cosigns_what_the_log_signed(folder, body):
    witness = Witness(name="witness.example", folder=folder, logs=[LOG.verifier])
    with suppress(Declined):
        witness.add_checkpoint(body)
    for kept in folder.glob("*.checkpoint"):
        assert kept.read_text(encoding="utf-8").startswith(CHECKPOINT)
        kept.unlink()


def test_a_bundle_of_any_shape_is_told_or_refused_even_if_the_log_signed_it(gate):
    action = gate.approve(gate.feed(DuplicateCaseFactory()))
    bundle = gate.api("auditor").get(f"/runs/{action.run_id}/bundle").json()
    signer = keys.log_signer()
    del bundle["signature"]

    @given(altered(bundle))
    def check(content):
        with suppress(BrokenIntegrity):
            evidence = check_bundle(sign_bundle(content, signer), Trust(signer.verifier))
            assert content["events"] == bundle["events"]
            assert next(stories.story(evidence)) == f"Run {action.run_id}"
            assert list(stories.story(evidence)) and list(stories.unchecked(evidence))

    check()
