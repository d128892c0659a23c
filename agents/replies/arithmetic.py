"""Finding the sum behind an amount that no receipt holds.

With enough terms any number is a sum. So sums are tried from the plainest to the most elaborate, and the search gives
up once so many results lie near the amount that hitting it would prove nothing.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, islice, product

from agents.replies.effort import Effort
from agents.replies.evidence import Figure
from agents.replies.mentions import NUMBER_WORDS, UNIT, figure
from agents.replies.outputs import Fact

# Give up when this many of the 200 amounts nearest to the one claimed could have been "derived" as well. Whole amounts
# lie closer together, so honest sums of them need more room; an amount that no word announces as a sum gets least.
CROWD_OF_WHOLE, CROWD_OF_CENTS, CROWD_UNANNOUNCED = 40, 12, 6
MAX_TRIES = 30_000
# A longer list is a catalogue to choose from, not a bill to add up.
MAX_BILL = 7
MAX_TERMS = 24


@dataclass(frozen=True, slots=True)
class Term:
    units: int
    figures: tuple[Figure, ...]
    working: str = ""

    def __str__(self) -> str:
        return f"({self.working})" if self.working else figure(self.units)


# Its value; a pattern with a slot for each term; the terms.
Candidate = tuple[int, str, tuple[Term, ...]]


def term(source: Figure) -> Term:
    return Term(source.units, (source,))


@dataclass
class Terms:
    """What a sum may be made of."""

    stated: Sequence[Term] = ()  # the reply's amounts that are already backed, nearest first
    named: Sequence[Term] = ()  # those of the records that it names
    bills: Sequence[list[Term]] = ()  # lists that add up, such as an order's prices
    swaps: Sequence[Term] = ()  # differences between two prices of one thing
    quoted: Sequence[Term] = ()  # fees and limits from the task, and the customer's figures
    counts: Sequence[int] = ()
    percents: Sequence[int] = ()


def derive(units: int, terms: Terms, effort: Effort, *, announced: bool = True) -> Term | None:
    step = UNIT if units % UNIT == 0 else UNIT // 100
    crowd = CROWD_UNANNOUNCED if not announced else CROWD_OF_WHOLE if step == UNIT else CROWD_OF_CENTS
    near = set()
    for value, pattern, parts in islice(_candidates(terms), min(MAX_TRIES, effort.tries)):
        effort.tries -= 1
        if abs(value) == units and not _circular(parts):
            # Each figure once: in a chain of sums of sums, the copies would double at every step.
            figures = dict.fromkeys(each for part in parts for each in part.figures)
            return Term(units, tuple(figures), pattern.format(*parts))
        if abs(abs(value) - units) <= 100 * step and value % step == 0:
            near.add(abs(value))
            if len(near) > crowd:
                break
    return None


def bills(figures: Iterable[Figure]) -> list[list[Term]]:
    """The same field across the members of one short list."""
    columns = defaultdict(list)
    for each in figures:
        if isinstance(fact := each.backing, Fact):
            places = [at for at, step in enumerate(fact.path) if isinstance(step, int) or step[-2:].isdigit()]
            if places:
                columns[fact.record.origin, fact.path[: places[-1]], fact.path[places[-1] + 1 :]].append(term(each))
    short = [
        sorted(bill, key=lambda it: it.figures[0].source.path) for bill in columns.values() if len(bill) <= MAX_BILL
    ]
    distinct = {tuple(it.units for it in bill): bill for bill in short}
    return list(distinct.values())


def swaps(held: Iterable[Figure], offered: Iterable[Figure]) -> list[Term]:
    """What it costs to change something for another of the same name."""
    found = {}
    for old, new in product(held, offered):
        if old.record and new.record and old.units != new.units:
            name = old.record.names.get("name")
            if name and name == new.record.names.get("name"):
                found[new.units - old.units] = _made((new.units - old.units, "{} - {}", (term(new), term(old))))
    return list(found.values())


def counts_in(text: str) -> list[int]:
    written = re.findall(r"(?<![\w$.,:-])([2-9]|1[0-2])(?![\w:]|[.,-]\d)|(?<=[x\u00d7])([2-9])\b|\b([2-9])x", text)
    spelled = NUMBER_WORDS | {"both": 2, "twice": 2, "double": 2}
    found = {int("".join(each)) for each in written} | {spelled.get(word, 0) for word in text.lower().split()}
    return sorted(count for count in found if 2 <= count <= 12)


def percents_in(text: str) -> list[int]:
    found = {int(each) for each in re.findall(r"\b(\d\d?) ?(?:%|percent)", text)}
    return sorted(found | ({50} if re.search(r"\bhalf\b", text, re.I) else set()))


def _candidates(terms: Terms) -> Iterator[Candidate]:
    stated, named = terms.stated[:MAX_TERMS], terms.named[:MAX_TERMS]
    totals = [_made(_sum(bill)) for bill in terms.bills if len(bill) > 1][:MAX_TERMS]
    close = stated[:6]
    yield from _pairs(close)
    yield from (_sum(bill) for bill in terms.bills if len(bill) > 1)
    yield from _across([_made(_sum(parts)) for parts in _subsets(close[:4], 2)], close[:4])
    yield from _times([*close, *terms.quoted], terms.counts)
    yield from (_sum(parts) for parts in _subsets(close, 3))
    yield from ((it.units, "{}", (it,)) for it in terms.swaps)
    yield from _times(totals, terms.counts)
    yield from _shares([*close, *named, *totals], terms.percents)
    yield from _pairs(stated)
    yield from _across(close, _distinct([*totals, *named, *terms.quoted]))
    yield from (_sum(parts) for bill in terms.bills for parts in _subsets(bill, 2))
    yield from _times(map(_made, _pairs(close)), terms.counts)
    yield from _pairs(_distinct([*totals, *named]))
    yield from (_sum(parts) for parts in _subsets(stated[:10], 3))
    yield from _times(named, terms.counts)
    sums = [_made(_sum(parts)) for parts in islice(_subsets(close, 2), 35)]
    yield from _across(sums, [*close, *totals])
    yield from (_sum(parts) for parts in islice(_subsets(terms.swaps, 2), 3000))
    yield from _across(close, [_made(each) for each in _times([*totals, *terms.quoted], terms.counts)])
    yield from _times(map(_made, _across([*close, *sums], totals)), terms.counts)
    yield from _across(sums, sums)
    yield from _across(close, terms.swaps)
    yield from (_sum(parts) for parts in _subsets(totals[:8], 3))
    yield from _pairs(_distinct(chain.from_iterable(terms.bills))[: 2 * MAX_TERMS])


def _circular(parts: tuple[Term, ...]) -> bool:
    """Whether it only adds what it takes away, as in a + (b - a), and so would dress up any amount as a sum."""
    amounts = [{each.units for each in part.figures} for part in parts]
    return len(parts) == 2 and len(amounts[0] ^ amounts[1]) == 1 and any(part.working for part in parts)


def _made(candidate: Candidate) -> Term:
    value, pattern, parts = candidate
    return Term(value, tuple(each for part in parts for each in part.figures), pattern.format(*parts))


def _distinct(terms: Iterable[Term]) -> list[Term]:
    return list({it.units: it for it in terms}.values())


def _sum(parts: Iterable[Term]) -> Candidate:
    parts = tuple(parts)
    return sum(it.units for it in parts), " + ".join(["{}"] * len(parts)), parts


def _subsets(terms: Sequence[Term], smallest: int) -> Iterator[tuple[Term, ...]]:
    return chain.from_iterable(combinations(terms, size) for size in range(smallest, len(terms) + 1))


def _plus_and_minus(pairs: Iterable[tuple[Term, Term]]) -> Iterator[Candidate]:
    for a, b in pairs:
        if a.units and b.units:
            yield a.units + b.units, "{} + {}", (a, b)
            yield abs(a.units - b.units), "{} - {}", (a, b) if a.units > b.units else (b, a)


def _pairs(terms: Sequence[Term]) -> Iterator[Candidate]:
    return _plus_and_minus(combinations(terms, 2))


def _across(these: Sequence[Term], those: Sequence[Term]) -> Iterator[Candidate]:
    return _plus_and_minus((a, b) for a, b in product(these, those) if set(a.figures).isdisjoint(b.figures))


def _times(terms: Iterable[Term], counts: Sequence[int]) -> Iterator[Candidate]:
    for each, count in product(terms, counts):
        yield each.units * count, f"{count} x {{}}", (each,)
        if each.units % (count * (UNIT if each.units % UNIT == 0 else UNIT // 100)) == 0:
            yield each.units // count, f"{{}} / {count}", (each,)


def _shares(terms: Sequence[Term], percents: Sequence[int]) -> Iterator[Candidate]:
    for each, percent in product(terms, percents):
        for share in (percent, 100 - percent, 100 + percent):
            yield (each.units * share + UNIT // 2) // UNIT * 100, f"{share}% of {{}}", (each,)
