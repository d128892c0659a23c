"""Values as HTML, for templates and lists. Text is escaped, and its invisible characters are spelt out."""

import json
import re
from datetime import datetime, timedelta

from django.db.models import Model
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from counterfoil.canonical import Json
from reviewapp import wording
from reviewapp.admin.characters import visible
from sealing.models import Action, Resolution
from sealing.runs.lifecycle import Opening

_UNITS = (("d", 86400, 2 * 86400), ("h", 3600, 2 * 3600), ("min", 60, 60))  # name, seconds, first used at


def as_json(value: Json) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def words(code: object) -> SafeString:
    """`refund_duplicate` as Refund duplicate."""
    return visible(wording.plain(str(code)))


def badge(of: Action | Resolution | wording.Status) -> SafeString:
    label, tone, _ = of if isinstance(of, wording.Status) else wording.status_of(of)
    return format_html('<span class="badge {}">{}</span>', tone, label)


def url_of(row: Model, view: str = "change") -> str:
    if view == "change" and getattr(row, "state", "") == "superseded":  # its usual address leads to its successor
        view = "earlier"
    return reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_{view}", args=[row.pk])


def headline(action: Action) -> SafeString:
    return visible(wording.headline(action))


def ticket_url(opening: Opening) -> str:
    return opening.ref_url if re.match(r"https?://", opening.ref_url, re.IGNORECASE) else ""


def is_escrow(opening: Opening) -> bool:
    """The gate opens an escrow's run itself, with the escrow's id and page in the place of a ticket."""
    return opening.ref.startswith("exe_") and opening.subject == {"execution": opening.ref}


def ticket(opening: Opening) -> SafeString:
    """The host's own reference, as a link back to it where that is a web address."""
    name = "Escrow" if is_escrow(opening) else opening.ref
    if not ticket_url(opening):
        return visible(name)
    return format_html(
        '<a href="{}" rel="noreferrer" target="_blank">{}</a>', opening.ref_url, visible(name or "Ticket")
    )


def span(length: timedelta) -> str:
    seconds = abs(length.total_seconds())
    unit, size = next(((unit, size) for unit, size, least in _UNITS if seconds >= least), ("s", 1))
    return f"{int(seconds / size)} {unit}"


def ago(moment: datetime) -> SafeString:
    since = timezone.now() - moment
    past = f"{span(since)} ago" if since >= timedelta(minutes=1) else "just now"
    text = f"in {span(since)}" if since < timedelta() else past
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), utc(moment), text)


def utc(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y, %H:%M:%S} UTC"
