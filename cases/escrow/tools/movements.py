"""The five movements. A person approves the first; the others run under that approval or a ruling's."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple, cast

from cases.escrow.deadlines import in_words
from cases.escrow.proofs.ladder import TITLES
from cases.escrow.settings import can_hold, escrow_rail_of, only_refunds
from cases.escrow.snapshot import Award, EscrowSnapshot, Record
from cases.escrow.states import UNFUNDED
from cases.escrow.tools.base import EscrowAction, describe_shares
from cases.models.payments import RefundInput
from cases.rails.holds import CaptureInput, FundingInput, HoldInput, MovementInput, Payer, Step, TransferInput, payer_in
from cases.store.binding import CannotBind, payment_fence
from counterfoil.canonical import Json
from sealing.checks.values import Binding, Draw, PastAction, refuse
from sealing.money import Money
from sealing.policy import Policy
from sealing.tools import Attempt, Outcome

# A provider's id, which may go into a URL's path.
TOKEN = r"^[A-Za-z0-9_-]{1,200}$"


class Hold(NamedTuple):
    id: str
    charge: str
    funding: PastAction


class Movement(EscrowAction):
    provider_calls = 1

    def __init__(self, name: str, policy: Policy) -> None:
        super().__init__(name, policy)
        self.timeout, self.resend_within = (
            self.refund_rail.timeout * self.provider_calls,
            self.refund_rail.resend_within,
        )

    def definition(self) -> Json:
        return super().definition() | self.refund_rail.definition()

    def request(self, action_id: str, input: dict[str, Json]) -> Json:
        return escrow_rail_of(self.policy).request(self.step, action_id, cast(MovementInput, input))

    def execute(self, attempt: Attempt) -> Outcome:
        return escrow_rail_of(self.policy).send(self.step, attempt)

    def look_up(self, attempt: Attempt) -> Outcome | None:
        return escrow_rail_of(self.policy).find(self.step, attempt)

    def hold_of(self, snapshot: EscrowSnapshot) -> Hold:
        if (funding := snapshot.funding) is None:
            raise CannotBind("not_funded", "No funds are held.")
        if (rail := funding.input["rail"]) != self.rail_name:
            raise CannotBind("rail_changed", f"The funds are on the {rail} rail, and the policy is not.")
        result = funding.result if isinstance(funding.result, dict) else {}
        if not (_is_token(result.get("id")) and _is_token(result.get("charge"))):
            raise CannotBind("no_hold", "The funding's result does not give the hold's id and charge.")
        return Hold(result["id"], result["charge"], funding)


class Authorize(Movement):
    step = Step.AUTHORIZE

    def derive(self, given: dict[str, Json], snapshot: EscrowSnapshot, now: datetime) -> Binding:
        record, agreement, payer = snapshot.record, snapshot.record.agreement, payer_in(given)
        if not can_hold(self.policy):
            raise CannotBind("no_escrow", only_refunds(self.policy))
        if record.state not in UNFUNDED:
            raise CannotBind("wrong_state", f"The execution is {record.state}.")
        if "payment_method" not in payer or not all(map(_is_token, payer.values())):
            detail = "payment_method, and customer if any, must be the provider's ids."
            raise CannotBind("invalid_input", detail, words="Give the provider's own ids of the card and its owner.")
        shares = {share.payee: share.amount_minor for share in agreement.payees}
        self.require_payable(record, shares)
        judges = [f"the {part} validator" for part in agreement.proof.parts()]
        judges += [TITLES[rung].lower() for rung in agreement.rungs]
        period = in_words(timedelta(seconds=agreement.proof_within))
        return binding_of(
            funding_input(record, payer, self.rail_name),
            summary=f"Hold {agreement.money} on {payer['payment_method']}. With no further approval, pay"
            f" {describe_shares(record, shares)} if a proof comes within {period} and passes: {', '.join(judges)}.",
            customer=payer.get("customer"),
        )


class Capture(Movement):
    step = Step.CAPTURE

    def derive(self, given: dict[str, Json], snapshot: EscrowSnapshot, now: datetime) -> Binding:
        record, hold = snapshot.record, self.hold_of(snapshot)
        if record.returning or record.capture_before is None or now >= record.capture_before:
            raise CannotBind("not_held", "The hold is being cancelled, or has lapsed.")
        if record.proof_at is None or record.proof_by is None or record.proof_at > record.proof_by:
            raise CannotBind("no_proof", "No proof came in time.")
        award = _award(snapshot)
        if record.key_revoked and award.mandate is snapshot.funding:
            raise CannotBind("key_revoked", "The attester's key has been revoked since the proof was checked.")
        shares = snapshot.shares(award.amount_minor)
        for payee in shares:
            _approved_account(record, award, payee)
        money = record.agreement.of(award.amount_minor)
        findings = snapshot.findings.items()
        verdicts = {rung: {"verdict": found.verdict.value, "receipt": found.receipt} for rung, found in findings}
        return binding_of(
            CaptureInput(**_input(record, money, guard="hold"), hold=hold.id, proof=record.proof, verdicts=verdicts),
            summary=f"Capture {money}, to pay {describe_shares(record, shares)}.",
            mandate=award.mandate.id,
            fences=(payment_fence(hold.charge),),  # so that a case's refund of this charge waits for a person
        )


class Cancel(Movement):
    step = Step.CANCEL

    def derive(self, given: dict[str, Json], snapshot: EscrowSnapshot, now: datetime) -> Binding:
        record, hold = snapshot.record, self.hold_of(snapshot)
        if not record.returning:
            raise CannotBind("wrong_state", "The payee can still earn the money.")
        input = HoldInput(**_input(record, record.agreement.money, guard="hold"), hold=hold.id)
        summary = f"Cancel the hold of {record.agreement.money}, so that the payer keeps it."
        return binding_of(input, summary=summary, mandate=hold.funding.id)


class Transfer(Movement):
    step = Step.TRANSFER
    provider_calls = 4  # before it sends, a rail may read the charge, its disputes and its transfers

    def derive(self, given: dict[str, Json], snapshot: EscrowSnapshot, now: datetime) -> Binding:
        record, hold = snapshot.record, self.hold_of(snapshot)
        award, payee = _award(snapshot), str(given.get("payee"))
        if not snapshot.captured or not (amount := snapshot.owed().get(payee)):
            raise CannotBind("not_owed", "Nothing that was captured is owed to this payee.")
        account = _approved_account(record, award, payee)
        index = [share.payee for share in record.agreement.payees].index(payee)
        common = _input(record, record.agreement.of(amount), guard=f"share:{index}")
        return binding_of(
            TransferInput(**common, hold=hold.id, charge=hold.charge, payee=payee, account=account),
            summary=f"Transfer {describe_shares(record, {payee: amount})}.",
            mandate=award.mandate.id,
            draws=(capture_draw(snapshot, amount),),
        )


class RefundRest(Movement):
    step = Step.REFUND

    def derive(self, given: dict[str, Json], snapshot: EscrowSnapshot, now: datetime) -> Binding:
        record, hold = snapshot.record, self.hold_of(snapshot)
        if snapshot.award is None or snapshot.owed() or snapshot.unpaid <= 0:
            raise CannotBind("not_owed", "Nothing that was captured is owed to the payer.")
        money, card = record.agreement.of(snapshot.unpaid), hold.funding.input["payment_method"]
        return Binding(
            input={"payment_ref": hold.charge, "destination": card, **dict(money)},
            money=money,
            summary=f"Refund {money} of payment {hold.charge} to {card}.",
            mandate=snapshot.award.mandate.id,
            fences=(f"{record.execution}:refund:{record.hearing}",),
            draws=(capture_draw(snapshot, snapshot.unpaid),),
        )

    def request(self, action_id: str, input: dict[str, Json]) -> Json:
        sent = {name: input[name] for name in ("payment_ref", "amount_minor", "currency", "destination")}
        return self.refund_rail.refund_request(action_id, cast(RefundInput, sent))

    def execute(self, attempt: Attempt) -> Outcome:
        return self.refund_rail.refund(attempt)

    def look_up(self, attempt: Attempt) -> Outcome | None:
        return self.refund_rail.find_refund(attempt)


def funding_input(record: Record, payer: Payer, rail: str) -> FundingInput:
    common = _input(record, record.agreement.money, guard="funding")
    agreement = record.agreement.model_dump(mode="json", exclude_none=True)
    return FundingInput(**common, **payer, agreement=agreement, accounts=record.accounts, rail=rail)


def binding_of(input: MovementInput, fences: Iterable[str] = (), draws: Iterable[Draw] = (), **more: Any) -> Binding:
    """The guard is a fence, so one movement is open at a time, and a tally of one, so no approval allows a second."""
    used = refuse("already_done", "This step, or one that rules it out, has been taken.")
    once = Draw(key=input["guard"], amount_minor=1, limit_minor=1, otherwise=used)
    money = Money.model_validate(input)
    return Binding(input=dict(input), money=money, fences=(*fences, once.key), draws=(*draws, once), **more)


def capture_draw(snapshot: EscrowSnapshot, amount_minor: int) -> Draw:
    above = refuse("above_balance", "The amount is above what is left of the capture.")
    key = f"{snapshot.record.execution}:captured"
    return Draw(key=key, amount_minor=amount_minor, limit_minor=snapshot.captured, otherwise=above)


def _input(record: Record, money: Money, *, guard: str) -> MovementInput:
    id = record.execution
    return MovementInput(execution=id, guard=f"{id}:{guard}", amount_minor=money.amount_minor, currency=money.currency)


def _is_token(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch(TOKEN, value) is not None


def _award(snapshot: EscrowSnapshot) -> Award:
    if snapshot.award is None or not snapshot.award.amount_minor:
        raise CannotBind("not_earned", "Neither the ladder nor a ruling gives the payees anything.")
    return snapshot.award


def _approved_account(record: Record, award: Award, payee: str) -> str:
    account = record.accounts[payee]
    if account is None or account != award.mandate.input["accounts"][payee]:
        raise CannotBind("payee_changed", f"The account of {payee} is no longer the one that was approved.")
    return account
