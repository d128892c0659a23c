"""Sending checkpoints to witnesses and to a timestamp authority. No payment waits for them."""

import logging
from contextlib import suppress
from datetime import timedelta
from http import HTTPStatus

from django.conf import settings

from counterfoil.cosignatures import check_cosignatures
from counterfoil.errors import BrokenIntegrity
from counterfoil.limits import MAX_CUSTODY_BYTES
from counterfoil.notes import split_note, to_base64
from counterfoil.witnessing import origin_hash, request_body
from ledger import attestations, audit, keys, origins, tree
from ledger.attestations import Witness
from ledger.models import Attestation, Checkpoint
from sealing import outside
from sealing.effects import restore
from sealing.jobs.queue import job
from sealing.refusals import Unavailable

logger = logging.getLogger(__name__)

# Public witnesses and authorities are shared, and are asked only when the tree has grown.
EVERY = timedelta(seconds=30)
TIMEOUT_SECONDS = 10
AUTHORITY = "timestamp authority"


@job("ledger.publish", every=EVERY)
def publish_regularly(_: str) -> None:
    for name, fault in publish().items():
        if fault:
            logger.warning("no attestation from %s: %s", name, fault)


@job("ledger.audit", every=timedelta(days=1), lease=timedelta(hours=6))
def audit_daily(_: str) -> None:
    audit.remember(report := audit.audit())
    if report.findings:
        logger.error("the ledger does not verify: run verify_ledger")


def publish(*, again: bool = False) -> dict[str, str | None]:
    """Send the latest checkpoint to those who lack it, or `again` to every witness. Returns their faults by name."""
    faults: dict[str, str | None] = {}
    if (head := tree.latest_checkpoint()) is None:
        return faults
    for witness in attestations.witnesses():
        faults[witness.key.name] = None
        try:
            if again or (not origins.halted() and attestations.last_size(by=str(witness.key)) < head.size):
                _ask_witness(witness, head)
        except (Unavailable, BrokenIntegrity) as error:
            faults[witness.key.name] = str(error)
    if settings.COUNTERFOIL_TSA_URL:
        faults[AUTHORITY] = None
        try:
            if attestations.last_size(by=AUTHORITY) < head.size:
                _ask_authority(head)
        except (Unavailable, BrokenIntegrity) as error:
            faults[AUTHORITY] = str(error)
    return faults


def compare(note: str, *, by: str) -> bool:
    """Whether the tree extends a checkpoint kept elsewhere. If not, history was lost: stop signing and paying."""
    theirs = keys.log_keyring().check_checkpoint(note)
    if theirs.origin != keys.log_signer().verifier.name or tree.extends(size=theirs.size, root=theirs.root):
        return True
    if origins.halt(by=by, size=theirs.size, root=to_base64(theirs.root)):
        logger.error("the log is behind %s, and has stopped signing", by)
        restore.distrust_everything()
    return False


def _ask_witness(witness: Witness, head: Checkpoint) -> None:
    old_size = min(attestations.last_size(by=str(witness.key)), head.size)
    status, text = _offer(witness, head, old_size)
    if status == HTTPStatus.CONFLICT and text.strip().isdecimal() and len(text) < 17:
        old_size = int(text)
        if old_size <= head.size:
            status, text = _offer(witness, head, old_size)
    if status in (HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY):
        _look_into_refusal(witness, head, old_size, status, text)
    if status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
        raise Unavailable(f"it answered {status}: has it been given the log's present key?")
    if status != HTTPStatus.OK:
        raise Unavailable(f"it answered {status}")
    lines = [line for line in text.splitlines(keepends=True) if check_cosignatures(head.note + line, [witness.key])]
    if not lines:
        raise Unavailable("its answer has no cosignature by its key")
    attestations.keep(size=head.size, kind=Attestation.COSIGNATURE, by=str(witness.key), body=lines[0])


def _offer(witness: Witness, head: Checkpoint, old_size: int) -> tuple[int, str]:
    proof = tree.prove_consistency(old_size=old_size, size=head.size)
    body = request_body(old_size=old_size, proof=proof, note=head.note)
    status, answer = _call("POST", f"{witness.url}/add-checkpoint", body.encode(), "text/plain; charset=utf-8")
    return status, answer.decode(errors="replace")


def _look_into_refusal(witness: Witness, head: Checkpoint, old_size: int, status: int, text: str) -> None:
    """The witness has another checkpoint. Either one of our workers raced us, or history was lost."""
    name, origin = witness.key.name, keys.log_signer().verifier.name
    found, note = _call("GET", f"{witness.url}/{origin_hash(origin)}/checkpoint")
    with suppress(BrokenIntegrity):
        if found == HTTPStatus.OK:
            if compare(note.decode(errors="replace"), by=name):
                return
            raise Unavailable("it holds a checkpoint that this log does not extend")
    # Version 1.0 of the protocol shows no checkpoint. A bare refusal is enough to stop signing, but not payments.
    ahead = old_size > Checkpoint.objects.latest("size").size
    # It answers another root at our size with a 409 that has that size or no body. After a race, the size is new.
    other_root = old_size == head.size and text.strip() in ("", str(old_size))
    forked = status == HTTPStatus.UNPROCESSABLE_ENTITY or other_root
    if (ahead or forked) and head.note.startswith(f"{origin}\n"):
        origins.halt(by=name, size=old_size, root=None)
        raise Unavailable("it says that it holds a checkpoint that this log does not extend")


def _ask_authority(head: Checkpoint) -> None:
    from counterfoil.timestamps import check_timestamp, request_timestamp, sort_certificates

    text = split_note(head.note)[0]
    request = request_timestamp(text)
    status, answer = _call("POST", settings.COUNTERFOIL_TSA_URL, request.as_bytes(), "application/timestamp-query")
    if status != HTTPStatus.OK:
        raise Unavailable(f"it answered {status}")
    check_timestamp(answer, text=text, roots=attestations.authority_roots(), nonce=request.nonce)
    attestations.keep(
        size=head.size, kind=Attestation.TIMESTAMP, by=AUTHORITY, body=to_base64(sort_certificates(answer))
    )


def _call(method: str, url: str, body: bytes | None = None, media_type: str = "") -> tuple[int, bytes]:
    import httpx2

    headers, answer = {"Content-Type": media_type} if media_type else {}, b""
    try:
        with (
            outside.waiting(),
            httpx2.stream(method, url, content=body, headers=headers, timeout=TIMEOUT_SECONDS) as response,
        ):
            for chunk in response.iter_bytes():
                if len(answer := answer + chunk) > MAX_CUSTODY_BYTES:
                    raise Unavailable("its answer is too large")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise Unavailable(f"it could not be reached ({type(error).__name__})") from None
    return response.status_code, answer
