"""A ticket is a case, and its runs belong to the host that the policy names. Events say which those are."""

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, QuerySet

from cases.helpdesk.settings import Helpdesk
from cases.models import Case
from ledger.models import Event
from sealing.models import Action, Run, Token, Workspace
from sealing.refusals import NotFound, Unavailable
from sealing.runs import lifecycle, tokens
from sealing.runs.history import history_of
from sealing.states import State
from sealing.workspaces.actors import Actor, Role

# In a run's stream, one for each comment that the run was given. It names the comment by a fingerprint, which outlasts
# an erasure, so that erased comments are not fetched again.
HEARD = "ticket.heard"
_IS_TICKET_RUN = Exists(Event.objects.filter(subject=OuterRef("id"), kind=HEARD))


def runs_of(case: Case) -> QuerySet[Run]:
    return Run.objects.filter(_IS_TICKET_RUN, case_run__case=case).select_related("workspace").order_by("id")


def runs_for(actor: Actor) -> QuerySet[Run]:
    """A host's ticket runs, or the one that a run's token is for."""
    actor.require(Role.HOST, Role.RUN)
    return actor.runs().filter(_IS_TICKET_RUN, host=actor.user_id).select_related("workspace")


def run_for(actor: Actor, id: str) -> Run:
    if (run := runs_for(actor).filter(id=id).first()) is None:
        raise NotFound("ticket run")
    return run


def issue_token(*, run: Run, actor: Actor) -> str:
    actor.require(Role.HOST)
    actor.require_inside(run)
    with lifecycle.locked(run):
        lifecycle.require_open(run)
        return tokens.issue_for_run(run, actor)


def messages_of(run: Run) -> list[str]:
    return [message.text for message in history_of(run).messages if message.text]


def has_acted(run: Run) -> bool:
    return Action.objects.filter(run__root=run).exclude(state=State.REFUSED).exists()


def host_of(helpdesk: Helpdesk, workspace: Workspace) -> Actor:
    working = Token.objects.filter(tokens.WORKS, workspace=workspace, role=Role.HOST, user__username=helpdesk.host)
    if (token := working.select_related("user").first()) is None:
        raise Unavailable(f"helpdesk.host is {helpdesk.host}, but no host token has that name: run `create_token`")
    return _as_host(workspace, token.user)


def owner_of(run: Run) -> Actor:
    """Whoever opened a run, on whose behalf the gate has its replies checked."""
    return _as_host(run.workspace, run.host)


def _as_host(workspace: Workspace, user: User | None) -> Actor:
    return Actor(workspace, frozenset({Role.HOST}), user.pk if user else None, user.username if user else "")
