"""Where each grounded argument's value came from."""

import re
from collections.abc import Iterator

from counterfoil.canonical import Json
from sealing.checks import paths
from sealing.checks.access import fields
from sealing.checks.binding import as_text
from sealing.checks.values import Reason, Source, Trace, hold
from sealing.policy import Policy, ToolRule
from sealing.states import State

# Enough to show a reviewer where a value came from, without listing every row that repeats it.
MAX_SOURCES = 3


def stands_in(value: str, text: str) -> bool:
    """Whether a value stands in a text as a whole token, not as part of a longer number, name or address."""
    return value in text and re.search(rf"(?<!\w)(?<!\w[.@+-]){re.escape(value)}(?![.@+-]?\w)", text) is not None


def ground(policy: Policy, rule: ToolRule, input: dict[str, Json], trace: Trace) -> tuple[list[Source], list[Reason]]:
    sources, reasons = [], []
    for argument in rule.grounded:
        for location, leaf in paths.leaves(input.get(argument), (argument,)):
            name, value = paths.spell(location)[2:], as_text(leaf)
            if not value:
                continue
            found = list(_sources(policy, trace, name, value))
            trusted = [source for source in found if source.trusted]
            sources += (trusted or found)[:MAX_SOURCES]
            if not trusted:
                where = f"only in untrusted text ({found[0].origin} {found[0].path})" if found else "nowhere in the run"
                reasons.append(hold("ungrounded", f"The value of {name} stands {where}.", name))
    return sources, reasons


def _sources(policy: Policy, trace: Trace, name: str, value: str) -> Iterator[Source]:
    for index, message in enumerate(trace.messages):
        if stands_in(value, message.text):
            yield Source(argument=name, origin=f"message:{index}", trusted=policy.trust_task and message.from_host)
    own = _written(trace, value)
    outputs = [(each.id, each.tool, each.output, each.answered) for each in trace.receipts]
    outputs += [(each.id, each.tool, each.result, each.state == State.DONE) for each in trace.deeds]
    for origin, tool, output, answered in outputs:
        for location, leaf, trusted in fields(policy.tools[tool], output) if tool in policy.tools else ():
            if stands_in(value, as_text(leaf)):
                trusted = trusted and answered and not own
                yield Source(argument=name, origin=origin, path=paths.spell(location), trusted=trusted)


def _written(trace: Trace, value: str) -> bool:
    """Whether the agent itself put this value into the world with no person looking."""
    return value in trace.written_elsewhere or any(
        stands_in(value, as_text(leaf))
        for deed in trace.deeds
        if not deed.reviewed and deed.state in (State.DISPATCHING, State.QUARANTINED, State.PENDING, State.DONE)
        for _, leaf in paths.leaves(deed.input)
    )
