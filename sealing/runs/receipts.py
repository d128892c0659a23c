"""Serving reads. An agent gets no output until the gate has stored a signed receipt of it."""

import logging
from collections.abc import Collection
from contextlib import suppress

from django.utils import timezone

from counterfoil.canonical import Json, admit, encode
from counterfoil.errors import InvalidJson
from counterfoil.events import sign_receipt
from ledger import keys, payloads, streams
from ledger.models import Event
from ledger.streams import Stream
from sealing.checks import access, envelopes
from sealing.checks.reads import check_read
from sealing.checks.values import Receipt, RunHistory
from sealing.ids import new_id
from sealing.models import Run
from sealing.refusals import Conflict, Forbidden, Malformed, Refused, Unavailable, Unreadable
from sealing.runs import lifecycle, occupancy
from sealing.tools import Call, Partial, Tool, tool_for
from sealing.workspaces import policies
from sealing.workspaces.actors import Actor, Role

logger = logging.getLogger(__name__)


def read(*, run: Run, tool: str, arguments: dict[str, Json], actor: Actor) -> Receipt:
    """Serve a read. A tool that fails still leaves a receipt, whose outcome says so."""
    driver, arguments = admit_read(run, tool, arguments, actor)
    with occupancy.reading(tool, actor):
        receipt = fetch(run, driver, arguments)
    return store(run, driver, receipt, actor=str(actor))


def read_each(*, run: Run, tools: Collection[str], actor: Actor) -> None:
    """Serve several reads that take no arguments. One that is refused is skipped, and will show as a gap."""
    scope, room = scope_of(run), _room_for_receipts(run, len(tools))
    for name in tools:
        with suppress(Refused):
            tool, arguments = _admit(run, scope.model_copy(update={"labels": run.labels}), room, name, {}, actor)
            store(run, tool, fetch(run, tool, arguments), actor=str(actor))
            room -= 1


def report(*, run: Run, tool: str, arguments: dict[str, Json], output: Json, actor: Actor) -> Receipt:
    """Store a receipt for a read that the host made in its own process."""
    actor.require(Role.HOST)
    driver, arguments = admit_read(run, tool, arguments, actor)
    return store(run, driver, reported(driver, arguments, output), actor=str(actor))


def reported(tool: Tool, arguments: dict[str, Json], output: Json) -> Receipt:
    """The receipt of an output that the host reports. An error or a login page is no evidence, whoever read it."""
    receipt = receipt_of(tool, arguments, output).model_copy(update={"reported": True})
    if receipt.answered and (envelopes.error_of_read(output) or envelopes.is_login_page(output)):
        failure = {"error": "the output is an error or a login page", "answer": output}
        return receipt.model_copy(update={"outcome": "errored", "output": failure})
    return receipt


def fetch(run: Run, tool: Tool, arguments: dict[str, Json]) -> Receipt:
    """Call the tool, in no transaction, and store nothing."""
    try:
        return receipt_of(tool, arguments, tool.read(Call(run.workspace.slug, run.id, run.root_id, arguments)))
    except Unavailable as error:
        return _failure(tool, arguments, error)
    except Exception as error:
        logger.exception("the read %s broke", tool.name)
        return _failure(tool, arguments, Unavailable(f"the tool broke ({type(error).__name__})"))


def store(run: Run, tool: Tool, receipt: Receipt, *, actor: str) -> Receipt:
    with lifecycle.writing(run) as stream:
        lifecycle.add_labels(run, access.labels_from(tool.rule, receipt.output))
        return append(stream, receipt, actor=actor)


def append(stream: Stream, receipt: Receipt, *, actor: str) -> Receipt:
    """Sign a receipt into a run's stream."""
    payload = payloads.salted(receipt.model_dump(mode="json", exclude={"digest"}))
    data = {"tool": receipt.tool, "outcome": receipt.outcome, "reported": receipt.reported}
    data["signature"] = sign_receipt(payload.digest, keys.log_signer())
    stream.append("receipt", actor=actor, subject=receipt.id, data=data, payloads={"receipt": payload})
    return receipt.model_copy(update={"digest": payload.digest})


def scope_of(run: Run) -> RunHistory:
    """The part of a run's history that decides what it may call. It needs none of the run's events."""
    opening = lifecycle.opening_of(run)
    return RunHistory(
        run_id=run.id, agent=run.agent or None, subject=opening.subject, tools=opening.tools, labels=run.labels
    )


def admit_read(run: Run, name: str, given: dict[str, Json], actor: Actor) -> tuple[Tool, dict[str, Json]]:
    """The tool and its bound arguments, if this run may make the read now. A refusal is recorded."""
    return _admit(run, scope_of(run), _room_for_receipts(run, 1), name, given, actor)


def _room_for_receipts(run: Run, wanted: int) -> int:
    """How many of the wanted receipts fit. Only a run with nearly as many events as the limit needs a count."""
    limit, stored = policies.current(run.workspace).limits.receipts_per_run, streams.head_of(run.id).seq + 1
    if stored + wanted > limit:
        stored = Event.objects.filter(stream=run.id, kind="receipt").count()
    return min(wanted, limit - stored)


def _admit(
    run: Run, scope: RunHistory, room: int, name: str, given: dict[str, Json], actor: Actor
) -> tuple[Tool, dict[str, Json]]:
    actor.require_inside(run)
    lifecycle.require_open(run)
    policy = policies.current(run.workspace)
    arguments, reasons = check_read(policy, scope, name, given, timezone.now())
    if reasons:
        with streams.writing(run.id) as stream:
            call = {"call": payloads.salted({"tool": name, "arguments": given})}
            stream.append(
                "read.refused", actor=str(actor), subject=run.id, data={"why": reasons[0].code}, payloads=call
            )
        if reasons[0].code in ("invalid_input", "input_too_large"):
            raise Malformed(reasons[0].detail, reasons[0].code)
        raise Forbidden(reasons[0].code, reasons[0].detail)
    if room <= 0:
        raise Conflict("run_full", f"A run holds {policy.limits.receipts_per_run:,} receipts. Open another.")
    return tool_for(policy, name), arguments


def receipt_of(tool: Tool, arguments: dict[str, Json], output: Json) -> Receipt:
    if partial := isinstance(output, Partial):
        output = output.output
    try:
        size = len(encode(admit(output)))
    except InvalidJson as error:
        return _failure(tool, arguments, Unreadable(f"the output cannot be stored: {error}"))
    if size > (limit := tool.policy.limits.output_bytes):
        return _failure(tool, arguments, Unreadable(f"the output is larger than {limit:,} bytes"))
    outcome: Json = "empty" if tool.is_empty(output) and not partial else "ok"
    return Receipt(
        id=new_id("rcp"),
        tool=tool.name,
        arguments=arguments,
        outcome=outcome,
        output=output,
        at=timezone.now(),
        partial=partial,
    )


def _failure(tool: Tool, arguments: dict[str, Json], error: Unavailable) -> Receipt:
    outcome: Json = "malformed" if isinstance(error, Unreadable) else "errored"
    output = {"error": str(error)}
    return Receipt(
        id=new_id("rcp"), tool=tool.name, arguments=arguments, outcome=outcome, output=output, at=timezone.now()
    )
