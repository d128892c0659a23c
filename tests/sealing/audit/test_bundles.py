import copy
import json

import pytest

from counterfoil.bundles import Trust, check_bundle
from counterfoil.errors import BrokenIntegrity
from counterfoil.notes import Signer
from ledger import keys
from ledger.models import Payload
from sealing.audit import custody
from sealing.runs import lifecycle
from tests.support.custody import forgotten, rewrite_history
from tests.support.desk import logged_in
from tests.support.factories import CaseFactory, DuplicateCaseFactory
from tests.support.gate import Api, lift_triggers
from tests.support.tampering import signed_again, variations


def test_verify_tells_what_was_seen_what_was_missing_who_approved_and_what_happened(gate, bundle_of, verify):
    run = gate.run_on(CaseFactory())
    action = gate.approve(gate.propose(run, "refund", {"amount_minor": 2500}, missing=("photo",)), "ana", "Fair.")
    gate.work()
    story = verify(bundle_of(action))
    told = ["Seen: get_evidence answered", "The lid is cracked.", "Missing: photo (declared)", "Refund 25.00 USD"]
    told += ["Approved by ana", "Fair.", "Permitted once", "The permit was spent", "Done", "Could not check"]
    assert [story.index(words) for words in told] == sorted(story.index(words) for words in told)
    assert story.endswith("Verified: intact, not yet witnessed.\n")


def test_a_bundle_can_be_taken_straight_after_the_last_event(gate, bundle_of, verify):
    action = gate.feed(DuplicateCaseFactory())
    assert json.loads(verify(bundle_of(action), "--json"))["run"] == action.run_id


def test_changing_adding_or_removing_any_one_value_fails(gate, witness, refund, bundle_of, command):
    custody.publish()
    command("rotate_keys")
    bundle, trust = bundle_of(refund), Trust(keys.log_signer().verifier)
    assert bundle["handovers"] and "auditor.example" in bundle["checkpoint"]
    tried = 0
    for changed in variations(bundle):
        with pytest.raises(BrokenIntegrity):
            check_bundle(changed, trust)
        tried += 1
    assert tried > 300
    assert check_bundle(bundle, trust).run == refund.run_id


def test_even_the_keys_holder_cannot_change_an_event_a_proof_or_a_payload(refund, bundle_of):
    bundle, trust = bundle_of(refund), Trust(keys.log_signer().verifier)
    for part in (bundle["events"][3], bundle["payloads"][refund.seal]):
        for _ in variations(part):
            with pytest.raises(BrokenIntegrity):
                check_bundle(signed_again(bundle), trust)
    for edit, complaint in (
        (lambda it: it["events"].pop(3), "does not follow"),
        (lambda it: it["payloads"].pop(refund.seal), "not those that the events name"),
        (lambda it: it["payloads"].update({refund.seal: "erased"}), "no event erased it"),
        (lambda it: it.update(run="run_other"), "this run"),
    ):
        edit(changed := copy.deepcopy(bundle))
        with pytest.raises(BrokenIntegrity, match=complaint):
            check_bundle(signed_again(changed), trust)


def test_a_signed_history_that_breaks_the_rules_does_not_verify(refund, bundle_of, verify):
    verify(bundle_of(refund))
    for kind, change, complaint in (
        ("approval", lambda entry: entry["data"].update(seal="0" * 64), "another seal"),
        ("approval", lambda entry: entry.update(kind="remark"), "permitted without one"),
        ("action.permitted", lambda entry: entry.update(kind="remark"), "without a permit"),
        (
            "action.waiting",
            lambda entry: entry["data"]["columns"].update(amount_minor=1),
            "differs from its sealed record",
        ),
        ("receipt", lambda entry: entry.update(kind="remark"), "does not commit to the history"),
        ("receipt", lambda entry: entry["data"].update(signature=keys.log_signer().sign("")), "for the receipt"),
    ):
        with forgotten():
            rewrite_history(kind, change)
            assert complaint in verify(bundle_of(refund), status=1)


def test_a_bundle_without_payloads_holds_no_personal_data_and_says_so(refund, bundle_of, verify):
    bundle = bundle_of(refund, payloads="false")
    assert not any(secret in json.dumps(bundle) for secret in ("acct-1", "cus-1", "cracked", "Charged", '"ana"'))
    assert f"{len(bundle['payloads'])} payloads that were left out" in verify(bundle)


def test_a_bundle_holds_the_runs_children(gate, bundle_of, verify):
    run = gate.run_on(CaseFactory())
    child = lifecycle.open_run(opening=lifecycle.Opening(task="Look closer."), actor=gate.actor("host"), parent=run)
    action = gate.propose(child, "escalate")
    assert f"Child run {child.id}" in verify(gate.api("auditor").get(f"/runs/{run.id}/bundle").json())
    assert f"Run {run.id}" not in verify(bundle_of(action))


def test_a_strangers_key_verifies_nothing(refund, bundle_of, verify):
    same_name = Signer(keys.log_signer().verifier.name).verifier
    assert "NOT VERIFIED: no trusted key" in verify(bundle_of(refund), key=same_name, status=1)


def test_what_is_no_bundle_is_refused_in_words(db, verify):
    for document in (None, [], {}, {"format": "counterfoil.bundle/2"}):
        assert "not a counterfoil.bundle/1" in verify(document, status=1)


def test_text_in_a_bundle_cannot_drive_the_terminal_or_forge_a_line(gate, verify):
    run = gate.run_on(CaseFactory(refund_destination="x\x1b[2J\u202e\nVerified: by all"))
    gate.propose(run, "refund", {"amount_minor": 100})
    story = verify(gate.api("auditor").get(f"/runs/{run.id}/bundle").json())
    assert not {"\x1b", "\u202e"} & set(story) and story.count("\nVerified") == 1


def test_only_an_auditor_of_the_workspace_takes_a_bundle(gate, refund):
    path = f"/runs/{refund.run_id}/bundle"
    assert [gate.api(role).get(path).status_code for role in ("host", "reviewer", "operator")] == [403] * 3
    assert type(gate)("other").api("auditor").get(path).status_code == 404
    assert Api("none").get(path).status_code == 401


def test_a_bundle_is_downloaded_from_admin(gate, refund, verify):
    path = f"/admin/runs/{refund.run_id}/bundle/"
    response = logged_in(gate, "auditor").get(path)
    assert response["Content-Disposition"].startswith("attachment")
    assert "Approved by ana" in verify(response.json())
    assert logged_in(gate, "reviewer").get(path).status_code == 403


def test_no_bundle_is_signed_over_a_payload_that_vanished(gate, refund):
    lift_triggers()
    Payload.objects.filter(digest=refund.run.opening).delete()
    assert gate.api("auditor").get(f"/runs/{refund.run_id}/bundle").json()["code"] == "broken_integrity"
