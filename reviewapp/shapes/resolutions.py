"""Resolutions as programs see them."""

from pydantic import BaseModel

from ledger import payloads
from reviewapp.links import review_url
from reviewapp.shapes import core
from sealing.actions.steps import with_steps
from sealing.models import Resolution
from sealing.states import ResolutionState
from sealing.workspaces.actors import Actor


class ResolutionShape(BaseModel):
    id: str
    run: str
    state: ResolutionState
    why: str | None
    seal: str
    summary: str
    language: str | None
    awaits_confirmation: bool
    needs_person: bool
    review_url: str
    note: str | None
    superseded_by: str | None
    actions: list[core.ActionShape]


def of_resolution(resolution: Resolution, actor: Actor, language: str | None = None) -> ResolutionShape:
    resolution, steps = with_steps(resolution)
    actions = core.of_actions(steps, actor)
    return ResolutionShape(
        id=resolution.id,
        run=resolution.run_id,
        state=ResolutionState(resolution.state),
        why=resolution.why or None,
        **{"summary": "", "language": None} | core.for_the_customer(steps, language),
        seal=resolution.seal,
        awaits_confirmation=any(action.awaits_confirmation for action in actions),
        needs_person=resolution.needs_person,
        review_url=review_url(resolution.id),
        note=payloads.read(resolution.note),
        superseded_by=resolution.superseded_by or None,
        actions=actions,
    )
