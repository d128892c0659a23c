"""Erasing observations. Their digests and draws stay, so a report still adds up and a second refund is still seen."""

import re
from collections.abc import Iterator
from datetime import datetime

from agents.logs.conversation import Call, Conversation, Result
from agents.models import Observation
from agents.observing import store
from agents.replay.results import output_of
from counterfoil.limits import MAX_NAME_CHARS
from ledger import erasures, streams
from sealing import jsonpath
from sealing.audit.erasure import Scope
from sealing.checks.envelopes import name_of
from sealing.models import Workspace
from sealing.rows import change

# The fields of a subject, a call or a result that name a customer. Another could have an order id that looks the same.
_CUSTOMER = re.compile(r"(?:\w+_)?(?:(?:customer|user|payer|client|member|guest)(?:_id|_number)?|e_?mail(?:_address)?)")


def named(name: str, workspace: Workspace) -> set[str]:
    """By the gate's id or the log's."""
    rows = Observation.objects.filter(workspace=workspace)
    found = rows.filter(id=name) | rows.filter(name=name[:MAX_NAME_CHARS], erased=False)
    return set(found.values_list("id", flat=True))


def about(customer: str, workspace: Workspace) -> Iterator[str]:
    for observation in store.unerased(workspace):
        if (conversation := store.conversation_of(observation)) and customer in _customers(conversation):
            yield observation.id


def older_than(cutoff: datetime, workspace: Workspace) -> list[str]:
    rows = Observation.objects.filter(workspace=workspace, erased=False, received_at__lt=cutoff)
    return list(rows.values_list("id", flat=True))


def erase_named(scope: Scope) -> None:
    if ids := [name for name in scope.names if name.startswith("obs_")]:
        store.lock_observations(scope.workspace)
        for observation in Observation.objects.filter(workspace=scope.workspace, id__in=ids, erased=False):
            scope.payloads += erase(observation, actor=str(scope.actor), why=scope.why)


def erase(observation: Observation, *, actor: str, why: str, merged: bool = False) -> int:
    """The caller holds the lock. Returns how many payloads there were."""
    count = 0
    for trace in observation.traces.order_by("id"):
        with streams.writing(trace.id) as stream:
            count += erasures.erase_payloads(stream, actor=actor, why=why)
    with streams.writing(observation.id) as stream:
        columns = {"erased": True, "merged": merged, "name": ""}
        change(stream, observation, "observation.closed", actor=actor, columns=columns, unrecorded=store.UNRECORDED)
        return count + erasures.erase_payloads(stream, actor=actor, why=why)


def _customers(conversation: Conversation) -> set[str]:
    parts = [conversation.subject]
    for step in conversation.steps:
        if isinstance(step, Call | Result):
            parts.append(output_of(step.arguments if isinstance(step, Call) else step.output))
    return {
        str(value).strip()
        for path, value in jsonpath.leaves(parts)
        if any(_CUSTOMER.fullmatch(name_of("_".join(map(str, path[-length:])))) for length in (1, 2))
    }
