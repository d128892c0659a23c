"""The keys of `[limits]` and of the apps' own sections, in words."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta
from math import inf
from typing import Any, NamedTuple

from pydantic import BaseModel

from reviewapp.admin.policy.sentences import (
    REST,
    Heading,
    Kind,
    Sentence,
    amounts,
    in_any_currency,
    length,
    listed,
    noun,
    tools_named,
)
from sealing.policy import Policy

Key = tuple[str, str]
# The sections whose defaults are in force even if the policy leaves them out, with the builtins that they govern.
_BY_DEFAULT = {
    "store": ("store.", "shop."),
    "escrow": ("escrow.",),
    "replies": (),
    "model": (),
    "children": (),
    "groups": (),
}


class Number(NamedTuple):
    """An amount, a count or a length of time, which an operator can change on the desk."""

    heading: Heading
    label: str  # on the form
    text: str
    more: int  # 1 if a larger value allows more, -1 if it allows less, and 0 if neither


NUMBERS: dict[Key, Number] = {
    ("store", "refund_window"): Number(
        Heading.HOLDS,
        "Refund window",
        "A refund, credit or replacement waits for a person if its payment or order is more than {} old.",
        1,
    ),
    ("store", "tolerance_minor"): Number(
        Heading.STORE,
        "Tolerance of a payment that is over or under",
        "The rules accept an order whose payment is over or under by at most {}.",
        1,
    ),
    ("store", "duplicate_within"): Number(
        Heading.STORE,
        "Time between duplicate payments",
        "Two equal payments count as a duplicate only if they are at most {} apart.",
        1,
    ),
    ("store", "late_by"): Number(
        Heading.STORE,
        "Lateness of a payment",
        "The rules release an order that was paid in full at most {} after it expired.",
        1,
    ),
    ("limits", "wait"): Number(
        Heading.TIMES, "Time to decide", "An action expires if nobody has decided it after {}.", 0
    ),
    ("limits", "permit"): Number(
        Heading.TIMES,
        "Time to carry out",
        "Once an action may go ahead, it expires if the gate has not carried it out within {}.",
        1,
    ),
    ("limits", "handed_permit"): Number(
        Heading.TIMES,
        "Time for the agent to carry out",
        "A permit that is handed to the agent's own program lasts {}.",
        1,
    ),
    ("limits", "remember_rejections"): Number(
        Heading.NEVER,
        "Time for which a rejection stands",
        "What a person rejected is refused for {} if it comes again with the same facts.",
        -1,
    ),
    ("notify", "remind_before"): Number(
        Heading.TIMES, "Reminder before expiry", "A reminder is due {} before a waiting action expires.", 0
    ),
    ("replies", "drafts"): Number(
        Heading.REPLIES,
        "Drafts of a reply",
        "The most drafts of one reply that the built-in agent may write is {}.",
        0,
    ),
    ("helpdesk", "statement_after"): Number(
        Heading.REPLIES,
        "Time for the agent to tell of an outcome",
        "The agent has {} to tell of an outcome on the ticket, before the gate does.",
        0,
    ),
    ("helpdesk", "give_up_after"): Number(
        Heading.REPLIES,
        "Time for a post to reach the helpdesk",
        "A person is told if a post has not reached the helpdesk after {}.",
        0,
    ),
}


def _either(heading: Heading, yes: str, no: str, more: int = 0) -> Callable[[Any], Sentence]:
    return lambda on: Sentence((), heading, yes if on else no, Kind.NEUTRAL, leeway={REST: more * bool(on)})


def _neutral(heading: Heading, words: Callable[[Any], str]) -> Callable[[Any], Sentence]:
    return lambda value: Sentence((), heading, words(value), Kind.NEUTRAL)


def _rail(name: str) -> Sentence:
    provider = "the sandbox, which moves no real money" if name == "sandbox" else name.title()
    return Sentence((), Heading.STORE, f"The store's payment provider is {provider}.", Kind.MIXED)


def _groundedness(share: float) -> Sentence:
    text = "A reply passes only if none of its claims fails the check."
    if share < 1:
        text = f"A reply passes if {share * 100:g}% of its claims hold, and none fails about money or an action."
    return Sentence((), Heading.REPLIES, text, leeway={REST: -share})


def _top_above(above: dict[str, int]) -> Sentence:
    text = f"The strongest model also judges an escrow above {amounts(above)}, or in another currency."
    text = text if above else "No size of escrow calls for the strongest model."
    return Sentence((), Heading.GATE, text, leeway=above or {REST: inf}, shown=bool(above))


def _verifiers(names: list[str]) -> Sentence:
    text = f"A child run's result must pass these checks: {listed(map(noun, names)) or 'none but its own terms'}."
    return Sentence((), Heading.EVIDENCE, text, leeway=dict.fromkeys(names, -1), shown=bool(names))


def _groups(role: str) -> Callable[[list[str]], Sentence]:
    def said(names: list[str]) -> Sentence:
        groups = listed((f"“{name}”" for name in names), "or")
        text = f"Whoever signs in as a member of {groups} is {role}." if names else f"No group makes anyone {role}."
        return Sentence((), Heading.WHO, text, Kind.GRANT, leeway=dict.fromkeys(names, 1), shown=bool(names))

    return said


def _also_reads(names: list[str]) -> Sentence:
    text = f"Beyond its own reads, the built-in agent is offered {tools_named(names) or 'none'}."
    return Sentence((), Heading.READS, text, leeway=dict.fromkeys(names, 1), shown=bool(names))


# These are changed in the files alone. Erasure cannot be undone, so a slip on a form must not bring it forward.
SAID: dict[Key, Callable[[Any], Sentence]] = {
    ("store", "rail"): _rail,
    ("retention", "erase_after"): _neutral(
        Heading.TIMES, lambda after: f"A finished case's personal data is erased {length(after)} after its last event."
    ),
    ("groups", "reviewer"): _groups("a reviewer"),
    ("groups", "auditor"): _groups("an auditor"),
    ("groups", "operator"): _groups("an operator"),
    ("escrow", "top_above"): _top_above,
    ("children", "require"): _verifiers,
    ("model", "also_reads"): _also_reads,
    ("model", "drafts_replies"): _either(
        Heading.REPLIES, "The built-in agent drafts replies.", "The built-in agent drafts no replies.", 1
    ),
    ("replies", "min_groundedness"): _groundedness,
    ("replies", "check_rationales"): _either(
        Heading.EVIDENCE,
        "The agent's reasons for a proposal are checked against what it read.",
        "The agent's reasons for a proposal are not checked.",
        -1,
    ),
    ("shopify", "notify"): _either(
        Heading.REPLIES,
        "Shopify e-mails the customer about a refund or cancellation.",
        "Shopify sends the customer no e-mail about a refund or cancellation.",
    ),
    ("shopify", "restock"): _either(
        Heading.STORE, "A cancellation puts the items back in stock.", "A cancellation puts nothing back in stock."
    ),
}
# By section: what its other keys are about, and those keys. None stands for keys that the policy itself names.
TECHNICAL: dict[str, tuple[str, str | None]] = {
    "limits": (
        "Bounds on sizes and retries",
        "input_bytes output_bytes open_plans receipts_per_run actions_per_run report sender retry sends",
    ),
    "store": ("Comparing with the provider's books", "reconcile_every"),
    "stripe": (
        "The connection to Stripe",
        "secret_key webhook_secret api_base timeout order_metadata reverse_transfer refund_application_fee",
    ),
    "shopify": ("The connection to Shopify", "shop client_id client_secret access_token webhook_secret timeout"),
    "helpdesk": (
        "The connection to the helpdesk",
        "url host case_prefix ticket_url format max_bytes close_after headers secret_headers oauth timeout webhook me"
        " ticket requester comments history note reply",
    ),
    "escrow": ("Escrow's models and deadlines", "models model_timeout private_networks hold_life margin"),
    "notify": ("Where notifications go", "channels webhooks retry_for"),
    "children": ("Judging child runs", "verifiers say_so max_age artifacts_per_run verdicts_per_child"),
    "model": ("Bounds on the built-in agent's model", "turns tokens tokens_per_answer timeout one_tool_a_step"),
    "replies": ("Reading replies", "per_run fixed extractor judge languages"),
    "statement": ("The gate's own words for the customer", "languages tools"),
    "replay": ("Replaying logs", "now tools"),
    "mcp_servers": ("MCP servers", None),
}


def in_force(policy: Policy) -> dict[str, BaseModel]:
    """Each section that has a say under this policy, by its key."""
    builtins = [rule.builtin or "" for rule in policy.tools.values()]
    found: dict[str, BaseModel] = {"limits": policy.limits}
    for key, kind in Policy.kinds.items():
        governs = _BY_DEFAULT.get(key)
        if section := policy.section(kind):
            found[key] = section
        elif governs is not None and (not governs or any(name.startswith(governs) for name in builtins)):
            found[key] = kind()
    return found


def sentences(policy: Policy) -> Iterator[Sentence]:
    for section, table in in_force(policy).items():
        for name, value in table:
            if (key := (section, name)) in NUMBERS:
                yield _number(key, value)
            elif key in SAID:
                yield replace(SAID[key](value), key=key)
            else:
                yield _technical(key, value, shown=name in table.model_fields_set)


def _number(key: Key, value: int | timedelta) -> Sentence:
    number = NUMBERS[key]
    if isinstance(value, timedelta):
        words, size = length(value), value.total_seconds()
    else:
        words, size = in_any_currency(value) if key[1].endswith("_minor") else f"{value:,}", value
    return Sentence(key, number.heading, number.text.format(words), Kind.NEUTRAL, leeway={REST: number.more * size})


def _technical(key: Key, value: Any, *, shown: bool) -> Sentence:
    """Only a plain number is given. Any text might be an address or a credential."""
    section, name = key
    text = f"{TECHNICAL.get(section, (noun(section).capitalize(),))[0]}: {noun(name)}"
    if isinstance(value, bool):
        text += " (yes)" if value else " (no)"
    elif isinstance(value, timedelta | int):
        text += f" ({length(value)})" if isinstance(value, timedelta) else f" ({value:,})"
    return Sentence(key, Heading.TECHNICAL, f"{text}.", Kind.MIXED, value=value, shown=shown)
