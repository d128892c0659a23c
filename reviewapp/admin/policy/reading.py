"""A whole policy as sentences, and the difference between two."""

from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from reviewapp.admin.policy import conditions, money, sections, tools
from reviewapp.admin.policy.sentences import REST, Heading, Kind, Sentence, name_of, tools_named
from sealing.policy import Policy


class Effect(StrEnum):
    """In the order in which differences are listed."""

    LOOSENS = "Loosens"
    MAY_LOOSEN = "May loosen"
    TIGHTENS = "Tightens"
    NEITHER = ""


class Line(NamedTuple):
    about: str
    text: str
    source: str


class Difference(NamedTuple):
    about: str
    was: str  # empty if the rule is new
    now: str  # empty if it is gone, and the same as `was` if only its details differ
    effect: Effect
    old_source: str
    new_source: str


_ON_ADDING = {Kind.GUARD: Effect.TIGHTENS, Kind.GRANT: Effect.LOOSENS, Kind.MIXED: Effect.MAY_LOOSEN}
_ON_REMOVING = {Kind.GUARD: Effect.LOOSENS, Kind.GRANT: Effect.TIGHTENS, Kind.MIXED: Effect.MAY_LOOSEN}


def sentences(policy: Policy, beside: Policy | None = None) -> Iterator[Sentence]:
    """`beside` is the version that this one is compared with."""
    for name in sorted(policy.tools):
        yield from tools.sentences(policy, name)
    for name in sorted(set(policy.forbidden) - policy.tools.keys()):
        text = "Forbidden, whoever would approve it."
        yield Sentence(("forbidden", name), Heading.NEVER, text, Kind.NEUTRAL, (name,))
    yield from money.budgets(policy)
    yield from money.review(policy, beside.review.limits if beside else ())
    yield from conditions.sentences(policy)
    yield from sections.sentences(policy)
    text = "What the agent is asked to do, and the messages that it is given, are "
    text += "trusted." if policy.trust_task else "untrusted text."
    yield Sentence(("trust_task",), Heading.READS, text, leeway={REST: policy.trust_task})
    named = sorted({*policy.agents, *(beside.agents if beside else ())} - {"default"})
    yield from (_agent(policy, name, f"The agent “{name}”") for name in named)
    yield _agent(policy, "default", "Any other agent" if named else "Every agent")


def by_heading(policy: Policy) -> dict[Heading, list[Line]]:
    """Tools of which the same thing is said share a line."""
    shared: dict[tuple[Heading, str, str], list[str]] = defaultdict(list)
    for sentence in sentences(policy):
        if sentence.shown:
            shared[sentence.heading, sentence.text, sentence.source] += sentence.about
    lines: dict[Heading, list[Line]] = {heading: [] for heading in Heading}
    for (heading, text, source), about in shared.items():
        lines[heading].append(Line(_subject(about), text, source))
    return lines


def differences(old: Policy, new: Policy) -> list[Difference]:
    before, after = ({it.key: it for it in sentences(one, other)} for one, other in ((old, new), (new, old)))
    come_or_gone = old.tools.keys() ^ new.tools.keys()
    shared: dict[Difference, list[str]] = defaultdict(list)
    for key in after | before:
        was, now = before.get(key), after.get(key)
        # Of a tool that has come or gone, its standing says it all: the guards that go with it loosen nothing.
        if key[0] == "tools" and key[1] in come_or_gone and key[2] != "alone":
            continue
        if was and now and (was.text, was.value, was.heading) == (now.text, now.value, now.heading):
            continue
        effect = _effect(was, now)
        if key[0] == "budgets" and key[1] in old.budgets.keys() ^ new.budgets.keys():  # likewise of a whole budget
            effect = Effect.LOOSENS if now else Effect.TIGHTENS
        texts = (was.text if was else "", now.text if now else "")
        sources = (was.source if was else "", now.source if now else "")
        shared[Difference("", *texts, effect, *sources)] += (now or before[key]).about
    found = [difference._replace(about=_subject(about)) for difference, about in shared.items()]
    return sorted(found, key=lambda difference: list(Effect).index(difference.effect))


def _effect(was: Sentence | None, now: Sentence | None) -> Effect:
    if was is None or now is None:
        (only,) = filter(None, (was, now))
        if only.kind == Kind.GRANT and only.leeway is not None and not any(only.leeway.values()):
            return Effect.NEITHER  # it allows nothing
        return (_ON_REMOVING if was else _ON_ADDING).get(only.kind, Effect.NEITHER)
    if was.leeway is not None and now.leeway is not None:
        sizes = [
            [it.get(key, it.get(REST, 0)) for it in (was.leeway, now.leeway)] for key in {*was.leeway, *now.leeway}
        ]
        if any(new > old for old, new in sizes):
            return Effect.LOOSENS
        if any(new < old for old, new in sizes):
            return Effect.TIGHTENS
        if was.value == now.value:
            return Effect.NEITHER
    return Effect.NEITHER if now.kind == Kind.NEUTRAL else Effect.MAY_LOOSEN


def _agent(policy: Policy, name: str, who: str) -> Sentence:
    given = sorted(policy.tools_of(name))
    what = f"only {tools_named(given)}" if given else "no tool"
    text = f"{who} may use {what if policy.agents else 'all the tools that the policy offers'}."
    return Sentence(("agents", name), Heading.AGENTS, text, leeway=dict.fromkeys(given, 1))


def _subject(about: list[str]) -> str:
    return ", ".join(map(name_of, dict.fromkeys(about)))
