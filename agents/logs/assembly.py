"""Making one conversation of spans: putting them in order, and giving each to the agent that it belongs to."""

from collections.abc import Iterable
from datetime import UTC, datetime

from agents.logs.conversation import Conversation
from agents.logs.fields import text_of
from agents.logs.histories import Agent, Entry, Whole, agree
from agents.logs.span import Span

_NEVER = datetime.min.replace(tzinfo=UTC)


def in_order(spans: Iterable[Span]) -> list[Span]:
    """Each span once, by time. Of two copies that differ, the fuller one is kept."""
    distinct: dict[tuple[str, str], Span] = {}
    for span in spans:
        if (other := distinct.setdefault((span.trace_id, span.span_id), span)) is not span:
            copies = {copy.model_dump_json(): copy for copy in (span, other)}
            distinct[span.trace_id, span.span_id] = copies[max(copies, key=lambda text: (len(text), text))]
    return sorted(
        distinct.values(),
        key=lambda it: (
            it.start or _NEVER,
            it.kind != "other",
            it.end or _NEVER,
            len(it.input),
            it.trace_id,
            it.span_id,
        ),
    )


def assemble(id: str, spans: Iterable[Span]) -> Conversation:
    """The conversation in these spans, whatever their order, and however many are repeated or still to come."""
    ordered = in_order(spans)
    by_id = {(span.trace_id, span.span_id): span for span in ordered}
    # An agent's own span shows where its run began. Some frameworks name each run anew, whatever history it was given.
    is_a_run = any(span.kind == "other" and not span.parent_id for span in ordered)
    whole = Whole(owns_history=any(span.conversation for span in ordered) and not is_a_run)
    agents: dict[object, Agent] = {}
    started: dict[int, Entry | None] = {}
    events = [(span.start or _NEVER, number, False) for number, span in enumerate(ordered)]
    events += [(max(time, ordered[number].end or time), number, True) for time, number, _ in events]
    for _, number, ending in sorted(events):
        if (span := ordered[number]).kind == "other":
            continue
        caller = _calling_tool(span, by_id)
        key = caller and (caller.trace_id, caller.span_id)
        agent = agents.get(key) or agents.setdefault(key, Agent(whole, speaks=caller is None))
        if span.run is None:
            if not ending:
                agent.generation(span)
        elif caller and caller.run and caller.run.tool == span.run.tool and agree(caller.run, span.run.arguments):
            continue  # one call, recorded by two layers
        elif not ending:
            started[number] = agent.start(span, span.run)
        elif call := started[number]:
            agent.finish(span, span.run, call)
    steps, unread = whole.finished(ordered)
    customer = next((span.customer for span in ordered if span.customer), None)
    return Conversation(
        id=text_of(id),
        steps=steps,
        at=next((span.start for span in ordered if span.start), None),
        subject={"customer": customer} if customer else {},
        tools={name: tool for span in ordered for name, tool in span.tools.items()},
        unread=unread,
    )


def _calling_tool(span: Span, by_id: dict[tuple[str, str], Span]) -> Span | None:
    seen = {span.span_id}
    while (parent := by_id.get((span.trace_id, span.parent_id or ""))) and parent.span_id not in seen:
        if parent.kind == "tool":
            return parent
        seen.add((span := parent).span_id)
    return None
