"""A reviewer's change to a waiting action: a new action, checked afresh, that always holds."""

from contextlib import suppress

from counterfoil.canonical import Json
from sealing.actions import approvals, resealing, seals
from sealing.actions.records import record_of
from sealing.checks.values import Decider, Proposal
from sealing.ids import new_id
from sealing.models import Action
from sealing.refusals import Unavailable
from sealing.runs import receipts
from sealing.tools import tool_for
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor


def amend(
    *, action: Action, seal: str, input: dict[str, Json], actor: Actor, tool: str | None = None, note: str = ""
) -> Action:
    """Return the new action. If the checks refuse it, the old one goes on waiting."""
    with approvals.reviewing(action, seal, actor):
        tool = tool or action.tool
    news = []
    with suppress(Unavailable):  # the inquiries are made again before it is sent
        # This comes before the fresh reads, whose receipts would make any news look as if it had been seen.
        news = resealing.inquire(action, record_of(action))
    read_afresh(action, tool, actor)
    proposal = Proposal(tool=tool, input=input, rationale=note, decider=Decider(by="person"), amends=action.id)
    with approvals.reviewing(action, seal, actor) as stream:
        amendment = Action(id=new_id("act"), workspace=action.workspace, run=action.run, step=action.step)
        amendment.proposer_id, amendment.amender_id = action.proposer_id, actor.user_id
        return seals.seal(stream, amendment, proposal, actor=str(actor), against=news, replacing=action)


def read_afresh(action: Action, tool: str, actor: Actor) -> None:
    """Make the reads that the new tool needs. The amended action may be weeks old, or may have made no read."""
    policy = policies.current(action.workspace)
    for name in policy.tools[tool].read_first if tool in policy.tools else ():
        reader = tool_for(policy, name)
        binding = reader.bind(Proposal(tool=name), receipts.scope_of(action.run), action.updated_at)
        if reader.has_executor and not binding.reasons:
            receipts.store(action.run, reader, receipts.fetch(action.run, reader, binding.input), actor=str(actor))
