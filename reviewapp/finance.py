"""What counts as paid, for Home, the Finance page and the export. The export has a row for each movement of money."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import lru_cache
from typing import Any, NamedTuple

from django.db.models import Count, Q, QuerySet, Sum

from cases.models import CaseRun
from cases.rails.holds import Step
from counterfoil.canonical import Json
from ledger import payloads
from ledger.models import Event
from ledger.snapshots import batches
from ledger.streams import timestamp
from sealing.actions import approvals, records
from sealing.actions.records import Record
from sealing.checks.binding import as_text
from sealing.models import Action, Workspace
from sealing.money import Money
from sealing.refusals import Malformed
from sealing.states import IN_DOUBT, State, Why
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor

COLUMNS = (
    "sent_at", "action", "tool", "state", "amount", "currency", "amount_minor", "payment_ref", "destination",
    "provider_ref", "case_id", "ticket", "decided_by", "approved_by", "note", "seal",
    "direction", "payee", "input", "evidence", "tender", "order",
)  # fmt: skip
# These actions have an amount, but move no money.
_NO_MOVEMENT = Q(tool__in=(Step.AUTHORIZE, Step.CANCEL, Step.RULING)) | Q(escalation=True)
MOVES_MONEY = Q(amount_minor__isnull=False) & ~_NO_MOVEMENT
# A capture takes the payer's money into our own account. Every other movement pays someone.
INCOMING = Q(tool=Step.CAPTURE)
# Where an operator's or a caller's evidence gives the provider's id for the effect.
_REFERENCE_KEYS = ("provider_ref", "id", "reference")
# Excel takes a file for UTF-8 only if it begins with a byte order mark.
ENCODING = "utf-8-sig"
# What a spreadsheet would run as a formula, or round or shorten as a number.
_NOT_TEXT = re.compile(r"\s*[-=+@\uff0b\uff0d\uff1d\uff20]|[\t\r\n]|(0\d+|\d{16,}|\d+[eE]\d+)$")


class TenderTotal(NamedTuple):
    kind: str
    money: Money


class ToolTotal(NamedTuple):
    tool: str
    actions: int
    money: Money


@dataclass(frozen=True)
class Period:
    """UTC days, both included. An effect belongs to the day on which it was first sent."""

    actor: Actor
    first: date
    last: date

    def __post_init__(self) -> None:
        if self.last < self.first:
            raise Malformed("The period ends before it begins.")

    def moved(self) -> QuerySet[Action]:
        """A pending effect counts, as it does in the provider's balance."""
        return self._sent().filter(state__in=(State.DONE, State.PENDING))

    def paid(self) -> QuerySet[Action]:
        return self.moved().exclude(INCOMING).exclude(tool__in=credit_tools(self.actor.workspace))

    def paid_totals(self) -> list[Money]:
        return _by_currency(self.paid())

    def received_totals(self) -> list[Money]:
        return _by_currency(self.moved().filter(INCOMING))

    def credit_totals(self) -> list[Money]:
        return _by_currency(self.moved().filter(tool__in=credit_tools(self.actor.workspace)))

    def tender_totals(self) -> list[TenderTotal]:
        """Where refunds on orders went. They are part of what was paid."""
        refunds = self.moved().filter(tool__in=_tools_of(self.actor.workspace, "shop.refund")).order_by("id")
        sums = Counter[tuple[str, str]]()
        for ids in batches(refunds.values_list("id", flat=True)):
            actions = list(refunds.filter(id__in=ids))
            sealed = payloads.read_many(action.seal for action in actions)
            for action in actions:
                for share in _shares(action, sealed.get(action.seal, {}).get("input", {})):
                    sums[share.get("kind", ""), action.currency] += share["amount_minor"]
        return [TenderTotal(kind, Money(amount_minor=n, currency=code)) for (kind, code), n in sorted(sums.items())]

    def in_doubt(self) -> QuerySet[Action]:
        """Left out of the export, though the rail may have paid them."""
        return self._sent().filter(state__in=IN_DOUBT)

    def totals(self) -> list[ToolTotal]:
        sums = self.moved().values_list("tool", "currency").annotate(Count("id"), Sum("amount_minor"))
        return [ToolTotal(tool, n, Money(amount_minor=total, currency=code)) for tool, code, n, total in sorted(sums)]

    def write_csv(self, output: Any) -> None:
        writer = csv.DictWriter(output, COLUMNS)
        writer.writeheader()
        moved = self.moved().select_related("run").order_by("sent_at", "id")
        for ids in batches(moved.values_list("id", flat=True)):
            writer.writerows(_rows(list(moved.filter(id__in=ids)), self.actor.workspace))

    def _sent(self) -> QuerySet[Action]:
        span = datetime.combine(self.first, time.min, UTC), datetime.combine(self.last, time.max, UTC)
        return self.actor.actions().filter(MOVES_MONEY, sent_at__range=span)


def credit_tools(workspace: Workspace) -> frozenset[str]:
    """Store credit is owed to a customer, and is not money paid."""
    return _tools_of(workspace, "shop.credit")


def _tools_of(workspace: Workspace, builtin: str) -> frozenset[str]:
    return _ever_named(workspace.id, workspace.policy_digest, builtin)


@lru_cache(maxsize=256)
def _ever_named(workspace_id: str, policy_in_force: str, builtin: str) -> frozenset[str]:
    """In any version of the policy, so that a new one does not change what was paid."""
    loads = Event.objects.filter(stream=workspace_id, kind="policy.loaded")
    versions = payloads.read_many(event.entry["payloads"]["policy"] for event in loads).values()
    tools = (tool for version in versions for tool in version["document"].get("tools", {}).items())
    return frozenset(name for name, rule in tools if rule.get("builtin") == builtin)


def _shares(action: Action, input: dict[str, Json]) -> list[dict[str, Json]]:
    """The tenders of a refund on an order. If its record was erased, only the whole amount is known."""
    return input.get("tenders") or [{"amount_minor": action.amount_minor}]


def as_cell(value: object) -> str:
    text = "" if value is None else str(value)
    return f"'{text}" if _NOT_TEXT.match(text) else text


def _by_currency(actions: QuerySet[Action]) -> list[Money]:
    sums = actions.values_list("currency").annotate(Sum("amount_minor"))
    return [Money(amount_minor=total, currency=code) for code, total in sorted(sums)]


def _rows(batch: list[Action], workspace: Workspace) -> Iterator[dict[str, object]]:
    values = payloads.read_many(digest for action in batch for digest in (action.seal, action.note, action.result))
    sealed = {action.id: records.load(values[action.seal]) for action in batch if action.seal in values}
    roots = {action.run.root_id for action in batch}
    cases = dict(CaseRun.objects.filter(run__in=roots).values_list("run", "case__case_id"))
    mandates = {id: record.checks.mandate for id, record in sealed.items() if record.checks.mandate}
    approvers = approvals.reviewer_names([*(action.id for action in batch), *mandates.values()])
    for action in batch:
        record = sealed.get(action.id)  # an erased action has no record, but its amount still counts
        input, result = record.input if record else {}, values.get(action.result)
        incoming = action.tool == Step.CAPTURE
        builtin = record and policies.by_digest(record.policy.digest).tools[record.tool].builtin
        text = {
            "tool": action.tool,
            "payment_ref": input.get("payment_ref"),
            "destination": input.get("account" if action.tool == Step.TRANSFER else "destination"),
            "provider_ref": action.provider_ref or _reference_in(result),
            "case_id": cases.get(action.run.root_id),
            "ticket": action.run.ref,
            "decided_by": action.decided_by,
            "approved_by": " ".join(approvers.get(action.id) or approvers.get(mandates.get(action.id, ""), ())),
            "note": values.get(action.note),
            "direction": "in" if incoming else "credit" if action.tool in credit_tools(workspace) else "out",
            "order": input.get("order_name") if builtin else "",
            "payee": workspace.slug if incoming else _payee(record),
            "input": _json(input),
            "evidence": _json(result) if action.why in (Why.ATTESTED, Why.REPORTED) else "",
        }
        for share in _shares(action, input if builtin == "shop.refund" else {}):
            money = Money(amount_minor=share["amount_minor"], currency=action.currency)
            to = {name: share[name] for name in ("payment_ref", "destination") if name in share}
            yield {name: as_cell(value) for name, value in (text | to | {"tender": share.get("kind")}).items()} | {
                "sent_at": action.sent_at and timestamp(action.sent_at),
                "action": action.id,
                "state": action.state,
                "amount": f"{money.major:f}",
                "currency": money.currency,
                "amount_minor": money.amount_minor,
                "seal": action.seal,
            }


def _payee(record: Record | None) -> str:
    """The customer or payee where the record names one; otherwise the arguments that say where the money went."""
    if record is None:
        return "(erased)"
    rule = policies.by_digest(record.policy.digest).tools[record.tool]
    if record.checks.customer:
        return record.checks.customer
    if rule.builtin:
        return record.input.get("payee") or record.input.get("destination", "")
    amount = (rule.money.amount, rule.money.currency) if rule.money else ()
    others = {name: value for name, value in record.input.items() if name not in amount}
    checked = {*rule.grounded, *rule.bind, *(name for need in rule.needs.values() for name in need.equals)}
    named = {name: value for name, value in others.items() if name in checked}
    if len(named) == 1:
        return as_text(*named.values())
    # A tool that takes only an amount always pays the same party.
    return "; ".join(f"{name}: {as_text(value)}" for name, value in (named or others).items()) or record.tool


def _reference_in(result: Json) -> Json:
    found = (result.get(key) for key in _REFERENCE_KEYS) if isinstance(result, dict) else ()
    return next((value for value in found if value and type(value) in (str, int)), "")


def _json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False) if value else ""
