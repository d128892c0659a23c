"""What the customer is told: an agent's checked reply, or the statement of outcomes that no reply has told."""

from collections import Counter
from datetime import datetime

from django.utils import timezone

from agents.reader.reader import languages_of
from agents.replies import drafts
from agents.replies.drafts import Draft
from agents.replies.values import ClaimVerdict, NextStep, Topic
from agents.statement.histories import as_told
from agents.statement.standings import Standing, standings
from cases.helpdesk import posts, texts, tickets
from cases.helpdesk.posts import Content, Kind, Post, Status
from cases.helpdesk.settings import Helpdesk
from cases.models import Case
from counterfoil.canonical import encode
from counterfoil.limits import KB
from ledger import streams
from ledger.models import Event
from sealing.checks.values import RunHistory
from sealing.models import Run
from sealing.policy import Policy
from sealing.refusals import Conflict, Malformed
from sealing.runs import lifecycle
from sealing.states import State
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor

_OUTCOMES = (Standing.DONE, Standing.DECLINED, Standing.REVERSED)
# Of `limits.input_bytes`, for the rest of a post's input.
_ROOM_BYTES = 1 * KB
# Enough to tell a language by.
_SAMPLE_CHARS = 500


def queue_reply(helpdesk: Helpdesk, case: Case, run: Run, text: str, *, actor: Actor, language: str | None) -> Draft:
    """The same text is queued once, until the customer writes again."""
    policy, text = policies.current(run.workspace), texts.defused(text)
    if not texts.fits(helpdesk, text) or not fits_an_input(policy, text):
        limit = min(helpdesk.max_bytes, policy.limits.input_bytes - _ROOM_BYTES)
        raise Malformed(f"text: a reply to a ticket may have about {limit:,} bytes.", "too_large")
    history, heard = as_told(policy, run), comments_heard(run)
    draft = drafts.submit(run=run, text=text, actor=actor, language=language or _language(case, run))
    if draft.next == NextStep.PROCEED:
        backed = (it for claim in draft.claims for it in claim.findings if it.verdict == ClaimVerdict.BACKED)
        named = {backing.origin for it in backed if it.about == Topic.ACTION for backing in it.backing}
        tells = {id: standing for id, standing in _outcomes(policy, as_told(policy, run)).items() if id in named}
        key = run.workspace.fingerprint(["reply", run.id, heard, text])
        _add(case, run, "reply", text, checked_on=posts.grounds(run, history), key=key, tells=tells, heard=heard)
    return draft


def queue_statement(helpdesk: Helpdesk, case: Case, run: Run, earlier: list[Post]) -> datetime | None:
    """If the run has an outcome that the customer has not been told. Returns when to ask again, if it is too soon."""
    policy = policies.current(run.workspace)
    heard = comments_heard(run)
    outcomes = _outcomes(policy, history := as_told(policy, run))
    underway = run.actions.filter(state__in=(State.PERMITTED, State.DISPATCHING)).exists()
    if underway or outcomes.items() <= _told(earlier).items() or streams.is_erased(run.id):
        return None
    # The agent's own reply gets this long to come first.
    if timezone.now() < (due_at := run.actions.latest("updated_at").updated_at + helpdesk.statement_after):
        return due_at
    text = texts.defused(drafts.statement_for(run, _language(case, run)).text)
    try:
        passed = drafts.submit(run=run, text=text, actor=tickets.owner_of(run)).next == NextStep.PROCEED
    except Conflict:  # the run can take no more replies, so a person must send it
        passed = False
    checked_on = posts.grounds(run, history)
    with streams.writing(case.id):
        # A reply may have been queued during the check, or an action may have moved.
        now = posts.of_case(case.id)
        if checked_on != posts.grounds(run, as_told(policy, run)) or outcomes.items() <= _told(now).items():
            return timezone.now()
        key, checked_on = f"statement {len(now)}", checked_on if passed else ""
        _add(case, run, "statement", text, checked_on=checked_on, key=key, tells=outcomes, heard=heard)
    return None


def comments_heard(run: Run) -> int:
    return Event.objects.filter(subject=run.id, kind=tickets.HEARD).count()


def fits_an_input(policy: Policy, text: str) -> bool:
    return len(encode(text)) <= policy.limits.input_bytes - _ROOM_BYTES


def _outcomes(policy: Policy, history: RunHistory) -> dict[str, str]:
    """Those of actions that cannot be undone, or that a person decided."""
    return {
        action.id: standing.value
        for action, standing in standings(policy, history)
        if standing in _OUTCOMES
        and (action.reviewed or standing != Standing.DONE or _is_irreversible(policy, action.tool))
    }


def _is_irreversible(policy: Policy, tool: str) -> bool:
    return tool not in policy.tools or policy.tools[tool].risk == "irreversible"


def _told(earlier: list[Post]) -> dict[str, str]:
    """A statement that a person was asked to send counts, or they would be asked without end."""
    told: dict[str, str] = {}
    for post in earlier:
        if post.status in (Status.QUEUED, Status.POSTED) or (post.status, post.kind) == (
            Status.HANDED_OVER,
            "statement",
        ):
            told |= post.tells
    return told


def _language(case: Case, run: Run) -> str:
    """The one that the customer has written most in. A helpdesk's own setting is often just the account's default."""
    samples = [text[:_SAMPLE_CHARS] for text in tickets.messages_of(_ticket_run(case, run))[-10:]]
    lengths: Counter[str] = Counter()
    for sample, language in zip(samples, languages_of(samples, ()), strict=True):
        lengths[language] += len(sample)
    return max(lengths, key=lengths.__getitem__, default="en")


def _ticket_run(case: Case, run: Run) -> Run:
    """The ticket run that this one is, or is a child of. For any other run, the case's latest one at its opening."""
    runs = list(tickets.runs_of(case))
    return next((each for each in reversed(runs) if each.id <= run.root_id), runs[0])


def _add(
    case: Case, run: Run, kind: Kind, text: str, *, checked_on: str, key: str, tells: dict[str, str], heard: int
) -> None:
    opening = lifecycle.opening_of(_ticket_run(case, run))
    if requester := opening.subject.get("requester"):  # not once erased
        content = Content(
            kind=kind,
            case=case.id,
            ticket=opening.ref,
            requester=requester,
            text=text,
            about=run.id,
            checked_on=checked_on,
        )
        posts.add(case, content, key=key, page=opening.ref_url, tells=tells, heard=heard)
