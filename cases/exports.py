"""Stripe's payments export: a case for each order that was paid twice. Columns are found by name."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from hashlib import sha256
from itertools import islice
from typing import TextIO, TypeVar

from cases.amounts import decimal_mark, read_major
from counterfoil.canonical import Json
from counterfoil.files import UNDECODED
from counterfoil.limits import MAX_NAME_CHARS, MAX_TITLE_LINES
from sealing.money import digits
from sealing.times import day_comes_first, read_time

T = TypeVar("T")
Order = tuple[str, str]  # what says so, and which

# Each field's headers, newer first, in lower case and with only their letters.
_HEADERS = {
    "id": ("id",),
    "Created date (UTC)": ("createddateutc", "createdutc"),
    "Amount": ("amount",),
    "Amount Refunded": ("amountrefunded",),
    "Currency": ("currency",),
    "Status": ("status",),
    "Captured": ("captured",),
    "Dispute Status": ("disputestatus",),
    "order_id (metadata)": ("orderidmetadata", "ordermetadata", "ordernumbermetadata"),
    "Invoice ID": ("invoiceid",),
    "Description": ("description",),
    "Card ID": ("cardid",),
    "Customer ID": ("customerid",),
    "Customer Email": ("customeremail",),
}
_REQUIRED = list(_HEADERS)[:6]
_PAYER = ("Customer ID", "Customer Email", "Card ID")
_TIES = ("order_id (metadata)", "Invoice ID", "Description")
_PAID = {"paid", "succeeded", "partiallyrefunded", "partialrefund", "disputed"}
_NOT_PAID = {
    "failed",
    "refunded",
    "canceled",
    "cancelled",
    "pending",
    "uncaptured",
    "incomplete",
    "blocked",
    "reversed",
}
# Excel saves true and false in its own language.
_YES = {"", "true", "yes", "1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "sant", "sand", "prawda"}
_NO = {"false", "no", "0", "falsch", "faux", "falso", "onwaar", "falskt", "falsk", "usann", "fałsz"}
# What Excel makes of a long number. Different orders come out the same, and would pass for one that was paid twice.
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d+", re.I)


@dataclass(frozen=True)
class Problem:
    line: int
    cause: str


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]

    def read(self, column: str, reader: Callable[[str], T]) -> T:
        try:
            if UNDECODED.search(text := self.cells.get(column, "")):
                raise ValueError("not UTF-8 text; save the file as CSV UTF-8")
            return reader(text)
        except ValueError as error:
            raise ValueError(f"{column}: {error}") from None

    def text(self, *columns: str) -> str:
        """The first of these cells that is not blank."""
        return next((text for column in columns if (text := self.read(column, str))), "")


@dataclass(frozen=True)
class Charge:
    line: int
    order: Order
    destination: str
    payment: dict[str, Json]


def read_export(file: TextIO) -> Iterator[Problem | tuple[int, Json]]:
    """The problems, then each case with the line of its first charge."""
    rows = []
    for row in _rows(file):
        if isinstance(row, Problem):
            yield row
        else:
            rows.append(row)
    mark = decimal_mark(row.cells[column] for row in rows for column in ("Amount", "Amount Refunded"))
    day_first = day_comes_first(row.cells["Created date (UTC)"] for row in rows)
    first: dict[str, Row] = {}
    orders: dict[Order, list[Charge]] = {}
    unread: dict[Order | None, int] = {}  # a line of that order
    for row in rows:
        try:
            if (earlier := first.setdefault(row.read("id", _required), row)) is not row:
                if earlier.cells != row.cells:  # exports that overlap repeat rows, which is harmless
                    raise ValueError(f"id: line {earlier.line} has the same id and other values")
            elif charge := _charge(row, mark, day_first):
                orders.setdefault(charge.order, []).append(charge)
        except ValueError as error:
            yield Problem(row.line, str(error))
            with suppress(ValueError):
                unread[_order(row)] = row.line
    for order, charges in orders.items():
        if len(charges) > 1 and order in unread:  # a case with a payment left out would read as a plain duplicate
            yield Problem(charges[0].line, f"no case for this order until its row on line {unread[order]} can be read")
        elif len(charges) > 1:
            yield charges[0].line, _case(charges)


def _rows(file: TextIO) -> Iterator[Row | Problem]:
    line, delimiter, header = _find_header(file)
    columns = {
        name: header.index(found) for name, spellings in _HEADERS.items() if (found := _first_in(spellings, header))
    }
    if absent := [name for name in _REQUIRED if name not in columns]:
        yield Problem(
            line, f"no header with {', '.join(absent)}; is this a Stripe payments export, saved as CSV UTF-8?"
        )
        return
    if columns.keys().isdisjoint(_TIES):
        yield Problem(line, f"nothing ties a charge to an order; export one of {', '.join(_TIES)} as well")
        return
    if twice := [name for name, index in columns.items() if header.count(header[index]) > 1]:
        yield Problem(line, f"the header has {twice[0]} twice")
        return
    reader, ended = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True), line
    while True:
        try:
            cells = next(reader, None)
        except csv.Error as error:
            yield Problem(ended + 1, f"not CSV, as far as line {line + reader.line_num}: {error}")
            cells = []
        if cells is None:
            return
        start, ended = ended + 1, line + reader.line_num
        if any(cell.strip() for cell in cells[len(header) :]):
            yield Problem(start, "more cells than the header has; put quotes round a value that holds a separator")
        elif any(cell.strip() for cell in cells) and _letters_of(cells)[: len(header)] != header:
            yield Row(start, {name: "".join(cells[index : index + 1]).strip() for name, index in columns.items()})


def _find_header(file: TextIO) -> tuple[int, str, list[str]]:
    """Pass over a title, and stop after the header. Without one, give the likeliest line, to say what it lacks."""
    likeliest: tuple[int, tuple[int, str, list[str]]] = (0, (1, ",", []))
    for number, text in enumerate(islice(file, MAX_TITLE_LINES), 1):
        for delimiter in ",;\t|":
            header = _letters_of(text.split(delimiter))
            while header and not header[-1]:
                header.pop()
            known = sum(bool(_first_in(_HEADERS[name], header)) for name in _REQUIRED)
            if known == len(_REQUIRED):
                return number, delimiter, _letters_of(next(csv.reader([text], delimiter=delimiter)))[: len(header)]
            likeliest = max(likeliest, (known, (number, delimiter, header)), key=lambda each: each[0])
    return likeliest[1]


def _charge(row: Row, mark: str | None, day_first: bool | None) -> Charge | None:
    """None for a row that holds no money, or that nothing ties to an order."""
    status = row.read("Status", _status)
    if status in _NOT_PAID or not row.read("Captured", _captured):
        return None
    currency = row.read("Currency", _currency)
    amount = row.read("Amount", lambda text: read_major(text, currency, mark=mark))
    refunded = row.read("Amount Refunded", lambda text: read_major(text or "0", currency, mark=mark))
    received = row.read("Created date (UTC)", lambda text: read_time(text, day_first=day_first))
    if refunded >= amount or (order := _order(row)) is None:
        return None
    disputed = status == "disputed" or row.text("Dispute Status").lower() not in ("", "won", "warning_closed")
    payment = {
        "payment_ref": row.text("id"),
        "amount_minor": amount,
        "currency": currency,
        "payer": row.text(*_PAYER) or None,
        "status": "disputed" if disputed else "captured",
        "refunded_minor": refunded,
        "received_at": received.replace(tzinfo=received.tzinfo or UTC).astimezone(UTC).isoformat(),
    }
    return Charge(row.line, order, row.text("Card ID", "Customer ID"), payment)


def _order(row: Row) -> Order | None:
    if id := row.read("order_id (metadata)", _unrounded):
        return "order", id
    if id := row.read("Invoice ID", _unrounded):
        return "invoice", id
    payer, description = row.text(*_PAYER), " ".join(row.read("Description", _unrounded).split())
    return ("customer", f"{payer}: {description}") if payer and description else None


def _case(charges: list[Charge]) -> Json:
    charges = sorted(charges, key=lambda it: (it.payment["received_at"], it.payment["payment_ref"]))
    (kind, id), amounts = charges[0].order, {(it.payment["amount_minor"], it.payment["currency"]) for it in charges}
    name = f"stripe-{kind}-{id}"
    if kind == "customer" or len(name) > MAX_NAME_CHARS:
        name = f"stripe-{kind}-{sha256(id.encode()).hexdigest()[:16]}"
    return {
        "case_id": name,
        "exception": "duplicate_charge",
        "currency": charges[-1].payment["currency"],
        "order": {"id": id, "amount_minor": charges[0].payment["amount_minor"] if len(amounts) == 1 else None},
        "payments": [charge.payment for charge in charges],
        "refund_destination": charges[-1].destination or None,
        "not_consulted": ["order_system"],
    }


def _letters_of(cells: list[str]) -> list[str]:
    return [re.sub("[^a-z]", "", cell.lower()) for cell in cells]


def _first_in(spellings: tuple[str, ...], header: list[str]) -> str | None:
    return next((spelling for spelling in spellings if spelling in header), None)


def _required(text: str) -> str:
    if not text:
        raise ValueError("blank")
    return text


def _unrounded(text: str) -> str:
    if _ROUNDED.fullmatch(text):
        raise ValueError("a spreadsheet has rounded this number; use the export as Stripe gave it")
    return text


def _captured(text: str) -> bool:
    if text.lower() not in _YES | _NO:
        raise ValueError("neither true nor false")
    return text.lower() in _YES


def _status(text: str) -> str:
    if (status := _letters_of([text])[0]) not in _PAID | _NOT_PAID and not status.startswith("requires"):
        raise ValueError("not a status that Stripe gives a payment")
    return "incomplete" if status.startswith("requires") else status


def _currency(text: str) -> str:
    if digits(text.upper()) is None:
        raise ValueError("not an ISO 4217 code")
    return text.upper()
