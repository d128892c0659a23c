"""What a host or an operator may ask of escrow. No request moves money: the gate proposes each movement."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from cases.escrow import deadlines, flow, payees, writes
from cases.escrow.proofs import attesters, submissions
from cases.escrow.settings import can_hold, escrow_of, only_refunds
from cases.escrow.states import AWAITING_RULING, UNFUNDED, Stage
from cases.escrow.terms import RUNGS, Agreement, Terms
from cases.escrow.tools.reads import agreement_of, snapshot_of
from cases.models import Execution
from cases.rails.holds import Step
from ledger import payloads, streams
from ledger.streams import Stream
from sealing.addresses import desk_url
from sealing.ids import new_id
from sealing.models import Workspace
from sealing.refusals import Conflict, Forbidden, Malformed, NotFound
from sealing.rows import create
from sealing.runs.lifecycle import Opening, open_run
from sealing.states import OPEN, State, Why
from sealing.workspaces import policies
from sealing.workspaces.actors import PEOPLE, Actor, Role, gate

PARTIES = (Role.HOST, Role.OPERATOR)


def visible_to(actor: Actor) -> QuerySet[Execution]:
    actor.require(Role.HOST, *PEOPLE)
    return Execution.objects.filter(workspace=actor.workspace).select_related("run", "workspace")


def named(id: str, actor: Actor) -> Execution:
    if (execution := visible_to(actor).filter(id=id).first()) is None:
        raise NotFound("execution")
    return execution


def page_url(id: str) -> str:
    return f"{desk_url()}/admin/cases/execution/{id}/change/"


def agree(*, terms: Terms, actor: Actor) -> Execution:
    actor.require(*PARTIES)
    agreement, id = _agreement_from(terms, actor.workspace), new_id("exe")
    stored = payloads.salted(agreement.model_dump(mode="json"))
    opening = Opening(task=agreement.brief, subject={"execution": id}, ref=id, ref_url=page_url(id), tools=(*Step,))
    with transaction.atomic():
        # The gate's own run, in which no token can read or propose.
        run = open_run(opening=opening, actor=gate(actor.workspace))
        execution = Execution(id=id, run=run, state=Stage.CREATED, agreement=stored.digest, **dict(agreement.money))
        execution.workspace, execution.author_id, execution.created_at = actor.workspace, actor.user_id, timezone.now()
        with streams.writing(run.id) as stream:
            create(stream, execution, "execution.created", actor=str(actor), payloads={"agreement": stored})
    return execution


def fund(*, execution: Execution, payment_method: str, customer: str | None = None, actor: Actor) -> Execution:
    with _request(execution, actor) as stream:
        if execution.author_id not in (None, actor.user_id):  # or the author could approve the funding
            raise Forbidden("wrong_role", "Only whoever wrote the agreement may ask for its funding.")
        _require(execution, Stage.CREATED)
        writes.enter(stream, execution, Stage.AWAITING_FUNDING, actor=str(actor))
        payer = {"payment_method": payment_method} | ({"customer": customer} if customer else {})
        writes.propose(execution, Step.AUTHORIZE, asked_by=actor.user_id, rationale="", **payer)
    return execution


def prove(*, execution: Execution, proof: submissions.Proof, actor: Actor) -> Execution:
    with _request(execution, actor) as stream:
        agreement, now = agreement_of(execution), timezone.now()
        if execution.state != Stage.AWAITING_PROOF or execution.returning or agreement is None:
            raise Malformed(f"The execution is {_state_in_words(execution)}, and awaits no proof.", "wrong_state")
        if execution.proof_by is None or now >= execution.proof_by:
            raise Malformed("The deadline for the proof has passed.", "too_late")
        received = payloads.salted(submissions.receive(proof, agreement.proof, execution).model_dump(mode="json"))
        writes.enter(stream, execution, Stage.VALIDATING, actor=str(actor), stored={"proof": received}, proof_at=now)
    return execution


def cancel(*, execution: Execution, actor: Actor) -> Execution:
    """Only until there is a proof: after that, the payee has a claim on the money."""
    with _request(execution, actor) as stream:
        flow.advance_locked(stream, execution)  # the funding may have just succeeded
        _require(execution, *UNFUNDED, Stage.AWAITING_PROOF)
        why, detail = Why.WITHDRAWN, "It was cancelled before any proof."
        if execution.state == Stage.AWAITING_PROOF:
            writes.start_returning(stream, execution, why, detail, actor=str(actor))
        else:
            _void_all(execution, why, detail, actor)
            writes.enter(stream, execution, Stage.CANCELLED, why, detail, actor=str(actor))
    return execution


def dispute(*, execution: Execution, reason: str, release_minor: int | None = None, actor: Actor) -> Execution:
    with _request(execution, actor) as stream:
        _require(execution, Stage.FAILED)
        if execution.dispute_by is None or timezone.now() >= execution.dispute_by:
            raise Conflict("too_late", "The window for a dispute has closed.")
        asked = execution.amount_minor if release_minor is None else release_minor
        if not reason.strip():
            raise Malformed("reason: say why the proof should not have failed.")
        if not 0 < asked <= execution.amount_minor:
            detail = f"release_minor must be from 1 to {execution.amount_minor}."
            raise Malformed(detail, "invalid_amount", words="Ask for more than nothing, and no more than was agreed.")
        claim = {"dispute": payloads.salted({"reason": reason, "release_minor": asked, "by": actor.user_id})}
        why, detail, hearing = "disputed", "The failure of the proof is disputed.", execution.hearing + 1
        writes.enter(stream, execution, Stage.DISPUTED, why, detail, actor=str(actor), stored=claim, hearing=hearing)
    return execution


def propose_ruling(*, execution: Execution, release_minor: int, reason: str = "", actor: Actor) -> Execution:
    with _request(execution, actor):
        snapshot = snapshot_of(execution) if execution.state in AWAITING_RULING else None
        if snapshot is None or snapshot.award is not None or snapshot.actions(Step.RULING, State.PERMITTED):
            raise Conflict("wrong_state", "The execution waits for no ruling.")
        _void_all(execution, Why.OVERTAKEN, "Another ruling was proposed in its place.", actor)
        ruling = writes.propose(
            execution, Step.RULING, release_minor=release_minor, asked_by=actor.user_id, rationale=reason
        )
        if ruling.state == State.REFUSED:
            raise Malformed(writes.explain_ending(ruling), "invalid_ruling")
    return execution


@contextmanager
def _request(execution: Execution, actor: Actor) -> Iterator[Stream]:
    actor.require(*PARTIES)
    with writes.locked(execution) as stream:
        yield stream
        flow.advance_locked(stream, execution)


def _require(execution: Execution, *stages: Stage) -> None:
    if execution.state not in stages or execution.returning:
        raise Conflict("wrong_state", f"The execution is {_state_in_words(execution)}.")


def _state_in_words(execution: Execution) -> str:
    return "being cancelled" if execution.returning and execution.state != Stage.CANCELLED else execution.state


def _void_all(execution: Execution, why: str, detail: str, actor: Actor) -> None:
    writes.void_open(execution, why, detail, actor=str(actor))
    if execution.run.actions.filter(state__in=OPEN).exists():
        detail = "An action of this execution is with the provider. Ask again when it has ended."
        raise Conflict("money_in_flight", detail)


def _agreement_from(terms: Terms, workspace: Workspace) -> Agreement:
    policy = policies.current(workspace)
    if missing := [step for step in Step if step not in policy.tools or step in policy.forbidden]:
        detail = f'The policy has no {missing[0]}. Escrow needs a policy with extends = "store".'
        raise Forbidden("no_escrow", detail, words="This workspace's policy has no escrow. An operator can add it.")
    if not can_hold(policy):
        raise Forbidden("no_escrow", only_refunds(policy))
    section, shares = escrow_of(policy), terms.shares()
    # Once any threshold is set, a currency without one has a threshold of zero.
    large = bool(section.top_above) and terms.amount_minor > section.top_above.get(terms.currency, 0)
    rungs = [rung for rung in RUNGS if rung in terms.rungs or (rung == "top" and large)]
    models = section.models.by_rung()
    if unset := [rung for rung in rungs if rung not in (*models, "person")]:
        words = f"The policy names no {unset[0]} model to judge the proof."
        raise Malformed(f"rungs: the policy sets no escrow.models.{unset[0]}.", "no_model", words=words)
    for index, account in enumerate(payees.accounts(workspace, (share.payee for share in shares)).values(), 1):
        if account is None:
            raise Malformed(f"Payee {index} is not stored. An operator adds one with `set_payee`.", "unknown_payee")
    for index, name in enumerate(terms.proof.attestation.attesters if terms.proof.attestation else (), 1):
        if attesters.named(workspace, name) is None:
            detail = f"Attester {index} has no key. An operator adds one with `add_attester`."
            raise Malformed(detail, "unknown_attester")
    used = {rung: names for rung, names in models.items() if rung in (*rungs, "top")}  # `top` also hears a dispute
    fields = {name: value for name, value in terms if name != "payee"}
    agreement = Agreement.model_validate(fields | {"payees": shares, "rungs": rungs, "models": used})
    if (needed := deadlines.longest(agreement)) > (room := section.hold_life - section.margin):
        over = f"come to {deadlines.in_words(needed)}, and a card's hold leaves {deadlines.in_words(room)}."
        words = f"The time for the proof, the time for a dispute and twice the time for a review {over}"
        raise Malformed(
            f"proof_within, dispute_window and twice review_within {over}", "deadlines_too_long", words=words
        )
    return agreement
