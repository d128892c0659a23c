"""A workspace's policy versions. Each is a payload of the event that loaded it."""

from collections.abc import Callable
from functools import lru_cache

from counterfoil.errors import BrokenIntegrity
from ledger import payloads, streams
from sealing.models import Workspace
from sealing.policy import Policy
from sealing.rows import change
from sealing.workspaces.policy_files import PolicySource

# Each is called in the transaction that loads a new version.
on_load: list[Callable[[Workspace], None]] = []


def activate(*, workspace: Workspace, source: PolicySource, actor: str) -> None:
    payload = payloads.salted({"files": source.files, "document": source.document})
    with streams.writing(workspace.id) as stream:
        workspace.refresh_from_db()
        columns = {"policy_version": workspace.policy_version + 1, "policy_digest": payload.digest}
        change(stream, workspace, "policy.loaded", actor=actor, columns=columns, payloads={"policy": payload})
        for follow in on_load:
            follow(workspace)


def current(workspace: Workspace) -> Policy:
    return by_digest(workspace.policy_digest)


@lru_cache(maxsize=256)
def by_digest(digest: str) -> Policy:
    if (stored := payloads.read(digest)) is None:
        raise BrokenIntegrity("the policy is gone from the ledger")
    return Policy.model_validate(stored["document"])
