"""A JSON value of any size on a page: whole if there is room, or else some of its fields and a link to them all."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from django.template.defaultfilters import filesizeformat
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import SafeString
from pydantic_core import to_json

from counterfoil.canonical import Json
from reviewapp import wording
from reviewapp.admin import more
from reviewapp.admin.characters import visible
from reviewapp.admin.review.sheets import Sheet
from sealing import jsonpath
from sealing.jsonpath import Location

_TEMPLATE = "desk/more/fields.html"
# The tags and the anchor around one field.
_MARKUP_BYTES = 90
# A value this small costs no more than a link to it.
_ALWAYS_WHOLE_BYTES = 300
# A longer name is cut in labels, and has a row of its own.
_NAME_CHARS = 80
_BEGINNING_FIELDS = 4
_BEGINNING_CHARS = 200


class Field(NamedTuple):
    sheet: Sheet
    at: Location
    value: Json
    aside: str = ""  # says that `value` is not simply the field's whole value

    @property
    def label(self) -> str:
        cut = (f"{it[:_NAME_CHARS]}…" if isinstance(it, str) and len(it) > _NAME_CHARS else it for it in self.at)
        return f"{wording.field(jsonpath.spell(tuple(cut))) or 'Value'}{self.aside}"

    @property
    def html(self) -> SafeString:
        return self.sheet.leaf(self.value, self.at)

    def size_bytes(self) -> int:
        return _MARKUP_BYTES + len(visible(f"{self.label}{self.value}").encode())

    def beginning(self, chars: int) -> "Field":
        if not isinstance(self.value, str) or len(self.value) <= chars:
            return self
        return self._replace(value=f"{self.value[:chars]}…", aside=f"{self.aside} (its beginning)")


@dataclass(frozen=True)
class Excerpt:
    """Drawn only when a template shows it."""

    sheet: Sheet
    value: Json
    title: str
    at: Location = ()
    pinned: Collection[str] = ()  # the paths of fields that are always shown
    lifted: str = ""  # a key that would only repeat the title

    def __str__(self) -> SafeString:
        if (page := more.current.get()) is None:
            return self._whole()
        stored, room = to_json(self.value), max(page.room["fields"], _ALWAYS_WHOLE_BYTES)
        size_bytes = len(stored) if len(stored) > room else weight(self.sheet, self.value, self.at, limit=room)
        if size_bytes <= _ALWAYS_WHOLE_BYTES or page.spend("fields", size_bytes):
            return self._whole()
        part = more.Part(self.title, _TEMPLATE, lambda: list(self._fields()), weigh=Field.size_bytes)
        name = self.sheet.origin or (self.title, self.at, stored)
        link = page.link(name, part, f"See all of it ({filesizeformat(len(stored))})")
        shown = self._pinned() or list(self._beginning(page))
        return render_to_string(_TEMPLATE, {"items": shown}) + link if shown else link

    def _whole(self) -> SafeString:
        sheet, value, name = self.sheet, self.value, self.lifted
        if name and isinstance(value, dict) and isinstance(value.get(name), dict | list):
            sheet, rest = sheet.within(value), {key: it for key, it in value.items() if key != name}
            return format_html("{}{}", sheet.html(value[name], (name,)), sheet.html(rest) if rest else "")
        return sheet.html(value, self.at)

    def _fields(self) -> Iterator[Field]:
        return _fields(self.sheet, self.value, self.at)

    def _pinned(self) -> list[Field]:
        found = (field for path in self.pinned for field in _find(self.sheet, self.value, (), path.removeprefix("$")))
        return [field.beginning(more.PIECE_CHARS) for field in found]

    def _beginning(self, page: more.Drawing) -> Iterator[Field]:
        if page.room["beginnings"] < _ALWAYS_WHOLE_BYTES:  # spares a look at every other large value
            return
        for field in islice(self._fields(), _BEGINNING_FIELDS):
            short = field.beginning(_BEGINNING_CHARS)
            if len(short.label) > _NAME_CHARS or not page.spend("beginnings", short.size_bytes()):
                return
            yield short
            if short is not field:
                return


def weight(sheet: Sheet, value: Json, at: Location = (), *, limit: int) -> int:
    """About how many bytes of HTML a value makes. It stops counting once that is over `limit`."""
    total = 0
    for field in _fields(sheet, value, at):
        # The labels of a whole value are not cut.
        total += field.size_bytes() + sum(len(it) for it in field.at if isinstance(it, str) and len(it) > _NAME_CHARS)
        if total > limit:
            break
    return total


def _fields(sheet: Sheet, value: Json, at: Location) -> Iterator[Field]:
    """All that a value holds, in rows of a bounded size."""
    if value and isinstance(value, dict | list):
        sheet = sheet.within(value)
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, str) and len(key) > _NAME_CHARS:
                names = Sheet(is_trusted=sheet.is_trusted)
                yield from (Field(names, (*at, key), piece, " (its full name)") for piece in more.pieces(key))
            yield from _fields(sheet, item, (*at, key))
    elif isinstance(value, str) and len(value) > more.PIECE_CHARS:
        first, *rest = more.pieces(value)
        yield Field(sheet, at, first)
        unanchored = Sheet(is_trusted=sheet.is_trusted)
        yield from (Field(unanchored, at, piece, " (continued)") for piece in rest)
    else:
        yield Field(sheet, at, value)


def _find(sheet: Sheet, value: Json, at: Location, path: str) -> Iterator[Field]:
    """The field that `jsonpath.spell` spelt so. A key may itself have dots and brackets, so each end is tried."""
    if not path and not (value and isinstance(value, dict | list)):
        yield Field(sheet, at, value)
    elif isinstance(value, list) and (index := re.match(r"\[([0-9]+)\]", path)) and int(index[1]) < len(value):
        yield from _find(sheet, value[int(index[1])], (*at, int(index[1])), path[index.end() :])
    elif isinstance(value, dict) and path.startswith("."):
        for end in re.finditer(r"[.\[]|\Z", path[1:]):
            if (key := path[1 : end.start() + 1]) in value:
                yield from _find(sheet.within(value), value[key], (*at, key), path[len(key) + 1 :])
