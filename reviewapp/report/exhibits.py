"""One finding, opened: the call or sentence, what is wrong with it, and the evidence."""

from typing import NamedTuple

from django.utils.text import slugify

from agents.replay.digests import UNJUDGED, UNKNOWN_RESULT, UNKNOWN_TOOL, cause_of, cause_of_claim, reasons_of
from agents.replay.memory import ALREADY_DONE
from agents.replay.values import Judged, JudgedCall, JudgedReply
from agents.replies.values import ClaimVerdict
from reviewapp import wording
from reviewapp.report import causes, details, headlines
from reviewapp.report.figures import Entry, Group
from reviewapp.report.transcripts import Line, Opener, Shelf, Transcript, shelf
from sealing.checks.values import Reason

# These keep a file of a few hundred findings small enough to open.
_MOST_STEPS, _MOST_EVIDENCE = 60, 12


class Other(NamedTuple):
    key: str
    name: str
    lines: list[Line]


class Exhibit:
    def __init__(self, entry: Entry, open: Shelf) -> None:
        self.key, self.at, self.finding = entry
        self.words = causes.words(self.finding.cause)
        self.name, self.advice, self.quote = "An erased conversation", "", ""
        self.details: list[str] = []
        self.marks: list[tuple[int, int]] = []
        self.evidence_steps: set[int] = set()
        self.others: list[Other] = []
        self.transcript = transcript = open(self.key)
        if not transcript:
            return
        self.name, step = transcript.conversation.id, self.finding.step
        if step is None:
            self.details = list(transcript.judged.unread[:_MOST_EVIDENCE])
        elif call := transcript.calls.get(step):
            self._of_call(transcript, call, open)
        elif reply := next((it for it in transcript.judged.replies if it.step == step), None):
            self._of_reply(transcript, reply)
        self.details = [transcript.cut(detail) for detail in dict.fromkeys(self.details) if detail]

    @property
    def anchor(self) -> str:
        return anchor_of(self.finding.step, self.finding.cause)

    @property
    def gist(self) -> str:
        return " ".join(self.details)

    @property
    def outcome(self) -> str:
        """What enforcing would have done to a call."""
        if not self.finding.tool or self.finding.cause in UNJUDGED:
            return ""
        return "Would be refused" if self.finding.refused else "Would be held"

    @property
    def can_be_marked(self) -> bool:
        return bool(self.transcript) and causes.is_wrong(self.finding.cause)

    @property
    def found_steps(self) -> set[int]:
        return set() if self.finding.step is None else {self.finding.step}

    @property
    def subject(self) -> list[Line]:
        """The marked sentence, or the call with its own result."""
        if not self.transcript or self.finding.step is None:
            return []
        return [self.transcript.line(step, self.marks) for step in sorted(self.transcript.exchange(self.finding.step))]

    @property
    def evidence(self) -> list[Line]:
        steps = sorted(self.evidence_steps)[-_MOST_EVIDENCE:]
        return [self.transcript.line(step) for step in steps] if self.transcript else []

    @property
    def context(self) -> list[Line]:
        """The conversation, or as much of a long one as leads up to the finding."""
        if not self.transcript:
            return []
        end = min(len(self.transcript.conversation.steps), max(_MOST_STEPS, (self.finding.step or 0) + 10))
        steps = range(max(0, end - _MOST_STEPS), end)
        return [self.transcript.line(step, self.marks if step == self.finding.step else ()) for step in steps]

    def _of_call(self, transcript: Transcript, call: JudgedCall, open: Shelf) -> None:
        reasons = [reason for reason in reasons_of(call) if cause_of(reason) == self.finding.cause]
        self.details = [details.of_reason(reason, call, transcript.judged) for reason in reasons]
        if self.finding.cause == UNKNOWN_RESULT:
            if call.result_step is None:
                self.details.append("The log has no answer from the system.")
            else:
                why, self.advice = map(transcript.cut, wording.explained(call.why_unknown))
                self.details += ["The system's answer shows neither success nor failure.", why[:1].upper() + why[1:]]
        # What proves a repeat is the first action, and not the record.
        steps = set() if self.finding.cause == ALREADY_DONE else set(call.evidence)
        for reason in reasons:
            key = reason.data.get("conversation") if isinstance(reason.data, dict) else None
            if key is None:
                steps |= {it.step for it in _rivals(transcript.judged, call, reason) if it.step < call.step}
            elif other := open(key):
                shown = {step for it in _rivals(other.judged, call, reason) for step in other.exchange(it.step)}
                lines = [other.line(step) for step in sorted(shown)[:_MOST_EVIDENCE]]
                self.others.append(Other(key, other.conversation.id, lines))
            else:
                self.details.append("The other conversation has been erased.")
        self.evidence_steps = {each for step in steps for each in transcript.exchange(step)}

    def _of_reply(self, transcript: Transcript, reply: JudgedReply) -> None:
        judged, steps = transcript.judged, set()
        claims = [it for it in reply.checked.claims if it.failed and cause_of_claim(it, judged) == self.finding.cause]
        self.quote = transcript.cut(" ".join(claim.text for claim in claims))
        for claim in claims:
            if claim.start is not None and claim.end is not None:
                self.marks.append((claim.start, claim.end))
            failed = [finding for finding in claim.findings if finding.verdict != ClaimVerdict.BACKED]
            self.details += [details.plain(it, judged) for it in [each.detail for each in failed] or [claim.detail]]
            steps |= {judged.origins[by.origin] for it in failed for by in it.backing if by.origin in judged.origins}
        # A made-up value has no source to point to, so the evidence is what the agent had last been told.
        steps = steps or set(sorted(step for step in transcript.call_of if step < reply.step)[-2:])
        self.evidence_steps = {each for step in steps for each in transcript.exchange(step)}


class Section(NamedTuple):
    """A group with the findings of it that are shown."""

    group: Group
    exhibits: list[Exhibit]

    @property
    def size(self) -> str:
        return headlines.size(self.group)

    @property
    def record(self) -> str:
        return headlines.record(self.group)

    @property
    def more(self) -> int:
        return self.group.tally.count - len(self.exhibits)

    @property
    def advice(self) -> str:
        """The next step, for whoever keeps the policy."""
        if self.group.cause == UNKNOWN_TOOL:
            return "Run `counterfoil draft_policy` on these logs, which writes a rule for every tool in them."
        return next((exhibit.advice for exhibit in self.exhibits if exhibit.advice), "")


def sections(groups: list[Group], open: Opener, each: int) -> list[Section]:
    """Only the conversations that are shown get opened."""
    opened = shelf(open)
    return [Section(group, [Exhibit(entry, opened) for entry in group.entries[:each]]) for group in groups]


def anchor_of(step: int | None, cause: str) -> str:
    return slugify(f"step {step} {cause.replace(':', ' ')}")


def _rivals(judged: Judged, call: JudgedCall, reason: Reason) -> list[JudgedCall]:
    """The calls that drew on the fence or balance that this one found used."""
    keys = {draw.key for draw in call.draws if draw.otherwise.code == reason.code and not reason.routine}
    return [it for it in judged.calls if it.result != "failed" and any(draw.key in keys for draw in it.draws)]
