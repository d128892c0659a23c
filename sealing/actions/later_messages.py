"""Later messages: what a customer wrote that a proposal was not made on. Whoever approves it must see them."""

from collections.abc import Iterable, Iterator
from functools import cache
from math import inf

from django.db.models import Max, Min, Q

from ledger import payloads
from ledger.models import Event
from ledger.queries import Query, execute, listed
from sealing import jsonpath
from sealing.actions.related import CustomerMessage, RelatedActions
from sealing.checks.values import Judgement, Reason, RunHistory, hold
from sealing.models import Action, Run
from sealing.states import UNDISPATCHED

LATER_MESSAGE = "later_message"
_IN_RUNS = Query(
    lambda roots: Event.objects.filter(
        subject__in=Run.objects.filter(root__in=listed(roots)).values("id"), kind="run.message"
    )
)
_IN_FAMILY = """SELECT event.id, hash, stream FROM ledger_event AS event JOIN sealing_run AS run ON run.id = subject
    WHERE run.root_id = %s AND kind = 'run.message' ORDER BY event.id"""
_ENDS_OF_WAITING = [f"action.{state}" for state in ("dispatching", "rejected", "expired", "superseded", "void")]


def received(related: RelatedActions) -> list[CustomerMessage]:
    """All that the customer has written since the start, in a run or in a revision of the case."""
    return sorted([*_in_runs(related), *(related.case.messages() if related.case else ())])


def holds(
    messages: list[CustomerMessage], related: RelatedActions, history: RunHistory, tool: str, actions: list[Action]
) -> list[Reason]:
    """A hold, if a message came while one of these actions could still be stopped, or has not reached this run.

    A message counts until a person has read it and had this tool go ahead.
    """
    if not messages:
        return []
    answered = {hash for checks in related.approved_and_sent(tool, actions) for hash in shown_in(checks)}
    unsent_spans, run_opened = _while_unsent(actions), Event.objects.get(stream=related.run.id, seq=0).id
    told = {message.text for message in history.messages}
    family = set(Run.objects.filter(root=related.run.root_id).values_list("id", flat=True))

    @cache
    def read() -> list[str]:
        leaves = (leaf for receipt in history.receipts for _, leaf in jsonpath.leaves(receipt.output))
        return [*told, *(leaf for leaf in leaves if isinstance(leaf, str))]

    def is_later(message: CustomerMessage) -> bool:
        # Whoever opened a child run knew what its family had been told by then.
        before_opening = message.stream in family and message.position < run_opened
        reached_run = before_opening or message.text in told or any(message.text in text for text in read())
        return not reached_run or any(start < message.position < end for start, end in unsent_spans)

    found = [message for message in messages if message.hash not in answered and is_later(message)]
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
    if not related.case:
        if not (sent := execute(_IN_FAMILY, [related.run.root_id])):
            return
        # If all were sent to this run, and none is erased, its history has their texts already.
        known = related.history.messages[1:]
        if len(known) == len(sent) and all(stream == related.run.id for _, _, stream in sent):
            yield from (CustomerMessage._make((*row, told.text)) for row, told in zip(sent, known, strict=True))
            return
    events = _IN_RUNS.among(related.roots)
    texts = payloads.read_many(event.entry["payloads"].get("text") for event in events)
    for event in events:
        if text := texts.get(event.entry["payloads"].get("text", "")):
            yield CustomerMessage(event.id, event.hash, event.stream, text)


def _while_unsent(actions: list[Action]) -> list[tuple[int, float]]:
    """For each action, the positions of its first event and of the one after which it could not be stopped."""
    events = Event.objects.filter(subject__in=[action.id for action in actions]).values("subject")
    spans = events.annotate(start=Min("id"), end=Max("id", filter=Q(kind__in=_ENDS_OF_WAITING)))
    unsent = {action.id for action in actions if action.state in UNDISPATCHED}
    return [(span["start"], inf if span["subject"] in unsent else span["end"] or 0) for span in spans]
