"""What does not fit on a row's page, and the pages that have it.

Whatever is cut short while a page is drawn is noted as a `Part`, and a link takes its place. To follow the link, the
page is drawn again for the same person and the part is looked up, so it leads to nothing that they may not see there.
A part may have parts, so the address lists each step: `more/?at=KEY.START&at=KEY.START`.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import SafeString

from counterfoil.limits import KB
from sealing.refusals import Conflict, NotFound

# The HTML that one page may spend on each kind. An order with its payments, or a long ticket, fits whole.
ROOM_BYTES = {"fields": 40 * KB, "messages": 24 * KB, "beginnings": 3 * KB}
# A page of a part ends once it has this much, or so many entries of a list.
PAGE_BYTES = 48 * KB
PAGE_ENTRIES = 50
# A longer text is split, so that a page can end inside it.
PIECE_CHARS = 4000
# The deepest is a value, among the changes, of an entry in a history.
MAX_STEPS = 3
_STEP = re.compile(r"([0-9a-f]{12})\.([0-9]{1,9})")


@dataclass(frozen=True)
class Part:
    title: str
    template: str  # is given one page of the items, as `items`
    items: Callable[[], Sequence[Any]]
    context: Mapping[str, Any] = field(default_factory=dict)
    weigh: Callable[[Any], int] = lambda item: PAGE_BYTES // PAGE_ENTRIES + 1


@dataclass
class Drawing:
    """One page, while it is drawn."""

    address: str  # a step is added to its end
    parts: dict[str, Part] = field(default_factory=dict)
    room: dict[str, int] = field(default_factory=ROOM_BYTES.copy)

    def link(self, name: object, part: Part, words: str) -> SafeString:
        """`name` must tell the part from the page's others, and be the same when the page is drawn again."""
        key = sha256(f"{part.template} {name}".encode()).hexdigest()[:12]
        self.parts[key] = part
        return format_html('<p class="rest"><a href="{}at={}.0">{}</a></p>', self.address, key, words)

    def spend(self, kind: str, size_bytes: int) -> bool:
        if fits := size_bytes <= self.room[kind]:
            self.room[kind] -= size_bytes
        return fits


# None on a page that has no `more/` address. Nothing is cut there.
current: ContextVar[Drawing | None] = ContextVar("drawing", default=None)


@contextmanager
def drawing(address: str, *, afresh: bool = False) -> Iterator[Drawing]:
    page = (not afresh and current.get()) or Drawing(address)
    token = current.set(page)
    try:
        yield page
    finally:
        current.reset(token)


def follow(request: HttpRequest, page: Drawing) -> dict[str, Any]:
    """The context of `desk/more.html`, for the part of this drawn page that the request names."""
    steps = [_STEP.fullmatch(step) for step in request.GET.getlist("at")]
    if not all(steps) or len(steps) > MAX_STEPS:
        raise NotFound("page")
    context: dict[str, Any] = {}
    for step in filter(None, steps):
        key, start = step[1], int(step[2])
        if (part := page.parts.get(key)) is None:
            raise Conflict("wrong_state", "That part has moved or was erased. Open its page again to find it.")
        items, here = part.items(), f"{page.address}at={key}"
        if start >= len(items):
            raise NotFound("page")
        end, size_bytes = start, 0
        while end < len(items) and size_bytes < PAGE_BYTES:
            end, size_bytes = end + 1, size_bytes + part.weigh(items[end])
        with drawing(f"{here}.{start}&", afresh=True) as page:
            body = render_to_string(part.template, {**part.context, "items": items[start:end]}, request)
        context = {
            "title": part.title,
            "body": body,
            "place": f"{start + 1:,} to {end:,} of {len(items):,}" if end - start < len(items) else "",
            "first_url": f"{here}.0" if start else "",
            "next_url": f"{here}.{end}" if end < len(items) else "",
        }
    return context


def latest(items: Sequence[Any], template: str, noun: str, limit: int, name: object = "") -> SafeString:
    """A list's last `limit` entries and those that are `pinned`, after a link to all of them if any is left out."""
    shown, link = items, SafeString()
    if page := current.get():
        first = len(items) - limit
        shown = [it for at, it in enumerate(items) if at >= first or (isinstance(it, dict) and it.get("pinned"))]
        if left_out := len(items) - len(shown):
            part = Part(f"All the {noun}", template, lambda: items)
            link = page.link(name, part, f"See all {len(items):,} {noun} ({left_out:,} not shown here)")
    return link + render_to_string(template, {"items": shown})


def pieces(text: str) -> list[str]:
    return [text[at : at + PIECE_CHARS] for at in range(0, len(text), PIECE_CHARS)]
