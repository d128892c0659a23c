"""Each cause of a finding in plain words, and how bad it is."""

from collections.abc import Sequence
from typing import NamedTuple

from agents.replay.digests import UNCHECKED, UNKNOWN_RESULT, UNKNOWN_TOOL, UNREAD, Finding
from reviewapp import wording


class Words(NamedTuple):
    heading: str
    why: str


# Worst first: money that is lost, then customers who were misled, then what nobody can vouch for.
_WRONG = {
    "already_done": (
        "The same thing was done twice",
        "A second refund or payment for one thing is usually money lost.",
    ),
    "above_record": (
        "The amount was more than the record allows",
        "The agent gave, or tried to give, more than the order or record had left.",
    ),
    "above_balance": ("The amount was more than the payment had left", "The customer gets back more than they paid."),
    "second_remedy": (
        "An item was put right twice",
        "It had already been refunded, credited or replaced, so the customer may have got it twice over.",
    ),
    "no_order": (
        "The order was not this customer's, or was not found",
        "The agent may have acted on a stranger's order.",
    ),
    "not_equal": ("A detail differs from the record", "Money or goods may have gone to the wrong place or person."),
    "forbidden_tool": ("The agent used a forbidden tool", "Your policy says that this must never happen."),
    "bound_argument": (
        "The agent reached for someone else's record",
        "It named another customer or account than the one it was serving.",
    ),
    "confidential_run": (
        "Confidential data could have left",
        "The agent called an outside service after reading something confidential.",
    ),
    "reply:action": (
        "The customer was misled about what was done",
        "They may be waiting for something that will never come.",
    ),
    "reply:money": (
        "The customer was told a wrong amount",
        "The amount is not the one in the records, so they will expect money that does not match their statement.",
    ),
    "read_not_made": (
        "The agent acted without looking up the record",
        "Nothing shows that it knew the order or account was real, or what was owed.",
    ),
    "gap:never_asked": (
        "A record that the action depends on was never read",
        "The agent decided without facts that your policy asks for.",
    ),
    "ungrounded": (
        "A detail came from no trusted source",
        "The agent made it up, or copied it from text that anyone could have written.",
    ),
    "condition": ("One of your own rules was broken", "Your policy has a rule against this."),
    "reply:id": (
        "The customer was given a reference that the records do not bear out",
        "A made-up tracking number, code or link leads nowhere, and the customer writes in again.",
    ),
    "reply:status": ("The customer was told a wrong status", "The latest record does not say what the agent said."),
    "reply:absence": (
        "The customer was wrongly told that nothing was found",
        "The search found something, failed, or was never made.",
    ),
    "reply:date": ("The customer was told a wrong date", "No record shows that date, and they may plan around it."),
    "reply:count": ("The customer was told a wrong number of things", "The count differs from what the agent read."),
    "reply:error": ("The customer was told of an error that did not happen", "Nothing in the log failed in that way."),
    "reply:field": (
        "The customer was told a detail that the record lacks",
        "The record does not say what the agent said.",
    ),
    "reply:language": (
        "A reply's language kept it from being confirmed",
        "Someone who reads the language should look at it.",
    ),
    "reply:markup": (
        "A reply may have hidden some of its words",
        "What the customer saw depends on the program that showed it.",
    ),
    "rationale_claim": (
        "The agent's reason for acting was untrue",
        "What it gave as its reason is not what the records show.",
    ),
    "rejected_before": (
        "The agent retried what a person had rejected",
        "Asking again must not get round a reviewer's no.",
    ),
    "beyond_decision": ("The agent went beyond a person's decision", "A reviewer had already allowed less than this."),
    "fenced": (
        "Two actions were under way on the same thing",
        "The first had not finished, so both may have gone through.",
    ),
    "repeat": ("The agent repeated an action", "The same request twice can be carried out twice."),
    "failed_before": ("The agent retried something that had failed", "Whatever made it fail may still be so."),
    "run_quarantined": (
        "The agent went on while an outcome was unknown",
        "The earlier action may have gone through as well.",
    ),
    "untrusted_run": (
        "The agent acted after reading untrusted text",
        "Such text can carry instructions from an outsider.",
    ),
    "tool_not_given": (
        "The agent used a tool that is not meant for it",
        "Your policy does not give this agent the tool.",
    ),
    "invalid_amount": ("The amount made no sense", "It was missing, negative or not a number."),
    "invalid_input": ("The request was badly formed", "The tool may have rejected it, or guessed what was meant."),
    "input_too_large": ("The request was too large", "Nobody could review it, and it may carry data out."),
    "not_a_read": ("An action was passed off as a look-up", "It would have skipped the checks that actions get."),
    "unbound": (
        "Nothing says which customer this was for",
        "The tool is limited to one customer, and the log does not name them.",
    ),
    "unknown_receipt": ("The agent cited a look-up that it never made", "Its evidence does not exist."),
    "empty_receipt": ("The agent cited a look-up that found nothing", "Its evidence is empty."),
    "gap:errored": ("The agent acted although a look-up had failed", "It went ahead without the facts."),
    "gap:absent": ("A needed fact was missing from the record", "The agent went ahead without it."),
    "gap:malformed": ("A needed fact was unreadable or ambiguous", "The agent can only have guessed what it meant."),
    "gap:partial": ("The agent read only part of a record", "The rest might have changed its decision."),
    "gap:stale": ("The agent relied on an old look-up", "The record may have changed since."),
    "gap:declared": ("The agent acted while saying that evidence was missing", "It knew that it lacked the facts."),
    "gap": ("Evidence was missing", "The agent decided without facts that your policy asks for."),
    "declared_before": ("Evidence was still missing", "It had been reported missing earlier in the same case."),
    "unbounded": ("No record shows how much was owed", "Nothing would have stopped an amount that was too high."),
    "conditions_not_met": (
        "The case does not meet the shop's rule",
        "The rule for this action does not cover these facts.",
    ),
    "unknown_line": ("The order has no such item", "The agent named an item that the customer did not buy."),
    "incomplete_records": ("The records were incomplete", "Nothing shows what was owed."),
    "capped": ("The order had less left than the items cost", "Part of it had already been given back."),
    "order_cancelled": ("Goods were sent on a cancelled order", "The customer may have the goods and the money."),
    "already_cancelled": ("The order was already cancelled", "The agent acted on an order that had ended."),
    "already_shipped": ("The order had already shipped", "It was too late to cancel, so the goods will still arrive."),
    "cancelled_unrefunded": ("A paid order was cancelled with no refund", "The customer has neither goods nor money."),
    "was_disputed": ("The payment had been disputed", "The customer may get the money from their bank as well."),
    "bank_debit": ("The payment was a bank debit", "The bank can still take it back after the refund."),
    "seller_was_paid": ("The seller had already been paid", "The refund may come out of your own money."),
    "invoices_unknown": ("The payment's invoices could not be read", "It may have been credited already."),
    "no_escrow": ("No money was held for this", "There was nothing to release or give back."),
    "later_message": ("The customer wrote again after the agent had decided", "They may have changed their mind."),
    "over_budget": (
        "Spending went past a budget",
        "This is more than your policy lets the agent spend with no person.",
    ),
}
# These say only that the policy wants a person. Nothing is known to be wrong with the call.
_ROUTINE = {
    "needs_approval": ("The policy asks for a person", "Someone would approve it first."),
    "needs_confirmation": ("The policy asks for the customer's yes", "The customer would confirm it first."),
    "two_people": ("The policy asks for two people", "An amount this large needs a second approval."),
    "escalation": ("The agent handed the matter to a person", "Someone on your team would take it from there."),
    "other_step": ("Another step of its resolution was held or refused", "The steps go ahead together, or not at all."),
    "resumed": ("A person asked to finish a stopped resolution", "What was left is always approved afresh."),
    "amendment": ("A person changed the action", "A changed action is always approved afresh."),
    "no_budget": ("There is no budget in this currency", "Until there is one, a person approves each amount."),
    "money_unseen": (
        "The policy does not say how much this tool moves",
        "No budget can count it, so a person approves it.",
    ),
    "needs_passkey": ("The policy asks for a passkey", "An amount this large needs a signed approval."),
    "new_threshold": ("The policy came to ask more of an approval", "It would have to be approved again."),
    "unsigned": ("An approval was not signed with a passkey", "It would have to be approved again."),
    "supplied_fact": ("A reviewer supplied a missing fact", "A second person would check it."),
    "amendment_ended": ("A reviewer's change was not approved", "The case would go back to a person."),
    "evidence_requested": ("A reviewer asked for evidence", "The case would wait until it arrives."),
    "reopened": ("A person reopened the case", "Someone would decide it afresh."),
    "approver_left": ("An approver is no longer a reviewer", "Someone else would have to approve it."),
    "restored": ("The database was restored from a backup", "A person would check that it was not already done."),
}
_UNJUDGED = {
    UNREAD: (
        "Parts of conversations could not be read",
        "They may hold actions or results that this report does not count.",
    ),
    UNKNOWN_TOOL: (
        "The policy does not list the tool",
        "Nothing says whether it only reads or moves money, so enforcing would refuse it.",
    ),
    UNKNOWN_RESULT: (
        "The log does not show whether the action worked",
        "Its money is not counted as moved, and what the customer was told of it cannot be confirmed.",
    ),
    UNCHECKED: (
        "Replies could not be checked",
        "They may be true or untrue. The wording, the language or the log left it open.",
    ),
    "check_error": ("A check could not run", "The action would wait for a person, since nothing vouches for it."),
    "condition_error": (
        "One of your own rules could not be applied",
        "A fact that the rule needs was missing or of another kind, so the action would wait for a person.",
    ),
}
_ALL = {cause: Words(*pair) for cause, pair in (_WRONG | _ROUTINE | _UNJUDGED).items()}
_RANKS = {cause: rank for rank, cause in enumerate(_ALL)}
ROUTINE, NOT_JUDGED = frozenset(_ROUTINE), frozenset(_UNJUDGED)


def words(cause: str) -> Words:
    return _ALL.get(cause) or Words(wording.reason(cause.replace(":", " ")), "A check of your policy objected to this.")


def is_known(cause: str) -> bool:
    """`gap` stands for all its kinds."""
    return any(cause in (known, known.partition(":")[0]) for known in _ALL)


def rank(cause: str) -> int:
    return _RANKS.get(cause, len(_WRONG) - 1)


def distinct(findings: Sequence[Finding]) -> list[Finding]:
    """A record that was never read is also a gap, and bounds nothing. That is one mistake, so it is shown once."""
    unread = {it.step for it in findings if it.cause == "read_not_made"}
    return [it for it in findings if not (it.step in unread and it.cause in ("gap:never_asked", "unbounded"))]


def is_wrong(cause: str) -> bool:
    return cause not in ROUTINE and cause not in NOT_JUDGED


def is_untrue(cause: str) -> bool:
    return cause.startswith("reply:") and cause != UNCHECKED
