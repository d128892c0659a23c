"""Who and what can make escrow's money move."""

from django.core.management import call_command

from cases.audit import erasure
from cases.escrow import demo, payees, writes
from cases.escrow.snapshot import apportion
from cases.models import Execution
from cases.rails.holds import Step
from counterfoil.bundles import Trust, check_bundle
from counterfoil.stories import story
from ledger import keys
from sealing.actions import amendments
from sealing.workspaces import policies
from tests.support.escrow import SPLIT, TERMS, Escrow, file
from tests.support.gate import Gate, codes, refused
from tests.support.stripe.shop import ALONE, case_for


def test_no_agent_is_offered_a_movement_or_can_propose_one(escrow, gate):
    escrow.funded()
    assert policies.current(gate.workspace).tools_of(None).isdisjoint(Step)
    own = gate.open_run(subject={"execution": escrow.id}, ref=escrow.id, tools=tuple(Step))
    assert "tool_not_given" in codes(gate.propose(own, "escrow_capture"))
    with refused("tool_not_given"):
        gate.read(own, "escrow_record")
    assert escrow.host.post(f"/runs/{escrow.run}/actions", {"tool": "escrow_capture", "input": {}}).status_code == 403
    assert gate.api("agent").post("/agreements", TERMS).status_code == 403
    assert gate.api("reviewer").post(f"/executions/{escrow.id}/cancel").status_code == 403
    assert Gate("other").api("host").get(f"/executions/{escrow.id}").status_code == 404


def test_no_policy_lets_a_funding_run_alone(escrow):
    with refused("invalid_policy"):
        escrow.load("[tools.escrow_authorize]\nalone = true")


def test_nobody_approves_their_own_funding_or_dispute(escrow, gate):
    escrow.agree()
    assert gate.api("host", "other").post(f"/executions/{escrow.id}/fund", {"payment_method": "pm"}).status_code == 403
    escrow.ask("fund", payment_method="pm_card")
    with refused("self_approval"):
        escrow.approve(by="default-host")
    escrow.approve()
    escrow.ask("proof", **file(b"\0"))
    escrow.ask("dispute", reason="It works.")
    with refused("self_approval"):
        escrow.approve(by="default-host")


def test_a_case_never_refunds_the_payees_money_alone(on_stripe, gate):
    on_stripe.funded().ask("proof", **file())
    on_stripe.load(ALONE)
    refund = gate.propose(gate.run_on(case_for(on_stripe.stripe.all("charge")[0])), "refund", {"amount_minor": 1000})
    assert (refund.state, codes(refund)) == ("waiting", {"already_done", "seller_was_paid"})


def test_a_bundle_names_the_approval_that_each_movement_ran_under(escrow, gate):
    escrow.funded().ask("proof", **file())
    bundle = gate.api("auditor").get(f"/runs/{escrow.run}/bundle").json()
    told = "\n".join(story(check_bundle(bundle, Trust(keys.log_signer().verifier))))
    assert told.count(f"permitted under the approval of {escrow.actions().first().id}") == 2


def test_an_amendment_changes_neither_the_terms_nor_the_step(escrow, gate):
    ruling = escrow.in_review().waiting()
    for tool, input, code in (
        ("escrow_capture", {}, "not_earned"),
        ("escrow_cancel", {}, "wrong_state"),
        ("escrow_transfer", {"payee": "installer"}, "not_earned"),
        ("escrow_ruling", {"release_minor": 10_001}, "invalid_amount"),
        ("escrow_ruling", {"release_minor": 1, "accounts": {"installer": "acct_mine"}}, "chosen_by_gate"),
    ):
        made = amendments.amend(action=ruling, seal=ruling.seal, tool=tool, input=input, actor=gate.actor("reviewer"))
        assert (made.state, code in codes(made)) == ("refused", True)
    assert (escrow.work(), escrow.waiting()) == ("manual_review", ruling)


def test_not_even_the_gate_can_capture_early_or_twice(escrow):
    escrow.funded()
    assert "no_proof" in codes(writes.propose(Execution.objects.get(), Step.CAPTURE))
    escrow.funded().ask("proof", **file())
    again = writes.propose(Execution.objects.get(id=escrow.id), Step.CAPTURE, amount_minor=10_000)
    assert (again.state, codes(again)) == ("refused", {"already_done"})


def test_budgets_and_a_second_approver_bind_the_funding_and_not_the_release(escrow):
    escrow.load("[budgets.USD]\nper_action = 1\nper_day = 1\n[review]\ntwo_people_above = { USD = 1 }")
    escrow.agree().ask("fund", payment_method="pm_card")
    assert [escrow.approve(by="first"), escrow.approve(by="second")] == ["awaiting_funding", "awaiting_proof"]
    assert escrow.ask("proof", **file()) == "paid"


def test_a_funding_that_waits_when_a_second_approver_becomes_needed_asks_for_two(escrow):
    escrow.agree().ask("fund", payment_method="pm_card")
    escrow.load("[review]\ntwo_people_above = { USD = 1 }")
    escrow.gate.work()
    assert [escrow.approve(by="first"), escrow.approve(by="second")] == ["awaiting_funding", "awaiting_proof"]
    assert escrow.ask("proof", **file()) == "paid"


def test_an_agreement_that_could_not_be_kept_is_refused(escrow):
    for changes, code in (
        ({"payee": "stranger"}, "unknown_payee"),
        ({"rungs": ["fast"]}, "no_model"),
        ({"proof_within": "4d"}, "deadlines_too_long"),
        ({"proof_within": "soon"}, "malformed"),
        ({"proof_within": 0.5}, "malformed"),
        ({"proof": {}}, "malformed"),
        ({"amount_minor": "100.00"}, "malformed"),
        (SPLIT | {"amount_minor": 9999}, "malformed"),
        ({"proof": {"attestation": {"attesters": ["nobody"], "conditions": [{"var": "ok"}]}}}, "unknown_attester"),
    ):
        answer = escrow.host.post("/agreements", TERMS | changes)
        assert (answer.status_code, answer.json()["code"]) == (400, code), changes


def test_a_split_loses_no_unit_and_overpays_nobody():
    weights = {"a": 1, "b": 7, "c": 92}
    for amount in range(101):
        shares = apportion(amount, weights)
        assert sum(shares.values()) == amount
        assert all(0 < share <= weights[name] for name, share in shares.items())


def test_an_execution_is_erased_only_once_it_holds_no_money(escrow, gate):
    def erase():
        erasure.erase(erasure.of_run(escrow.run, escrow.operator), actor=escrow.operator)

    escrow.funded()
    with refused("money_in_flight"):
        erase()
    escrow.ask("proof", **file())
    erase()
    call_command("set_payee", "installer", "--erase")
    assert (escrow.shown()["agreement"], escrow.shown()["funds"]["paid_minor"]) == (None, 10_000)
    assert erasure.mentions("acct_installer", gate.workspace) == []
    assert [row["name"] for row in payees.listed(gate.workspace)] == ["supplier"]
    escrow.agree(payee="supplier").ask("fund", payment_method="pm_card")
    erase()
    assert (escrow.work(), gate.findings()) == ("cancelled", [])


def test_the_demo_is_seeded_once_and_waits_for_a_reviewer(gate):
    execution = demo.seed(gate.workspace)
    assert demo.seed(gate.workspace) == execution
    escrow = Escrow(gate)
    escrow.id, escrow.run = execution.id, execution.run_id
    assert (escrow.work(), escrow.books()) == ("awaiting_funding", {})
    escrow.approve()
    assert escrow.ask("proof", **file()) == "paid"
    assert [it["id"] for it in escrow.host.get("/executions", state="paid").json()["results"]] == [execution.id]
