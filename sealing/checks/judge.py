"""Running every check on one proposal. One `refuse` refuses the action, and one `hold` makes it wait for a person.

To add a check, write a pure function that takes a `Submission` and yields a `hold` or a `refuse` for each fault.
Then append it to `CHECKS`, at the end of this file. A higher app appends its own checks in its `apps.py`.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from counterfoil.canonical import encode
from sealing import jsonpath
from sealing.checks import access, amounts, bounds, budgets, conditions, foresight, mending, needs, provenance
from sealing.checks.binding import in_one_spelling, spelling_of
from sealing.checks.values import (
    NEEDS_CONFIRMATION,
    Binding,
    Gap,
    Judgement,
    Proposal,
    Reason,
    RunHistory,
    Verdict,
    hold,
    refuse,
    routine_hold,
)
from sealing.policy import Policy, ToolRule
from sealing.states import State
from sealing.tools import tool_for

logger = logging.getLogger(__name__)

GAP_WORDS = {
    "never_asked": "was never read",
    "absent": "is absent",
    "errored": "could not be read",
    "malformed": "is unreadable or ambiguous",
    "partial": "was read only in part",
    "stale": "was read too long ago",
    "declared": "was declared missing",
}
_CITED_NOTHING = "The agent cited a look-up that found nothing."


@dataclass(frozen=True)
class Submission:
    policy: Policy
    history: RunHistory
    proposal: Proposal
    now: datetime
    rule: ToolRule
    binding: Binding
    evidence: needs.Evidence

    @property
    def is_mandated(self) -> bool:
        """Whether the action only carries out an earlier one that a person approved, and so needs no approval."""
        approved = {action.id for action in self.history.actions if action.reviewed and action.state == State.DONE}
        return self.rule.gate_only and self.binding.mandate in approved


def judge(*, policy: Policy, history: RunHistory, proposal: Proposal, now: datetime) -> Judgement:
    # 1. Refuse an unknown tool or an oversized input.
    if reason := access.unknown_tool(policy, proposal.tool):
        return Judgement(input=proposal.input, reasons=(reason,))
    if len(encode(proposal.input)) > policy.limits.input_bytes:
        reason = refuse("input_too_large", f"An input may have {policy.limits.input_bytes:,} bytes.")
        return Judgement(input=proposal.input, reasons=(reason,))
    tool = tool_for(policy, proposal.tool)
    if proposal.amends and not tool.rule.gate_only:  # a reviewer is not limited to the agent's tools
        history = history.model_copy(update={"agent": None, "tools": None})

    # 2. Derive the exact input, and compare it with what the run has read.
    try:
        history = foresight.foreseen(policy, history)
        binding = tool.bind(proposal, history, now)
        evidence = needs.gather(tool.rule, binding.input, history, now)
        bounded = bounds.check_bounds(policy, tool.rule, binding.input, evidence.receipts, history)
        values = provenance.ground(policy, tool.rule, binding.input, history)
        amount = amounts.ground(policy, tool.rule, binding.input, history, now, amends=proposal.amends)
    except Exception as error:
        return Judgement(input=proposal.input, reasons=(could_not_run("binding", error),))
    reasons = [*binding.reasons, *proposal.holds, *evidence.reasons, *bounded.reasons, *values.reasons, *amount.reasons]

    # 3. Hold for each gap in the evidence.
    declared = [Gap(name=name, why="declared") for name in proposal.missing]
    # A reviewer's word lets the action be bound, but the records still lack the fact.
    supplied = [Gap(name=it.name, why="absent" if it.was in (None, "") else "malformed") for it in proposal.supplied]
    gaps = tuple(dict.fromkeys([*binding.gaps, *evidence.gaps, *bounded.gaps, *declared, *supplied]))
    reasons += [hold("gap", f"{gap.name} {GAP_WORDS[gap.why]}.", gap.name, gap.why) for gap in gaps]

    # 4. Run the checks. One that raises holds the action: it never counts as a pass.
    submission = Submission(policy, history, proposal, now, tool.rule, binding, evidence)
    for check in CHECKS:
        try:
            reasons += check(submission)
        except Exception as error:
            reasons.append(could_not_run(check.__name__.lstrip("_"), error))
    if tool.rule.escalation and proposal.holds:  # the gate's own escalation must always reach a person
        reasons = list(_as_holds(reasons))

    # 5. List what must be reserved when the action is permitted, and read again before it is sent.
    budgeted = () if submission.is_mandated else budgets.budget_draws(policy, binding, history, now)
    reread = [*binding.reread, *(receipt.id for receipt in evidence.receipts.values())]
    judged = {
        "gaps": gaps,
        "reasons": tuple(mending.with_reads(reason, tool, binding.input, history) for reason in reasons),
        "draws": (*binding.draws, *bounded.draws, *amount.draws, *budgeted),
        "facts": binding.facts | evidence.facts,
        "reread": tuple(dict.fromkeys(reread)),
    }
    return Judgement(**dict(binding) | judged, definition=tool.definition(), sources=(*values.sources, *amount.sources))


def could_not_run(name: str, error: Exception) -> Reason:
    logger.error("the %s check could not run", name, exc_info=error)
    detail = f"The {name} check could not run ({type(error).__name__})."
    return hold("check_error", detail, name, words="A check could not run, so nothing vouches for this.")


def is_unchecked(checks: Judgement) -> bool:
    """Whether step 2 of `judge` raised. The input is then the agent's own, with no amount, fence or balance."""
    return any((reason.code, reason.about) == ("check_error", "binding") for reason in checks.reasons)


def _as_holds(reasons: Iterable[Reason]) -> Iterator[Reason]:
    return (reason.model_copy(update={"verdict": Verdict.HOLD}) for reason in reasons)


def _access(submission: Submission) -> Iterable[Reason]:
    return access.check_access(submission.policy, submission.history, submission.proposal.tool)


def _citations(submission: Submission) -> Iterator[Reason]:
    outcomes = {receipt.id: receipt.outcome for receipt in submission.history.receipts}
    for index, cited in enumerate(submission.proposal.evidence):
        if cited not in outcomes:
            yield refuse("unknown_receipt", f"Cited receipt {index + 1} is not one of this run's.", str(index))
        elif outcomes[cited] != "ok":
            yield refuse("empty_receipt", f"Cited receipt {cited} holds no evidence.", str(index), words=_CITED_NOTHING)


def _reads_made(submission: Submission) -> Iterator[Reason]:
    if unread := mending.unread(submission.rule, submission.history):
        tools = " or ".join(f"“{jsonpath.in_words(tool).capitalize()}”" for tool in unread)
        said = f"The agent had not used {tools} for this."
        yield refuse("read_not_made", f"Read {', '.join(unread)} first.", words=said)


def _conditions(submission: Submission) -> Iterable[Reason]:
    outputs = {name: receipt.output for name, receipt in submission.evidence.receipts.items()}
    reasons = conditions.check_conditions(
        submission.policy, submission.proposal.tool, submission.binding, outputs, submission.history, submission.now
    )
    # A refused escalation would leave its case with nobody to decide it.
    return _as_holds(reasons) if submission.rule.escalation else reasons


def _twins(submission: Submission) -> Iterator[Reason]:
    rule, proposal, binding = submission.rule, submission.proposal, submission.binding
    if rule.risk != "irreversible" or rule.gate_only or binding.fences or proposal.repeat_of:
        return
    input = in_one_spelling(rule.comparable(binding.input))
    for earlier in submission.history.open_or_done(excluding=proposal.amends):
        if earlier.tool == proposal.tool and earlier.derived(spelling_of, rule) == input:
            said = f"The same action {'was done already' if earlier.state == State.DONE else 'is still open'}."
            yield hold("repeat", f"The same as {earlier.id}, which is {earlier.state}.", earlier.id, words=said)


def _autonomy(submission: Submission) -> Iterator[Reason]:
    rule, proposal = submission.rule, submission.proposal
    if rule.escalation:
        yield hold("escalation", "Handed to a person to decide.")
    elif not (rule.runs_alone or submission.is_mandated):
        yield routine_hold("needs_approval", f"The policy has a person approve every {proposal.tool}.")
    if proposal.amends:
        yield hold("amendment", "An amendment is always reviewed.")
    for fact in proposal.supplied:
        yield hold(
            "supplied_fact", "It rests on a fact that a reviewer supplied, and the records do not give.", fact.name
        )
    if proposal.repeat_of:
        yield hold("repeat", f"A deliberate repeat of {proposal.repeat_of}.", proposal.repeat_of)
    if not submission.is_mandated:
        earlier = [step.money for step in submission.history.earlier_steps]
        yield from budgets.check_money_is_seen(submission.policy, rule, submission.binding)
        yield from budgets.check_unknown_amount(submission.policy, rule, submission.binding)
        yield from budgets.check_amount(submission.policy, submission.binding, earlier, alone=rule.runs_alone)


def _confirmation(submission: Submission) -> Iterator[Reason]:
    if submission.rule.confirm:
        yield routine_hold(NEEDS_CONFIRMATION, "The customer must confirm exactly this first.")


# The order of these functions and their names go into sealed records: append, and never reorder or rename.
CHECKS: list[Callable[[Submission], Iterable[Reason]]] = [
    _access,  # the run may call this tool
    _citations,  # each cited receipt is this run's, and has an answer
    _reads_made,  # the tool's `read_first` reads were made
    _conditions,  # no Cedar rule forbids the action
    _twins,  # the run has no other action with the same input, however it is spelt
    _autonomy,  # the policy lets this tool and this amount run with no approval
    _confirmation,  # the tool does not ask for the customer's yes
]
