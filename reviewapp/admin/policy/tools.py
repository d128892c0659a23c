"""What a policy says of each tool, in words."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from reviewapp.admin.policy.autonomy import standing
from reviewapp.admin.policy.sentences import REST, Heading, Kind, Sentence, field_at, length, listed, noun, tools_named
from sealing.policy import GroundedAmount, Need, Policy, ToolRule

# The keys that `standing` tells of.
STANDING = {"alone", "escalation", "gate_only"}
TECHNICAL = {
    "description": ("The description that agents are shown.", Kind.NEUTRAL),
    "builtin": ("Which of the gate's own tools it is.", Kind.MIXED),
    "arguments": ("The arguments that it accepts.", Kind.GUARD),
    "payments": ("Where its answer lists payments.", Kind.MIXED),
    "changes": ("What it changes in the records, which later steps accept.", Kind.GRANT),
    "derive": ("The values that are worked out for its conditions.", Kind.MIXED),
    "derive_reported": ("Its conditions also see reads that the host only reported.", Kind.MIXED),
    "money": ("Which arguments give its amount, currency and customer.", Kind.MIXED),
    "fields": ("How the order system's answer is read.", Kind.MIXED),
    "http": ("The address that the gate calls, and how the answer is read.", Kind.MIXED),
    "mcp": ("The MCP server that the gate calls, and how the answer is read.", Kind.MIXED),
    "result": ("How its reported result is read.", Kind.MIXED),
    "claims": ("How replies that speak of it are read.", Kind.MIXED),
}
_WITHIN_PAID = (
    Heading.NEVER,
    "Never more than is left of what was paid, and never to a payee that the agent chose.",
)
_SECOND = (Heading.HOLDS, "Waits for a person if money has already gone back for the same payment or order.")
# What the gate's own tools do under every policy.
_BUILT_IN = {
    "store.refund": (_WITHIN_PAID, _SECOND),
    "store.refund_duplicate": (_WITHIN_PAID,),
    "shop.refund": (_WITHIN_PAID, _SECOND),
    "shop.credit": (_WITHIN_PAID, _SECOND),
    "shop.replace": (_SECOND,),
    "shop.cancel": ((Heading.NEVER, "Refused once the order has shipped."),),
}
_RISKS = {"irreversible": "an action that cannot be undone", "safe": "an action that can be undone", "read": "a read"}


def _said(heading: Heading, text: str, *key: str, **more: Any) -> Sentence:
    return Sentence(key, heading, text, **more)


def _risk(rule: ToolRule) -> Iterator[Sentence]:
    text = f"Counts as {_RISKS[rule.risk]}."
    yield _said(Heading.TECHNICAL, text, leeway={REST: list(_RISKS).index(rule.risk)}, shown=False)


def _bind(rule: ToolRule) -> Iterator[Sentence]:
    for argument, source in rule.bind.items():
        field = noun(source.removeprefix("subject."))
        text = f"Refused for any {noun(argument)} but the {field} that the host gave for the conversation."
        yield _said(Heading.NEVER, text, argument, value=source)


def _trusted(rule: ToolRule) -> Iterator[Sentence]:
    whole = "$" in rule.trusted
    text = "All of its answer is trusted." if whole else "Only the fields that the policy lists are trusted."
    yield _said(
        Heading.READS,
        text,
        kind=Kind.GRANT,
        value=sorted(rule.trusted),
        leeway={REST: 1} if whole else dict.fromkeys(rule.trusted, 1),
    )


def _confidential(rule: ToolRule) -> Iterator[Sentence]:
    yield _said(Heading.READS, "Its answer is confidential.")


def _external(rule: ToolRule) -> Iterator[Sentence]:
    yield _said(Heading.NEVER, "Refused once the agent has read anything confidential.")


def _after_untrusted(rule: ToolRule) -> Iterator[Sentence]:
    holds = rule.after_untrusted == "hold" and rule.risk != "read"  # nobody is asked about a read
    text = f"{'Waits for a person' if holds else 'Refused'} once the agent has seen any untrusted text."
    yield _said(Heading.HOLDS if holds else Heading.NEVER, text, leeway={REST: holds})


def _confirm(rule: ToolRule) -> Iterator[Sentence]:
    yield _said(Heading.HOLDS, "Waits until the customer has said yes to exactly this.")


def _grounded(rule: ToolRule) -> Iterator[Sentence]:
    for argument in rule.grounded:
        yield _said(Heading.HOLDS, f"Waits for a person if no trusted source gives the {noun(argument)}.", argument)


def _grounded_amount(rule: ToolRule) -> Iterator[Sentence]:
    amount: GroundedAmount = rule.grounded_amount  # type: ignore[assignment]  # only keys that are set are told
    text = f"Waits for a person unless the {noun(amount.argument)} follows, for that payee, from a trusted message or"
    text += " from payments on record"
    text += f", give or take {amount.margin_percent}%." if amount.margin_percent else "."
    text += " A sender may have back what they sent." if amount.pay_back else ""
    yield _said(Heading.HOLDS, text, leeway={"margin": amount.margin_percent, "back": amount.pay_back}, value=amount)


def _fence(rule: ToolRule) -> Iterator[Sentence]:
    text = (
        f"Waits for a person if an earlier action on the same {listed(map(noun, rule.fence))} was done or rejected,"
        " and is refused while one is still open."
    )
    yield _said(Heading.HOLDS, text, value=sorted(rule.fence))


def _read_first(rule: ToolRule) -> Iterator[Sentence]:
    text = f"Refused unless the agent has first tried to read {tools_named(rule.read_first)}."
    yield _said(Heading.EVIDENCE, text, leeway=dict.fromkeys(rule.read_first, -1))


def _needs(rule: ToolRule) -> Iterator[Sentence]:
    for label, need in rule.needs.items():
        yield from _need(label, need)


def _need(label: str, need: Need) -> Iterator[Sentence]:
    record = f"the {noun(label)} record"
    text = f"Needs {record} from {tools_named([need.tool])}"
    text += f" for the same {listed(map(noun, need.match.values()))}" if need.match else ""
    text += f", or else {'is refused (or waits, if the read failed)' if need.at_most else 'waits for a person'}."
    yield _said(Heading.EVIDENCE, text, label, "tool", value=(need.tool, need.match))
    if need.max_age:
        text = f"Waits for a person if {record} was read more than {length(need.max_age)} ago."
        yield _said(Heading.EVIDENCE, text, label, "max_age", leeway={REST: need.max_age.total_seconds()})
    for path in need.require:
        text = f"Waits for a person if {record} lacks its {field_at(path)}."
        yield _said(Heading.EVIDENCE, text, label, "require", path)
    if need.reported:
        text = f"The host's own report of {record} will do, though the gate cannot read that again before acting."
        yield _said(Heading.EVIDENCE, text, label, "reported", kind=Kind.GRANT)
    whole = "$" in need.recheck
    text = f"{'All' if whole else 'Part'} of {record} must still be the same just before acting."
    leeway = {REST: -1} if whole else dict.fromkeys(need.recheck, -1)
    if need.recheck:
        yield _said(Heading.TECHNICAL, text, label, "recheck", leeway=leeway, value=need.recheck)
    for argument, path in need.equals.items():
        text = f"Waits for a person on any mismatch between its {noun(argument)} and {record}'s {field_at(path)}."
        yield _said(Heading.HOLDS, text, label, "equals", argument, value=path)
    for argument, bound in need.at_most.items():
        text = f"Refused if the {noun(argument)}{', with earlier actions on that record,' if bound.balance else ''}"
        text += f" is more than {record}'s {field_at(bound.limit)}"
        text += ", less what it shows as already taken." if bound.used else "."
        yield _said(Heading.NEVER, text, label, "at_most", argument, value=bound)


def _order(rule: ToolRule) -> Iterator[Sentence]:
    text = "Refused if it would give back more than is left of the order."
    yield _said(Heading.NEVER, text, value=(rule.model_extra or {})["order"])


# Each is called only if its key is set.
SAID: dict[str, Callable[[ToolRule], Iterator[Sentence]]] = {
    "risk": _risk,
    "bind": _bind,
    "trusted": _trusted,
    "confidential": _confidential,
    "external": _external,
    "after_untrusted": _after_untrusted,
    "confirm": _confirm,
    "grounded": _grounded,
    "grounded_amount": _grounded_amount,
    "fence": _fence,
    "read_first": _read_first,
    "needs": _needs,
    "order": _order,
}


def sentences(policy: Policy, name: str) -> Iterator[Sentence]:
    rule = policy.tools[name]
    yield (main := standing(policy, name))
    # Whatever else is said of a tool that no agent can ever call would only distract.
    matters = main.heading not in (Heading.NEVER, Heading.GATE)
    built_in = [
        _said(heading, text, "builtin", heading.name) for heading, text in _BUILT_IN.get(rule.builtin or "", ())
    ]
    for sentence in (*_of_keys(rule), *built_in):
        yield replace(sentence, key=("tools", name, *sentence.key), about=(name,), shown=sentence.shown and matters)


def _of_keys(rule: ToolRule) -> Iterator[Sentence]:
    for key, value in rule:
        field = ToolRule.model_fields.get(key)
        if key in STANDING or (field and value == field.default):
            continue
        if key in SAID:
            yield from (replace(sentence, key=(key, *sentence.key)) for sentence in SAID[key](rule))
        else:
            text, kind = TECHNICAL.get(key, (f"Its settings for {noun(key)}.", Kind.MIXED))
            yield _said(Heading.TECHNICAL, text, key, kind=kind, value=value)
    if rule.moves_no_money:
        yield _said(Heading.TECHNICAL, "It moves no money, so no budget applies.", "no_money", kind=Kind.GRANT)
