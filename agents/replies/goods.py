"""Finding where a sentence names an order, one of its items, or a way of paying. The words are English and German."""

import re
from dataclasses import dataclass

from agents.reader.sentences import singular, words
from agents.replies.mentions import NUMBER_WORDS
from agents.replies.reading import Line, Reading
from agents.statement.wording import is_itemised
from counterfoil.canonical import Json

_TENDERS = re.compile(
    r"\b(?:(?P<gift_card>gift[ -]?(?:card|voucher|certificate)s?|geschenk(?:karte|gutschein)|gutschein(?:karte)?)"
    r"|(?P<store_credit>(?:store|shop)[ -](?:credit|balance)|(?:shop-?|kunden)?guthaben)"
    r"|(?P<card>(?:visa |credit |debit |master)?cards?|visa|amex|(?:kredit|debit|bank)?karte)|(?P<other>paypal))\b",
    re.I,
)
_PAID_WITH = re.compile(r"\b(?:paid|used|by|with|mit|per)(?: \w+){0,2} $", re.I)
_LEFT_OUT = re.compile(
    r"\b(?:not|no|except|excluding|without|minus|less|keep|than|instead of|nicht|ohne|außer|statt)(?: \w+){0,3} $", re.I
)
_SHIPPING = re.compile(r"\b(?:shipping(?! (?:address|label))|postage|delivery (?:fee|cost|charge)|versand|porto)", re.I)
_GERMAN = "zwei drei vier fünf sechs sieben acht neun zehn"
_NUMBERS = NUMBER_WORDS | {word: n for n, word in enumerate(_GERMAN.split(), 2)} | {"both": 2, "beide": 2, "beiden": 2}
_NUMBER = rf"\d{{1,3}}|{'|'.join(_NUMBERS)}"
_HOW_MANY = re.compile(
    rf"(?<![\w$#.,-])(?P<count>all|alle|{_NUMBER})(?: ?[x\u00d7])?"
    r"(?: (?:of|von))?(?: (?:the|your|der|den|ihrer|ihren))?"
    rf"(?: (?P<of>{_NUMBER}))?(?: (?!(?:for|and|to|für|und)\b)[^\W\d]+){{0,3}} \W?$",
    re.I,
)
_BOUGHT = re.compile(r"\b(?:ordered|bought|purchased|order of) $", re.I)


@dataclass(frozen=True)
class Named:
    start: int
    text: str
    # The ids of an order; an order's and a line's for each line that an item may be; or the kind of a tender.
    meant: frozenset[Json]


@dataclass(frozen=True)
class Mentions:
    orders: list[Named]
    items: list[Named]
    tenders: list[Named]
    shipping: list[Named]


def orders_of(reading: Reading) -> dict[str, dict[str, Json]]:
    """By id, each order that an order tool has acted on or that the run has read with its lines."""
    evidence = reading.evidence
    found = {
        it.input["order_id"]: {"name": it.input["order_name"], "lines": it.input.get("lines", [])}
        for it in evidence.history.actions
        if is_itemised(evidence.policy, it.tool, it.input) and it.state != "refused"
    }
    for receipt in evidence.history.receipts:
        rule = evidence.policy.tools.get(receipt.tool)
        if rule and rule.builtin and receipt.outcome == "ok" and not receipt.reported:
            listed = receipt.output.get("orders", [receipt.output]) if isinstance(receipt.output, dict) else []
            for order in (it for it in listed if "id" in it and "currency" in it):
                found[order["id"]] = {"lines": []} | found.get(order["id"], {}) | order
    return found


def mentions_in(reading: Reading, line: Line) -> Mentions:
    text, orders = line.plain, reading.once(orders_of)
    names: dict[str, set[Json]] = {}
    titles: dict[str, set[Json]] = {}
    for id, order in orders.items():
        for name in {str(id), str(order.get("name") or id).lstrip("#")}:
            names.setdefault(rf"(?<![\w$.,-]){re.escape(name)}(?![\w-]|[.,]\d)", set()).add(id)
        for each in order["lines"]:
            if noun := _head_noun(str(each.get("title") or "")):
                titles.setdefault(rf"\b{re.escape(noun)}(?:e?s|e?n|e)?\b", set()).add((id, each["id"]))

    def find(patterns: dict[str, set[Json]]) -> list[Named]:
        hits = ((hit, meant) for pattern, meant in patterns.items() for hit in re.finditer(pattern, text, re.I))
        return [Named(hit.start(), hit[0], frozenset(meant)) for hit, meant in hits if not _after(_LEFT_OUT, hit)]

    tenders = [
        Named(hit.start(), hit[0], frozenset({hit.lastgroup}))
        for hit in _TENDERS.finditer(text)
        if not _after(_LEFT_OUT, hit) and (" to it" in text[hit.end() :] or not _after(_PAID_WITH, hit))
    ]
    return Mentions(find(names), find(titles), tenders, find({_SHIPPING.pattern: set()}))


def quantity_of(line: Line, item: Named) -> tuple[int | None, int | None] | None:
    """How many are meant, and out of how many. For "all the mugs" neither is a number; for "the mugs" it is None."""
    hit = _HOW_MANY.search(line.plain, max(0, item.start - 70), item.start)
    if hit is None or _after(_BOUGHT, hit):
        return None
    count, of = (
        _NUMBERS.get(it.lower(), int(it) if it.isdecimal() else None) for it in (hit["count"], hit["of"] or "")
    )
    return count, of


def _after(words_before: re.Pattern[str], hit: re.Match[str]) -> bool:
    return bool(words_before.search(hit.string, max(0, hit.start() - 40), hit.start()))


def _head_noun(title: str) -> str:
    """What a customer calls "Stoneware Mug - Blue" or "Set of Towels, large" for short."""
    found = [word for word in words(re.split(r" [-\u2013/|] |[,(:]| (?:with|for|in|mit|für) ", title)[0]) if word[2:]]
    noun = singular(found[-1]) if found else ""
    return "" if _TENDERS.fullmatch(noun) or _SHIPPING.match(noun) else noun
