"""Values that agents wrote with no person looking, so that none becomes trusted by coming back in another run."""

from sealing.checks import paths
from sealing.checks.binding import as_text
from sealing.checks.values import Proposal, Trace
from sealing.models import Workspace, Written
from sealing.policy import Policy
from sealing.records import Record


def remember(workspace: Workspace, policy: Policy, trace: Trace, record: Record) -> None:
    """Note the values of an action that runs alone, less those that it had from a trusted source."""
    rule = policy.tools[record.tool]
    if rule.risk == "read" or not any(each.grounded for each in policy.tools.values()):
        return
    free = {name: value for name, value in record.input.items() if name not in {*rule.grounded, *rule.bind}}
    keys = {_key(workspace, as_text(leaf)) for _, leaf in paths.leaves(free)}
    Written.objects.bulk_create((Written(key=key) for key in sorted(keys)), ignore_conflicts=True)


def with_other_runs(trace: Trace, workspace: Workspace, policy: Policy, proposal: Proposal) -> Trace:
    rule = policy.tools.get(proposal.tool)
    if rule is None or not rule.grounded:
        return trace
    values = [as_text(leaf) for name in rule.grounded for _, leaf in paths.leaves(proposal.input.get(name))]
    keyed = {_key(workspace, value): value for value in values}
    found = Written.objects.filter(key__in=keyed).values_list("key", flat=True)
    return trace.model_copy(update={"written_elsewhere": tuple(sorted(keyed[key] for key in found))})


def _key(workspace: Workspace, value: str) -> str:
    return workspace.fingerprint(["written", value])
