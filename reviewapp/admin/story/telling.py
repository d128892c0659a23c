"""Turning events into a history. What only keeps the books is left out, and the ledger has it."""

from collections.abc import Callable, Iterator

from agents.children import acceptance
from agents.replies import drafts
from agents.replies.values import NextStep
from cases.helpdesk import posts
from cases.helpdesk.posts import Status
from cases.workflow.agent.consulting import REPLIED
from cases.workflow.reopening import REOPENED
from counterfoil.canonical import Json
from ledger.models import Event
from ledger.streams import ERASED
from reviewapp import wording
from reviewapp.admin.display import url_of
from reviewapp.admin.story import revisions
from reviewapp.admin.story.decisions import Decisions
from reviewapp.admin.story.sources import Sources
from reviewapp.admin.timeline import Link, Moment, moment_of
from sealing.actions import questions
from sealing.actions.supplied import SUPPLIED

_POSTS = {
    Status.POSTED: ("A reply was sent to the customer", "good"),
    Status.QUEUED: ("A reply waits to be posted on the ticket", "info"),
    Status.HANDED_OVER: ("A reply could not be posted, and went to a person", "bad"),
    Status.DROPPED: ("A reply was not sent, since events overtook it", ""),
}


def history(sources: Sources) -> list[Moment]:
    teller = _Teller(sources)
    return [moment for event in sources.events for moment in teller.tell(event)]


class _Teller:
    """Takes the events in order, and remembers what it has told so as to tell nothing twice."""

    def __init__(self, sources: Sources) -> None:
        self.sources, self.decisions = sources, Decisions(sources)
        self.facts: dict[str, Json] = {}
        self.messages: list[str] = []
        self.has_told_erasure = False
        self.posted = {id: sources.opening(post.run).subject.get("text", "") for id, post in sources.posts.items()}
        self.by_kind: dict[str, Callable[[Event], Iterator[Moment]]] = {
            "case.opened": self._revision,
            "case.revised": self._revision,
            "run.opened": self._opening,
            "run.message": self._message,
            "run.assigned": self._assignment,
            REOPENED: self._reopening,
            SUPPLIED: self._supplied_fact,
            questions.ASKED: self._question,
            "receipt": self._read,
            "agent.undrafted": self._no_draft,
            drafts.KIND: self._draft,
            REPLIED: self._last_draft,
            posts.QUEUED: self._post,
            ERASED: self._erasure,
            **dict.fromkeys(acceptance.KINDS.values(), self._child_result),
        }

    def tell(self, event: Event) -> Iterator[Moment]:
        if event.kind in self.by_kind:
            yield from self.by_kind[event.kind](event)
        elif (row := self.sources.rows.get(event.subject)) and (moment := self.decisions.tell(event, row)):
            yield moment

    def _who(self, event: Event) -> str:
        return self.sources.names.get(event.entry["actor"], "")

    def _said(self, event: Event, text: str, what: str = "The customer wrote") -> Moment:
        self.messages.append(text)
        return moment_of(event, what, tone="info", words=text, is_untrusted=True)

    def _revision(self, event: Event) -> Iterator[Moment]:
        was, now = self.facts, self.sources.payload(event, "facts") or {}
        self.facts, self.has_told_erasure = now, False
        if event.kind == "case.opened":
            problem = now.get("exception")
            what = "The case came in" + (f": {wording.plain(problem)}" if isinstance(problem, str) and problem else "")
            changes = revisions.first_evidence(now)
        else:
            what = f"The case was updated (revision {event.data['columns']['revision']})"
            changes = revisions.changes(was, now) if now else []
        yield moment_of(event, what, who=self._who(event), changes=changes)
        for text in revisions.new_messages(was, now):
            yield self._said(event, text)

    def _opening(self, event: Event) -> Iterator[Moment]:
        run = self.sources.runs[event.stream]
        opening = self.sources.opening(run)
        if run.parent_id:
            link = Link(run.agent or "the gate", url_of(run))
            yield moment_of(event, "A task was handed to a child run", link=link, words=opening.task, is_untrusted=True)
        elif not self._was_told(opening.task):
            yield self._said(event, opening.task, "The customer wrote" if opening.ref else "The agent was told")

    def _was_told(self, task: str) -> bool:
        """A run that takes over a ticket opens with its earlier messages."""
        for text in self.messages:
            task = task.strip().removeprefix(text.strip())
        return not task.strip()

    def _message(self, event: Event) -> Iterator[Moment]:
        if (text := self.sources.payload(event, "text")) is None:
            yield moment_of(event, "The customer wrote a message, which has been erased")
        else:
            yield self._said(event, text)

    def _assignment(self, event: Event) -> Iterator[Moment]:
        yield moment_of(
            event, f"Assigned to {self.sources.names.get(event.data['to'], 'nobody')}", who=self._who(event)
        )

    def _reopening(self, event: Event) -> Iterator[Moment]:
        note = self.sources.payload(event, "note") or ""
        yield moment_of(event, f"{self._who(event) or 'Someone'} reopened the case", tone="warn", words=note)

    def _question(self, event: Event) -> Iterator[Moment]:
        question = self.sources.payload(event, "question") or {"note": "", "facts": []}
        details = [f"Asked for: {', '.join(map(wording.field, question['facts']))}."] if question["facts"] else []
        what = f"{self._who(event) or 'A reviewer'} asked a question"
        yield moment_of(event, what, tone="warn", words=question["note"], details=details)

    def _supplied_fact(self, event: Event) -> Iterator[Moment]:
        what = f"{self._who(event) or 'A reviewer'} supplied a missing fact"
        if (fact := self.sources.payload(event, "fact")) is None:
            yield moment_of(event, f"{what}, which has been erased")
            return
        currency = self.sources.actions[event.subject].currency
        yield moment_of(event, what, tone="warn", changes=[revisions.supplied(fact, currency)], words=fact["evidence"])

    def _read(self, event: Event) -> Iterator[Moment]:
        if event.data["outcome"] in ("errored", "malformed"):
            yield moment_of(event, f"{wording.read(event.data['tool'])} could not be read", tone="warn")

    def _no_draft(self, event: Event) -> Iterator[Moment]:
        yield moment_of(
            event, "The agent drafted no reply", tone="warn", words=self.sources.payload(event, "why") or ""
        )

    def _draft(self, event: Event) -> Iterator[Moment]:
        text = (self.sources.payload(event, "reply") or {}).get("text", "")
        link = Link("see its check", f"{url_of(self.sources.runs[event.stream])}#replies") if text else None
        if event.data["next"] != NextStep.PROCEED:
            yield moment_of(event, "A draft reply was stopped", tone="bad", link=link, words=text, is_untrusted=True)
        elif not text or text not in self.posted.values():  # without a helpdesk, the gate never learns that it was sent
            yield moment_of(event, "A reply was cleared to send", tone="good", link=link, words=text)

    def _last_draft(self, event: Event) -> Iterator[Moment]:
        if not event.data["passed"]:
            yield moment_of(event, "Every draft was stopped, so nothing was sent", tone="bad")

    def _post(self, event: Event) -> Iterator[Moment]:
        what, tone = _POSTS[self.sources.posts[event.data["run"]].status]
        yield moment_of(event, what, tone=tone, words=self.posted[event.data["run"]])

    def _child_result(self, event: Event) -> Iterator[Moment]:
        accepted = event.kind == acceptance.KINDS["accepted"]
        what = f"A child run's result was {'accepted' if accepted else 'rejected'}"
        link = Link("see why", url_of(self.sources.runs[event.stream]))
        yield moment_of(event, what, tone="good" if accepted else "bad", link=link)

    def _erasure(self, event: Event) -> Iterator[Moment]:
        """Each of a case's streams records the same erasure."""
        if not self.has_told_erasure:
            self.has_told_erasure = True
            yield moment_of(event, "Its data was erased", who=self._who(event))
