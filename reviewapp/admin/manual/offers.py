"""What a manual review can become."""

from cases.store.offers import PAYMENT, at_hand
from cases.workflow.runs import facts_of
from reviewapp.admin.review.page import Review
from sealing.tools import Tool, tool_for
from sealing.workspaces import policies


def tools_for(review: Review) -> dict[str, Tool]:
    if not review.action.escalation or review.record is None:
        return {}
    policy = policies.current(review.actor.workspace)
    has = at_hand(policy, review.opening.subject, facts_of(review.case))
    tools = {name: tool_for(policy, name) for name in sorted(policy.tools_of(None))}
    return {
        name: tool
        for name, tool in tools.items()
        if tool.rule.risk != "read" and not (tool.rule.escalation or tool.rule.gate_only) and tool.is_offered(has)
    }


def with_own_pages(review: Review) -> dict[str, Tool]:
    """The order tools and a team's own. Each has fields of its own, so none fits in the review page's form."""
    return {name: tool for name, tool in tools_for(review).items() if getattr(tool, "works_on", None) != PAYMENT}
