"""Checks an installation. Each check returns a few words, or raises to say what is wrong."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from agents.llm import client
from agents.llm.settings import model_limits_of
from agents.reader import reader
from agents.reader.reader import Unreadable
from agents.replies.wording import settings_of
from cases.escrow.settings import can_hold, escrow_of, escrow_rail_of
from cases.helpdesk import probing
from cases.helpdesk.settings import Helpdesk
from cases.models import Payee
from cases.store.settings import Store, rail_of, store_of
from counterfoil.canonical import Json
from counterfoil.errors import BrokenIntegrity
from ledger import attestations, keys, origins, payloads, tree, triggers
from reviewapp import oidc
from reviewapp.upgrades import require_migrated
from sealing.actions import restore_holds
from sealing.addresses import desk_url
from sealing.jobs import nudges
from sealing.models import Identity, Workspace
from sealing.policy import Policy
from sealing.refusals import Unavailable
from sealing.tools import tool_for
from sealing.worker import lag, sweeper
from sealing.workspaces import groups, offboarding, policies, policy_checks, roles, setup
from sealing.workspaces.actors import PEOPLE

BROKER_SECONDS = 3


class _Advice(Exception):
    """The installation works, but should not run this way in production."""


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str


def examine() -> Iterator[Finding]:
    yield (database := _run("database", _database))
    if database.status == "failed":
        return
    checks = {"triggers": _triggers, "keys": _keys, "custody": _custody, "broker": _broker, "work": _work}
    yield from (_run(name, check) for name, check in checks.items())
    yield _run("reader", _reader)
    if settings.COUNTERFOIL_OIDC_ISSUER or not settings.COUNTERFOIL_PASSWORDS or Identity.objects.exists():
        yield _run("sign-in", _sign_in)
    caps = {client.configured(): client.TOKENS_PER_ANSWER}  # each model's lowest token limit in any policy
    for workspace in Workspace.objects.order_by("slug"):
        yield (loaded := _run(f"policy {workspace}", partial(_policy, workspace)))
        if loaded.status == "failed":
            continue
        policy = policies.current(workspace)
        yield _run(f"secrets {workspace}", partial(_secrets, workspace))
        if settings.COUNTERFOIL_OIDC_ISSUER or policy.section(groups.Groups):
            yield _run(f"groups {workspace}", partial(_groups, workspace))
        if policy.section(Store):
            yield _run(f"rail {workspace}", partial(_rail, workspace, policy))
        if helpdesk := policy.section(Helpdesk):
            yield _run(f"helpdesk {workspace}", partial(probing.probe, helpdesk, workspace))
        models = {client.configured(), settings_of(policy).extractor or "", settings_of(policy).judge or ""}
        models |= {name for names in escrow_of(policy).models.by_rung().values() for name in names}
        for name in models:
            caps[name] = min(caps.get(name, client.TOKENS_PER_ANSWER), model_limits_of(policy).tokens_per_answer)
    for name in sorted(caps.keys() - {""}):
        yield _run(f"model {name}", partial(_model, name, caps[name]))


def _run(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, "ok", check())
    except _Advice as advice:
        return Finding(name, "warning", str(advice))
    except (Unavailable, Unreadable, BrokenIntegrity, ImproperlyConfigured, OSError, ValueError) as error:
        return Finding(name, "failed", str(error))


def _database() -> str:
    require_migrated()
    return f"{connection.display_name}, migrated"


def _triggers() -> str:
    triggers.require()
    if connection.vendor == "postgresql" and triggers.can_be_lifted():
        raise _Advice("in place, but this database role could lift them: run as a role that owns no table")
    return "in place"


def _keys() -> str:
    keyring = keys.log_keyring()
    keys.permit_verifiers()
    if head := tree.latest_checkpoint():
        keyring.check_checkpoint(head.note)
    if exposed := [path.name for path in sorted(keys.folder().iterdir()) if path.stat().st_mode & 0o077]:
        raise Unavailable(f"others can read {', '.join(exposed)}: chmod 600 the files in {keys.folder()}")
    return str(keyring.keys[-1])


def _custody() -> str:
    witnesses, roots = attestations.witnesses(), attestations.authority_roots()
    if stop := origins.halted():
        raise BrokenIntegrity(f"the log is behind {stop['by']}, and signs nothing: see `new_origin`")
    if not witnesses:
        raise _Advice("no witness is set, so whoever has the database and the key could rewrite history unseen")
    if silent := [witness.key.name for witness in witnesses if not attestations.last_size(by=str(witness.key))]:
        raise _Advice(f"{', '.join(silent)} has never cosigned: run `publish_checkpoint`")
    return f"witnessed up to size {attestations.witnessed_size():,}" + (", with timestamps" if roots else "")


def _broker() -> str:
    if not settings.REDIS_URL:
        return "none: `serve` or `work` does the work"
    from celery import current_app
    from kombu.exceptions import OperationalError
    from redis import RedisError

    try:
        answers = current_app.control.inspect(timeout=BROKER_SECONDS).active_queues() or {}
    except (OperationalError, RedisError):
        raise Unavailable("REDIS_URL cannot be reached") from None
    served = [{queue["name"] for queue in queues} for queues in answers.values()]
    needed = [queue for queue in nudges.QUEUES if queue != nudges.OBSERVATIONS or sweeper.due(queue, 1)]
    if idle := [queue for queue in needed if not any(queue in taken for taken in served)]:
        raise Unavailable(f"no worker takes the queues {', '.join(idle)}")
    return f"{len(served)} workers"


def _work() -> str:
    if problems := lag.problems():
        raise Unavailable(", ".join(problems))
    return "nothing is overdue"


def _policy(workspace: Workspace) -> str:
    policy = policies.current(workspace)
    policy.check_sections()
    for name in policy.tools:
        tool_for(policy, name).check_rule()
    advice = ["the workspace is frozen"] if workspace.frozen else []
    if tools := restore_holds.tools_in_doubt(workspace):
        advice.append(f"{', '.join(tools)} wait for a person until `after_restore --checked {workspace}`")
    if advice := [*advice, *policy_checks.warnings(policy)]:
        raise _Advice(f"version {workspace.policy_version}, but {'; '.join(advice)}")
    return f"version {workspace.policy_version}, with {len(policy.tools)} tools"


def _sign_in() -> str:
    if not (issuer := settings.COUNTERFOIL_OIDC_ISSUER):
        shut_out = "linked logins" if settings.COUNTERFOIL_PASSWORDS else "people with no passkey"
        raise _Advice(f"COUNTERFOIL_OIDC_ISSUER is not set, so {shut_out} can get in only by `login_link`")
    try:
        oidc.probe()
    except Unavailable as error:
        raise Unavailable(f"{issuer} cannot be used: {error}") from None
    if strays := Identity.objects.exclude(issuer=issuer).count():
        raise _Advice(f"logins linked to another issuer: {strays}. Move each with `link_user --replace`")
    passwords = "on" if settings.COUNTERFOIL_PASSWORDS else "off"
    return f"{issuer} answers, and must allow a redirect to {desk_url()}{oidc.CALLBACK_PATH}; passwords are {passwords}"


def _groups(workspace: Workspace) -> str:
    if stopped := sorted({str(token.user) for token in offboarding.suspended_tokens(workspace)}):
        raise Unavailable(f"a token of {', '.join(stopped)} is suspended: keep it or revoke it on the Tokens page")
    if not settings.COUNTERFOIL_OIDC_ISSUER:
        raise _Advice("the policy has [groups], but COUNTERFOIL_OIDC_ISSUER is not set")
    if not (given := [role for role in PEOPLE if groups.groups_of(workspace).giving(role)]):
        raise _Advice("the policy has no [groups], so nobody from the provider has a role here")
    if not roles.operators(workspace):
        raise _Advice("nobody is an operator: have one sign in, or make one with `create_user`")
    return f"groups give the roles {', '.join(given)}"


def _secrets(workspace: Workspace) -> str:
    names = sorted(set(_secret_names(payloads.read(workspace.policy_digest)["document"])))
    for name in names:
        setup.secret(workspace.slug, name)
    return f"all {len(names)} that its tools name are set" if names else "its tools name none"


def _secret_names(table: Json) -> Iterator[str]:
    for key, value in table.items():
        if key == "oauth" and isinstance(value, dict):
            yield from filter(None, (value.get("client_id"), value.get("client_secret")))
        elif isinstance(value, dict) and key not in ("schema", "body"):
            yield from value.values() if key in ("secret_headers", "secret_env") else _secret_names(value)


def _rail(workspace: Workspace, policy: Policy) -> str:
    faults = rail_of(policy).probe(workspace.slug)
    if can_hold(policy) and Payee.objects.filter(workspace=workspace).exists():  # escrow begins with a payee
        escrow_rail_of(policy).probe(workspace.slug)
    if faults:
        raise _Advice("; ".join(faults))
    return f"{store_of(policy).rail} answers"


def _reader() -> str:
    reads = f"reads {', '.join(reader.installed())}"
    if reader.encoder_source():
        return reads
    return f"{reads}; for other languages, install the `languages` extra and set COUNTERFOIL_ENCODER={reader.ENCODER}"


def _model(name: str, max_tokens: int) -> str:
    if fault := client.probe(name, max_tokens=max_tokens):
        raise Unavailable(fault)
    return "answers"
