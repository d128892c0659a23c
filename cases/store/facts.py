"""A case's facts, as a run's receipts show them. A fact that is asked for and cannot be read becomes a gap."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar, get_args

from cases.models.payments import PaymentStatus
from counterfoil.canonical import Json
from counterfoil.limits import MAX_NUMBER
from sealing.checks.values import Binding, Gap, RunHistory
from sealing.money import digits
from sealing.times import read_time

T = TypeVar("T")
_SHIPPED = (
    *("shipped", "partly_shipped", "partially_shipped", "fulfilled", "partially_fulfilled", "dispatched"),
    *("in_transit", "out_for_delivery", "delivered", "completed"),
)


def as_text(value: Json) -> str:
    if type(value) not in (str, int):
        raise ValueError
    return str(value).strip()


def as_word(value: Json) -> str:
    return as_text(value).lower().replace(" ", "_").replace("-", "_")


def as_minor(value: Json) -> int:
    text = as_text(value)
    if not (text.isascii() and text.isdecimal()) or int(text) > MAX_NUMBER:
        raise ValueError
    return int(text)


def as_price(value: Json) -> int:
    if not (amount := as_minor(value)):
        raise ValueError
    return amount


def as_time(value: Json) -> datetime:
    return read_time(as_text(value))


def as_currency(value: Json) -> str:
    if digits(code := as_text(value).upper()) is None:
        raise ValueError
    return code


def as_status(value: Json) -> str:
    if (status := as_word(value)) not in get_args(PaymentStatus):
        raise ValueError
    return status


def field_of(raw: Json, name: str, read: Callable[[Json], T]) -> T | None:
    """None if the field is missing, blank or unreadable."""
    value = _object(raw).get(name)
    try:
        return None if _is_blank(value) else read(value)
    except ValueError:
        return None


def payments_in(facts: dict[str, Json]) -> list[Json]:
    return facts["payments"] if isinstance(facts.get("payments"), list) else []


def orders_in(facts: dict[str, Json]) -> list[dict[str, Json]]:
    return [raw for raw in facts["orders"] if isinstance(raw, dict)] if isinstance(facts.get("orders"), list) else []


def has_shipped(status: Json) -> bool:
    return status in _SHIPPED


def is_link_or_time(value: Json) -> bool:
    """In evidence, these can change at every read without anything having happened."""
    is_link = isinstance(value, str) and value.startswith(("http://", "https://")) and len(value.split()) == 1
    return is_link or field_of({"value": value}, "value", as_time) is not None


def keep_fractions(value: Json, name: str = "") -> Json:
    """Canonical JSON spells 189.00 as 189, which would pass for minor units. As text, it becomes a gap."""
    if isinstance(value, dict):
        return {key: keep_fractions(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [keep_fractions(item) for item in value]
    return repr(value) if isinstance(value, float) and name.endswith("_minor") else value


@dataclass(frozen=True)
class FactGroup:
    path: str
    raw: dict[str, Json]
    gaps: list[Gap]

    def require(self, name: str, read: Callable[[Json], T]) -> T | None:
        value = self.optional(name, read)
        if value is None:
            self.add_gap(name, "absent" if self.is_blank(name) else "malformed")
        return value

    def optional(self, name: str, read: Callable[[Json], T]) -> T | None:
        return field_of(self.raw, name, read)

    @property
    def ref(self) -> str | None:
        return self.optional("payment_ref", as_text)

    @property
    def details(self) -> dict[str, Json]:
        return _object(self.raw.get("rail_details"))

    def is_blank(self, name: str) -> bool:
        return _is_blank(self.raw.get(name))

    def add_gap(self, name: str, why: Json) -> None:
        self.gaps.append(Gap(name=self.path + name, why=why))


def payer_of(payment: FactGroup) -> str | None:
    """A guest with no payer is known by the holder of the payment method."""
    return payment.optional("payer", as_text) or field_of(payment.details, "holder", as_text)


class Facts:
    """Make a new one for each question, since it gathers the gaps of whatever it is asked."""

    def __init__(self, history: RunHistory) -> None:
        self._receipts = {receipt.tool: receipt for receipt in history.receipts if not receipt.reported}
        self.gaps: list[Gap] = []
        self.case = FactGroup("", self._output("get_order") | self._output("get_payments"), self.gaps)

    def add_to(self, binding: Binding, *more_reads: str) -> Binding:
        """Add the gaps, the facts that the recheck must find unchanged, and the reads that it must repeat."""
        gaps = list(self.gaps)
        if isinstance(unasked := self.case.raw.get("not_consulted"), list):
            gaps += [Gap(name=str(source), why="never_asked") for source in unasked]
        receipts = [self._receipts.get(tool) for tool in ("get_order", "get_payments", *more_reads)]
        reread = tuple(receipt.id for receipt in receipts if receipt and receipt.answered)
        facts = binding.facts | self.comparable()
        return binding.model_copy(update={"gaps": tuple(gaps), "facts": facts, "reread": reread})

    def order(self) -> FactGroup | None:
        raw = self._section("order", dict)
        return None if raw is None else FactGroup("order.", raw, self.gaps)

    def captured(self) -> list[FactGroup] | None:
        """The captured payments, or None if the list or any status is unreadable."""
        if (payments := self._section("payments", list)) is None:
            return None
        groups = [FactGroup(f"payments[{index}].", _object(raw), self.gaps) for index, raw in enumerate(payments)]
        statuses = [group.require("status", as_status) for group in groups]
        if None in statuses:
            return None
        return [group for group, status in zip(groups, statuses, strict=True) if status == "captured"]

    def payer(self) -> str | None:
        payers = {payer_of(FactGroup("", _object(raw), [])) for raw in payments_in(self.case.raw)} - {None}
        return payers.pop() if len(payers) == 1 else None

    def comparable(self) -> dict[str, Json]:
        """The order and payments, normalised so that a new spelling or sequence is not taken for a change."""
        by_ref: dict[str, Json] = {}
        for payment in map(_normalised, payments_in(self.case.raw)):
            if payment.get("status") != "failed":
                payment.pop("rail_details", None)
                payment.pop("credited_minor", None)  # the recheck refuses if it leaves too little
                ref = str(payment.get("payment_ref"))
                while ref in by_ref:
                    ref += "'"
                by_ref[ref] = payment
        return {"order": _normalised(self.case.raw.get("order")), "payments": by_ref}

    def evidence(self) -> Json:
        return self._output("get_evidence").get("evidence")

    def _output(self, tool: str) -> dict[str, Json]:
        receipt = self._receipts.get(tool)
        return _object(receipt.output) if receipt and receipt.answered else {}

    def _section(self, name: str, kind: type) -> Json:
        receipt, value = self._receipts.get(f"get_{name}"), self.case.raw.get(name)
        if receipt is None or not receipt.answered:
            self.case.add_gap(name, receipt.outcome if receipt else "never_asked")
        elif not value or not isinstance(value, kind):
            self.case.add_gap(name, "malformed" if value else "absent")
        else:
            return value
        return None


def _object(value: Json) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def _is_blank(value: Json) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _normalised(raw: Json) -> dict[str, Json]:
    fields = dict(_object(raw))
    for name in fields:
        read = as_minor if name.endswith("_minor") else as_word if name == "status" else None
        if read and (clean := field_of(raw, name, read)) is not None:
            fields[name] = clean
    return fields
