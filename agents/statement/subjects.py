"""Naming one action for a customer, as in "your refund of $20.00 for order #1001 (2 x Mug)"."""

import re
from functools import lru_cache
from typing import NamedTuple

import regex

from agents.statement.languages import shipped, widenings, written
from agents.statement.wording import LATER_SLOTS, SLOT, SLOTS, Wording, is_itemised, tool_wording
from counterfoil.canonical import Json
from sealing.checks.values import Input
from sealing.money import Money
from sealing.policy import MoneyArguments, Policy

# At least half stays hidden. Only digits are shown, since four letters can spell PAID.
_MASKABLE = re.compile(r"[\w#*•]{4,60}([0-9]{4})", re.ASCII)
_PLAIN_REFERENCE = re.compile(r"#?[\w-]{0,20}[0-9][\w-]{0,20}", re.ASCII)
_UNSEEN = regex.compile(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]")
_QUOTES = regex.compile(r"[\p{Quotation_Mark}--['\u2019]]", regex.V1)
_AROUND_TOOL = regex.compile(rf"({_QUOTES.pattern}\s?)\{{tool\}}(\s?{_QUOTES.pattern})", regex.V1)
TITLE_CHARS = 120  # enough to tell two variants apart


class Share(NamedTuple):
    kind: str
    money: Money
    last_digits: str


class Subject(NamedTuple):
    """All that an action's name depends on, in any language."""

    tool: str = ""  # empty if it has left the policy
    like: str | None = None
    money: Money | None = None
    to: str = ""
    about: str = ""
    # The rest is only for an input that the gate derived from an order.
    order: str = ""
    items: tuple[str, ...] = ()
    shipping: Money | None = None  # zero if it could have gone back, and does not
    shares: tuple[Share, ...] = ()


def subject_of(policy: Policy, name: str, input: Input, *, refused: bool = False) -> Subject:
    if (rule := policy.tools.get(name)) is None:
        return Subject()
    tool = tool_wording(policy, name)
    subject = Subject(name, tool.like, about=last_digits(input.get(tool.about or "")))
    if refused:  # no check has accepted its amount or its destination
        return subject
    # A builtin that moves money derives its own input, under the default names.
    arguments = rule.money or (MoneyArguments() if rule.builtin and rule.risk == "irreversible" else None)
    subject = subject._replace(
        money=arguments.money_in(input) if arguments else None, to=last_digits(input.get(tool.to or ""))
    )
    return _itemised(subject, input) if is_itemised(policy, name, input) else subject


def _itemised(subject: Subject, input: Input) -> Subject:
    def money(minor: int) -> Money:
        return Money(amount_minor=minor, currency=input["currency"])

    order = str(input["order_name"] or input["order_id"])
    subject = subject._replace(
        order=order if _PLAIN_REFERENCE.fullmatch(order) else quoted(order, TITLE_CHARS),
        items=tuple(
            f"{line['quantity']} \u00d7 {quoted(line.get('title') or line['id'], TITLE_CHARS)}"
            for line in input.get("lines", ())
        ),
    )
    if (
        subject.like == "replacement" or "currency" not in input
    ):  # what the goods are worth is not money to the customer
        return subject._replace(money=None)
    shares = (
        Share(each.get("kind", "other"), money(each["amount_minor"]), last_digits(each.get("destination")))
        for each in (input.get("tenders", ()) if subject.like == "refund" else ())
    )
    return subject._replace(
        money=money(input["amount_minor"]), shipping=money(input.get("shipping_minor", 0)), shares=tuple(shares)
    )


def last_digits(value: Json) -> str:
    found = type(value) in (str, int) and _MASKABLE.fullmatch(str(value).replace(" ", "").replace("-", ""))
    return found[1] if found else ""


def quoted(text: str, most: int | None = None) -> str:
    """Somebody else's text, on one line and unable to close its own quotation marks."""
    text = " ".join(_QUOTES.sub("'", _UNSEEN.sub(" ", text)).split())
    return f"“{text if most is None or len(text) <= most else text[: most - 1] + '…'}”"


def requoted(text: str, wording: Wording, tag: str) -> str:
    """What `quoted` wrote, in the marks that the language's own phrases use. Babel has no data on these."""
    marks = _AROUND_TOOL.search(_phrases(wording, tag)["unnamed"])
    return text.translate({ord("“"): marks[1], ord("”"): marks[2]}) if marks else text


def named(wording: Wording, subject: Subject, tag: str, *, in_full: bool = False) -> str:
    """A noun phrase. `in_full` also says what is left out."""
    what = _name(wording, subject, tag)
    if what is None:
        tool = re.sub(r"[_.-]+", " ", subject.tool)
        what = fill(wording, tag, "unnamed", tool=tool) if tool else fill(wording, tag, "other")
    if subject.money:
        what = fill(wording, tag, "amount", what=what, amount=written(subject.money, tag))
    for key, last in (("to", subject.to), ("about", subject.about)):
        what = fill(wording, tag, key, what=what, digits=last) if last else what
    if subject.order:
        what = fill(wording, tag, "order", what=what, order=requoted(subject.order, wording, tag))
    parts = [requoted(item, wording, tag) for item in subject.items]
    if subject.shipping and subject.shipping.amount_minor:
        parts.append(fill(wording, tag, "shipping", amount=written(subject.shipping, tag)))
    elif subject.shipping and in_full:
        parts.append(fill(wording, tag, "no_shipping"))
    for share in subject.shares:
        key = f"tender.{share.kind}" if f"tender.{share.kind}" in LATER_SLOTS else "tender.other"
        part = fill(wording, tag, key, amount=written(share.money, tag))
        parts.append(fill(wording, tag, "ending", what=part, digits=share.last_digits) if share.last_digits else part)
    return f"{what} ({'; '.join(parts)})" if parts else what


def fill(wording: Wording, tag: str, key: str, **slots: str) -> str:
    return SLOT.sub(lambda slot: slots[slot[1]], _phrases(wording, tag)[key])


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


@lru_cache(maxsize=1024)
def _phrases(wording: Wording, tag: str) -> dict[str, str]:
    return {key: wording.phrase(tag, key) or "" for key in SLOTS | LATER_SLOTS}


def _name(wording: Wording, subject: Subject, tag: str) -> str | None:
    names, tags = wording.tools[subject.tool].name if subject.tool in wording.tools else {}, widenings(tag)
    own = next((names[wider] for wider in tags if wider in names), None)
    return own or shipped(tags[-1], f"name.{subject.like or subject.tool}")
