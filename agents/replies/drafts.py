"""Checking a run's reply, and keeping it with its verdict in the run's stream."""

from collections.abc import Sequence

from django.db.models import QuerySet

from agents.replies import advisers
from agents.replies.values import Checked, NextStep, TypedClaim
from agents.replies.wording import settings_of
from agents.statement.histories import as_told
from agents.statement.sentences import Statement, statement_of
from ledger import payloads, streams
from ledger.models import Event
from sealing.checks.values import RunHistory
from sealing.ids import new_id
from sealing.models import Run
from sealing.policy import Policy
from sealing.refusals import Conflict, Malformed
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor

KIND = "reply.checked"


class Draft(Checked):
    id: str
    run: str
    text: str
    statement: Statement | None = None  # what can be sent in place of a reply that was stopped


def submit(
    *, run: Run, text: str, actor: Actor, claims: Sequence[TypedClaim] = (), language: str | None = None
) -> Draft:
    """A closed run takes replies too, since the outcome often comes later. May call models: use no transaction.

    `language` is for the statement, which is otherwise in the language of the reply.
    """
    actor.require_inside(run)
    if not text.strip():
        raise Malformed("text: there is nothing to check.")
    policy = policies.current(run.workspace)
    history = _history(policy, run)
    if _events(run).count() >= (limit := settings_of(policy).per_run):
        raise Conflict("run_full", f"A run holds {limit:,} replies. Open another.")
    checked = advisers.check(policy=policy, history=history, text=text, claims=claims)
    stopped = checked.next != NextStep.PROCEED
    statement = statement_of(policy, history, language or checked.language or "en") if stopped else None
    draft = Draft(**dict(checked), id=new_id("rpl"), run=run.id, text=text, statement=statement)
    data = {
        "verdict": draft.verdict,
        "next": draft.next,
        "claims": len(draft.claims),
        "failed": sum(claim.failed for claim in draft.claims),
        # What it was checked against: this many events of the stream, under this policy.
        "events": history.length,
        "policy": run.workspace.policy_digest,
    }
    with streams.writing(run.id) as stream:
        reply = payloads.salted(draft.model_dump(mode="json"))
        stream.append(KIND, actor=str(actor), subject=draft.id, data=data, payloads={"reply": reply})
    return draft


def of_run(run: Run) -> list[Draft]:
    """Oldest first. Erased ones are left out."""
    digests = [event.entry["payloads"]["reply"] for event in _events(run)]
    values = payloads.read_many(digests)
    return [Draft.model_validate(values[digest]) for digest in digests if digest in values]


def statement_for(run: Run, language: str) -> Statement:
    policy = policies.current(run.workspace)
    return statement_of(policy, _history(policy, run), language)


def _history(policy: Policy, run: Run) -> RunHistory:
    history = as_told(policy, run)
    # Asked afterwards, since a history that an erasure overtook would say that nothing was done.
    if streams.is_erased(run.id):
        raise Conflict("wrong_state", "The run was erased, so nothing can be said of it or checked against it.")
    return history


def _events(run: Run) -> QuerySet[Event]:
    return Event.objects.filter(stream=run.id, kind=KIND).order_by("seq")
