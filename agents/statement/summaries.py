"""What a customer is asked to say yes to, in the gate's own words. It is written from sealed records alone."""

import re
from collections.abc import Iterator, Sequence

from agents.statement.languages import written
from agents.statement.sentences import Statement
from agents.statement.subjects import TITLE_CHARS, capitalised, fill, named, quoted, requoted, subject_of
from agents.statement.wording import Wording, wording_of
from counterfoil.canonical import Json
from sealing.actions.records import history_in, record_of
from sealing.checks.values import Input
from sealing.models import Action
from sealing.policy import Policy
from sealing.runs.history import timeline_of
from sealing.tools import tool_for
from sealing.workspaces import policies

_ID_FIELD = re.compile(r"(?:^|_)(?:ids?|refs?|skus?|numbers?|codes?)$|[a-z]Ids?$")
_NAME_FIELDS = ("name", "title", "display_name", "label")
_DETAIL_FIELDS = ("variant_title", "options", "source", "brand", "last_four", "last4")


def summary_of(actions: Sequence[Action], language: str = "en") -> Statement:
    """For one action, or a resolution's steps in order. Raises Conflict if one is not sealed, or was erased."""
    steps = []
    for action in actions:
        record = record_of(action)
        seen = history_in(timeline_of(action.run), record).receipts
        outputs = [each.output for each in seen if each.outcome == "ok"]
        steps.append((record.tool, record.input, outputs))
    return summarise(policies.current(actions[0].workspace), steps, language)


def summarise(policy: Policy, steps: Sequence[tuple[str, Input, list[Json]]], language: str) -> Statement:
    """Each step is a tool, its sealed input, and what the run had read by then, oldest first."""
    wording = wording_of(policy)
    tag = wording.served(language)
    lines = [fill(wording, tag, "ask")]
    for number, (tool, input, outputs) in enumerate(steps, 1):
        subject, rule = subject_of(policy, tool, input), policy.tools.get(tool)
        lines.append(f"{number}. {capitalised(named(wording, subject, tag, in_full=True))}")
        if rule and tool_for(policy, tool).derives_input:  # its name says it all, and the rest is the gate's own
            continue
        names = {id: name for output in outputs for id, name in _names(output)}
        for argument, value in input.items():
            # Minor units would read as a hundred times the amount.
            money = subject.money if rule and rule.money and argument == rule.money.amount else None
            label = _label(argument.removesuffix("_minor") if money else argument)
            shown = written(money, tag) if money else _shown(value, argument, names, wording, tag)
            lines.append(requoted(f"   - {label}: {shown}", wording, tag))
    return Statement(text="\n".join(lines), language=tag)


def _label(argument: str) -> str:
    """An agent can make up an argument's name as well as its value."""
    return argument.replace("_", " ") if re.fullmatch(r"\w{1,40}", argument, re.ASCII) else quoted(argument)


def _shown(value: Json, field: str, names: dict[str, str], wording: Wording, tag: str) -> str:
    """Never shortened, since the yes is to all of it."""
    if isinstance(value, bool):
        return fill(wording, tag, "true" if value else "false")
    if value is None or value in ([], {}):
        return "—"
    if isinstance(value, list):
        return ", ".join(_shown(each, field, names, wording, tag) for each in value)
    if isinstance(value, dict):
        fields = (f"{_label(key)}: {_shown(each, key, names, wording, tag)}" for key, each in value.items())
        return f"({'; '.join(fields)})"
    text = quoted(value) if isinstance(value, str) else str(value)
    # A quantity of 2 is not the record whose id is 2.
    could_be_id = _ID_FIELD.search(field) or (isinstance(value, str) and not value.isdecimal())
    return f"{text} = {names[str(value)]}" if could_be_id and str(value) in names else text


def _names(value: Json, key: str = "", family: str = "") -> Iterator[tuple[str, str]]:
    """Each record's own id, with its name. A variant that has only options takes the name of the record around it."""
    if isinstance(value, list):
        for each in value:
            yield from _names(each, key, family)
    elif isinstance(value, dict):
        own = next((value[field] for field in _NAME_FIELDS if isinstance(value.get(field), str)), "")
        details = [each for field in _DETAIL_FIELDS for each in _texts(value.get(field))]
        words = [each for each in (own or (family if "options" in value else ""), *details) if each]
        if words:
            name = quoted(", ".join(words), TITLE_CHARS)
            yield from ((id, name) for id in _own_ids(value, key) if id != own)
        for field, each in value.items():
            yield from _names(each, field, own or family)


def _own_ids(record: dict[str, Json], key: str) -> list[str]:
    """Leaves out ids that point at other records, such as an item's `order_id`."""
    ids = {field: str(each) for field, each in record.items() if _ID_FIELD.search(field) and type(each) in (str, int)}
    own = [id for field, id in ids.items() if field in ("id", "sku", f"{key.removesuffix('s')}_id") or id == key]
    return own or (list(ids.values()) if len(ids) == 1 else [])


def _texts(value: Json) -> list[str]:
    values = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
    return [str(each) for each in values if type(each) in (str, int)]
