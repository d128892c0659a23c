"""Later messages: what a customer wrote that a proposal was not made on. Whoever approves it must see them."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cache
from math import inf

from django.db.models import Max, Min, Q

from ledger import payloads
from ledger.models import Event
from ledger.queries import Query, listed
from sealing import jsonpath
from sealing.actions.related import Brief, CustomerMessage, RelatedActions
from sealing.checks.values import Judgement, Reason, RunHistory, hold
from sealing.models import Action, Run
from sealing.runs.history import history_of
from sealing.states import UNDISPATCHED

LATER_MESSAGE = "later_message"
_IN_RUNS = Query(
    lambda roots: Event.objects.filter(
        subject__in=Run.objects.filter(root__in=listed(roots)).values("id"), kind="run.message"
    )
)
_IN_FAMILIES = """SELECT event.id, hash, stream FROM ledger_event AS event JOIN sealing_run AS run ON run.id = subject
    WHERE run.root_id IN ({}) AND kind = 'run.message' ORDER BY event.id"""
_ENDS_OF_WAITING = [f"action.{state}" for state in ("dispatching", "rejected", "expired", "superseded", "void")]


def received(related: RelatedActions) -> list[CustomerMessage]:
    """All that the customer has written since the start, in a run or in a revision of the case."""
    return sorted([*_in_runs(related), *(related.case.messages() if related.case else ())])


def holds(
    messages: list[CustomerMessage],
    related: RelatedActions,
    history: RunHistory,
    tool: str,
    action: Action,
    same_matter: list[Brief],
) -> list[Reason]:
    """A hold, if a message came while one of these actions could still be stopped, or has not reached this run.

    A message counts until a person has read it and had this tool go ahead.
    """
    if not messages:
        return []
    in_time = _while_unsent(messages, [action, *same_matter])
    run_opened = Event.objects.get(stream=related.run.id, seq=0).id
    told = {message.text for message in history.messages}
    earlier_streams = {message.stream for message in messages if message.position < run_opened}
    family = set(Run.objects.filter(root=related.run.root_id, id__in=earlier_streams).values_list("id", flat=True))

    @cache
    def read() -> list[str]:
        leaves = (leaf for receipt in history.receipts for _, leaf in jsonpath.leaves(receipt.output))
        return [*told, *(leaf for leaf in leaves if isinstance(leaf, str))]

    def is_later(message: CustomerMessage) -> bool:
        # Whoever opened a child run knew what its family had been told by then.
        before_opening = message.stream in family and message.position < run_opened
        reached_run = before_opening or message.text in told or any(message.text in text for text in read())
        return not reached_run or message.position in in_time

    if not (later := list(filter(is_later, messages))):
        return []
    approved = related.approved_and_sent(tool, [action, *related.memorable(same_matter)])
    answered = {hash for checks in approved.values() for hash in shown_in(checks)}
    found = [message for message in later if message.hash not in answered]
    return [later_message([each.text for each in found], [each.hash for each in found])] if found else []


def later_message(texts: list[str], events: list[str], about: str = "") -> Reason:
    # The texts stay out of the detail, which an agent is given.
    detail = "The customer has written again. Read that before you decide."
    return hold(LATER_MESSAGE, detail, about, {"messages": texts, "events": events})


def is_news(reasons: Iterable[Reason]) -> bool:
    return any(reason.code == LATER_MESSAGE for reason in reasons)


def shown_in(checks: Judgement) -> set[str]:
    """The events of the later messages that an action shows."""
    return {hash for reason in checks.reasons if reason.code == LATER_MESSAGE for hash in reason.data["events"]}


def _in_runs(related: RelatedActions) -> Iterator[CustomerMessage]:
    if not (sent := related.in_families(_IN_FAMILIES)):
        return
    # If all were sent to this run, or all to its top-level run, and none is erased, a history has their texts already.
    run, streams = related.run, {stream for _, _, stream in sent}
    history = related.history if streams == {run.id} else history_of(run.root) if streams == {run.root_id} else None
    if history and len(known := history.messages[1:]) == len(sent):
        yield from (CustomerMessage._make((*row, told.text)) for row, told in zip(sent, known, strict=True))
        return
    events = _IN_RUNS.among(related.roots)
    texts = payloads.read_many(event.entry["payloads"].get("text") for event in events)
    for event in events:
        if text := texts.get(event.entry["payloads"].get("text", "")):
            yield CustomerMessage(event.id, event.hash, event.stream, text)


def _while_unsent(messages: list[CustomerMessage], actions: list[Action | Brief]) -> set[int]:
    """The positions of the messages that came after one of these actions began, and while it could be stopped."""
    events = Event.objects.filter(subject__in=listed(json.dumps([action.id for action in actions])))
    spans = events.values_list("subject").annotate(start=Min("id"), end=Max("id", filter=Q(kind__in=_ENDS_OF_WAITING)))
    unsent = {action.id for action in actions if action.state in UNDISPATCHED}
    positions, found = sorted(message.position for message in messages), set()
    for id, start, end in spans:
        found.update(
            positions[bisect_right(positions, start) : bisect_left(positions, inf if id in unsent else end or 0)]
        )
    return found
