"""The ladder's last rung, and the arbiter's: an action that moves nothing itself, and whose approval is a mandate."""

from collections.abc import Iterator
from datetime import datetime

from cases.escrow.ladder import Verdict
from cases.escrow.standing import Standing
from cases.escrow.states import BEFORE_A_PERSON, Stage, Step
from cases.escrow.steps import EscrowAction, listing
from cases.unbindable import Unbindable
from counterfoil.canonical import Json
from sealing.checks.values import Binding, Gap, Reason, hold
from sealing.states import State
from sealing.tools import Attempt, Outcome, builtin


@builtin("escrow.ruling")
class Ruling(EscrowAction):
    """`release_minor` is what the payees are to have in all: the whole is a release, 0 a return, the rest a split."""

    step = Step.RULING

    def input_schema(self) -> Json:
        amount = {"type": "integer", "minimum": 0, "description": "What the payees are to have in all."}
        return {"type": "object", "properties": {"release_minor": amount}, "required": ["release_minor"]}

    def bound(self, given: dict[str, Json], standing: Standing, now: datetime) -> Binding:
        record, amount = standing.record, given.get("release_minor")
        if record.state not in BEFORE_A_PERSON or standing.award is not None:
            raise Unbindable("wrong_state", "The execution waits for no ruling.")
        if type(amount) is not int or not standing.transferred <= amount <= standing.most:
            raise Unbindable("invalid_amount", f"release_minor must be from {standing.transferred} to {standing.most}.")
        shares = standing.shares(amount)
        self.require_payable(record, shares)
        findings = standing.findings.items()
        return Binding(
            input={"release_minor": amount, "currency": record.agreement.currency, "accounts": record.accounts},
            summary=_summary(standing, amount, shares),
            money=record.agreement.of(amount) if amount else None,
            reasons=tuple(_cautions(standing)),
            gaps=tuple(
                Gap(name=f"rung.{rung}", why="errored") for rung, it in findings if it.verdict == Verdict.COULD_NOT_RUN
            ),
            fences=(f"{record.execution}:hearing:{record.hearing}",),
        )

    def execute(self, attempt: Attempt) -> Outcome:
        return Outcome(State.DONE, {"release_minor": attempt.input["release_minor"]})

    def look_up(self, attempt: Attempt) -> Outcome:
        return self.execute(attempt)


def _summary(standing: Standing, amount: int, shares: dict[str, int]) -> str:
    record = standing.record
    back = (standing.captured or record.agreement.amount_minor) - standing.refunded - amount
    pay, give_back = f"pay {listing(record, shares.items())}", f"{record.agreement.of(back)} goes back to the payer"
    if record.state == Stage.MANUAL_REVIEW and not record.returning:
        refusal = "the proof fails, which the payee may dispute"
        give_back = give_back if shares else refusal
    else:
        refusal = "the payer gets back all that is left"
    if not shares:
        return f"Return: {give_back}. If this is rejected, nothing moves, and a person is asked again."
    return (f"Split: {pay}; {give_back}." if back else f"Release: {pay}.") + f" If this is rejected, {refusal}."


def _cautions(standing: Standing) -> Iterator[Reason]:
    record = standing.record
    yield hold(record.why, record.detail)
    for rung, finding in standing.findings.items():
        if finding.verdict != Verdict.PASSED and finding.said_by(rung) != record.detail:
            yield hold(f"rung_{finding.verdict}", finding.said_by(rung), rung)
    if record.key_revoked:
        yield hold("key_revoked", "The attester's key has been revoked.")
    for payee, approved in standing.funding.input["accounts"].items() if standing.funding else ():
        if record.accounts[payee] not in (approved, None):
            yield hold("payee_changed", f"The account of {payee} was {approved} when the funding was approved.", payee)
