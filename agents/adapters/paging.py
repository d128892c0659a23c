"""Following a list's pages, and detecting an answer that is only one page of several."""

import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import timedelta
from time import monotonic

from agents.adapters.outcomes import without_data
from agents.adapters.rules import AnswerRules, Pages
from counterfoil.canonical import Json, encode
from sealing import jsonpath
from sealing.checks import envelopes
from sealing.checks.envelopes import name_of, named
from sealing.refusals import Unavailable, Unreadable
from sealing.tools import Partial

# The names of keys and arguments, as `name_of` spells them.
_MORE = re.compile(
    r"(has_)?more(_(results|items|records|pages|data))?|has_next(_page)?|(is_)?truncated|incomplete_results"
)
_NEXT = re.compile(
    r"(odata_)?next(_(page|cursor|token|link|url|uri|offset|marker|start|records_url|page_(token|url|uri|cursor)))?"
    r"|continuation(_token)?|last_evaluated_key"
)
# Unlike a bare `next`, these mean another page even inside a record.
_NEXT_PAGE = re.compile(r"(odata_)?next_(cursor|link|page(_(token|url|uri|cursor))?)")
_CURSOR = re.compile(r"cursor|after_cursor|page_token|starting_after|ending_before|page_info")
_EARLIER = re.compile(r"(has_)?prev(ious)?(_(page|cursor|url|page_url))?")
_TOTAL = re.compile(r"(odata_)?count|total_(count|size|results|items|records|entries|elements)")
_LAST_PAGE = re.compile(r"total_pages|page_count|num_pages|last_page|pages")
_PAGE = re.compile(r"(current_)?page(_number)?")
_OFFSET = re.compile(r"offset|skip|start_at")
_PAGE_SIZE = re.compile(r"per_page|page_size|limit|max_results")
_ABOUT_PAGES = re.compile(r"meta|(response_)?metadata|links|pag(ing|ination|e_info|es?)|cursors?")


@dataclass(frozen=True)
class Page:
    output: Json
    # From HTTP's status and headers.
    next_url: str = ""
    total: int = 0
    is_part: bool = False


Fetch = Callable[[Json, timedelta], Page]  # takes the cursor, which is None at first, and the time left


def read(fetch: Fetch, arguments: dict[str, Json], rules: AnswerRules, timeout: timedelta, max_bytes: int) -> Json:
    """A read's whole output, or a Partial."""
    deadline = monotonic() + timeout.total_seconds()
    page = fetch(None, timeout)
    output, count = page.output, 1
    starts_late = page.is_part or _is_later_page(without_data(output, rules), arguments, rules.pages)
    while (pages := rules.pages) and (cursor := _cursor(page, pages)) is not None:
        if count == pages.limit:
            return Partial(output)
        if (left := deadline - monotonic()) <= 0:
            raise Unavailable(f"the pages were not all read in {timeout.total_seconds():g} s")
        page, count = fetch(cursor, timedelta(seconds=left)), count + 1
        joined = _joined(output, page.output, pages)
        if len(encode(joined)) > max_bytes:
            return Partial(output)
        output = joined
    return Partial(output) if starts_late or has_more(replace(page, output=output), rules) else output


def has_more(page: Page, rules: AnswerRules) -> bool:
    output, total = without_data(page.output, rules), page.total
    for _, members in envelopes.objects(output):
        fields = dict(named(members))
        if any(value in (True, "true") for value in _values(fields, _MORE)):
            return True
        if any(_values(fields, _NEXT_PAGE)) and not _says_last(fields):
            return True
    if (length := _length(output)) is None and not page.next_url:
        return False
    fields = dict(_paging_fields(output))
    if _says_last(fields):
        return False
    if length is None or page.next_url or any(_values(fields, _NEXT)):
        return True
    if _total_counts_items(fields):
        total = max(total, _number(fields, re.compile("total")))
    return max(total, _number(fields, _TOTAL)) > length or _number(fields, _LAST_PAGE) > max(_number(fields, _PAGE), 1)


def _total_counts_items(fields: dict[str, Json]) -> bool:
    """Whether `total` is a count. In an order it is money."""
    return any(
        any(pattern.fullmatch(name) for pattern in (_PAGE, _OFFSET, _PAGE_SIZE))
        or (name in ("data", "results") and isinstance(value, list))
        or (_ABOUT_PAGES.fullmatch(name) and isinstance(value, dict) and "total" in value)
        for name, value in fields.items()
    )


def _is_later_page(output: Json, arguments: dict[str, Json], pages: Pages | None) -> bool:
    """The last of several pages reports no more, but is still not the whole list."""
    if pages and arguments.get(pages.argument or ""):
        return True
    if _length(output) is None:
        return False
    asked, fields = dict(named(arguments)), dict(_paging_fields(output))
    return (
        any(_values(asked, _CURSOR) + _values(asked, _NEXT))
        # Providers that use `has_more` return a backward cursor even on the first page.
        or any(value is True or (value and not _says_last(fields)) for value in _values(fields, _EARLIER))
        or any(_number(source, _PAGE) > 1 or _number(source, _OFFSET) > 0 for source in (asked, fields))
    )


def _cursor(page: Page, pages: Pages) -> Json:
    """None on the last page. Some providers give a cursor even there, beside `has_more: false`."""
    if _says_last(dict(_paging_fields(page.output))):
        return None
    found = jsonpath.select(pages.next, page.output) if pages.next else [page.next_url]
    return found[0] if len(found) == 1 and found[0] not in (None, "", False) else None


def _joined(earlier: Json, later: Json, pages: Pages) -> Json:
    joined = deepcopy(later)
    match jsonpath.select(pages.items, earlier), jsonpath.select(pages.items, joined):
        case [list(earlier_items)], [list(items)]:
            items[:0] = earlier_items
            return joined
    raise Unreadable(f"a page has no list at {pages.items}, where `pages.items` says that it is")


def _says_last(fields: dict[str, Json]) -> bool:
    return any(name.startswith("has_") and _MORE.fullmatch(name) and value is False for name, value in fields.items())


def _paging_fields(output: Json) -> Iterator[tuple[str, Json]]:
    """The fields around the list, and those of `meta`, `links` and the like."""
    for members in _around_lists(output):
        for name, value in named(members):
            yield name, value
            for _, inner in envelopes.objects(value) if _ABOUT_PAGES.fullmatch(name) else ():
                yield from named(inner)
                if inner.get("rel") == "next":
                    yield "next", True


def _around_lists(output: Json) -> Iterator[dict[str, Json]]:
    return (members for _, members in envelopes.envelopes(output) if not envelopes.has_own_id(members))


def _length(output: Json) -> int | None:
    """The length of the answer's longest list that is not inside a record, if it has one."""
    values = [output] if isinstance(output, list) else []
    for members in _around_lists(output):
        for key, value in members.items():
            values += value.values() if name_of(key) == "embedded" and isinstance(value, dict) else [value]
    return max((len(value) for value in values if isinstance(value, list)), default=None)


def _values(fields: dict[str, Json], names: re.Pattern[str]) -> list[Json]:
    return [value for name, value in fields.items() if names.fullmatch(name)]


def _number(fields: dict[str, Json], names: re.Pattern[str]) -> int:
    return max((int(value) for value in _values(fields, names) if re.fullmatch(r"[0-9]{1,15}", str(value))), default=0)
