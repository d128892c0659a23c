"""What ends for good when a person loses a role or leaves a workspace."""

from collections.abc import Callable, Iterable, Mapping

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.utils import timezone

from ledger.models import Event
from ledger.streams import Stream
from sealing.models import RunGrant, Token, Workspace
from sealing.refusals import Conflict
from sealing.rows import change
from sealing.workspaces.actors import GATE, Actor, Role, ledger_name

# Each is called in the transaction that suspends a program's token.
on_suspend: list[Callable[[Token], None]] = []


class TokensUndecided(Conflict):
    """Revoking a program's token stops the program, and keeping it leaves its maker a way in. An operator chooses."""

    def __init__(self, user: User, tokens: list[Token]) -> None:
        listed = ", ".join(f"{token.user} ({token.role}, {token.id})" for token in tokens)
        super().__init__("tokens_undecided", f"Say whether to revoke or keep each token that {user} made: {listed}.")
        self.tokens = tokens


def live_tokens(user: User, workspace: Workspace) -> QuerySet[Token]:
    return Token.objects.filter(workspace=workspace, user=user, revoked_at=None)


def makers(tokens: Iterable[Token]) -> dict[str, str]:
    """The actor who issued each token, by the token's id."""
    issued = Event.objects.filter(subject__in=[token.id for token in tokens], kind="token.issued")
    return {event.subject: event.entry["actor"] for event in issued}


def tokens_made_by(user: User, workspace: Workspace) -> list[Token]:
    """The live tokens of programs whose secrets this person was shown."""
    programs = Token.objects.filter(workspace=workspace, role__in=(Role.HOST, Role.AGENT), revoked_at=None)
    tokens = list(programs.exclude(user=user).select_related("user").order_by("id"))
    made_by = makers(tokens)
    return [token for token in tokens if made_by[token.id] == ledger_name(user.pk)]


def end_tokens(stream: Stream, tokens: Iterable[Token], actor: Actor) -> None:
    for token in tokens:
        change(stream, token, "token.revoked", actor=str(actor), columns={"revoked_at": timezone.now()})


def end_access(stream: Stream, user: User, revoke_made: Mapping[str, bool], actor: Actor) -> None:
    """For someone who has no role left. `revoke_made` must say, by id, whether to revoke each token that they made."""
    made = tokens_made_by(user, actor.workspace)
    if any(token.id not in revoke_made for token in made):
        raise TokensUndecided(user, made)
    for token in made:
        decide(stream, token, revoke=revoke_made[token.id], actor=actor)
    end_own_access(stream, user, actor)


def suspend_tokens_made_by(stream: Stream, user: User, workspace: Workspace) -> None:
    """For someone who leaves when no operator is there to choose. It shuts them out, and `decide` can undo it."""
    for token in tokens_made_by(user, workspace):
        if token.suspended_at is None:
            for each in [token, *_of_runs(token).filter(suspended_at=None)]:
                change(stream, each, "token.suspended", actor=GATE, columns={"suspended_at": timezone.now()})
            for follow in on_suspend:
                follow(token)


def suspended_tokens(workspace: Workspace) -> QuerySet[Token]:
    """Those that wait for an operator's choice. The tokens of their runs follow that choice."""
    live = Token.objects.filter(workspace=workspace, role__in=(Role.HOST, Role.AGENT), revoked_at=None)
    return live.exclude(suspended_at=None).select_related("user").order_by("created_at")


def decide(stream: Stream, token: Token, *, revoke: bool, actor: Actor) -> None:
    """Revoke or keep a program's token whose maker has left."""
    if revoke:
        end_tokens(stream, [token, *_of_runs(token)], actor)
        return
    data = {"made_by": makers([token])[token.id]}
    change(stream, token, "token.kept", actor=str(actor), columns={"suspended_at": None}, data=data)
    of_runs = _of_runs(token).exclude(suspended_at=None)
    if undecided := suspended_tokens(actor.workspace).filter(user=token.user).first():
        of_runs = of_runs.filter(created_at__lt=undecided.created_at)
    for each in of_runs:
        change(stream, each, "token.kept", actor=str(actor), columns={"suspended_at": None}, data=data)


def _of_runs(token: Token) -> QuerySet[Token]:
    """Whoever had a program's secret could open runs, and each run has a token of its own."""
    return live_tokens(token.user, token.workspace).filter(role=Role.RUN, created_at__gte=token.created_at)


def end_own_access(stream: Stream, user: User, actor: Actor) -> None:
    workspace = actor.workspace
    end_tokens(stream, live_tokens(user, workspace), actor)
    RunGrant.objects.filter(user=user, content_object__workspace=workspace).delete()
    end_sessions(user)


def end_sessions(user: User, **holding: str) -> None:
    """End a person's logins, or only those whose session holds these values. A login spans all workspaces."""
    wanted = {SESSION_KEY: str(user.pk), **holding}
    sessions = Session.objects.filter(expire_date__gt=timezone.now())
    theirs = [row.pk for row in sessions.iterator() if wanted.items() <= row.get_decoded().items()]
    Session.objects.filter(pk__in=theirs).delete()
