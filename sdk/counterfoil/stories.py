"""Verified evidence in plain words: what was seen, what was missing, who approved, what happened."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime

from counterfoil.bundles import Evidence
from counterfoil.canonical import Json

# The story is a guide to the bundle, which has every value in full.
_SHOWN_CHARS = 300
_OUTCOMES = {"ok": "answered", "empty": "found nothing", "errored": "failed", "malformed": "gave an unreadable answer"}
_ENDINGS = {
    "action.done": "Done",
    "action.failed": "Failed",
    "action.pending": "The provider took it, and had not finished",
    "action.quarantined": "Quarantined: nobody knew whether it had happened",
    "action.expired": "Expired",
    "action.void": "Voided",
    "action.superseded": "Replaced by an amendment or a new seal",
    "action.rejected": "Rejected",
    "action.stalled": "Held up",
    "permit.refused": "A permit was presented and refused",
}
# Bookkeeping, which tells a reader nothing.
_SILENT = ("token.issued", "run.labelled", "action.approved", "action.carried", "action.turn")


def verdict(evidence: Evidence) -> str:
    names = ", ".join(key.name for key in evidence.witnessed)
    return f"intact, witnessed by {names}" if names else "intact, not yet witnessed"


def story(evidence: Evidence) -> Iterator[str]:
    for run, events in evidence.streams.items():
        yield f"{'Run' if run == evidence.run else 'Child run'} {run}"
        for event in events:
            if event["kind"] not in _SILENT:
                first, *rest = _tell(event, evidence)
                yield f"  {event['at'][:19]}Z  {first}"
                yield from (f"{'':26}{line}" for line in rest)


def checked(evidence: Evidence) -> Iterator[str]:
    head, count = evidence.checkpoint, sum(map(len, evidence.streams.values()))
    yield f"All {count} events are chained, and are in the checkpoint of {head.origin} at size {head.size}."
    yield f"{len(evidence.values)} payloads match their digests, and every receipt is signed."
    yield "Every approval and every sending names its action's seal, and nothing was sent without a permit."
    if evidence.signers:
        whose = "a passkey that you named" if evidence.passkeys_known else "a passkey that their giver had enrolled"
        yield f"Approvals whose seal and verdict are signed by {whose}: {len(evidence.signers)}."
    for key, seconds in evidence.witnessed.items():
        yield f"{key.name} cosigned the checkpoint at {datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}."
    for moment in evidence.stamped:
        yield f"A timestamp authority saw the checkpoint by {moment:%Y-%m-%dT%H:%M:%SZ}."


def unchecked(evidence: Evidence) -> Iterator[str]:
    if not evidence.witnessed:
        yield "That the log has only one history: no witness that you named has cosigned this checkpoint."
    if evidence.signer != evidence.keyring.keys[-1]:
        yield "That it was signed before its key retired. If that key may have been stolen, take the bundle afresh."
    if evidence.unknown_signers:
        yield f"The cosignatures of {', '.join(evidence.unknown_signers)}: give their keys with --witness."
    if evidence.unchecked_stamps:
        yield "The timestamp: give its authority's root certificate with --tsa-roots."
    if not evidence.stamped:
        yield "The times of events, which are from the server's clock."
    approvals = sum(event["kind"] == "approval" for events in evidence.streams.values() for event in events)
    if unsigned := approvals - len(evidence.signers):
        yield f"Approvals that no passkey signed, for which there is only the log's word: {unsigned}."
    if evidence.signers and not evidence.passkeys_known:
        yield "Whose each passkey is: ask its owner for its fingerprint, and give that with --passkey."
    if evidence.withheld:
        yield f"The content of {evidence.withheld} payloads that were left out of this bundle."
    if evidence.erased:
        yield f"The content of {evidence.erased} payloads that were erased."
    for handover in evidence.keyring.handovers:
        if handover.lost:
            sizes = f"it had reached size {handover.lost_size}, and was restarted at {handover.size}"
            yield f"What {handover.old.name} lost: {sizes}."
    yield f"That the run had no later event at {evidence.made_at[:19]}Z: for that there is only the log's signed word."
    yield "Who is behind each login, and whether the tools and the provider told the truth."


def _tell(event: Json, evidence: Evidence) -> list[str]:
    kind, data, subject = event["kind"], event["data"], event["subject"]
    values = {name: evidence.values[digest] for name, digest in event["payloads"].items() if digest in evidence.values}
    who = evidence.people.get(event["actor"], "the gate" if event["actor"] == "gate" else event["actor"])
    note = [f"Note: {_shown(values['note'])}"] if "note" in values else []
    if "record" in event["payloads"]:
        return list(_proposal(event, values.get("record"), who))
    if "resolution" in event["payloads"]:
        steps = (f"{step['action']}, seal {step['seal'][:12]}" for step in data["steps"])
        return [f"Sealed together as {data['columns']['seal'][:12]}: {subject}, with these steps in order.", *steps]
    match kind:
        case "run.opened":
            opening = values.get("opening", {})
            about = [
                f"{name.capitalize()}: {_shown(opening[name])}" for name in ("task", "subject") if opening.get(name)
            ]
            return [f"Opened by {who}.", *about]
        case "run.case":
            return [f"Bound to {data['case']}."]
        case "run.message":
            return [f"A message from the user: {_shown(values['text']) if values else 'not in this bundle'}"]
        case "receipt":
            output = [_shown(values["receipt"]["output"])] if values else []
            source = ", as the host reported" if data["reported"] else ""
            return [f"Seen: {data['tool']} {_OUTCOMES[data['outcome']]}{source}.", *output]
        case "read.refused":
            return [f"A read was refused ({data['why']})."]
        case "confirmation" if "given_to" in data:
            return [f"The customer's yes to {data['given_to']} stands for {subject}."]
        case "confirmation" | "resolution.confirmed":
            return [f"The customer's yes, as {who} reported it: {subject}, seal {data['seal'][:12]}."]
        case "action.permitted" if not data["columns"].get("expires_at"):
            return [f"Permitted once, in its turn: {subject}."]
        case "approval" | "resolution.approved":
            return [f"Approved by {who}: {subject}, seal {data['seal'][:12]}.", *_signature(event, evidence), *note]
        case "action.permitted":
            return [f"Permitted once, until {data['columns']['expires_at'][:19]}Z: {subject}."]
        case "action.dispatching":
            return [f"The permit was spent by {who}, sending {data['columns']['sends']}: {subject}."]
        case "erased":
            return [f"{len(data['erased'])} payloads were erased by {who} ({data['why']})."]
    why = data.get("why") or data.get("columns", {}).get("why")
    words = _ENDINGS.get(kind, kind.replace(".", " ").replace("_", " ").capitalize())
    said = [f"{name.capitalize()}: {_shown(value)}" for name, value in values.items()]
    return [f"{words}{f' ({why})' if why else ''}, recorded by {who}: {subject}.", *said]


def _signature(approval: Json, evidence: Evidence) -> Iterator[str]:
    if key := evidence.signers.get(approval["hash"]):
        endorsed = f", with the signature of {key.endorsed_by}" if key.endorsed_by else ""
        removed = f" It was removed at {key.removed_at[:19]}Z." if key.removed_at else ""
        yield f"Signed with passkey {key.fingerprint}, enrolled at {key.enrolled_at[:19]}Z{endorsed}.{removed}"


def _proposal(event: Json, record: Json, who: str) -> Iterator[str]:
    columns = event["data"]["columns"]
    minor = columns.get("amount_minor")
    amount = f" of {minor} minor units of {columns['currency']}" if minor else ""
    by = who if columns.get("decided_by") == "person" else columns.get("decided_by") or who
    verb = "Taken in from the provider's books" if columns.get("why") == "taken_in" else "Proposed"
    yield f"{verb} by {by}: {columns.get('tool') or 'an unknown tool'}{amount}, as {event['subject']}."
    if record is None:
        yield f"Missing: {columns.get('gap_count', 0)} gaps. The record is not in this bundle."
    else:
        checks = record["checks"]
        gaps = ", ".join(f"{gap['name']} ({gap['why'].replace('_', ' ')})" for gap in checks["gaps"])
        yield f"Missing: {gaps or 'nothing'}."
        if checks["summary"]:
            yield checks["summary"]
        yield f"Input: {json.dumps(record['input'], ensure_ascii=False)}"
        if rationale := record["proposal"]["rationale"]:
            yield f"Rationale: {_shown(rationale)}"
        yield from (f"Check {reason['code']}: {reason['detail']}" for reason in checks["reasons"])
    outcomes = {"waiting": "held for a person", "permitted": _authority(record)}
    yield f"Sealed as {columns['seal'][:12]}, and {outcomes.get(columns['state'], columns['state'])}."


def _authority(record: Json) -> str:
    if record is None:  # only the record says whether an earlier approval covered the action
        return "permitted with no approval of its own"
    mandate = record["checks"].get("mandate")
    return f"permitted under the approval of {mandate}" if mandate else "permitted by the policy alone"


def _shown(value: Json) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}... ({len(text):,} characters in the bundle)"
