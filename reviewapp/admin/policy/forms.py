"""The form on which an operator changes limits. It turns what was typed into a policy's whole document."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django import forms

from counterfoil.canonical import Json
from counterfoil.limits import MAX_NUMBER
from reviewapp.admin.policy import money, sections
from reviewapp.admin.policy.autonomy import moves_money
from reviewapp.admin.policy.sentences import UNITS, length, name_of
from reviewapp.admin.review.fields import Amount
from sealing.money import Money
from sealing.policy import Policy, RollingBudget
from sealing.policy.limits import Budget
from sealing.workspaces.policy_edits import Place, put, value_at

_THRESHOLDS = {"two_people_above": "Two people approve above", "passkey_above": "A passkey is needed above"}
_TEN_YEARS = timedelta(days=3650)


class Length(forms.CharField):
    """A length of time, such as `30 days`, cleaned to a policy's `30d`."""

    def clean(self, value: Any) -> str | None:
        if not (text := super().clean(value).lower()):
            return None
        found = re.fullmatch(
            r"([0-9]{1,3}(?:,[0-9]{3})+|[0-9]{1,9}) *(days?|hours?|minutes?|min|seconds?|[dhms])", text
        )
        if not found or not (count := int(found[1].replace(",", ""))):
            raise forms.ValidationError("Give a whole number above zero and a unit, such as 30 days or 90 minutes.")
        unit = next(unit for unit in UNITS if unit[0] == found[2][0])
        if count * UNITS[unit] > _TEN_YEARS.total_seconds():
            raise forms.ValidationError(f"Give at most {length(_TEN_YEARS)}.")
        return f"{count}{unit[0]}"


@dataclass(frozen=True)
class Limit:
    place: Place  # in the document; a rolling window is named by its index
    group: str
    field: forms.Field
    folded: bool = False

    @property
    def name(self) -> str:
        return ":".join(self.place)


@dataclass(frozen=True)
class Group:
    title: str
    hint: str
    visible_fields: list[forms.BoundField]  # so named that it renders as a form does
    is_open: bool


class LimitsForm(forms.Form):
    """Each field starts at the value in force, and only those that were changed are read."""

    use_required_attribute = False

    def __init__(
        self,
        policy: Policy,
        document: Json,
        currencies: Iterable[str] = (),
        reviewers: Iterable[str] = (),
        data: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(data)
        self.policy, self.document = policy, deepcopy(document)
        self.currencies = sorted({*currencies, *currencies_of(policy)})
        self.reviewers = sorted({*reviewers, *policy.review.limits} - {"default"})
        self.limits = {limit.name: limit for limit in _limits(policy, self.currencies, self.reviewers)}
        self.fields = {name: limit.field for name, limit in self.limits.items()}

    @property
    def as_in_force(self) -> dict[str, Any]:
        return {name: field.initial for name, field in self.fields.items()}

    @property
    def typed(self) -> dict[str, Any]:
        return {name: self[name].data for name in self.changed_data}

    def groups(self) -> Iterator[Group]:
        by_title = defaultdict(list)
        for limit in self.limits.values():
            by_title[limit.group].append(limit)
        # Django counts every initial value as changed in a form that has not been sent.
        touched = {*self.changed_data, *self.errors} if self.is_bound else set()
        for title, limits in by_title.items():
            is_open = any(not it.folded or it.name in touched for it in limits)
            yield Group(title, _hint(limits[0].place), [self[limit.name] for limit in limits], is_open)

    def clean(self) -> None:
        """Leaves the changed policy in `document`."""
        for name in self.errors.keys() - self.changed_data:  # such as 1.500 KWD, which nobody typed
            del self.errors[name]
        changed = {self.limits[name].place: self.cleaned_data.get(name) for name in self.changed_data}
        if self.errors:
            return
        for place, value in changed.items():
            if place[2:3] != ("rolling",) and not _is_same(self.fields[":".join(place)], value):
                put(self.document, place, value)
        for currency in {place[1] for place in changed if place[0] == "budgets"}:
            self._settle_budget(currency, changed)
        for name in {place[2] for place in changed if place[:2] == ("review", "limits")}:
            self._settle_reviewer(name)

    def _settle_budget(self, currency: str, changed: dict[Place, Json]) -> None:
        at = ("budgets", currency)
        windows: list[Json] = [*(value_at(self.document, (*at, "rolling")) or ()), {}]
        for place, value in changed.items():
            if place[:3] == (*at, "rolling") and not _is_same(self.fields[":".join(place)], value):
                put(windows[int(place[3])], place[4:], value)
        for index, window in enumerate(windows):
            if "within" not in window and window.keys() & {"amount", "count"}:
                self.add_error(f"budgets:{currency}:rolling:{index}:within", "Say over how long, such as 30 days.")
        if "within" in windows[-1] and not windows[-1].keys() & {"amount", "count"}:
            self.add_error(f"budgets:{currency}:rolling:{len(windows) - 1}:amount", "Give an amount, a count or both.")
        kept = [window for window in windows if window.keys() & {"amount", "count"}]
        if kept or value_at(self.document, (*at, "rolling")):
            put(self.document, (*at, "rolling"), kept)
        lacking = [key for key in ("per_action", "per_day") if value_at(self.document, (*at, key)) is None]
        if len(lacking) == 2 and currency in self.policy.budgets:
            put(self.document, at, None)
        elif value_at(self.document, at):
            for key in lacking:
                self.add_error(f"budgets:{currency}:{key}", "A budget needs a limit for one action and one for a day.")

    def _settle_reviewer(self, name: str) -> None:
        at, limits = ("review", "limits", name), self.policy.review.limits
        if not value_at(self.document, (*at, "up_to")):
            put(self.document, (*at, "up_to"), None)
        if not value_at(self.document, at):
            put(self.document, at, None)
        elif name not in limits and "default" in limits:
            # A limit of one's own replaces the default whole, and an amount must not bring more tools with it.
            put(self.document, (*at, "tools"), limits["default"].tools)


def currencies_of(policy: Policy) -> set[str]:
    review = policy.review
    fixed = {rule.money.fixed_currency or "" for rule in policy.tools.values() if rule.money} - {""}
    named = {currency for limit in review.limits.values() for currency in limit.up_to or ()}
    return {*policy.budgets, *review.two_people_above, *review.passkey_above, *named, *fixed}


def _hint(place: Place) -> str:
    match place:
        case ("budgets", _, "rolling", *_):
            return "With no amount and no count, there is no such budget."
        case ("budgets", *_):
            return "What may go alone. Fill in the first two, or neither: then every amount in this currency waits."
        case ("review", "limits", *_):
            return "Once someone has a limit in one currency, they may approve no money in a currency that has none."
        case ("review", *_):
            return "Once one currency has a threshold, it applies to every amount in a currency that has none."
    return ""


def _is_same(field: forms.Field, value: Json) -> bool:
    """Whether this only respells the value in force, as `50` does `50.00`."""
    try:
        return bool(field.clean(field.initial) == value)
    except forms.ValidationError:
        return False


def _limits(policy: Policy, currencies: list[str], reviewers: list[str]) -> Iterator[Limit]:
    field: forms.Field
    for name, rule in sorted(policy.tools.items()):
        if name in policy.tools_of(None) and moves_money(policy, name):
            field = forms.BooleanField(label=name_of(name), required=False, initial=rule.runs_alone)
            yield Limit(("tools", name, "alone"), "May go alone, within the budgets", field)
    for currency in currencies:
        yield from _budget(policy.budgets.get(currency), currency, is_one_of_many=len(currencies) > 1)
    for key, label in _THRESHOLDS.items():
        for currency in currencies:
            field = _amount(label, currency, getattr(policy.review, key).get(currency))
            yield Limit(("review", key, currency), "Large amounts", field)
    for name in ["default", *reviewers]:
        up_to = policy.review.limits[name].up_to if name in policy.review.limits else None
        who = "Any reviewer with no limit of their own" if name == "default" else name
        for currency in currencies:
            field = _amount(who, currency, (up_to or {}).get(currency))
            yield Limit(("review", "limits", name, "up_to", currency), "The most that a reviewer may approve", field)
    tables = sections.in_force(policy)
    for (section, key), number in sections.NUMBERS.items():
        if section in tables:
            group = "The store's rules" if section == "store" else "Times and counts"
            field = _number(number.label, key, getattr(tables[section], key))
            yield Limit((section, key), group, field, folded=section != "store")


def _budget(budget: Budget | None, currency: str, *, is_one_of_many: bool) -> Iterator[Limit]:
    for key, scope in money.BUDGETS.items():
        field = _amount(f"Most {scope}", currency, getattr(budget, key, None))
        yield Limit(
            ("budgets", currency, key), f"Budget in {currency}", field, folded=is_one_of_many and budget is None
        )
    windows: list[RollingBudget | None] = [*(budget.rolling if budget else ()), None]
    for index, window in enumerate(windows):
        group = f"Rolling budget {index + 1} in {currency}" if window else f"Add a rolling budget in {currency}"
        whose = [(key, words.capitalize()) for key, words in money.WHOSE.items()]
        fields = {
            "within": Length(
                label="In any", required=False, initial=window and length(window.within), help_text="Such as 30 days."
            ),
            "per": forms.ChoiceField(label="Counted", choices=whose, initial=window.per if window else "workspace"),
            "amount": _amount("Most money", currency, getattr(window, "amount", None)),
            "count": _count("Most actions", getattr(window, "count", None), required=False),
        }
        for key, part in fields.items():
            yield Limit(("budgets", currency, "rolling", str(index), key), group, part, folded=window is None)


def _amount(label: str, currency: str, minor: int | None, *, required: bool = False) -> Amount:
    initial = None if minor is None else f"{Money(amount_minor=minor, currency=currency).major:f}"
    return Amount(label, currency, zero_allowed=True, required=required, initial=initial)


def _count(label: str, count: int | None, *, required: bool = True) -> forms.Field:
    return forms.IntegerField(label=label, initial=count, required=required, min_value=0, max_value=MAX_NUMBER)


def _number(label: str, key: str, value: int | timedelta) -> forms.Field:
    if isinstance(value, timedelta):
        return Length(label=label, initial=length(value))
    if not key.endswith("_minor"):
        return _count(label, value)
    field = _amount(label, "USD", value, required=True)  # one number serves every currency
    field.label, field.help_text = label, "In any currency with two decimals. In yen, 2.00 stands for ¥200."
    return field
