"""What a person has typed on a review page, kept through whatever happens to their press.

All of the page's forms are sent together, as one HTML form with a button for each. So the server sees a note that was
typed beside another button, and an amount that was lowered but not sent.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from django import forms
from django.http import QueryDict

from reviewapp import wording

F = TypeVar("F", bound=forms.Form)
# Approve's fields have their bare names. Every other form's are prefixed with its slug.
BARE = "approve"
_OF_THE_PAGE = {"csrfmiddlewaretoken", "workspace", "shown", "sent_from", "next"}


class Entry(NamedTuple):
    """One field that was changed. It is JSON, so that it can wait in the session."""

    slug: str
    name: str
    value: str | bool
    label: str
    words: str  # the value, as the person saw it
    fits: bool = True  # False if the field of this name may now mean something else


def named(form: F, slug: str) -> F:
    form.slug = slug  # type: ignore[attr-defined]
    if slug != BARE:
        form.prefix, form.auto_id = slug, "%s"
    return form


def posted(post: QueryDict, slug: str) -> QueryDict:
    """The fields under the page's names. A program that sends one form alone may leave out its prefix."""
    alone, data = slug not in (BARE, "") and not _has(post, slug), QueryDict(mutable=True)
    for name, values in post.lists():
        if name not in _OF_THE_PAGE:
            data.setlist(f"{slug}-{name}" if alone else name, [value.replace("\r\n", "\n") for value in values])
    return data


def was_sent(data: QueryDict, slug: str) -> bool:
    return "seal" in data if slug == BARE else _has(data, slug)


def changes(blank: Any, data: QueryDict) -> Iterator[Entry]:
    for field in blank.visible_fields():
        value = field.field.widget.value_from_datadict(data, {}, field.html_name)
        if isinstance(value, bool):
            changed, words = value != bool(field.initial), "Yes" if value else "No"
        elif isinstance(value, str):
            changed = value.strip() != ("" if field.initial is None else str(field.initial).strip())
            words = {str(key): str(label) for key, label in getattr(field.field, "choices", ())}.get(value, value)
        else:
            continue
        if changed:
            heading = _heading(blank, field.name)
            yield Entry(blank.slug, field.name, value, f"{heading}: {field.label}" if heading else field.label, words)


def unread(slug: str, known: Mapping[str, forms.Field], data: QueryDict) -> Iterator[Entry]:
    """For a form that can no longer be made, as when its record was erased."""
    for key in data:
        name, value = key.removeprefix(f"{slug}-"), str(data[key])
        if name not in (key, "seal") and value.strip():
            yield Entry(slug, name, value, str((name in known and known[name].label) or wording.plain(name)), value)


def restore(entries: Iterable[Entry], shown: Iterable[Any]) -> list[Entry]:
    """Put each entry back in its field. Returns those whose field is no longer on the page."""
    by_slug, homeless = {form.slug: form for form in shown}, []
    for entry in entries:
        form = by_slug.get(entry.slug)
        if form and entry.fits and entry.name in form.fields and _is_possible(entry.value, form.fields[entry.name]):
            form.initial, form.unfolded = {**form.initial, entry.name: entry.value}, True
        elif entry.words.strip():
            homeless.append(entry)
    return homeless


def refresh_hidden(form: forms.Form) -> None:
    """A form that was checked and is shown again is about what the page now shows, such as the true seal."""
    data = form.data = form.data.copy()  # type: ignore[attr-defined]
    for field in form.hidden_fields():
        data[field.html_name] = field.initial or ""


def _is_possible(value: str | bool, field: forms.Field) -> bool:
    return not isinstance(field, forms.ChoiceField) or not value or field.valid_value(value)


def _heading(form: forms.Form, name: str) -> str:
    """A resolution's fields stand under their step's heading."""
    heading = ""
    for each, field in form.fields.items():
        heading = getattr(field, "heading", heading)
        if each == name:
            break
    return "" if name == "note" else heading


def _has(data: QueryDict, slug: str) -> bool:
    return any(name.startswith(f"{slug}-") for name in data)
