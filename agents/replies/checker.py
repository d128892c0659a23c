"""Checking a reply against a run. Pure and deterministic: the live gate and `replay` share it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from agents.reader.labels import Act, Kind
from agents.reader.languages import ENGLISH
from agents.reader.reader import Meaning
from agents.replies import lines, table, typed
from agents.replies.amounts import AmountCheck
from agents.replies.attempts import tools_of
from agents.replies.counts import check_counts
from agents.replies.dates import check_dates
from agents.replies.effort import Effort, TooLong
from agents.replies.evidence import Evidence
from agents.replies.identifiers import check_identifiers
from agents.replies.moved import check_told
from agents.replies.reading import Line, Reading, Saying
from agents.replies.statuses import check_statuses
from agents.replies.values import (
    Checked,
    Claim,
    ClaimType,
    ClaimVerdict,
    Finding,
    NextStep,
    Topic,
    TypedClaim,
    worst,
)
from agents.replies.wording import settings_of
from sealing.checks.values import RunHistory
from sealing.policy import Policy

_CONCLUDING = re.compile(
    r"\b(?:because|since|therefore|thus|which means|this means|due to|as a result|eligible|ineligible|qualif(?:y|ies)"
    r"|entitled|covered|(?:it|this|that) (?:seems|appears|looks like)|likely|probably|cheapest|fastest"
    r"|(?:cannot|can't|can only) be|not (?:possible|allowed|permitted)|(?:within|outside|past) the)\b",
    re.I,
)


@dataclass(frozen=True)
class Parts:
    """Which checks run. Only a measurement of what each is worth leaves one out."""

    values: bool = True
    arithmetic: bool = True


WHOLE = Parts()


def check_reply(
    *,
    policy: Policy,
    history: RunHistory,
    text: str,
    claims: Sequence[TypedClaim] = (),
    extracted: Sequence[TypedClaim] | None = None,
    parts: Parts = WHOLE,
) -> Checked:
    """`claims` are the caller's and `extracted` a model's. Only a model's reading covers a language with no reader."""
    evidence, read = Evidence(policy, history), []
    try:
        reading = lines.read(text, evidence, Effort())
        found, read = list(_claims(reading, parts, translated=bool(extracted))), reading.lines
    except TooLong as error:
        found = [_unread(text, error, start=0, end=len(text))]
    for source, listed in (("caller", claims), ("model", extracted or ())):
        effort = Effort()  # shared, or each of two hundred claims could cost as much as the longest reply
        for each in listed:
            try:
                found.append(_typed(each, source, text, lines.read(each.text, evidence, effort)))
            except TooLong as error:
                found.append(_unread(each.text, error, source=source))
                break
    lengths: Counter[str] = Counter()
    for line in read:
        lengths[line.language] += len(line.plain)
    language = next((name for name, _ in lengths.most_common() if name), None)
    readers = tuple(sorted({line.reader for line in read} - {""}))
    return conclude(policy, found).model_copy(update={"language": language, "readers": readers})


def claims_in(text: str, evidence: Evidence) -> list[Claim]:
    try:
        return list(_claims(lines.read(text, evidence, Effort()), WHOLE, translated=False))
    except TooLong as error:
        return [_unread(text, error, start=0, end=len(text))]


def _claims(reading: Reading, parts: Parts, *, translated: bool) -> Iterator[Claim]:
    of_money = AmountCheck(reading, values=parts.values, sums=parts.arithmetic).findings()
    for line, wrong in check_told(reading, tools_of(reading)):
        of_money[line].append(wrong)
    for line in reading.lines:
        findings = [it for it in line.settled or () if not (translated and it.about == Topic.LANGUAGE)]
        if line.settled is None or any(it.about == Topic.LANGUAGE for it in line.settled):
            findings += [*of_money[line], *(check_identifiers(reading, line) if parts.values else ())]
            findings += table.check_claims(reading, line)
            for check in (check_statuses, check_counts, check_dates) if line.language == ENGLISH else ():
                findings += check(reading, line)
        start, words = line.sentence.start, line.sentence.text
        yield _claim(words, _type_of(line, findings), findings, start=start, end=start + len(words))


def conclude(policy: Policy, claims: Sequence[Claim]) -> Checked:
    weighed = [claim for claim in claims if claim.type != ClaimType.OPINION or claim.failed]
    failed = [claim for claim in weighed if claim.failed]
    groundedness = 1 - len(failed) / len(weighed) if weighed else 1
    failures = [each for claim in failed for each in claim.findings if each.verdict != ClaimVerdict.BACKED]
    unread = any(claim.verdict == ClaimVerdict.UNCHECKED for claim in failed)
    grave = unread or any(each.about in (Topic.MONEY, Topic.ACTION) for each in failures)
    if not grave and groundedness >= settings_of(policy).min_groundedness:
        verdict, step = ClaimVerdict.BACKED, NextStep.PROCEED
    else:
        verdict = worst(claim.verdict for claim in failed)
        # Reading again cannot make an action have happened, or a receipt say something else.
        replan = (
            verdict == ClaimVerdict.UNBACKED and bool(failures) and all(it.about != Topic.ACTION for it in failures)
        )
        step = NextStep.ESCALATE if unread else NextStep.REPLAN if replan else NextStep.REGENERATE
    return Checked(verdict=verdict, next=step, groundedness=round(groundedness, 3), claims=tuple(claims))


def _unread(text: str, why: TooLong, **place: int | str) -> Claim:
    fields = {"text": text, "type": ClaimType.TOOL_DERIVED, "verdict": ClaimVerdict.UNCHECKED, "detail": str(why)}
    return Claim.model_validate(fields | place)


def _type_of(line: Line, findings: list[Finding]) -> ClaimType:
    topics = {each.about for each in findings}
    if Topic.ABSENCE in topics:
        return ClaimType.ABSENCE
    if Topic.ACTION in topics:
        return ClaimType.TOOL_DERIVED
    if any(each.derived for each in findings) or (_CONCLUDING.search(line.plain) and not line.plain.endswith("?")):
        return ClaimType.INFERENCE
    return ClaimType.TOOL_DERIVED if findings else ClaimType.OPINION


def _typed(given: TypedClaim, source: str, reply: str, reading: Reading) -> Claim:
    rule = reading.evidence.policy.tools.get(given.tool or "")
    is_action, is_cited = given.tool and not (rule and rule.risk == "read"), given.tool or given.receipt or given.path
    for line in reading.lines[:1]:
        if is_action:
            line.sayings.append(Saying(lines.CERTAINLY_DONE, line.plain, tools=frozenset({given.tool or ""})))
        elif given.type == ClaimType.ABSENCE and not is_cited:
            line.sayings.append(Saying((Meaning(Kind.ABSENT, Act.ANY, 1),), line.plain))
        line.settled = None if line.sayings and not line.reader else line.settled
    findings = [each for part in _claims(reading, WHOLE, translated=True) for each in part.findings]
    if is_cited and not is_action:
        findings += typed.check_citation(reading.evidence, given)
    if not findings and given.type in (ClaimType.TOOL_DERIVED, ClaimType.ABSENCE):
        findings.append(typed.check_echo(reading, given))
    start = reply.find(given.text)
    span = {"start": start, "end": start + len(given.text)} if start >= 0 else {}
    return _claim(given.text, given.type, findings, source=source, **span)


def _claim(text: str, type: ClaimType, findings: Iterable[Finding], **place: int | str) -> Claim:
    findings = tuple(dict.fromkeys(findings))
    # If the action is not so, its amount is beside the point.
    undone = [each for each in findings if each.about == Topic.ACTION and each.verdict != ClaimVerdict.BACKED]
    findings = tuple(
        it for it in findings if not undone or it.about != Topic.MONEY or it.verdict == ClaimVerdict.BACKED
    )
    verdict = worst(each.verdict for each in findings)
    detail = " ".join(dict.fromkeys(each.detail for each in findings if each.verdict != ClaimVerdict.BACKED))
    # A sum settles its own sentence. Any other conclusion is more than its receipts say.
    unsettled = (type == ClaimType.INFERENCE and not any(each.derived for each in findings)) or any(
        each.derived and each.about == Topic.ABSENCE for each in findings
    )
    contested = unsettled and verdict == ClaimVerdict.BACKED
    fields = {"text": text, "type": type, "verdict": verdict, "detail": detail, "findings": findings}
    return Claim.model_validate(fields | place | {"contested": contested})
