"""The policy page: what is in force, its versions, the difference between any two, and each one's files."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import datetime
from difflib import unified_diff
from typing import NamedTuple

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from counterfoil.canonical import Json
from ledger import payloads
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.policy import reading
from reviewapp.admin.policy.sentences import Heading
from reviewapp.admin.site import page, site
from sealing import jsonpath
from sealing.refusals import NotFound
from sealing.workspaces import policies, policy_changes, policy_edits
from sealing.workspaces.actors import Role, logins
from sealing.workspaces.policies import Version
from sealing.workspaces.policy_changes import Change, Stage

_LINE_KINDS = {"+": "ins", "-": "del", "@": "gap"}
_FOLDED = (Heading.GATE, Heading.TECHNICAL)
_CREDENTIAL = re.compile("auth|token|key|secret|passw|cookie", re.IGNORECASE)
_MAY_DOWNLOAD = (Role.OPERATOR, Role.AUDITOR)
_ENDED_SHOWN = 10


class Entry(NamedTuple):
    """A version, in the list of them."""

    number: int
    at: datetime
    change: str
    who: str
    why: str


@page("policy/", name="policy", nav="Policy")
def policy(request: DeskRequest) -> HttpResponse:
    workspace = request.actor.workspace
    versions, changes = policies.versions(workspace), policy_changes.changes(workspace)
    version = _chosen(request, versions, "version") or versions[workspace.policy_version]
    earlier = _chosen(request, versions, "against") or versions.get(version.number - 1)
    rules, stored = policies.by_digest(version.digest), policies.stored(version.digest)
    lines = reading.by_heading(rules)
    ended = [change for change in changes.values() if change.stage not in (Stage.PROPOSED, Stage.APPROVED)]
    return site.render(
        request,
        "desk/policy.html",
        title=f"Policy, version {version.number}",
        number=version.number,
        against=earlier and earlier.number,
        versions=list(_entries(versions, changes)),
        waiting=[change for change in changes.values() if change.stage == Stage.PROPOSED],
        ended=ended[:_ENDED_SHOWN],
        differences=earlier and reading.differences(policies.by_digest(earlier.digest), rules),
        file_changes=earlier and list(file_changes(policies.stored(earlier.digest), stored)),
        alone=lines.pop(Heading.ALONE),
        headings=[(heading, said, heading in _FOLDED) for heading, said in lines.items() if said],
        files=sorted(_masked(policy_edits.exported(stored), stored["document"]).items()),
        may_change=Role.OPERATOR in request.actor.roles,
        may_download=not request.actor.roles.isdisjoint(_MAY_DOWNLOAD),
    )


@page("policy/files/", name="policy_files", roles=_MAY_DOWNLOAD)
def download(request: DeskRequest) -> HttpResponse:
    workspace = request.actor.workspace
    versions = policies.versions(workspace)
    version = _chosen(request, versions, "version") or versions[workspace.policy_version]
    folder, content = f"policy-{workspace.slug}-{version.number}", io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in policy_edits.exported(policies.stored(version.digest)).items():
            archive.writestr(f"{folder}/{name}", text)
    headers = {"Content-Disposition": content_disposition_header(True, f"{folder}.zip")}
    return HttpResponse(content.getvalue(), content_type="application/zip", headers=headers)


def file_changes(old: Json, new: Json) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Each file that differs between two stored versions, as marked lines."""
    before, after = (_masked(it["files"], it["document"]) for it in (old, new))
    for name in before | after:
        was, now = (files.get(name, "").split("\n") for files in (before, after))
        lines = list(unified_diff(was, now, lineterm="", n=2))[3:]  # skips the header
        if marked := [(_LINE_KINDS.get(line[0], ""), line) for line in lines]:
            yield name, marked


def _chosen(request: DeskRequest, versions: dict[int, Version], parameter: str) -> Version | None:
    by_text = {str(number): version for number, version in versions.items()}
    if (given := request.GET.get(parameter, "")) and given not in by_text:
        raise NotFound("version")
    return by_text.get(given)


def _entries(versions: dict[int, Version], changes: dict[str, Change]) -> Iterator[Entry]:
    names = logins(actor for change in changes.values() for actor in (change.proposer, change.decider))
    notes = payloads.read_many([*(it.note for it in versions.values()), *(it.why for it in changes.values())])
    for version in versions.values():
        who = "Came with the workspace." if version.number == 1 else "Loaded from files, on the command line."
        if change := changes.get(version.change):
            who = f"Proposed by {names[change.proposer]}, and approved by {names[change.decider]}."
        why = notes.get(change.why if change else version.note, "")
        yield Entry(version.number, version.at, version.change, who, why)


def _masked(files: dict[str, str], document: Json) -> dict[str, str]:
    """A policy names its secrets and holds none, unless someone has pasted one into a plain header or variable."""
    text = files["policy.toml"]
    for place, value in jsonpath.leaves(document):
        is_plain = place[-2:-1] in (("headers",), ("env",), ("parameters",))
        if is_plain and isinstance(value, str) and value and _CREDENTIAL.search(str(place[-1])):
            text = re.sub(f"(?<=[\"']){re.escape(value)}(?=[\"'])", "(hidden)", text)
    return files | {"policy.toml": text}
