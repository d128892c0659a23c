"""A workspace's policy versions. Each is a payload of the event that loaded it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from counterfoil.canonical import Json
from counterfoil.errors import BrokenIntegrity
from ledger import payloads, streams
from ledger.models import Event
from sealing.models import Workspace
from sealing.policy import Policy
from sealing.rows import change
from sealing.workspaces.policy_files import PolicySource

# Each is called in the transaction that loads a new version.
on_load: list[Callable[[Workspace], None]] = []


@dataclass(frozen=True)
class Version:
    number: int
    digest: str
    at: datetime
    actor: str  # who loaded it or, for a change made on the desk, who approved it
    change: str  # the id of that change
    note: str  # the digest of the reason given with files


def activate(*, workspace: Workspace, source: PolicySource, actor: str, why: str = "", change_id: str = "") -> None:
    payload = payloads.salted({"files": source.files, "document": source.document})
    attached = {"policy": payload} | ({"note": payloads.salted(why)} if why else {})
    data = {"change": change_id} if change_id else {}
    with streams.writing(workspace.id) as stream:
        workspace.refresh_from_db()
        columns = {"policy_version": workspace.policy_version + 1, "policy_digest": payload.digest}
        change(stream, workspace, "policy.loaded", actor=actor, columns=columns, data=data, payloads=attached)
        for follow in on_load:
            follow(workspace)


def current(workspace: Workspace) -> Policy:
    return by_digest(workspace.policy_digest)


@lru_cache(maxsize=256)
def by_digest(digest: str) -> Policy:
    return Policy.model_validate(stored(digest)["document"])


def stored(digest: str) -> Json:
    """Its `files` and its `document`, as in a `PolicySource`."""
    if (value := payloads.read(digest)) is None:
        raise BrokenIntegrity("the policy is gone from the ledger")
    return value


def versions(workspace: Workspace) -> dict[int, Version]:
    """By number, newest first."""
    loads = Event.objects.filter(subject=workspace.id, kind="policy.loaded").order_by("-seq")
    return {version.number: version for version in (_version(event.entry) for event in loads)}


def _version(entry: Json) -> Version:
    return Version(
        number=entry["data"]["columns"]["policy_version"],
        digest=entry["payloads"]["policy"],
        at=datetime.fromisoformat(entry["at"]),
        actor=entry["actor"],
        change=entry["data"].get("change", ""),
        note=entry["payloads"].get("note", ""),
    )
