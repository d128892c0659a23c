"""Making workspaces, and reading their secrets."""

import os
import re
import secrets

from django.conf import settings
from django.db import transaction

from ledger import streams
from ledger.locks import lock
from sealing.ids import new_id
from sealing.models import Workspace
from sealing.refusals import Malformed, Refused, Unavailable
from sealing.rows import create
from sealing.workspaces import policies
from sealing.workspaces.actors import GATE
from sealing.workspaces.policy_files import SHIPPED, read_policy

UNRECORDED = frozenset({"pepper"})


def ensure(slug: str, *, policy: str = "store") -> Workspace:
    """The workspace of this name, made with a shipped policy if there is none."""
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,49}", slug):
        raise Malformed("A workspace's name is a lower-case letter, then up to 49 more, or digits, - or _.")
    with transaction.atomic():
        lock("workspaces")
        if workspace := Workspace.objects.filter(slug=slug).first():
            return workspace
        if any(_prefix(other) == _prefix(slug) for other in Workspace.objects.values_list("slug", flat=True)):
            raise Malformed("Another workspace's name differs only in - and _, so the two would share secrets.")
        workspace = Workspace(id=new_id("ws"), slug=slug, pepper=secrets.token_hex(32))
        with streams.writing(workspace.id) as stream:
            create(stream, workspace, "workspace.created", actor=GATE, unrecorded=UNRECORDED)
        policies.activate(workspace=workspace, source=read_policy(SHIPPED / policy), actor=GATE)
    return workspace


def named(slug: str) -> Workspace:
    if workspace := Workspace.objects.filter(slug=slug).first():
        return workspace
    raise Refused("not_found", f"There is no workspace {slug}. Make it with `init --workspace {slug}`.")


def secret(slug: str, name: str) -> str:
    variable = _prefix(slug) + name
    # `acme` must not reach COUNTERFOIL_ACME_EU_KEY by naming EU_KEY, if there is a workspace `acme-eu`.
    longer = Workspace.objects.filter(slug__startswith=re.split("[-_]", slug)[0]).values_list("slug", flat=True)
    if any(len(other) > len(slug) and variable.startswith(_prefix(other)) for other in longer):
        raise Unavailable(f"{variable} belongs to another workspace")
    if not (value := os.environ.get(variable) or settings.MOUNTED_SECRETS.get(variable)):
        raise Unavailable(f"{variable} is not set")
    return value


def _prefix(slug: str) -> str:
    return f"COUNTERFOIL_{slug.upper().replace('-', '_')}_"
