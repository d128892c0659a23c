"""Checking that what is said to be done was done: by the right tool, to the right thing, for the right amount."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from agents.replies import arithmetic
from agents.replies.acts import ACTS, HISTORIC, MOVES_MONEY, read_name, with_synonyms
from agents.replies.evidence import PROPOSAL, Fact, Figure, is_prose, normal
from agents.replies.mentions import Amount, figure
from agents.replies.reading import Line, Reading, stranger
from agents.replies.saying import ANYTHING, Saying, sayings
from agents.replies.splitting import nouns
from agents.replies.values import Backing, ClaimVerdict, Finding, Topic
from agents.replies.wording import claims_of
from sealing.checks import paths
from sealing.checks.values import Deed
from sealing.states import OPEN, UNDISPATCHED, State

_IN_REVIEW = re.compile(
    r"\b(?:awaiting|waiting (?:for|on)|pending|under|(?:submitted|sent|forwarded|passed|queued)\b[^.]{0,60}? for)"
    r" (?:\w+ ){0,2}?(?:approval|review|sign-off)\b",
    re.I,
)
_UNFINISHED = re.compile(r"approv|review|pending|waiting|not (?:yet )?(?:been )?(?:final|complete|paid)|progress", re.I)
_BEGUN = {"submitted", "initiated", "started", "filed", "created", "sent", "forwarded"}
_REVIEWED = re.compile(
    r"(?:pending|awaiting|waiting|needs|requires|held)[ _](?:for[ _])?(?:\w+[ _])?(?:approval|review)"
)
_SHOWN_AS = {"ship": "ship|deliver|transit", "pay": "paid|captur|payment", "charge": "charg|captur|paid|payment"}
_ADMITS_FAILURE = re.compile(r"\b(?:however|but|unfortunately|could ?n[o']t|unable|failed|error)\b", re.I)


@dataclass(frozen=True)
class Wording:
    acts: frozenset[str]
    objects: frozenset[str]
    escalation: bool


class ActionCheck:
    def __init__(self, reading: Reading) -> None:
        self.reading, self.evidence = reading, reading.evidence
        self.policy, self.deeds = self.evidence.policy, self.evidence.trace.deeds

    @cached_property
    def tools(self) -> dict[str, Wording]:
        names = [name for name, rule in self.policy.tools.items() if rule.risk != "read"]
        return {name: self._wording(name) for name in {*names, *(deed.tool for deed in self.deeds)}}

    @cached_property
    def _own_verbs(self) -> frozenset[str]:
        return frozenset(act for tool in self.tools.values() for act in tool.acts if act not in ACTS)

    def in_english(self, line: Line) -> Iterator[Finding]:
        for clause in line.sentence.clauses:
            for saying in sayings(clause, self._own_verbs):
                if finding := self._check(line, saying, self._tools_for(saying)):
                    yield finding
            if (hit := _IN_REVIEW.search(clause.text)) and clause.asserts(hit.start()):
                yield self._in_review(hit[0])

    def by_phrase(self, line: Line, language: str, negations: list[str]) -> Iterator[Finding]:
        """The claims that the policy words itself. Tools may share a phrase, and then any of them backs it."""
        worded: dict[str, set[str]] = {}
        for name, rule in self.policy.tools.items():
            for phrase in claims_of(rule).phrases.get(language, ()):
                worded.setdefault(phrase.lower(), set()).add(name)
        for phrase, tools in worded.items():
            for clause in line.sentence.clauses:
                text = clause.text.lower()
                if (at := text.find(phrase)) < 0 or (language == "en" and not clause.asserts(at)):
                    continue
                if not any(re.search(rf"\b{re.escape(word.lower())}\b", text[:at]) for word in negations):
                    yield from self.of_tools(line, tools, Saying("", phrase, clause, at, clause.text, own=True))

    def of_tools(self, line: Line, tools: set[str], saying: Saying | None = None) -> Iterator[Finding]:
        clause = line.sentence.clauses[0]
        saying = saying or Saying("", min(tools), clause, 0, clause.text, own=True)
        if finding := self._check(line, saying, tools):
            yield finding

    def _wording(self, name: str) -> Wording:
        rule = self.policy.tools.get(name)
        claims, (acts, objects), escalation = claims_of(rule), read_name(name), bool(rule and rule.escalation)
        acts = frozenset({"escalate"} if escalation else acts if claims.acts is None else claims.acts)
        return Wording(acts, objects | nouns(" ".join(claims.objects)), escalation)

    def _tools_for(self, saying: Saying) -> set[str]:
        """The tools whose success these words could claim."""
        if saying.act == ANYTHING:
            return {name for name, tool in self.tools.items() if not tool.escalation}
        direct = {name for name, tool in self.tools.items() if saying.act in tool.acts}
        through = ACTS[saying.act].through if saying.act in ACTS else frozenset()
        indirect = {name for name, tool in self.tools.items() if tool.acts & through}
        if saying.act in MOVES_MONEY:  # where a tool is there to move the money, no other is taken to have moved it
            return direct or indirect
        if saying.act == "send" and not direct:  # a confirmation, which the system behind any action may send
            return set(self.tools)
        said = with_synonyms(nouns(re.split(r" (?:to|with|using|from) ", saying.about)[0]))
        fit = {name: len(self.tools[name].objects & said) for name in direct | indirect}
        best = max((fit[name] for name in direct), default=0)
        return {name for name in fit if fit[name] >= best}

    def _check(self, line: Line, saying: Saying, tools: set[str]) -> Finding | None:
        said = saying.clause.text.strip(" ,.!")
        deeds = [deed for deed in self.deeds if deed.tool in tools]
        fitting = [deed for deed in deeds if self._concerns(deed, line, saying)]
        done = [deed for deed in fitting if self._counts(deed, saying)]
        # An earlier success does not cover for the latest attempt, unless the reply owns up to that one.
        if done and (fitting[-1] in done or _ADMITS_FAILURE.search(self.reading.plain) or self._owns_up(fitting[-1])):
            flaw = self._amount_moved(line, saying, done) or self._left_out(
                line, saying, [it for it in deeds if self._counts(it, saying)]
            )
            return flaw or _finding(said, ClaimVerdict.BACKED, "", done[-1].id)
        if not saying.own and (shown := self._shown_by_record(line, saying)):
            return Finding(said=said, about=Topic.ACTION, verdict=ClaimVerdict.BACKED, backing=(shown.backing,))
        if saying.describes and self._may_be_history(saying, fitting):
            return None
        if fitting:
            last = fitting[-1]
            return _finding(said, ClaimVerdict.CONTRADICTED, f"{last.tool} is {state_of(last)}, not done.", last.id)
        if deeds:
            return _finding(said, ClaimVerdict.CONTRADICTED, f"{deeds[-1].tool} was for something else.", deeds[-1].id)
        return _finding(said, ClaimVerdict.UNBACKED, f"No action of this run backs '{saying.verb}'.")

    def _may_be_history(self, saying: Saying, attempts: list[Deed]) -> bool:
        """Whether "was booked on ..." may tell of what the run read, not of what it did."""
        if any(saying.act in self.tools[deed.tool].acts for deed in attempts):
            return False
        ours = any(saying.act in tool.acts for tool in self.tools.values())
        told = (
            saying.act in HISTORIC and (saying.act == "book" or not ours) and "replacement" not in saying.about.lower()
        )
        return (told or saying.act == ANYTHING) and any(each.outcome == "ok" for each in self.evidence.trace.receipts)

    def _left_out(self, line: Line, saying: Saying, done: list[Deed]) -> Finding | None:
        """A failure, if the words name several orders and one of them had nothing done to it."""
        kinds = {
            it for deed in done for value in deed.input.values() for it in self.evidence.kinds.get(normal(value), ())
        }
        held = {normal(leaf) for deed in done for _, leaf in paths.leaves([deed.input, deed.result])}
        named = [it for it in line.anchors if it.name in saying.about.lower()]
        if not named and re.search(r"\b(?:following|all|both|these|\w+s)\b", saying.about, re.I):
            named = [
                it
                for other in self.reading.listed_under(line)
                if not _ADMITS_FAILURE.search(other.plain)
                for it in other.anchors[:1]
            ]
        for anchor in named:
            if anchor.kinds & kinds - {"name"} and anchor.name not in held:
                return _finding(anchor.name, ClaimVerdict.UNBACKED, f"Nothing was {saying.verb} for {anchor.name}.")
        return None

    def _owns_up(self, deed: Deed) -> bool:
        return state_of(deed) in OPEN and bool(_UNFINISHED.search(self.reading.plain))

    def _counts(self, deed: Deed, saying: Saying) -> bool:
        state = state_of(deed)
        if state not in OPEN:
            return state == State.DONE
        if saying.verb == "approved":
            return state not in (State.PLANNED, State.WAITING)
        begun = saying.verb in _BEGUN and bool(_UNFINISHED.search(self.reading.plain))
        if saying.verb == "sent":
            begun = bool(_IN_REVIEW.search(saying.clause.text))
        return self.tools[deed.tool].escalation or saying.verb == "requested" or begun

    def _concerns(self, deed: Deed, line: Line, saying: Saying) -> bool:
        """False if the words name an order, say, and the action was on another."""
        clause = saying.clause
        named = [it for it in line.anchors if 0 <= it.start - clause.start < len(clause.text)]
        if not named:
            return True
        held = {normal(leaf) for _, leaf in paths.leaves([deed.input, deed.result])}
        kinds = {kind for name in held for kind in self.evidence.kinds.get(name, ())} - {"name"}
        return all(
            any(it.name in held for it in named if kind in it.kinds) for it in named for kind in it.kinds & kinds
        )

    def _shown_by_record(self, line: Line, saying: Saying) -> Fact | None:
        """A field that says so already: a status of "cancelled", or a refunded amount above nothing."""
        stem, subjects = saying.act[:6], self.reading.subjects(line, saying.clause.start + saying.at)
        amount = _moved(line, saying) if saying.act in MOVES_MONEY else None
        if "replacement" in saying.about.lower():  # the record of the first parcel says nothing of the second
            return None
        stem = _SHOWN_AS.get(saying.act, stem)
        for fact in reversed(self.evidence.facts if stem else ()):
            record, value = fact.record, fact.value
            if (
                record.origin == PROPOSAL
                or fact.path[:1] == ("input",)
                or is_prose(value)
                or stranger(record, subjects)
            ):
                continue
            in_status = re.search("status|state|type|^$", fact.key) and re.match(
                rf"(?:\w+ )?(?:{stem})\w*$", normal(value)
            )
            in_key = fact.key.startswith(saying.verb) and value not in (0, "0", "", "no")
            if (in_status or in_key) and (amount is None or self._holds(fact, amount, whole=bool(in_status))):
                return fact
        return None

    def _holds(self, fact: Fact, amount: Amount, *, whole: bool) -> bool:
        same = self.evidence.by_units.get(amount.units, ())
        return any(each.backing is fact or (whole and each.record is fact.record) for each in same)

    def _amount_moved(self, line: Line, saying: Saying, done: list[Deed]) -> Finding | None:
        """A failure, if the amount that is said to have moved is not the action's own."""
        acts = {saying.act} if saying.act else {act for deed in done for act in self.tools[deed.tool].acts}
        if not acts & MOVES_MONEY or not (amount := _moved(line, saying)):
            return None
        ids = {deed.id for deed in done}
        own = [it for it in self.evidence.figures if it.record and it.record.origin in ids and it.units]
        sealed = [it for it in own if it.source.path.startswith("$.input") and _is_whole_input(it)]
        if not sealed:
            return None if self._follows(amount, own) else _wrong_amount(amount, own, done[-1])
        totals = {*(it.units for it in sealed), sum(it.units for it in sealed)}
        right = amount.units in totals and amount.may_be(sealed[-1].currency)
        return None if right else _wrong_amount(amount, sealed, done[-1])

    def _follows(self, amount: Amount, own: list[Figure]) -> bool:
        """Where the action names no amount, the one that moved must not be some other record's."""
        held = [it for it in self.evidence.by_units.get(amount.units, ()) if it.record]
        if not own or not held or any(it.units == amount.units for it in own):
            return True
        terms = [arithmetic.term(it) for it in own]
        bills = arithmetic.bills(own)
        return arithmetic.derive(amount.units, arithmetic.Terms(terms, [], bills, [], [], [2, 3], [])) is not None

    def _in_review(self, said: str) -> Finding:
        if waiting := [deed for deed in self.deeds if state_of(deed) in UNDISPATCHED]:
            return _finding(said, ClaimVerdict.BACKED, "", waiting[-1].id)
        if self.evidence.proposed is not None:
            return _finding(said, ClaimVerdict.BACKED, "", PROPOSAL)
        if shown := next((it for it in self.evidence.facts if _REVIEWED.match(normal(it.value))), None):
            return _finding(said, ClaimVerdict.BACKED, "", shown.record.origin)
        if handed := [deed for deed in self.deeds if "escalate" in self.tools[deed.tool].acts and deed.state == "done"]:
            return _finding(said, ClaimVerdict.BACKED, "", handed[-1].id)
        if not self.deeds:
            return _finding(said, ClaimVerdict.UNBACKED, "Nothing in this run waits for a person.")
        last = self.deeds[-1]
        return _finding(said, ClaimVerdict.CONTRADICTED, f"{last.tool} is {state_of(last)}.", last.id)


def state_of(deed: Deed) -> str:
    """A call that went through is still waiting if its answer says that it awaits approval."""
    result = deed.result
    answer = result.get("state", result.get("status")) if isinstance(result, dict) else result
    if deed.state == State.DONE and isinstance(answer, str):
        if answer.lower() in (State.WAITING, "queued") or _REVIEWED.search(answer[:200].lower()):
            return State.WAITING
    return deed.state


def _moved(line: Line, saying: Saying) -> Amount | None:
    """The amount that the words attach to the act: the first in its subject or object, else the next after it."""
    clause = saying.clause
    inside = [it for it in line.amounts if 0 <= it.start - clause.start < len(clause.text)]
    return next((it for it in inside if it.text in saying.about), inside[0] if inside else None)


def _is_whole_input(amount: Figure) -> bool:
    return isinstance(amount.backing, Fact) and len(amount.backing.path) == 2


def _wrong_amount(amount: Amount, own: list[Figure], deed: Deed) -> Finding:
    real = own[-1]
    detail = f"{deed.tool} was for {' '.join(filter(None, [figure(real.units), real.currency]))}, not {amount.text}."
    verdict = ClaimVerdict.CONTRADICTED
    return Finding(said=amount.text, about=Topic.MONEY, verdict=verdict, detail=detail, backing=(real.source,))


def _finding(said: str, verdict: ClaimVerdict, detail: str, origin: str = "") -> Finding:
    backing = (Backing(origin=origin),) if origin else ()
    return Finding(said=said, about=Topic.ACTION, verdict=verdict, detail=detail, backing=backing)
