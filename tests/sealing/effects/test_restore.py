from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone

from cases.reconciliation.reports import reconcile
from ledger import origins, tree
from sealing.effects import freeze, permits
from sealing.models import Action
from sealing.states import State
from tests.support import custody
from tests.support.custody import forgotten
from tests.support.desk import logged_in
from tests.support.factories import CaseFactory, DuplicateCaseFactory
from tests.support.gate import Gate, codes, fresh, refused
from tests.support.upstream import Upstream


def partial_refund(gate):
    return gate.propose(gate.run_on(CaseFactory()), "refund", {"amount_minor": 2500})


@pytest.mark.parametrize("backed_up", ["unknown", "waiting", "permitted"])
def test_restored_to_before_a_partial_refund_it_does_not_pay_it_again(gate, command, backed_up):
    gate.load('extends = "store"\n[tools.refund]\nalone = true\n[budgets.USD]\nper_action = 2000\nper_day = 9000')
    gate.actor("host"), gate.actor("reviewer")
    action = None if backed_up == "unknown" else partial_refund(gate)
    if backed_up == "permitted":
        gate.approve(action)
    with forgotten():
        if backed_up != "permitted":
            gate.approve(action or partial_refund(gate))
        gate.work()
    assert gate.paid() == [("pay-c-1", 2500)]

    command("after_restore")
    if backed_up == "permitted":
        assert fresh(action).state == State.QUARANTINED
    else:
        gate.approve(action or partial_refund(gate))  # people go on approving, none the wiser
    gate.work()
    with pytest.raises(CommandError, match="reconcile_first"):
        command("freeze", "--off")
    command("reconcile")
    command("freeze", "--off")
    gate.work()

    assert gate.paid() == [("pay-c-1", 2500)]
    assert Action.objects.filter(tool="refund", state=State.DONE).count() == 1
    smaller = gate.propose(gate.run_on(CaseFactory()), "refund", {"amount_minor": 1000})
    assert smaller.state != State.PERMITTED and "already_done" in codes(smaller)
    assert gate.findings() == []


def test_the_bundle_of_an_effect_that_was_taken_in_verifies(gate, command, bundle_of, verify):
    action, _ = partial_refund(gate), gate.actor("reviewer")
    with forgotten():
        gate.approve(action)
        gate.work()
    command("after_restore")
    assert gate.api("reviewer").get(f"/actions/{action.id}").json()["reasons"][0]["code"] == "restored"
    command("reconcile")
    assert "Taken in from the provider's books" in verify(bundle_of(action))


def test_every_workspace_needs_its_own_reconciliation_of_the_whole_gap(gate, command, time_machine):
    other, now = Gate("other"), timezone.now()
    command("reconcile")
    time_machine.move_to(now + timedelta(days=60))
    command("after_restore")
    command("after_restore")
    assert other.workspace.frozen
    for period in ({}, {"since": now - timedelta(days=1), "until": now + timedelta(days=1)}):
        reconcile(actor=gate.actor("operator"), **period)
        assert gate.api("operator").post("/workspace/freeze", {"frozen": False}).json()["code"] == "reconcile_first"
    command("reconcile", "--since", freeze.unreconciled(gate.workspace))
    assert "not frozen" in command("freeze", "--off")
    assert freeze.unreconciled(other.workspace)


def test_a_permit_that_was_handed_out_cannot_be_redeemed_twice_across_a_restore(gate, command):
    gate.load('[tools.deploy]\nrisk = "irreversible"')
    action, host = gate.approve(gate.propose(gate.open_run(), "deploy")), gate.actor("host")
    permit = permits.permit_for(action, {}, host)
    with forgotten():
        permits.redeem(permit=permit, tool="deploy", input={}, actor=host)
    for words in (["after_restore"], ["reconcile"], ["freeze", "--off"]):
        command(*words)
    with refused("permit_used"):
        permits.redeem(permit=permit, tool="deploy", input={}, actor=gate.actor("host"))


def test_what_a_teams_own_tool_did_since_the_backup_is_not_done_again_unasked(gate, command):
    with Upstream() as erp:
        erp.answers["/pay"] = 200, {"id": "p-1"}
        erp.answers["/find"] = lambda asked: (200, [it for it in erp.posted() if asked.path.endswith(it["invoice"])])
        gate.load(f"""[tools.pay]
            risk = "irreversible"
            alone = true
            fence = ["invoice"]
            [tools.pay.http]
            method = "POST"
            url = "{erp.url}/pay"
            look_up = {{ url = "{erp.url}/find?invoice={{invoice}}", found = "$[*]" }}""")

        def pay(invoice, **more):
            action = gate.propose(gate.open_run(), "pay", {"invoice": invoice}, **more)
            gate.work()
            return fresh(action)

        waiting, _ = pay("waited", missing=["receipt"]), gate.actor("reviewer")
        with forgotten():
            gate.approve(fresh(waiting))
            pay("alone")
        assert "after_restore --checked default" in command("after_restore")
        command("reconcile"), command("freeze", "--off")
        assert codes(pay("alone")) == {"restored"}
        desk = logged_in(gate, "reviewer")
        assert "may already have been done" in desk.get("/admin/").text
        assert "This may already have been done" in desk.get(f"/admin/sealing/action/{waiting.id}/change/").text
        gate.approve(waiting), gate.approve(pay("new"))
        gate.work()
        again = gate.api("reviewer").get(f"/actions/{fresh(waiting).superseded_by}").json()
        assert (again["state"], "The provider already shows this" in str(again["reasons"])) == ("waiting", True)
        command("after_restore", "--checked", "default")
        assert pay("later").state == State.DONE
        assert sorted(each["invoice"] for each in erp.posted()) == ["alone", "later", "new", "waited"]
    assert gate.findings() == []


def test_nothing_is_signed_until_the_witnesses_have_been_asked(gate, command, settings, tmp_path):
    gate.work()
    head = tree.latest_checkpoint().size
    with custody.witness(tmp_path / "witness") as server:
        settings.COUNTERFOIL_WITNESSES = server.setting
    with pytest.raises(CommandError, match="until every witness has answered"):
        command("after_restore")
    assert gate.workspace.frozen and tree.latest_checkpoint().size == head


def test_a_kept_checkpoint_halts_a_log_that_has_no_witness(gate, command, tmp_path):
    with forgotten():
        gate.feed(DuplicateCaseFactory())
        gate.work()
        (tmp_path / "kept").write_text(tree.latest_checkpoint().note)
    command("after_restore", "--checkpoint", tmp_path / "kept")
    assert origins.halted()["by"] == "operator"


@pytest.mark.parametrize("checked", [False, True])
def test_an_approval_that_is_sent_again_after_a_restore_does_not_act_again(gate, command, upstream, checked):
    upstream.answers["/ship"] = 200, {"id": "s-1"}
    gate.load(f'[tools.ship]\nrisk = "irreversible"\nhttp = {{ method = "POST", url = "{upstream.url}/ship" }}')
    action, _ = gate.propose(gate.open_run(), "ship", {"order": "o-1"}), gate.actor("reviewer")
    with forgotten():
        gate.approve(fresh(action))
        gate.work()
    command("after_restore"), command("reconcile"), command("freeze", "--off")
    if checked:
        command("after_restore", "--checked", "default")
    gate.approve(fresh(action))
    gate.work()
    copy = Action.objects.get(id=fresh(action).superseded_by)
    assert (copy.state, "restored" in codes(copy), len(upstream.posted())) == (State.WAITING, True, 1)

    gate.approve(copy)  # a person who has been warned may still decide to
    gate.work()
    assert (fresh(copy).state, len(upstream.posted()), gate.findings()) == (State.DONE, 2, [])


@pytest.mark.parametrize("cause", ["threshold", "message"])
def test_a_copy_of_what_waited_in_the_backup_warns_of_the_restore_even_once_checked(gate, command, cause):
    ship = '[tools.ship]\nrisk = "irreversible"'
    gate.load(ship)
    action = gate.propose(gate.open_run(), "ship", {"order": "o-1"})
    command("after_restore"), command("reconcile"), command("freeze", "--off")
    command("after_restore", "--checked", "default")
    if cause == "threshold":
        gate.load(f"review.passkey_above = {{ USD = 1 }}\n{ship}")
        gate.work()
    else:
        gate.api("host").post(f"/runs/{action.run_id}/messages", {"text": "Any news?"})
    assert "restored" in codes(Action.objects.get(id=fresh(action).superseded_by))
