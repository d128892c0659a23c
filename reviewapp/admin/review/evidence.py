"""A run's messages and receipts, and an action's arguments with their sources."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from cases.store.facts import Facts, as_currency
from counterfoil.canonical import Json
from reviewapp import wording
from reviewapp.admin.review.excerpts import Excerpt, weight
from reviewapp.admin.review.sheets import Sheet, anchor
from sealing import jsonpath
from sealing.actions.records import Record
from sealing.checks import access
from sealing.checks.values import RunHistory, Source
from sealing.policy import Policy

# With more receipts than this, only those that the action rests on start unfolded.
MAX_UNFOLDED = 8
# Longer arguments of a read are listed as its output is, and not put in a sentence.
MAX_ASKED_BYTES = 1500
_UNANSWERED = {"empty": "Came back empty", "errored": "Could not be read", "malformed": "Unreadable"}
Pinned = Mapping[str, Sequence[str]]
NOTHING: Pinned = {}


__all__ = ["Sheet", "arguments", "currency_of", "messages", "pinned_by", "receipts"]


def currency_of(history: RunHistory) -> str:
    return Facts(history).case.optional("currency", as_currency) or ""


def pinned_by(arguments: Sequence[dict[str, Any]]) -> dict[str, list[str]]:
    """By origin, the paths of the fields that these arguments link to."""
    pinned: dict[str, list[str]] = {}
    for origin, path in dict.fromkeys(source["field"] for each in arguments for source in each["sources"]):
        pinned.setdefault(origin, []).append(path)
    return pinned


def messages(policy: Policy, history: RunHistory, pinned: Pinned = NOTHING) -> list[dict[str, Any]]:
    return [
        {"id": anchor(f"message:{index}"), "label": _turn(index), "text": message.text}
        | {"trusted": policy.trust_task and message.from_host, "pinned": f"message:{index}" in pinned}
        for index, message in enumerate(history.messages)
        if message.text
    ]


def receipts(
    policy: Policy, history: RunHistory, record: Record | None = None, pinned: Pinned = NOTHING
) -> Iterator[dict[str, Any]]:
    """Every read, and each earlier action whose result a grounded value came from."""
    origins = {source.origin for source in record.checks.sources} if record else set()
    cited = set(record.proposal.evidence if record else ())
    relied_on = origins | cited | set(record.checks.reread if record else ())
    currency = currency_of(history)
    if "subject" in origins:
        fields = Excerpt(Sheet("subject"), history.subject, "Subject", pinned=pinned.get("subject", ()))
        yield {"id": "subject", "title": "Subject", "open": True, "pinned": True, "fields": fields}
    for receipt in history.receipts:
        is_brief = weight(Sheet(), receipt.arguments, limit=MAX_ASKED_BYTES) <= MAX_ASKED_BYTES
        yield {
            "id": receipt.id,
            "title": wording.read(receipt.tool),
            "receipt": receipt,
            "asked": ", ".join(_asked(receipt.arguments, currency)) if is_brief else "",
            "arguments": not is_brief and Excerpt(Sheet(currency=currency), receipt.arguments, "What was asked for"),
            "pinned": receipt.id in relied_on or receipt.id in pinned,
            "problem": "Only part of it was read" if receipt.partial else _UNANSWERED.get(receipt.outcome),
            "cited": receipt.id in cited,
            "open": len(history.receipts) <= MAX_UNFOLDED or receipt.id in relied_on,
            "fields": _output(policy, receipt.tool, receipt.id, receipt.output, currency, pinned),
        }
    for action in history.actions:
        if action.id in origins:
            fields = _output(policy, action.tool, action.id, action.result, currency, pinned)
            yield {
                "id": action.id,
                "title": f"The result of “{wording.plain(action.tool)}”",
                "open": True,
                "pinned": True,
                "fields": fields,
            }


def arguments(policy: Policy, history: RunHistory, record: Record) -> Iterator[dict[str, Any]]:
    """Each argument of the sealed input, and where the run saw its value."""
    titles = {receipt.id: wording.read(receipt.tool) for receipt in history.receipts}
    titles |= {action.id: wording.plain(action.tool) for action in history.actions}
    titles |= {"subject": "Subject"}
    titles |= {f"message:{index}": _turn(index) for index in range(len(history.messages))}
    doubted = {reason.about for reason in record.checks.reasons if reason.code in ("ungrounded", "not_equal")}
    sheet = Sheet(currency=record.checks.money.currency if record.checks.money else "")
    rule = policy.tools.get(record.tool)
    for name, value in record.input.items():
        is_major = record.checks.money and rule and rule.unit_of(name) == "major"
        inside = (f"{name}.", f"{name}[")
        sources = [
            source for source in record.checks.sources if source.argument == name or source.argument.startswith(inside)
        ]
        yield {
            "label": wording.field(name),
            "value": sheet.html(str(record.checks.money) if is_major else value, (name,)),
            "doubted": any(path == name or path.startswith(inside) for path in doubted),
            "sources": [
                {"anchor": anchor(source.origin, source.path), "trusted": source.trusted}
                | {"field": (source.origin, source.path)}
                | {
                    "place": " / ".join(
                        filter(None, (titles.get(source.origin, source.origin), wording.field(source.path)))
                    )
                }
                for source in sources or _derived(policy, history, record, name, value)
            ],
        }


def _derived(policy: Policy, history: RunHistory, record: Record, name: str, value: Json) -> list[Source]:
    """The source of a value that the gate filled in, such as a refund's destination: a receipt that it rechecks."""
    if not isinstance(value, str) or (name in record.proposal.input and not record.proposal.amends):
        return []
    return [
        Source(argument=name, origin=receipt.id, path=jsonpath.spell(location), trusted=True)
        for receipt in history.receipts
        if receipt.id in record.checks.reread and receipt.tool in policy.tools
        for location, leaf, trusted in access.fields(policy.tools[receipt.tool], receipt.output)
        if trusted and leaf == value
    ][:1]


def _output(policy: Policy, tool: str, origin: str, output: Json, currency: str, pinned: Pinned) -> Excerpt:
    trust = cache(lambda: access.trust(policy.tools.get(tool), output))  # only for an output that is drawn
    sheet = Sheet(origin, currency, lambda location: trust()(location))
    return Excerpt(sheet, output, wording.read(tool), pinned=pinned.get(origin, ()), lifted=tool.removeprefix("get_"))


def _asked(arguments: Json, currency: str) -> Iterator[str]:
    for place, value in jsonpath.leaves(arguments):
        name, shown = wording.field(jsonpath.spell(place)), wording.value(str(place[-1]), value, currency)
        yield f"{name[:1].lower()}{name[1:]} “{shown}”"


def _turn(index: int) -> str:
    return f"Message {index}" if index else "The task"
