"""A change of policy that one operator proposes and another approves. It has no table: its events are its state."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum, auto

from django.contrib.auth.models import User

from counterfoil.canonical import Json
from ledger import payloads, streams
from ledger.models import Event
from ledger.streams import Stream
from sealing.ids import new_id
from sealing.models import Workspace
from sealing.refusals import Conflict, Forbidden, Malformed, NotFound
from sealing.workspaces import policies, policy_edits, roles
from sealing.workspaces.actors import Actor, Role, ledger_name
from sealing.workspaces.policy_edits import Place, value_at
from sealing.workspaces.policy_files import PolicySource, check_source


class Stage(StrEnum):
    PROPOSED = auto()
    APPROVED = auto()
    REJECTED = auto()
    WITHDRAWN = auto()
    STALE = auto()  # another version came into force first; this has no event


@dataclass(frozen=True)
class Change:
    id: str
    base: int  # the version that it changes
    digest: str  # of the proposed version, which is what the second operator approves
    proposer: str
    proposed_at: datetime
    why: str  # the digest of a payload, as `note` is
    stage: Stage
    decider: str = ""
    decided_at: datetime | None = None
    note: str = ""


def changes(workspace: Workspace) -> dict[str, Change]:
    """By id, newest first."""
    found: dict[str, Change] = {}
    events = Event.objects.filter(subject=workspace.id, kind__in=[f"policy.{stage}" for stage in Stage])
    for event in events.order_by("seq"):
        id, actor, at = event.data["change"], event.entry["actor"], datetime.fromisoformat(event.entry["at"])
        stage, note = Stage(event.kind.removeprefix("policy.")), event.entry["payloads"].get("note", "")
        if stage == Stage.PROPOSED:
            stage = stage if event.data["base"] == workspace.policy_version else Stage.STALE
            found[id] = Change(id, event.data["base"], event.entry["payloads"]["policy"], actor, at, note, stage)
        else:
            found[id] = replace(found[id], stage=stage, decider=actor, decided_at=at, note=note)
    return dict(reversed(found.items()))


def waiting(workspace: Workspace) -> list[Change]:
    return [change for change in changes(workspace).values() if change.stage == Stage.PROPOSED]


def find(workspace: Workspace, id: str) -> Change:
    if (change := changes(workspace).get(id)) is None:
        raise NotFound("change of policy")
    return change


def propose(*, base: int, document: Json, why: str, actor: Actor) -> str:
    """Propose this document in place of that of version `base`, and return the change's id."""
    workspace, id = actor.workspace, new_id("chg")
    if not why.strip():
        raise Malformed("Say why: the second operator reads it, and it stays with the version.", "note_required")
    with streams.writing(workspace.id) as stream:
        _require_operator(actor)
        if base != workspace.policy_version:
            raise _stale(workspace)
        if document == (stored := policies.stored(workspace.policy_digest))["document"]:
            raise Conflict("wrong_state", "That changes nothing.")
        if document.get("groups") != stored["document"].get("groups"):
            raise Forbidden("wrong_role", "Which groups give a role is changed only with `load_policy`.")
        source = policy_edits.edited(stored, document)
        version = payloads.salted({"files": source.files, "document": source.document})
        attached, data = {"policy": version, "note": payloads.salted(why)}, {"change": id, "base": base}
        stream.append("policy.proposed", actor=str(actor), subject=workspace.id, data=data, payloads=attached)
    return id


def approve(*, id: str, digest: str, actor: Actor, note: str = "") -> None:
    """Put the proposed files and document in force. `digest` says which ones the approver was shown."""
    with streams.writing(actor.workspace.id) as stream:  # of two approvals at once, the second finds it decided
        change = _still_open(id, actor)
        if str(actor) == change.proposer:
            raise Forbidden("self_approval", "Another operator must approve what you proposed.")
        if digest != change.digest:
            raise Conflict("seal_mismatch", "That is not what was proposed. Look at it again.")
        if change.proposer not in operators(actor.workspace):
            raise Conflict("wrong_state", "Whoever proposed this is no longer an operator. Propose it again yourself.")
        if policies.current(actor.workspace).review.second_factor and not actor.second_factor:
            raise Forbidden("second_factor_required", "This workspace approves only from a login with a second factor.")
        stored = policies.stored(change.digest)
        source = check_source(stored["files"], stored["document"])  # an upgrade may have added a check since
        _decide(stream, change, Stage.APPROVED, actor, note)
        policies.activate(workspace=actor.workspace, source=source, actor=str(actor), change_id=id)


def reject(*, id: str, note: str, actor: Actor) -> None:
    with streams.writing(actor.workspace.id) as stream:
        change = _still_open(id, actor)
        if not note.strip():
            raise Malformed("Give a reason: whoever proposed it reads it.", "note_required")
        _decide(stream, change, Stage.REJECTED, actor, note)


def withdraw(*, id: str, actor: Actor, note: str = "") -> None:
    with streams.writing(actor.workspace.id) as stream:
        change = _still_open(id, actor)
        if str(actor) != change.proposer:
            raise Forbidden("wrong_role", "Only whoever proposed a change can withdraw it. You can reject it.")
        _decide(stream, change, Stage.WITHDRAWN, actor, note)


def operators(workspace: Workspace) -> dict[str, str]:
    """The logins of those who can propose and approve, by the names that events give them."""
    people = User.objects.filter(id__in=roles.operators(workspace)).order_by("username")
    return {ledger_name(user.pk): user.username for user in people}


def undone_by(workspace: Workspace, source: PolicySource) -> list[Place]:
    """What the desk has changed since files were last loaded, and these files would put back as it was."""
    loaded = next(version for version in policies.versions(workspace).values() if not version.change)
    before, now = (policies.stored(digest)["document"] for digest in (loaded.digest, workspace.policy_digest))
    changed = policy_edits.differences(before, now)
    return [place for place in changed if value_at(source.document, place) == value_at(before, place)]


def _require_operator(actor: Actor) -> None:
    """Reads the roles and the version again, since the caller has only now got the workspace's lock."""
    actor.require(Role.OPERATOR)
    actor.workspace.refresh_from_db()
    if str(actor) not in operators(actor.workspace):
        raise Forbidden("wrong_role", "This needs a person who logs in to the desk as an operator.")


def _still_open(id: str, actor: Actor) -> Change:
    _require_operator(actor)
    change = find(actor.workspace, id)
    if change.stage == Stage.STALE:
        raise _stale(actor.workspace)
    if change.stage != Stage.PROPOSED:
        raise Conflict("wrong_state", f"This change had already been {change.stage}.")
    return change


def _stale(workspace: Workspace) -> Conflict:
    return Conflict("wrong_state", f"Version {workspace.policy_version} has come into force in the meantime.")


def _decide(stream: Stream, change: Change, stage: Stage, actor: Actor, note: str) -> None:
    data, attached = {"change": change.id, "policy": change.digest}, {"note": payloads.salted(note)} if note else {}
    stream.append(f"policy.{stage}", actor=str(actor), subject=actor.workspace.id, data=data, payloads=attached)
