"""Closing the run of a ticket that needed only an answer. The customer's next comment opens a new one."""

from datetime import datetime

from django.utils import timezone

from cases.helpdesk import posts, replies, tickets
from cases.helpdesk.posts import Status
from cases.helpdesk.settings import Helpdesk
from cases.models import Case
from sealing.models import Run
from sealing.runs import lifecycle
from sealing.states import RunState
from sealing.workspaces.actors import GATE


def close_if_quiet(helpdesk: Helpdesk, case: Case, run: Run) -> datetime | None:
    """Returns when to ask again, if it is only too soon."""
    # Hearing takes this lock too, so a new comment either keeps the run open or finds it closed.
    with lifecycle.locked(run) as stream:
        if run.state != RunState.OPEN or tickets.has_acted(run):
            return None
        heard = replies.comments_heard(run)
        answers = [post for post in posts.of_case(case.id) if (post.about, post.heard) == (run.id, heard)]
        if not answers or any(post.status == Status.QUEUED for post in answers):
            return None
        if timezone.now() < (due_at := answers[-1].run.created_at + helpdesk.close_after):
            return due_at
        lifecycle.close_locked(stream, run, actor=GATE)
    return None
