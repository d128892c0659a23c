"""Permits that are handed out as signed tokens, for tools that the agent's host executes itself.

The host redeems the token, acts, and reports. Redeeming ends in `dispatch.spend`, where every permit is spent.
"""

from django.conf import settings

from counterfoil.canonical import Json
from counterfoil.permits import Claims, PermitMismatch, digest_input, read_permit, sign_permit, to_jwk
from ledger import keys, payloads, streams
from sealing import jsonpath
from sealing.actions import transitions
from sealing.actions.records import record_of
from sealing.effects import dispatch
from sealing.models import Action
from sealing.refusals import Conflict, Malformed, Unavailable
from sealing.runs import receipts
from sealing.states import IN_DOUBT, State, Why
from sealing.tools import Outcome, Tool
from sealing.workspaces.actors import Actor, Role

_PROGRAMS = (Role.HOST, Role.RUN, Role.AGENT)


def jwks() -> Json:
    return {"keys": [to_jwk(verifier) for verifier in keys.permit_verifiers()]}


def permit_for(action: Action, input: dict[str, Json], actor: Actor) -> str | None:
    """The action's permit, if this is its proposer and it has one to spend. The same bytes each time."""
    proposer = actor.user_id == action.proposer_id and not actor.roles.isdisjoint(_PROGRAMS)
    if not (proposer and action.handed_out and action.state == State.PERMITTED and action.expires_at):
        return None
    claims = Claims(
        iss=settings.COUNTERFOIL_URL,
        iat=int((action.reviewed_at or action.updated_at).timestamp()),
        exp=int(action.expires_at.timestamp()),
        workspace=actor.workspace.slug,
        action=action.id,
        tool=action.tool,
        seal=action.seal,
        input_sha256=digest_input(input),
    )
    return sign_permit(claims, keys.permit_signer())


def redeem(*, permit: str, tool: str, input: dict[str, Json], actor: Actor) -> Action:
    """Spend a permit. Of any number of concurrent callers, one succeeds; every refusal is in the ledger."""
    claims, action = _verify(permit, actor)
    try:
        if (claims.tool, claims.input_sha256) != (tool, digest_input(input)):
            raise Conflict("permit_mismatch", "The permit is for another tool or input.")
        _spend(action, actor)
    except Conflict as refusal:
        with streams.writing(action.run_id) as stream:
            shown = {"presented": payloads.salted({"tool": tool, "input": input})}
            stream.append(
                "permit.refused", actor=str(actor), subject=action.id, data={"why": refusal.code}, payloads=shown
            )
        raise
    return action


def report(*, action: Action, permit: str, outcome: State, evidence: Json, actor: Actor) -> Action:
    """The caller's word on what it did with a redeemed permit. A late report settles a quarantine.

    A caller that does not know reports QUARANTINED, which brings a person sooner than its silence would.
    """
    if _verify(permit, actor)[1].id != action.id:
        raise Conflict("permit_mismatch", "The permit is for another action.")
    if not any(str(leaf).strip() for _, leaf in jsonpath.leaves(evidence)):
        raise Malformed("Give evidence of what happened.", "evidence_required")
    with transitions.locked(action) as stream:
        # The host that acted may correct what an operator attested.
        corrects = action.why == Why.ATTESTED and outcome not in (action.state, State.QUARANTINED)
        if action.state not in IN_DOUBT and not corrects:
            raise Conflict("wrong_state", f"The action is {action.state}.")
        if payloads.read(action.seal) is None:  # erased, but a person must still hear that it ended otherwise
            data = {"state": outcome}
            transitions.update(stream, action, "action.answered_late", actor=str(actor), data=data, reversed=True)
            return action
        record = record_of(action)
        tool = dispatch.sealed_tool(record)
        if tool.rule.risk == "read" and outcome == State.DONE and Role.HOST in actor.roles:
            receipts.append(stream, receipts.reported(tool, record.input, evidence), actor=str(actor))
        reported = _outcome_of(outcome, evidence, tool)
        if corrects and reported.state == State.QUARANTINED:
            # Doubt does not undo an operator's word, but a person must hear of it.
            doubt = transitions.detail_payload(reported.attention) | {"evidence": payloads.salted(evidence)}
            data = {"state": reported.state}
            transitions.update(
                stream, action, "action.answered_late", actor=str(actor), data=data, payloads=doubt, reversed=True
            )
            return action
        dispatch.record_outcome(stream, action, tool, reported, actor=str(actor), why=Why.REPORTED)
    return action


def _outcome_of(outcome: State, evidence: Json, tool: Tool) -> Outcome:
    """Doubt a `done` whose evidence is an error: the client reports any gated function that returns as done."""
    returned, rest = evidence, {}
    if isinstance(evidence, dict) and "returned" in evidence:
        returned, rest = evidence["returned"], {key: value for key, value in evidence.items() if key != "returned"}
    # The policy's words for success are about what the tool returned, and not about what the caller adds.
    if outcome == State.DONE and (tool.doubts(returned) or tool.reads_as_failure(rest)):
        attention = "It was reported done, but its evidence says that it failed or has not finished."
        return Outcome(State.QUARANTINED, evidence, attention=attention)
    return Outcome(outcome, evidence)


def _verify(permit: str, actor: Actor) -> tuple[Claims, Action]:
    actor.require(*_PROGRAMS)
    try:
        # The action's row decides on expiry, so that a spent permit always answers "used".
        claims = read_permit(permit, jwks=jwks(), allow_expired=True)
    except PermitMismatch:
        raise Conflict("permit_mismatch", "That is not a permit of this gate.") from None
    action = actor.action(claims.action)
    actor.require_inside(action.run)
    if claims.seal != action.seal or not action.handed_out:
        raise Conflict("permit_mismatch", "The permit is for another seal.")
    return claims, action


def _spend(action: Action, actor: Actor) -> None:
    try:
        if action.state != State.PERMITTED:
            raise Conflict("wrong_state", f"The action is {action.state}.")
        dispatch.spend(action, actor=str(actor))
    except Unavailable as error:
        raise Conflict("facts_unreadable", f"{error}. The permit is unspent.") from None
    except Conflict as refusal:
        action.refresh_from_db()
        transitions.expire_if_overdue(action)
        if action.sends:
            raise Conflict("permit_used", "The permit has been spent.") from None
        if action.state == State.EXPIRED:
            raise Conflict("permit_expired", "The permit has expired.") from None
        raise Conflict(
            "wrong_state" if action.state in (State.VOID, State.SUPERSEDED) else refusal.code, refusal.detail
        ) from None
