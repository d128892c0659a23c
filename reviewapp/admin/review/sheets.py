"""A JSON value as HTML, in a person's words. Each field has an anchor, and untrusted text is marked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from hashlib import sha256

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from counterfoil.canonical import Json
from reviewapp import wording
from reviewapp.admin.characters import is_prose, prose
from reviewapp.admin.display import visible
from sealing import jsonpath
from sealing.jsonpath import Location

# Deeper values are listed by their whole path, since a phone has no room to indent them.
MAX_INDENT = 3


def anchor(origin: str, path: str = "") -> str:
    return "at-" + sha256(f"{origin} {path}".encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Sheet:
    origin: str = ""  # the receipt's id, if its fields are to be linked to
    currency: str = ""
    is_trusted: Callable[[Location], bool] = lambda location: True

    def within(self, value: Json) -> "Sheet":
        return replace(self, currency=wording.currency_in(value, self.currency))

    def html(self, value: Json, at: Location = ()) -> SafeString:
        if not value or not isinstance(value, dict | list):
            return self.leaf(value, at)
        if len(at) >= MAX_INDENT:
            rows = [(wording.field(jsonpath.spell(place[len(at) :])), html) for place, html in self._leaves(value, at)]
        elif isinstance(value, list):
            items = ((self.html(item, (*at, index)),) for index, item in enumerate(value))
            return format_html('<ol class="items">{}</ol>', format_html_join("", "<li>{}</li>", items))
        else:
            sheet = self.within(value)
            rows = [(wording.field(key), sheet.html(item, (*at, key))) for key, item in value.items()]
        cells = ((visible(label), html) for label, html in rows)
        return format_html('<dl class="facts">{}</dl>', format_html_join("", "<dt>{}</dt><dd>{}</dd>", cells))

    def _leaves(self, value: Json, at: Location) -> Iterator[tuple[Location, SafeString]]:
        if isinstance(value, dict | list):
            sheet = self.within(value)
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from sheet._leaves(item, (*at, key))
        elif value is not None:
            yield at, self.leaf(value, at)

    def leaf(self, value: Json, at: Location) -> SafeString:
        id = format_html(' id="{}"', anchor(self.origin, jsonpath.spell(at))) if self.origin else ""
        if value in (None, "", [], {}):
            return format_html('<span class="quiet"{}>{}</span>', id, "none" if value is None else "empty")
        key = next((step for step in reversed(at) if isinstance(step, str)), "")
        shown = (prose if is_prose(at) else visible)(wording.value(key, value, self.currency))
        if isinstance(value, str) and not self.is_trusted(at):
            return format_html('<div class="untrusted" dir="auto"{}>{}</div>', id, shown)
        return format_html('<span class="text"{}>{}</span>', id, shown)
