"""Showing what others wrote as text, with nothing hidden in it."""

import json
import re
from datetime import datetime, timedelta

from django import template
from django.template.backends.utils import csrf_input
from django.utils import timezone
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString, mark_safe

from counterfoil.canonical import Json

register = template.Library()

# Unicode calls these letters, marks or symbols, so `isprintable` passes them, yet they draw nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)
_UNUSUAL = re.compile(r"\r(?!\n)|[^\r\n\t -~]")
_UNITS = (("d", 86400), ("h", 3600), ("min", 60))


@register.filter
def visible(value: object) -> SafeString:
    """Escape markup, and spell out every invisible or direction-changing character."""
    return mark_safe(_UNUSUAL.sub(_spell, conditional_escape("" if value is None else value)))


@register.filter
def pretty(value: Json) -> SafeString:
    """JSON, indented, for a `pre`."""
    return visible(json.dumps(value, indent=2, ensure_ascii=False))


@register.filter
def words(code: object) -> SafeString:
    """`refund_duplicate` as Refund duplicate."""
    text = str(code).replace("_", " ")
    return visible(text[:1].upper() + text[1:])


@register.filter
def span(length: timedelta) -> str:
    seconds = abs(length.total_seconds())
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("s", 1))
    return f"{int(seconds / size)} {unit}"


@register.filter
def ago(moment: datetime) -> SafeString:
    """3 h ago, or in 3 h."""
    since = timezone.now() - moment
    text = f"in {span(since)}" if since < timedelta() else f"{span(since)} ago" if since.total_seconds() >= 60 else ""
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), utc(moment), text or "just now")


@register.filter
def utc(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y, %H:%M:%S} UTC"


@register.simple_tag(takes_context=True)
def form_fields(context: template.RequestContext) -> SafeString:
    request = context.request
    slug = request.actor.workspace.slug  # type: ignore[attr-defined]
    return format_html('{}<input type="hidden" name="workspace" value="{}">', csrf_input(request), slug)


def _spell(found: re.Match[str]) -> str:
    character = found[0]
    if character.isprintable() and not _BLANK.match(character):
        return character
    point = ord(character)
    escape = f"\\u{point:04x}" if point <= 0xFFFF else f"\\U{point:08x}"
    return f'<span class="escape">{escape}</span>'
