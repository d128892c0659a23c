"""The names of tools, fields and deciders."""

import re
from collections.abc import Iterable

from cases.store.supplied import WHICH_PAYMENT
from sealing.checks.judge import GAP_WORDS
from sealing.checks.values import Gap
from sealing.models import Action
from sealing.money import Money

_HEADLINES = {"escalate": "Manual review", "helpdesk_post": "Post on a ticket", "helpdesk_unposted": "Not posted"}
_TENDERS = {"card": "Card", "gift_card": "Gift card", "store_credit": "Store credit balance"}
_VERIFIED = {"failed": "did not pass", "error": "could not be checked", "timeout": "did not answer in time"}
_DECIDERS = {
    "agent": "the agent",
    "gate": "the gate",
    "person": "a reviewer",
    "reconcile": "nobody: reconciliation found it at the provider",
    "scripted": "a scripted agent",
    "recorded": "a model's recorded run",
}


def plain(code: str) -> str:
    """`refund_charge` and `refundCharge` as Refund charge. An abbreviation keeps its capitals."""
    if re.fullmatch(r"[a-z][A-Za-z0-9_]*", code):
        code = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", code)
        code = re.sub(r"(?<= )[A-Z](?=[a-z])", lambda initial: initial[0].lower(), code)
    text = code.replace("_", " ")
    return text[:1].upper() + text[1:]


def headline(action: Action) -> str:
    return tool(action.tool)


def tool(name: str) -> str:
    return _HEADLINES.get(name) or plain(name.replace(".", "_")) or "A tool that the policy lacks"


def with_amount(action: Action) -> str:
    return headline(action) + (f", {action.money}" if action.money else "")


def amounts(totals: Iterable[Money]) -> str:
    return " and ".join(map(str, totals))


def tender(kind: str) -> str:
    return _TENDERS.get(kind, "Other payment")


def verified(outcome: str) -> str:
    """How a verifier of a child run's result came out."""
    return _VERIFIED.get(outcome, outcome)


def field(path: str) -> str:
    """`payments[1].received_at` as Payment 2 (received at). Anything that is not such a path stays as it is."""
    if path.startswith("checks ("):  # a recheck's name for an objection
        return "The checks"
    path = path.removeprefix("$").removeprefix(".") if path.startswith(("$.", "$[")) or path == "$" else path
    if not re.fullmatch(r"[a-z\[][\w.\[\]*#:-]*", path, re.ASCII):
        return path
    counted = re.sub(r"s?\[(\d{1,9})\]", lambda index: f" {int(index[1]) + 1}", path.replace("[*]", ""))
    head, *rest = (part.removesuffix("_minor") for part in counted.split("."))
    # A part with a digit in its name is an id, which a person may have to look for.
    rest = [part if re.search(r"\S\d", part) else part.replace("_", " ") for part in rest]
    head = re.sub(r"_(\d+)d$", r" in \1 days", head)
    head = plain(f"item{head}" if head.startswith(" ") else head)
    return f"{head} ({', '.join(rest)})" if rest else head


def gap(gap: Gap) -> str:
    if (gap.name, gap.why) == (WHICH_PAYMENT, "absent"):  # each payment may well have its reference
        return "The records do not say which payment to refund"
    return f"{field(gap.name)} {GAP_WORDS[gap.why]}"


def read(tool: str) -> str:
    return plain(tool.removeprefix("get_"))


def decider(by: str) -> str:
    return _DECIDERS.get(by) or by.replace(":", " ")
