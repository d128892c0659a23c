"""From the provider's word on a person to their login. Only issuer and subject ever choose the login."""

import re
from dataclasses import dataclass
from hashlib import sha256

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Lower
from django.utils import timezone

from ledger import payloads, streams
from ledger.locks import lock
from sealing.models import Action, Identity, Token, WorkspaceGrant
from sealing.refusals import Conflict, Forbidden, Malformed
from sealing.states import State
from sealing.workspaces import actors, groups, offboarding, roles
from sealing.workspaces.actors import GATE, PEOPLE

_LOCK = "identities"
_MAX_SUBJECT_CHARS = 255  # as OpenID Connect says


@dataclass(frozen=True)
class Word:
    """What the provider has just said of someone, in a checked ID token."""

    subject: str
    groups: list[str]
    names: list[str]  # what it calls them, best first. These are never a reason to let anyone in.


class NoRole(Forbidden):
    def __init__(self) -> None:
        super().__init__("wrong_role", "None of your groups gives a role in any workspace.")


class MayHaveLogin(Conflict):
    """With a second login, one person could give both approvals of an action that needs two people."""

    def __init__(self, login: str) -> None:
        super().__init__("login_exists", f"There is already a login named {login}, which may be yours.")
        self.login = login


def sign_in(word: Word) -> User:
    """Record the word and recompute the roles. Someone new gets a login only if they have a role."""
    check_subject(word.subject)
    with transaction.atomic():
        lock(_LOCK)
        if (identity := _identity_of(word.subject)) is None:
            if not groups.give_any_role(word.groups):
                raise NoRole
            if namesake := _namesake(word):
                raise MayHaveLogin(namesake)
            identity = _tie(roles.principal(_new_name(word)), word.subject)
        identity.groups, identity.confirmed_at = sorted(set(word.groups)), timezone.now()
        identity.save()
        groups.follow_person(identity)
    # Outside the transaction, so that the loss of the roles stands.
    if not WorkspaceGrant.objects.filter(user=identity.user).exists():
        raise NoRole
    if not identity.user.is_active:
        raise Forbidden("wrong_role", "This login is disabled.")
    return identity.user


def link(*, user: User, subject: str, replace: bool = False) -> User | None:
    """Make a login the provider's. It keeps its roles until its first sign-in, but cannot use them before that.

    With `replace`, it may have had another subject, and the subject another login, which is retired and returned.
    """
    check_subject(subject)
    if not settings.COUNTERFOIL_OIDC_ISSUER:
        raise Malformed("There is no provider to link to: COUNTERFOIL_OIDC_ISSUER is not set.")
    with transaction.atomic():
        lock(_LOCK)
        other, old = _identity_of(subject), Identity.objects.filter(user=user).first()
        if other and other == old:
            return None
        _require_linkable(user)
        if other and not replace:
            raise Conflict("linked", f"That subject has the login {other.user}. `--replace` retires that login.")
        if old and not replace:
            raise Conflict("linked", f"{user} is linked to another subject. `--replace` ends that link.")
        if other:
            _retire(other)
        if old:
            unlink(user)
        _tie(user, subject)
    return other.user if other else None


def unlink(user: User) -> None:
    """The login keeps its roles, and has no way in until it is given one."""
    with transaction.atomic():
        lock(_LOCK)
        if not Identity.objects.filter(user=user).delete()[0]:
            raise Conflict("wrong_state", f"{user} is not linked to a provider.")
        for workspace in actors.workspaces_of(user).order_by("id"):
            with streams.writing(workspace.id) as stream:  # or tokens that had lapsed would work again
                offboarding.end_tokens(stream, offboarding.live_tokens(user, workspace), actors.gate(workspace))
        with streams.writing(actors.ledger_name(user.pk)) as stream:
            stream.append("login.unlinked", actor=GATE, subject=stream.name)
        offboarding.end_sessions(user)


def check_subject(subject: object) -> None:
    if not (isinstance(subject, str) and 0 < len(subject) <= _MAX_SUBJECT_CHARS and subject.isprintable()):
        raise Malformed(f"A subject has 1 to {_MAX_SUBJECT_CHARS} printable characters.")


def _identity_of(subject: str) -> Identity | None:
    return Identity.objects.filter(issuer=settings.COUNTERFOIL_OIDC_ISSUER, subject=subject).first()


def _tie(user: User, subject: str) -> Identity:
    user.is_staff = True
    user.set_unusable_password()  # which also ends the sessions that it had
    user.save()
    identity = Identity.objects.create(user=user, issuer=settings.COUNTERFOIL_OIDC_ISSUER, subject=subject)
    with streams.writing(actors.ledger_name(user.pk)) as stream:
        who = payloads.salted({"issuer": identity.issuer, "subject": subject})
        stream.append("login.linked", actor=GATE, subject=stream.name, payloads={"identity": who})
    return identity


def _new_name(word: Word) -> str:
    """The mark after the + keeps it from any name that a policy, an agreement or a program has or will be given."""
    stem = re.sub(r"[^A-Za-z0-9._-]", "", "".join(word.names[:1]).partition("@")[0])[:40].lstrip("-") or "person"
    mark = sha256(f"{settings.COUNTERFOIL_OIDC_ISSUER} {word.subject}".encode()).hexdigest()
    names = (f"{stem}+{mark[:length]}" for length in range(8, len(mark)))
    return next(name for name in names if not User.objects.filter(username=name).exists())


def _namesake(word: Word) -> str | None:
    """A login that has a role and one of this person's names, and that no subject of this provider has."""
    names = {form.lower() for name in word.names for form in (name, name.partition("@")[0])}
    people = User.objects.filter(Q(id__in=WorkspaceGrant.objects.values("user")) | Q(is_superuser=True), is_active=True)
    people = people.exclude(identity__issuer=settings.COUNTERFOIL_OIDC_ISSUER)
    logins = people.annotate(lower=Lower("username")).order_by("id").values_list("username", "lower")
    # A login from an earlier provider has that provider's mark.
    return next((login for login, lower in logins if names & {lower, lower.rpartition("+")[0]}), None)


def _require_linkable(user: User) -> None:
    if user.is_superuser:
        raise Conflict("superuser", "A superuser holds every role, whatever their groups, so cannot be linked.")
    if not user.is_active:
        raise Conflict("wrong_state", f"{user} is disabled.")
    if not user.is_staff and Token.objects.filter(user=user).exclude(role__in=PEOPLE).exists():
        raise Conflict("wrong_role", f"{user} is a program's name, and not a person's login.")
    for workspace in actors.workspaces_of(user):
        if not any(map(groups.groups_of(workspace).giving, PEOPLE)):
            lost = f"{user} would lose their roles in workspace {workspace}, whose policy has no [groups]."
            raise Conflict("no_groups", f"{lost} Add that first, or take those roles with `remove_user`.")


def _retire(identity: Identity) -> None:
    user = identity.user
    if action := Action.objects.filter(Q(proposer=user) | Q(amender=user), state=State.WAITING).first():
        detail = f"{user} proposed or amended {action.id}, and could approve it as the other login. Have it decided."
        raise Conflict("wrong_state", detail)
    identity.groups = []
    groups.follow_person(identity)
    unlink(user)
    User.objects.filter(pk=user.pk).update(is_active=False)
