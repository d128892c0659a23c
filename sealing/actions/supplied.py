"""Facts that a reviewer supplied, because the records lack them.

This is how a dishonest reviewer would name their own account. So a supplied fact lives only in the sealed proposal of
an amendment and of its successors. It is in no receipt, and so no agent, rule or other case can rely on it. It always
holds the action, and its supplier never approves that.
"""

from collections.abc import Iterable, Iterator

from ledger import payloads
from ledger.models import Event
from ledger.streams import Stream
from sealing.actions.records import Record
from sealing.actions.related import case_finders
from sealing.checks import words
from sealing.checks.values import SuppliedFact
from sealing.models import Action, Run
from sealing.refusals import Forbidden
from sealing.workspaces.actors import Actor

SUPPLIED = "fact.supplied"
DESTINATION = "refund_destination"


def announce(stream: Stream, action: Action, facts: Iterable[SuppliedFact]) -> None:
    for fact in facts:
        stored = {"fact": payloads.salted(fact.model_dump(mode="json"))}
        stream.append(SUPPLIED, actor=fact.by, subject=action.id, payloads=stored)


def require_another_person(action: Action, record: Record, actor: Actor) -> None:
    """It makes no difference if a colleague has typed the fact again, or a revision now gives the same destination."""
    names, paid_to = {fact.name for fact in record.proposal.supplied}, record.input.get("destination")
    if not (names or isinstance(paid_to, str)):
        return
    for fact in (*record.proposal.supplied, *_in_the_case_of(action.run)):
        same_account = fact.name == DESTINATION and words.one_spelling(fact.value) == words.one_spelling(str(paid_to))
        if fact.by == str(actor) and (fact.name in names or same_account):
            raise Forbidden("own_fact", "This rests on a fact that you supplied, so someone else must approve it.")


def _in_the_case_of(run: Run) -> Iterator[SuppliedFact]:
    for case in filter(None, (find(run) for find in case_finders)):
        actions = Action.objects.filter(run__root__in=case.roots(), amender__isnull=False)
        events = Event.objects.filter(subject__in=actions.values("id"), kind=SUPPLIED)
        stored = payloads.read_many(event.entry["payloads"]["fact"] for event in events)
        yield from map(SuppliedFact.model_validate, stored.values())
