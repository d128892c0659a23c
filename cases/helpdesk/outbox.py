"""Posting what a ticket is owed, in order. Each step depends only on stored state, so a crash loses nothing."""

from collections.abc import Callable
from datetime import datetime, timedelta

from django.utils import timezone

from agents.replies.drafts import Draft
from cases.helpdesk import closing, posts, replies, tickets
from cases.helpdesk.posts import Content, Post, Status
from cases.helpdesk.settings import POST, READ, UNPOSTED, Helpdesk, helpdesk_of
from cases.helpdesk.tools import NO_LONGER_TRUE
from cases.models import Case
from cases.workflow import runs
from ledger import payloads, streams
from ledger.streams import Stream
from sealing.actions import proposals, transitions
from sealing.actions.records import record_of
from sealing.checks.values import Proposal, Verdict, hold
from sealing.jobs.queue import backoff, job
from sealing.models import Action, Run
from sealing.refusals import Conflict, Unavailable
from sealing.runs import lifecycle, receipts
from sealing.states import OPEN, RunState, State, Why
from sealing.workspaces import policies
from sealing.workspaces.actors import GATE, Actor, gate

# With the default `limits.retry`, these take about four minutes. An outage uses up none of them.
_TRIES = 9
_NAMES = {"note": "A private note", "reply": "The agent's reply", "statement": "The statement for the customer"}
# Gives an action's or a resolution's review link. The app that has the pages adds it.
linkers: list[Callable[[str], str]] = []


def reply(*, run: Run, text: str, actor: Actor, language: str | None = None) -> Draft:
    """Check a reply, and queue it for the ticket if it passes. May call models: use no transaction."""
    helpdesk, case = helpdesk_of(policies.current(run.workspace)), runs.case_of(run)
    if helpdesk is None or case is None:
        raise Conflict("wrong_state", "The policy no longer has a helpdesk.")
    return replies.queue_reply(helpdesk, case, run, text, actor=actor, language=language)


def follow_action(stream: Stream, action: Action, previous: State | None) -> None:
    if action.tool == POST:
        if action.state not in (State.PERMITTED, State.DISPATCHING) and (content := posts.content_of(action.run)):
            attend.enqueue(content.case)
    elif helpdesk_of(policies.current(action.run.workspace)) and (case := runs.case_of(action.run)):
        attend.enqueue(case.id)


@job("ticket.wake")
def wake(case_id: str) -> None:
    attend.enqueue(case_id)


@job("ticket.attend", lease=timedelta(minutes=5))
def attend(case_id: str) -> None:
    case = Case.objects.select_related("workspace").get(id=case_id)
    if not case.case_id or (latest := tickets.runs_of(case).last()) is None:
        return
    helpdesk, times = helpdesk_of(policies.current(case.workspace)), []
    if helpdesk:
        _queue_notes(case, latest)
        earlier, acting = posts.of_case(case.id), Run.objects.filter(id__in=case.actions().values("run"))
        times += [replies.queue_statement(helpdesk, case, run, earlier) for run in acting.order_by("id")]
    for post in posts.of_case(case.id):
        if post.run.state == RunState.OPEN and (content := posts.content_of(post.run)):
            # One at a time keeps their order. One whose outcome is unknown sets no time, and holds up none.
            times.append(_advance(helpdesk, post, content))
            if times[-1]:
                break
    if helpdesk:
        times += [
            closing.close_if_quiet(helpdesk, case, run) for run in tickets.runs_of(case).filter(state=RunState.OPEN)
        ]
    if any(times):
        wake.enqueue(case.id, at=min(filter(None, times)))


def _queue_notes(case: Case, run: Run) -> None:
    opening, queued = lifecycle.opening_of(run), {post.key for post in posts.of_case(case.id)}
    for matter, action in posts.waiting_in(case).items():
        if matter not in queued and opening.ref:
            content = Content(
                kind="note",
                case=case.id,
                ticket=opening.ref,
                requester="",
                text=f"Counterfoil is waiting for a person to review {_matter_in_words(action)}.",
                link=linkers[0](action.resolution_id or action.id),
                about=matter,
            )
            posts.add(case, content, key=matter, page=opening.ref_url, tells={})


def _matter_in_words(action: Action) -> str:
    if action.escalation or action.resolution_id:
        return "this ticket" if action.escalation else "a resolution"
    name = action.tool.replace("_", " ")
    return f"an action: {name}, {action.money}" if action.money else f"an action: {name}"


def _advance(helpdesk: Helpdesk | None, post: Post, content: Content) -> datetime | None:
    """Take a post's next step. Returns when to look again, unless it has ended or its outcome is unknown."""
    run, last, now = post.run, post.actions[-1] if post.actions else None, timezone.now()
    policy = policies.current(run.workspace)
    deadline = run.created_at + helpdesk.give_up_after if helpdesk else now
    if post.status != Status.QUEUED:
        lifecycle.close(run=run, actor=gate(run.workspace))
        return None
    if last and last.state in (State.QUARANTINED, State.PENDING):
        return None
    if last and last.state in OPEN:
        if now < deadline:
            return deadline
        transitions.void(last, why=Why.EXPIRED, detail="The helpdesk did not take it in time.")
        return now + policy.limits.sender
    if last and last.state == State.REFUSED:
        refusal = next(reason for reason in record_of(last).checks.reasons if reason.verdict == Verdict.REFUSE)
        _end(post, content, refusal.detail, quietly=refusal.code == NO_LONGER_TRUE and content.kind != "reply")
    elif helpdesk is None:
        _end(post, content, "The policy no longer has a helpdesk.", quietly=content.kind == "note")
    elif now >= deadline or len(post.actions) >= _TRIES:
        is_moot = content.kind == "note" and not posts.is_true(content, policy)
        _end(post, content, _last_failure(last), quietly=is_moot)
    elif len(post.actions) > 1 and last and now < (at := last.updated_at + _pause(post)):
        return at
    else:
        return _try(run, deadline)
    return None


def _pause(post: Post) -> timedelta:
    return backoff(policies.current(post.run.workspace).limits.retry, len(post.actions) - 2)


def _try(run: Run, deadline: datetime) -> datetime:
    actor, now = gate(run.workspace), timezone.now()
    if not receipts.read(run=run, tool=READ, arguments={}, actor=actor).answered:
        # Waiting as long again as it has waited so far doubles the pause each time.
        return min(now + max(now - run.created_at, policies.current(run.workspace).limits.retry), deadline)
    proposals.propose(run=run, proposal=Proposal(tool=POST, decider=runs.BY_THE_GATE), actor=actor)
    return deadline


def _last_failure(last: Action | None) -> str:
    error = (payloads.read(last.result) or {}).get("error") if last and last.state == State.FAILED else None
    return f"The last try failed: {error}." if error else "The helpdesk did not take it in time."


def _end(post: Post, content: Content, why: str, *, quietly: bool) -> None:
    run, policy = post.run, policies.current(post.run.workspace)
    with streams.writing(run.id) as stream:
        if not quietly:
            text = content.text if replies.fits_an_input(policy, content.text) else f"{content.text[:1000]}…"
            reason = hold("not_posted", f"{_NAMES[content.kind]} was not posted on the ticket. {why}")
            proposal = Proposal(tool=UNPOSTED, input={"text": text}, decider=runs.BY_THE_GATE, holds=(reason,))
            if proposals.propose(run=run, proposal=proposal, actor=gate(run.workspace)).state == State.REFUSED:
                raise Unavailable(f"a post is owed to a ticket, and the policy has no {UNPOSTED} to say so")
        lifecycle.close_locked(stream, run, actor=GATE)
        attend.enqueue(content.case)  # a reply that was to tell of an outcome leaves that to the statement
