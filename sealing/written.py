"""What agents made up and wrote with no person looking, so that none of it becomes trusted by coming back."""

from sealing.checks import provenance, words
from sealing.checks.values import Proposal, Trace
from sealing.models import Workspace, Written
from sealing.policy import Policy
from sealing.records import Record


def remember(workspace: Workspace, policy: Policy, trace: Trace, record: Record) -> None:
    """Note the values of an action that runs alone, less those that it had from a trusted source.

    Even if this policy grounds nothing: the next one may, and what was written will still be out there.
    """
    if policy.tools[record.tool].risk != "read" and not record.checks.mandate:
        keys = sorted(_key(workspace, mark) for mark in provenance.made_up(policy, record.input, trace))
        Written.objects.bulk_create((Written(key=key) for key in keys), ignore_conflicts=True)


def with_other_runs(trace: Trace, workspace: Workspace, policy: Policy, proposal: Proposal) -> Trace:
    """The trace, knowing which of the proposal's grounded values were so written, in this run or any other."""
    rule = policy.tools.get(proposal.tool)
    if rule is None or not rule.grounded:
        return trace
    keys = {
        value: {_key(workspace, mark) for mark in words.marks_of_value(value)}
        for _, value in provenance.grounded_values(rule, proposal.input)
    }
    found = Written.objects.in_bulk(set().union(*keys.values())).keys()
    return trace.model_copy(update={"written_elsewhere": tuple(sorted(it for it in keys if keys[it] & found))})


def _key(workspace: Workspace, mark: str) -> str:
    return workspace.fingerprint(["written", mark])
