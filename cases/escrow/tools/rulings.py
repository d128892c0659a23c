"""A ruling moves no money itself. Its approval is the mandate for the movements that follow."""

from collections.abc import Iterator
from datetime import datetime

from cases.escrow.proofs.ladder import Verdict
from cases.escrow.snapshot import EscrowSnapshot
from cases.escrow.states import AWAITING_RULING, Stage
from cases.escrow.tools.base import EscrowAction, describe_shares
from cases.rails.holds import Step
from cases.store.binding import CannotBind
from counterfoil.canonical import Json
from sealing.checks.values import Binding, Gap, Reason, hold
from sealing.states import State
from sealing.tools import Attempt, Outcome


class Ruling(EscrowAction):
    """`release_minor` is the payees' total: all of the money is a release, 0 a return, and a part a split."""

    step = Step.RULING

    def input_schema(self) -> Json:
        amount = {"type": "integer", "minimum": 0, "description": "What the payees are to have in all."}
        return {"type": "object", "properties": {"release_minor": amount}, "required": ["release_minor"]}

    def derive(self, given: dict[str, Json], snapshot: EscrowSnapshot, now: datetime) -> Binding:
        record, amount = snapshot.record, given.get("release_minor")
        if record.state not in AWAITING_RULING or snapshot.award is not None:
            raise CannotBind("wrong_state", "The execution waits for no ruling.")
        least, most = snapshot.transferred, snapshot.max_payable
        if type(amount) is not int or not least <= amount <= most:
            words = f"The payees' total must be from {record.agreement.of(least)} to {record.agreement.of(most)}."
            raise CannotBind("invalid_amount", f"release_minor must be from {least} to {most}.", words=words)
        shares = snapshot.shares(amount)
        self.require_payable(record, shares)
        not_run = [rung for rung, finding in snapshot.findings.items() if finding.verdict == Verdict.COULD_NOT_RUN]
        return Binding(
            input={"release_minor": amount, "currency": record.agreement.currency, "accounts": record.accounts},
            summary=_summary(snapshot, amount, shares),
            money=record.agreement.of(amount) if amount else None,
            reasons=tuple(_cautions(snapshot)),
            gaps=tuple(Gap(name=f"rung.{rung}", why="errored") for rung in not_run),
            fences=(f"{record.execution}:hearing:{record.hearing}",),
        )

    def execute(self, attempt: Attempt) -> Outcome:
        return Outcome(State.DONE, {"release_minor": attempt.input["release_minor"]})

    def look_up(self, attempt: Attempt) -> Outcome:
        return self.execute(attempt)


def _summary(snapshot: EscrowSnapshot, amount: int, shares: dict[str, int]) -> str:
    record = snapshot.record
    back = (snapshot.captured or record.agreement.amount_minor) - snapshot.refunded - amount
    pay, rest = f"pay {describe_shares(record, shares)}", f"{record.agreement.of(back)} goes back to the payer"
    can_dispute = record.state == Stage.MANUAL_REVIEW and not record.returning
    refusal = "the proof fails, which the payee may dispute" if can_dispute else "the payer gets back all that is left"
    if not shares:
        outcome = refusal if can_dispute else rest
        return f"Return: {outcome}. If this is rejected, nothing moves, and a person is asked again."
    return (f"Split: {pay}; {rest}." if back else f"Release: {pay}.") + f" If this is rejected, {refusal}."


def _cautions(snapshot: EscrowSnapshot) -> Iterator[Reason]:
    record = snapshot.record
    yield hold(record.why, record.detail)
    for rung, finding in snapshot.findings.items():
        if finding.verdict != Verdict.PASSED and finding.describe(rung) != record.detail:
            yield hold(f"rung_{finding.verdict}", finding.describe(rung), rung)
    if record.key_revoked:
        yield hold("key_revoked", "The attester's key has been revoked.")
    for payee, approved in snapshot.funding.input["accounts"].items() if snapshot.funding else ():
        if record.accounts[payee] not in (approved, None):
            yield hold("payee_changed", f"The account of {payee} was {approved} when the funding was approved.", payee)
