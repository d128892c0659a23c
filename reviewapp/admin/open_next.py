"""Open next: giving a person the next case in the queue that they can move forward and that no colleague has."""

from collections.abc import Iterator
from typing import cast

from django.contrib import messages
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from counterfoil.errors import BrokenIntegrity
from ledger.models import Event
from reviewapp.admin import presence, queue
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.display import url_of
from reviewapp.admin.review.page import Review
from reviewapp.admin.review.resolution import ResolutionReview
from reviewapp.admin.review.reviewed import Reviewed
from reviewapp.admin.site import page
from sealing.actions import approvals
from sealing.models import Action, Resolution, RunGrant
from sealing.refusals import Conflict, Forbidden
from sealing.states import State
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor, Role

Row = Action | Resolution
FROM = "from"
_AT_A_TIME = 20


@page("next/", name="next", roles=())
def open_next(request: DeskRequest) -> HttpResponse:
    id, actor = request.GET.get(FROM, ""), request.actor
    return move_on(request, actor.actions().filter(id=id).first() or actor.resolutions().filter(id=id).first())


def link(request: DeskRequest, after: Row | None = None) -> str:
    """Nothing is chosen until the link is followed. Empty for someone who decides nothing."""
    if request.actor.roles and request.actor.roles.isdisjoint((Role.REVIEWER, Role.OPERATOR)):
        return ""
    return reverse("admin:next") + queue.query_string(request, **({FROM: after.id} if after else {}))


def move_on(request: DeskRequest, after: Row | None) -> HttpResponse:
    presence.leave(request.user)
    rows = queue.needing_a_decision(request).annotate(subject=presence.SUBJECT)
    if isinstance(after, Resolution):
        rows, place = rows.exclude(resolution__origin=after.origin), min(after.step_ids, default="")
    else:
        place = after.id if after else ""
        rows = rows.exclude(id=place)
    assigned = Exists(RunGrant.objects.filter(content_object=OuterRef("run")).exclude(user=request.user))
    with_colleagues = Q(assigned) | Q(presence.claimed_by_another(request.user))
    for row in _in_turn(_worth_reading(rows.exclude(with_colleagues), request.actor), place):
        if _take(request, row):
            return redirect(url_of(row) + queue.query_string(request))
    messages.info(request, _nothing_left(queue.one_each(rows), with_colleagues, request))
    return redirect(reverse("admin:sealing_action_changelist") + queue.query_string(request))


def can_move(review: Reviewed) -> bool:
    """Whether this person can bring it closer to its end. Being able only to reject it does not count."""
    if isinstance(review, ResolutionReview) and review.may_follow_up:
        return True
    if not review.may_decide:
        return False
    steps = review.waiting if isinstance(review, ResolutionReview) else [cast(Review, review)]
    if steps[0].awaited():
        return False
    try:
        sealed = {step.action: step.record for step in steps if step.record}
        approvals.require_may_approve_all(sealed, policies.current(review.actor.workspace).review, review.actor)
    except Forbidden as refusal:  # anyone may turn a manual review into an action, for someone else to approve
        return review.is_escalation and refusal.code == "above_limit"
    except Conflict:  # nobody can approve it, so it waits to be rejected or amended
        return True
    return True


def _take(request: DeskRequest, row: Row) -> bool:
    if not is_for(row, request.actor):
        return False
    if presence.claim(presence.subject_of(row.run), request.user):
        row.refresh_from_db()  # a colleague may have decided it, and let it go, since it was listed
        if is_for(row, request.actor):
            return True
    presence.leave(request.user)
    return False


def is_for(row: Row, actor: Actor) -> bool:
    try:
        return can_move(ResolutionReview(row, actor) if isinstance(row, Resolution) else Review(row, actor))
    except BrokenIntegrity:
        return False


def _worth_reading(rows: QuerySet[Action], actor: Actor) -> QuerySet[Action]:
    """Leave out what columns alone show that `can_move` would refuse, since that reads each sealed record."""
    if actor.roles and Role.REVIEWER not in actor.roles:
        return rows.filter(resolution__needs_person=True)
    mine = Event.objects.filter(subject=OuterRef("id"), kind="approval", body__contains=f'"actor":"{actor}"')
    hopeless = Q(proposer=actor.user_id) | Q(Exists(mine))
    limits = policies.current(actor.workspace).review.limits
    if (limit := limits.get(actor.name) or limits.get("default")) and limit.up_to is not None:
        within = Q(amount_minor=None) | Q(escalation=True)
        for currency, most in limit.up_to.items():
            within |= Q(currency=currency, amount_minor__lte=most)
        hopeless |= ~within
    return rows.exclude(hopeless, state=State.WAITING)


def _in_turn(rows: QuerySet[Action], place: str) -> Iterator[Row]:
    """From this place to the end of the queue, and then from its start."""
    rows = queue.one_each(rows).select_related("resolution").order_by("id")
    for part in (rows.filter(id__gt=place), rows.filter(id__lt=place)):
        last = ""
        while some := list(part.filter(id__gt=last)[:_AT_A_TIME]):
            yield from (action.resolution or action for action in some)
            last = some[-1].id


def _nothing_left(rows: QuerySet[Action], with_colleagues: Q, request: DeskRequest) -> str:
    taken = rows.filter(with_colleagues).count()
    rest = rows.count() - taken
    words = [f"Nothing is left for you{' in this part of the queue' if queue.is_narrowed(request) else ''}."]
    if taken:
        words.append("1 is with a colleague." if taken == 1 else f"{taken:,} are with colleagues.")
    if rest > 0:
        words.append(f"{rest:,} {'needs' if rest == 1 else 'need'} someone else's decision.")
        if request.actor.roles and Role.REVIEWER not in request.actor.roles:
            words.append("Deciding takes the reviewer role, which you do not have.")
    return " ".join(words)
