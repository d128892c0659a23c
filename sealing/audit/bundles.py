"""Making a run's bundle. The format, and its check, are `counterfoil.bundles`."""

import json

from django.utils import timezone

from counterfoil.bundles import ERASED, FORMAT, WITHHELD, sign_bundle
from counterfoil.canonical import Json
from counterfoil.errors import BrokenIntegrity
from counterfoil.notes import to_base64
from ledger import attestations, keys, streams, tree
from ledger.models import Attestation, Event
from ledger.payloads import read_rows
from ledger.snapshots import snapshot
from sealing.models import Run
from sealing.refusals import Unavailable
from sealing.workspaces.actors import Actor, Role, logins, user_id_of

# A run that is still being written may gain an event between signing and reading.
_TRIES = 5


def bundle(*, run: Run, actor: Actor, payloads: bool = True) -> Json:
    """Without payloads, a bundle has no personal data and no logins."""
    actor.require(Role.AUDITOR)
    for _ in range(_TRIES):
        tree.sequence()
        with snapshot():
            events = _events(run)
            if all(hasattr(event, "leaf") for event in events):
                return sign_bundle(_content(run, events, payloads), keys.log_signer())
    raise Unavailable("the run's last events are not under a checkpoint yet; see /healthz")


def _events(run: Run) -> list[Event]:
    family = [run.id]
    deeper = Run.objects.filter(root=run.root_id, depth__gt=run.depth).order_by("depth", "id")
    for id, parent in deeper.values_list("id", "parent"):
        if parent in family:
            family.append(id)
    rows = Event.objects.select_related("leaf").order_by("seq")
    events = [event for id in family for event in rows.filter(stream=id)]
    loads = list(rows.filter(stream=run.workspace_id, kind="policy.loaded"))
    records = read_rows([digest for event in events if (digest := event.entry["payloads"].get("record"))])
    named = {json.loads(record.body)["policy"]["digest"] for record in records.values()}
    named |= {event.data["policy"] for event in events if event.kind == "action.dispatching"}
    signers = {event.entry["actor"] for event in events if event.kind == "approval" and "signed" in event.data}
    enrolments = [event for person in sorted(signers) for event in rows.filter(stream=person)]
    return [*events, *(event for event in loads if event.entry["payloads"]["policy"] in named), *enrolments]


def _content(run: Run, events: list[Event], payloads: bool) -> dict[str, Json]:
    checkpoint = attestations.best_covering(max(event.leaf.position for event in events))
    return {
        "format": FORMAT,
        "run": run.id,
        "made_at": streams.timestamp(timezone.now()),
        "handovers": keys.handover_notes(),
        "checkpoint": attestations.cosigned(checkpoint),
        "timestamps": attestations.bodies(checkpoint.size, Attestation.TIMESTAMP),
        "events": [_proved(event, checkpoint.size) for event in events],
        "payloads": _payloads(events, payloads),
        "people": logins(event.entry["actor"] for event in events) if payloads else {},
    }


def _proved(event: Event, size: int) -> Json:
    proof = tree.prove_inclusion(index=event.leaf.position, size=size)
    return {"body": event.body, "index": event.leaf.position, "proof": [to_base64(node) for node in proof]}


def _payloads(events: list[Event], shown: bool) -> dict[str, Json]:
    named = [digest for event in events for digest in event.entry["payloads"].values()]
    found: dict[str, Json] = {digest: ERASED for event in events for digest in event.data.get("erased", ())}
    # A signer's stream is there for its keys. Its payloads say who they are at the identity provider.
    private = {it for event in events if user_id_of(event.stream) for it in event.entry["payloads"].values()}
    for digest, payload in read_rows(named).items():
        found[digest] = {"salt": payload.salt, "body": payload.body} if shown and digest not in private else WITHHELD
    if not found.keys() >= set(named):
        raise BrokenIntegrity("a payload is gone, and no erasure accounts for it")
    return found
