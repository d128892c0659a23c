"""Changing a stored policy with two operators, and taking a version out as files."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from io import StringIO
from threading import Barrier

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from counterfoil.bundles import Trust, check_bundle
from ledger import keys, payloads
from sealing.actions.records import record_of
from sealing.audit.bundles import bundle
from sealing.refusals import Refused
from sealing.workspaces import actors, policies, policy_changes, policy_edits, policy_files, roles
from sealing.workspaces.policy_files import SHIPPED, read_policy
from tests.support.desk import login
from tests.support.factories import DuplicateCaseFactory
from tests.support.gate import refused
from tests.support.policy_changes import approve, document_with, operator, proposed

OWN = """# Ours.
extends = "stripe-store"

[store]
refund_window = "14d" # as the terms of sale say
"""
ALL_KINDS = {
    "limits.wait": "2d",
    "budgets.JPY": {"per_action": 5, "per_day": 50, "rolling": [{"within": "7d", "count": 2}]},
    "review.limits.default.tools": [],
}


def in_force(gate):
    return policies.stored(gate.workspace.policy_digest)


def command(*arguments):
    said = StringIO()
    call_command(*map(str, arguments), stdout=said, stderr=said)
    return said.getvalue()


def written(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    return read_policy(folder)


def test_an_approved_change_is_the_next_version_with_the_proposed_bytes_and_its_comments(gate):
    gate.load(OWN)
    id = proposed(gate)
    assert gate.workspace.policy_version == 2
    approve(gate, id)
    assert in_force(gate)["files"] == {"policy.toml": OWN.replace("14d", "45d")}
    digests = [gate.workspace.policy_digest, policy_changes.find(gate.workspace, id).digest]
    assert len({row.body for row in payloads.read_rows(digests).values()}) == 1
    assert policies.versions(gate.workspace)[3].change == id
    assert gate.findings() == []


def test_only_another_person_who_is_an_operator_approves_and_only_what_they_saw(gate):
    id = proposed(gate)
    digest = policy_changes.find(gate.workspace, id).digest
    with refused("self_approval"):
        approve(gate, id, "olu")
    reviewer = actors.person(login(gate, "reviewer"), gate.workspace)
    for actor in (gate.actor("operator"), actors.gate(gate.workspace), reviewer):
        with refused("wrong_role"):
            policy_changes.approve(id=id, digest=digest, actor=actor)
    with refused("seal_mismatch"):
        policy_changes.approve(id=id, digest=gate.workspace.policy_digest, actor=operator(gate, "pia"))
    assert gate.workspace.policy_version == 1


@pytest.mark.parametrize(("leaver", "code"), [("olu", "wrong_state"), ("pia", "wrong_role")])
def test_both_must_still_be_operators(gate, leaver, code):
    id, pia = proposed(gate), operator(gate, "pia")
    roles.remove(user=roles.principal(leaver), revoke_made={}, actor=actors.gate(gate.workspace))
    with refused(code):
        policy_changes.approve(id=id, digest=policy_changes.find(gate.workspace, id).digest, actor=pia)


def test_a_change_goes_stale_when_any_other_version_comes_first(gate):
    first, second = proposed(gate), proposed(gate, values={"store.late_by": "1h"})
    approve(gate, first)
    with refused("wrong_state"):
        approve(gate, second)
    assert [change.stage for change in policy_changes.changes(gate.workspace).values()] == ["stale", "approved"]


def test_a_rejection_needs_a_note_and_only_the_proposer_withdraws(gate):
    first, second, pia = proposed(gate), proposed(gate), operator(gate, "pia")
    with refused("note_required"):
        policy_changes.reject(id=first, note=" ", actor=pia)
    with refused("wrong_role"):
        policy_changes.withdraw(id=first, actor=pia)
    policy_changes.reject(id=first, note="Too long.", actor=pia)
    policy_changes.withdraw(id=second, actor=operator(gate, "olu"))
    for id in (first, second):
        with refused("wrong_state"):
            approve(gate, id)
    assert (gate.workspace.policy_version, gate.findings()) == (1, [])


def test_two_approvals_at_once_make_one_version(live_gate):
    id, barrier = proposed(live_gate), Barrier(2)
    digest = policy_changes.find(live_gate.workspace, id).digest

    def press(actor):
        barrier.wait()
        try:
            return policy_changes.approve(id=id, digest=digest, actor=actor) or "approved"
        except Refused as refusal:
            return refusal.code
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        results = sorted(pool.map(press, [operator(live_gate, name) for name in ("pia", "raj")]))
    assert (results, live_gate.workspace.policy_version) == (["approved", "wrong_state"], 2)


def test_a_change_passes_the_checks_of_load_policy(gate):
    gate.load('[tools.note]\nrisk = "safe"')
    with refused("invalid_policy"):
        proposed(gate, values={"review.two_people_above.USD": 100})


@pytest.mark.parametrize("name", ["store", "shop", "stripe-store", "general", "invoices", "retail", "airline"])
def test_editing_a_shipped_policy_keeps_every_line_and_exports_the_same_rules(name, tmp_path):
    source = read_policy(SHIPPED / name)
    stored, document = {"files": source.files, "document": source.document}, read_policy(SHIPPED / name).document
    for key, value in ALL_KINDS.items():
        policy_edits.put(document, tuple(key.split(".")), value)
    edited = policy_edits.edited(stored, document)
    assert set(source.files["policy.toml"].split("\n")) <= set(edited.files["policy.toml"].split("\n"))
    assert written(tmp_path, edited.files).document == document


@pytest.mark.parametrize(
    "text",
    [
        "budgets.USD.per_action = 1 # why\nlimits.sends = 2\nbudgets.USD.per_day = 5\n",
        "budgets = { USD = { per_action = 1, per_day = 5 } } # why\n",
        "[budgets.USD] # why\r\nper_action = 1\r\nper_day = 5\r\n[limits]\r\n"
        "[[budgets.USD.rolling]]\r\nwithin = 5\r\ncount = 1",
        "[budgets.USD]\nper_action = 1\nper_day = 5\nrolling = [{ within = 5, count = 1 }] # why\n"
        "[replay]\nnow = 2024-05-15T15:00:00Z",
    ],
)
def test_any_layout_of_toml_can_be_edited(gate, tmp_path, text):
    gate.load(text)
    windows = [{"within": 5, "count": 3}, {"within": "1d", "amount": 9}]
    document = document_with(gate, ALL_KINDS | {"budgets.USD.per_agent": 4, "budgets.USD.rolling": windows})
    files = policy_edits.edited(in_force(gate), document).files
    assert "# why" in files["policy.toml"]
    assert written(tmp_path, files).document == document


def test_nothing_else_changes_when_the_shipped_policy_has(gate, tmp_path, monkeypatch):
    gate.load('extends = "retail" # why\n', own='@hold forbid (principal, action == Action::"think", resource);')
    expected = document_with(gate, {"limits.wait": "2d"})
    shutil.copytree(SHIPPED / "retail", tmp_path / "shipped" / "retail")
    (tmp_path / "shipped" / "retail" / "rules.cedar").unlink()
    monkeypatch.setattr(policy_files, "SHIPPED", tmp_path / "shipped")
    approve(gate, proposed(gate, values={"limits.wait": "2d"}))
    assert in_force(gate)["document"] == expected

    command("export_policy", tmp_path / "out")
    again = read_policy(tmp_path / "out").document
    assert sorted(again.pop("cedar").values()) == sorted(expected.pop("cedar").values())
    assert again == expected
    assert "# why" in (tmp_path / "out" / "policy.toml").read_text()


def test_a_refund_is_paid_under_a_changed_policy_and_its_bundle_verifies(gate):
    approve(gate, proposed(gate))
    action = gate.approve(gate.feed(DuplicateCaseFactory()))
    gate.work()
    assert record_of(action).policy.version == 2
    assert len(gate.paid()) == 1
    proof = bundle(run=action.run, actor=gate.actor("auditor"))
    assert check_bundle(proof, Trust(key=keys.log_signer().verifier)).run == action.run_id


def test_a_limit_that_was_inherited_can_be_removed(gate, tmp_path):
    gate.load(OWN)
    approve(gate, proposed(gate, values={"budgets.USD.per_customer": None}))
    source = written(tmp_path, policy_edits.exported(in_force(gate)))
    assert source.document == in_force(gate)["document"]
    assert source.policy.budgets["USD"].per_customer is None
    assert "# as the terms of sale say" in source.files["policy.toml"]


def test_export_writes_any_version_and_overwrites_nothing_unasked(gate, tmp_path):
    gate.load(OWN)
    command("export_policy", tmp_path, "--version", 1)
    assert read_policy(tmp_path).files == read_policy(SHIPPED / "store").files
    for arguments, words in (([], "already holds"), (["--version", 0], "versions 1 to 2")):
        with pytest.raises(CommandError, match=words):
            command("export_policy", tmp_path, *arguments)
    command("export_policy", tmp_path, "--overwrite")
    assert (tmp_path / "policy.toml").read_text() == OWN
    (tmp_path / "old.cedar").write_text("")
    with pytest.raises(CommandError, match="no part of this version"):
        command("export_policy", tmp_path, "--overwrite")


def test_load_policy_undoes_a_change_made_on_the_desk_only_when_told_to(gate, tmp_path):
    written(tmp_path, {"policy.toml": OWN})
    command("load_policy", tmp_path)
    approve(gate, proposed(gate))
    approve(gate, proposed(gate, values={"budgets.EUR": {"per_action": 1, "per_day": 1}}))
    with pytest.raises(CommandError, match=r"budgets\.EUR\.per_day, store\.refund_window"):
        command("load_policy", tmp_path)
    assert gate.workspace.policy_version == 4
    proposed(gate, values={"store.late_by": "1h"})
    said = command("load_policy", tmp_path, "--undo-desk-changes", "--why", "Back to the terms.")
    assert "this undid changes" in said
    assert "must be proposed again" in said
    assert gate.findings() == []


def test_exported_files_load_without_a_word(gate, tmp_path):
    approve(gate, proposed(gate))
    expected = in_force(gate)
    command("export_policy", tmp_path)
    assert "warning" not in command("load_policy", tmp_path)
    assert in_force(gate) == expected


def test_new_tables_go_at_the_end_and_part_no_comment_from_its_table(gate):
    text = "[budgets.USD]\nper_action = 1\nper_day = 5\n[[budgets.USD.rolling]]\nwithin = 5\ncount = 1\n"
    gate.load(text := f"{text}\n# Why two.\n[limits]\nsends = 2")
    windows = [{"within": 5, "count": 1}, {"within": 9, "count": 2}]
    document = document_with(gate, {"budgets.EUR": {"per_action": 1, "per_day": 5}, "budgets.USD.rolling": windows})
    kept, _, added = policy_edits.edited(in_force(gate), document).files["policy.toml"].partition(text)
    assert (kept, "[budgets.EUR]" in added, "[[budgets.USD.rolling]]" in added) == ("", True, True)
