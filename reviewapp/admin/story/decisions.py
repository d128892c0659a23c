"""The part of a story that tells of actions and resolutions: who proposed them, who decided, and how they ended."""

from dataclasses import replace

from ledger.models import Event
from reviewapp import wording
from reviewapp.admin.display import url_of
from reviewapp.admin.review import balances, orders
from reviewapp.admin.story.sources import Sources
from reviewapp.admin.timeline import Link, Moment, moment_of
from sealing import jsonpath
from sealing.actions.records import Record
from sealing.actions.seals import CONFIRMATION, OTHER_STEP
from sealing.checks.values import Verdict
from sealing.models import Action, Resolution
from sealing.states import Why
from sealing.workspaces import policies
from sealing.workspaces.actors import GATE, ledger_name

Row = Action | Resolution
# By the last word of the event's kind. A resolution's steps do not repeat these.
_OF_THE_WHOLE = {
    "approval": ("{who} approved", "good"),
    "rejected": ("{who} rejected", "bad"),
    "resumed": ("{who} took up the rest of", ""),
    "closed": ("{who} closed, without the rest", ""),
    "stopped": ("Stopped", "bad"),
    "confirmed": ("The customer said yes to", "good"),
    CONFIRMATION: ("The customer said yes to", "good"),
}
_ENDINGS = ("done", "failed", "pending", "quarantined", "expired", "void")
_NEWS = {
    "needs_attention": ("It will not finish until a person acts", "bad"),
    "answered_late": ("An answer came after it had been settled", "bad"),
    "restored": ("It may already have been done before the database was restored", "warn"),
    "acknowledged": ("{who} has seen that the provider changed its word on", ""),
}
# These reasons for a hold repeat what has its own place in the story.
_TOLD_APART = ("gap", "later_message", "supplied_fact", "reopened", Why.EVIDENCE_REQUESTED)
_SELF_EXPLAINING = (Why.OVERTAKEN, Why.EXPIRED, Why.ERASED)
_VERDICTS = {Verdict.CLEAR: "good", Verdict.HOLD: "warn", Verdict.REFUSE: "bad"}
# A step that ends for one of these reasons only shares the fate of its resolution.
WITH_THE_WHOLE = (Why.RESOLUTION_STOPPED, Why.EVIDENCE_REQUESTED, Why.WITHDRAWN, Why.ERASED)


class Decisions:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.replaced = {row.superseded_by: row for row in sources.rows.values() if row.superseded_by}
        self.proposed: set[str] = set()

    def tell(self, event: Event, row: Row) -> Moment | None:
        """None for bookkeeping."""
        is_step = isinstance(row, Action) and row.resolution_id is not None
        is_sealing = isinstance(row, Resolution) or "record" in event.entry["payloads"]
        if is_sealing and not is_step and row.id not in self.proposed:
            self.proposed.add(row.id)
            return self._proposal(event, row)
        if not (told := _sentence(event, row, is_step=is_step)):
            return None
        what, tone = told
        detail = (self.sources.payload(event, "detail") or {}).get("detail", "")
        details = [wording.explanation(detail)] if detail and _why(event) not in _SELF_EXPLAINING else []
        if self._is_signed(event, row):
            details.append("Signed with a passkey.")
        if _why(event) == Why.ATTESTED:
            evidence = jsonpath.leaves(self.sources.payload(event, "result"))
            details += [f"Their evidence: {leaf}" for _, leaf in evidence if isinstance(leaf, str) and leaf]
        return moment_of(
            event,
            what.format(who=self.sources.names.get(event.entry["actor"], "The gate")),
            tone=tone,
            link=self._link(row),
            details=details,
            words=self.sources.payload(event, "note") or "",
        )

    def _is_signed(self, event: Event, row: Row) -> bool:
        if isinstance(row, Resolution) and event.kind == "resolution.approved":
            # The signature is on the approvals of its steps, which follow at once.
            later = (it for it in self.sources.events if it.id > event.id and it.subject in row.step_ids)
            event = next((it for it in later if it.kind == "approval"), event)
        return event.kind == "approval" and "signed" in event.data

    def _proposal(self, event: Event, row: Row) -> Moment | None:
        item, earlier = self.sources.item(row), self.replaced.get(row.id)
        sealed = [(step, record) for step in item.steps if (record := self.sources.record(step))]
        moment = moment_of(event, "Proposed", link=self._link(row))
        is_copy = earlier is not None and earlier.why in wording.RESEALED
        if not sealed:  # erased
            return None if is_copy else moment
        action, record = sealed[-1]
        # Each new message seals what waits anew. The message is the news, unless the copy was refused.
        if is_copy and record.verdict != Verdict.REFUSE:
            return None
        steps = [self._named(step) for step in item.steps] if item.is_resolution else []
        return replace(
            moment,
            what="Sealed again, and refused" if is_copy else self._proposed_by(event, action, record),
            tone=_VERDICTS[record.verdict],
            steps=steps,
            details=list(dict.fromkeys(words for _, it in sealed for words in _findings(it))),
            words="" if is_copy else record.proposal.rationale,
            is_untrusted=record.proposal.decider.by.partition(":")[0] not in ("rule", "gate", "person"),
        )

    def _proposed_by(self, event: Event, action: Action, record: Record) -> str:
        refused = record.verdict == Verdict.REFUSE
        if record.proposal.amends:
            who = self.sources.names.get(ledger_name(action.amender_id or 0), "A reviewer")
            return f"{who} {'tried to change' if refused else 'changed'} it to"
        by = record.proposal.decider.by
        person = self.sources.names.get(event.entry["actor"]) if by == "person" else None
        who = person or wording.plain(wording.decider(by))
        return f"{who} handed it to a person" if action.escalation and not refused else f"{who} proposed"

    def _link(self, row: Row) -> Link:
        item = self.sources.item(row)
        words = _with_amount(item.headline, item.amount) if isinstance(row, Resolution) else self._named(row)
        while row.why in wording.RESEALED and (copy := self.sources.rows.get(row.superseded_by)):
            row = copy
        return Link(words, url_of(row))

    def _named(self, action: Action) -> str:
        record = self.sources.record(action)
        title = record and orders.title_of(policies.by_digest(record.policy.digest), record)
        return _with_amount(title or wording.headline(action), str(action.money or ""))


def _with_amount(title: str, amount: str) -> str:
    return f"{title}, {amount}" if amount else title


def _why(event: Event) -> str:
    return event.data.get("columns", {}).get("why", "")


def _sentence(event: Event, row: Row, *, is_step: bool) -> tuple[str, str] | None:
    """Its words, in which `{who}` is the event's actor, and their tone."""
    verb, why = event.kind.rpartition(".")[2], _why(event)
    verb = "approval" if event.kind == "resolution.approved" else verb
    if why == Why.DROPPED:
        return "{who} dropped a step", ""
    if is_step and (verb in _OF_THE_WHOLE or why in WITH_THE_WHOLE or verb == "superseded"):
        return None
    if why == Why.EVIDENCE_REQUESTED:
        return "{who} asked for evidence on", "warn"
    if why == Why.APPROVER_LEFT and verb == "superseded":
        return "An approver is no longer a reviewer, so it needs approval again", "warn"
    if why == Why.UNSIGNED and verb == "superseded":
        return "The passkey's signature no longer counts, so it needs approval again", "warn"
    if why == Why.NEW_THRESHOLD and verb == "superseded":
        return "The policy now asks for a second person or a passkey, so it was sealed again", "warn"
    if verb == CONFIRMATION and event.entry["actor"] == GATE:  # an earlier yes, carried over to a copy
        return None
    if isinstance(row, Resolution):
        return _OF_THE_WHOLE.get(verb)
    if row.escalation and verb == "done":  # its closing has been told
        return None
    if row.escalation and why == Why.OVERTAKEN:
        return "Overtaken by later news", ""
    if row.escalation and verb == "approval":
        return "{who} closed, with no effect", ""
    if verb not in _ENDINGS:
        return _OF_THE_WHOLE.get(verb) or _NEWS.get(verb)
    label, tone, _ = wording.status(verb, why)
    causes = {
        Why.ATTESTED: f"{{who}} attested the outcome. {label}",
        Why.REVERSED: f"The provider changed its word. {label}",
        Why.WITHDRAWN: "Withdrawn",
    }
    return causes.get(why, label), tone  # type: ignore[call-overload]


def _findings(record: Record) -> list[str]:
    """Why it was refused or held, without the reasons that say only that a person must look."""
    if record.verdict == Verdict.CLEAR:
        covered = "An earlier approval covers it." if record.checks.mandate else ""
        return [covered or "Every check cleared, so it needed no review."]
    reasons = [it for it in record.checks.reasons if it.verdict == record.verdict and it not in OTHER_STEP.values()]
    if record.verdict == Verdict.REFUSE:
        return [f"Refused: {balances.for_people(reason, record).detail}" for reason in reasons]
    notable = (it for it in reasons if it.code not in (*wording.USUAL_REASONS, *_TOLD_APART))
    return [*(f"{wording.gap(gap)}." for gap in record.checks.gaps), *(wording.for_people(it).detail for it in notable)]
