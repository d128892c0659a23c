"""Telling people that an action needs them. A message holds a link, and nothing that an agent or a customer wrote."""

import logging
from datetime import datetime

from ledger.streams import Stream
from reviewapp.links import review_url
from reviewapp.notifications.notices import Notice, deliver
from reviewapp.notifications.settings import Channel, notify_of
from sealing import outside
from sealing.actions.steps import steps_of
from sealing.jobs import nudges
from sealing.jobs.queue import job
from sealing.models import Action, Resolution
from sealing.refusals import Unavailable
from sealing.states import IN_DOUBT, ResolutionState, State
from sealing.workspaces import setup

# apprise's log lines can quote a secret URL or a server's answer.
logging.getLogger("apprise").setLevel(logging.CRITICAL)

_TITLES = {
    "waiting": "{what} is waiting for review",
    "expiring": "{what} will soon expire unreviewed",
    "quarantined": "Nobody knows whether {what} happened",
    "stuck": "{what} will not finish until a person acts",
    "reversed": "The outcome of {what} has changed",
    "stopped": "{what} has stopped, and a person must finish or close it",
}
# A stuck action goes to the people who settle quarantines, and a stopped resolution to those who review.
_SENT_WITH = {"stuck": "quarantined", "stopped": "waiting"}


def follow_action(stream: Stream, action: Action, previous: State | None) -> None:
    if action.state == State.WAITING and action.resolution_id is None:
        _ask_for_review(action, action)
    elif action.state == State.QUARANTINED and action.sends == 1:  # a resend needs no second notice
        _queue(action, "quarantined")


def follow_resolution(stream: Stream, resolution: Resolution, previous: ResolutionState | None) -> None:
    if resolution.state == ResolutionState.WAITING:
        _ask_for_review(resolution, steps_of(resolution)[-1])
    elif resolution.needs_person:
        _queue(resolution, "stopped")


def follow_reversal(action: Action) -> None:
    _queue(action, "reversed")


def follow_attention(action: Action) -> None:
    if action.state == State.PENDING:  # a quarantine has its own notice
        _queue(action, "stuck")


def _ask_for_review(subject: Action | Resolution, waiting: Action) -> None:
    if waiting.customer_only:
        return
    _queue(subject, "waiting")
    if waiting.expires_at:
        at = waiting.expires_at - notify_of(subject.run.workspace).remind_before
        if at > subject.updated_at:
            _queue(subject, "expiring", at)


def _queue(subject: Action | Resolution, occasion: str, at: datetime | None = None) -> None:
    for name, channel in notify_of(subject.run.workspace).channels.items():
        if _SENT_WITH.get(occasion, occasion) in channel.on:
            tell.enqueue(Notice(subject.id, name, occasion, "", at or subject.updated_at).key, at=at)


@job("notify.people", queue=nudges.NOTICES)
def tell(key: str) -> None:
    deliver(tell, key, _send)


def _send(notice: Notice, subject: Action | Resolution) -> None:
    channel = notify_of(subject.workspace).channels.get(notice.recipient)
    steps = steps_of(subject) if isinstance(subject, Resolution) else [subject]
    if channel is None or not _still_needs_a_person(subject, steps[-1], notice.occasion):
        return
    lines = [f"{type(subject).__name__} {subject.id} in {subject.workspace.slug} is {subject.state}."]
    if notice.occasion == "stopped":
        lines += [f"{number}. {step.in_words}: {step.state}." for number, step in enumerate(steps, 1)]
    if subject.state == State.WAITING and (gaps := sum(step.gap_count for step in steps)):
        lines.append(f"Gaps in its evidence: {gaps}.")
    if expires_at := steps[-1].expires_at:
        lines.append(f"It expires on {expires_at:%Y-%m-%d at %H:%M} UTC.")
    title = _TITLES[notice.occasion].format(what=", then ".join(step.in_words for step in steps))
    post(subject.workspace.slug, channel, title=title, body="\n".join([*lines, review_url(subject.id)]))


def post(workspace: str, channel: Channel, *, title: str, body: str) -> None:
    import apprise

    # With a deadline, apprise sends from a few threads that the whole process shares, and one silent service takes all.
    sender = apprise.Apprise(asset=apprise.AppriseAsset(service_timeout=0))
    if not sender.add(setup.secret(workspace, channel.secret_url)):
        raise Unavailable(f"the secret {channel.secret_url} is not an apprise URL")
    with outside.waiting():
        taken = sender.notify(title=title, body=body, body_format=apprise.NotifyFormat.TEXT)
    if not taken:
        raise Unavailable(f"the service behind {channel.secret_url} did not take the message")


def _still_needs_a_person(subject: Action | Resolution, action: Action, occasion: str) -> bool:
    """`action` is the subject itself, or its last step."""
    if isinstance(subject, Resolution) and occasion == "stopped":
        return subject.needs_person
    if occasion == "reversed":
        return action.reversed
    if occasion == "stuck":
        return action.state == State.PENDING
    if occasion == "quarantined":
        return action.state in IN_DOUBT
    return action.state == State.WAITING and not action.customer_only
