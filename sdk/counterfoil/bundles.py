"""A run's evidence as one JSON file, and its check, with no I/O.

    {"format": "counterfoil.bundle/1", "run": ID, "made_at": TIME,
     "handovers": [NOTE], "checkpoint": NOTE, "timestamps": [BASE64],
     "events": [{"body": TEXT, "index": N, "proof": [BASE64]}],
     "payloads": {DIGEST: {"salt": HEX, "body": TEXT} | "withheld" | "erased"},
     "people": {"user:N": LOGIN}, "signature": BASE64}

`events` holds the whole streams of the run and its descendants, the event that loaded each policy they name, and the
whole stream of each person who signed an approval with a passkey.
Proofs show that each event is in the log, but not that none is left out, so the log's key also signs the whole:
`counterfoil bundle v1`, and the hex SHA-256 of the canonical JSON of all but `signature`, a line each.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256

from cryptography import x509

from counterfoil import merkle, passkeys
from counterfoil.canonical import Json, encode
from counterfoil.cosignatures import WitnessKey, check_cosignatures
from counterfoil.errors import BrokenIntegrity
from counterfoil.events import VERSION, check_payload, check_receipt, check_statement, hash_event
from counterfoil.keyrings import Keyring
from counterfoil.notes import Checkpoint, Signer, Verifier, from_base64, split_note
from counterfoil.records import commits_to
from counterfoil.resolutions import check_resolutions

FORMAT = "counterfoil.bundle/1"
WITHHELD = "withheld"
ERASED = "erased"
_MEMBERS = {
    "format", "run", "made_at", "handovers", "checkpoint", "timestamps", "events", "payloads", "people", "signature",
}  # fmt: skip


@dataclass(frozen=True)
class Trust:
    """What the auditor trusts. Nothing is trusted because the bundle contains it."""

    key: Verifier
    handovers: Sequence[str] = ()  # for a bundle that is older than the key
    witnesses: Sequence[WitnessKey] = ()
    authorities: Sequence[x509.Certificate] = ()
    passkeys: Sequence[str] = ()  # fingerprints: with any, every approval must be signed by one of them


@dataclass(frozen=True)
class Evidence:
    """What a bundle has been shown to hold."""

    run: str
    made_at: str
    keyring: Keyring
    signer: Verifier
    checkpoint: Checkpoint
    streams: dict[str, list[Json]]  # the run's own first
    values: dict[str, Json]
    withheld: int
    erased: int
    people: dict[str, str]
    signers: dict[str, passkeys.Enrolment]  # by the hash of the approval that each signed
    passkeys_known: bool
    witnessed: dict[WitnessKey, int]
    unknown_signers: list[str]
    stamped: list[datetime]
    unchecked_stamps: int


def sign_bundle(content: dict[str, Json], signer: Signer) -> dict[str, Json]:
    return content | {"signature": signer.sign(_statement(content))}


def check_bundle(bundle: Json, trust: Trust) -> Evidence:
    """Raise BrokenIntegrity unless every part of the bundle holds."""
    if not isinstance(bundle, dict) or bundle.get("format") != FORMAT or bundle.keys() != _MEMBERS:
        raise BrokenIntegrity(f"this is not a {FORMAT}")
    try:
        return _check(bundle, trust)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise BrokenIntegrity(f"a part of the bundle is malformed ({type(error).__name__})") from None


def _check(bundle: Json, trust: Trust) -> Evidence:
    note = bundle["checkpoint"]
    keyring = Keyring.around(trust.key, [*bundle["handovers"], *trust.handovers])
    checkpoint = keyring.check_checkpoint(note)
    # Only the bundle's newest key may sign it. Otherwise a stolen old key could sign a forged history.
    signer = keyring.keys[len(set(bundle["handovers"]))]
    signers = {signer} & {*keyring.signing_at(checkpoint.size)}
    check_statement("the bundle", _statement(bundle), bundle["signature"], signers)
    entries = [_checked_event(checkpoint, **event) for event in bundle["events"]]
    streams = _checked_streams(bundle["run"], entries)
    people = {name: passkeys.enrolments(streams.pop(name)) for name in list(streams) if _is_person(name)}
    values = _checked_payloads(bundle["payloads"], entries)
    policies = {entry["payloads"]["policy"] for entry in entries if entry["kind"] == "policy.loaded"}
    approved_with: dict[str, passkeys.Enrolment] = {}
    for events in streams.values():
        approved_with |= _checked_approvals(events, people, trust)
        _check_receipts(events, keyring)
        _check_records(events, values, policies)
        _check_authority(events)
        check_resolutions(events, values)
    witnessed = check_cosignatures(note, trust.witnesses)
    known = {key.id for key in (*keyring.keys, *witnessed)}
    stamped = _checked_timestamps(bundle["timestamps"], note, trust)
    payloads = list(bundle["payloads"].values())
    return Evidence(
        run=bundle["run"],
        made_at=datetime.fromisoformat(bundle["made_at"]).isoformat(),
        keyring=keyring,
        signer=signer,
        checkpoint=checkpoint,
        streams=streams,
        values=values,
        withheld=payloads.count(WITHHELD),
        erased=payloads.count(ERASED),
        people=dict(bundle["people"]),
        signers=approved_with,
        passkeys_known=bool(trust.passkeys),
        witnessed=witnessed,
        unknown_signers=[name for name, blob in split_note(note)[1] if blob[:4] not in known],
        stamped=stamped,
        unchecked_stamps=len(bundle["timestamps"]) - len(stamped),
    )


def _statement(bundle: dict[str, Json]) -> str:
    content = {name: value for name, value in bundle.items() if name != "signature"}
    return f"counterfoil bundle v1\n{sha256(encode(content)).hexdigest()}\n"


def _checked_event(checkpoint: Checkpoint, *, body: str, index: int, proof: list[str]) -> Json:
    digest = hash_event(body)
    path = [from_base64(each) for each in proof]
    merkle.check_inclusion(
        leaf=bytes.fromhex(digest), index=index, size=checkpoint.size, root=checkpoint.root, proof=path
    )
    entry = json.loads(body)
    if entry["v"] != VERSION:
        raise BrokenIntegrity("an event is of a later format; use a later release")
    return entry | {"hash": digest}


def _checked_streams(run: str, entries: list[Json]) -> dict[str, list[Json]]:
    streams: dict[str, list[Json]] = {}
    for entry in entries:
        if entry["kind"] == "policy.loaded":
            continue
        if entry["stream"] not in streams and not (streams and _is_person(entry["stream"])):
            parent = entry["data"].get("columns", {}).get("parent_id")
            if entry["kind"] != "run.opened" or not (parent in streams if streams else entry["stream"] == run):
                raise BrokenIntegrity("a stream does not begin by opening this run or a child of it")
        events = streams.setdefault(entry["stream"], [])
        if (entry["seq"], entry["prev"]) != (len(events), events[-1]["hash"] if events else None):
            raise BrokenIntegrity(f"{entry['stream']} #{entry['seq']} does not follow the event before it")
        events.append(entry)
    if not streams:
        raise BrokenIntegrity("the bundle holds no event of its run")
    return streams


def _is_person(stream: str) -> bool:
    return stream.startswith("user:")


def _checked_approvals(
    events: list[Json], people: dict[str, dict[str, passkeys.Enrolment]], trust: Trust
) -> dict[str, passkeys.Enrolment]:
    signers = passkeys.check_approvals(events, people)
    for event in events:
        signer = signers.get(event["hash"])
        if trust.passkeys and event["kind"] == "approval" and not (signer and signer.fingerprint in trust.passkeys):
            raise BrokenIntegrity(f"an approval of {event['subject']} is not signed by a passkey that you named")
    return signers


def _checked_payloads(payloads: dict[str, Json], entries: list[Json]) -> dict[str, Json]:
    if payloads.keys() != {digest for entry in entries for digest in entry["payloads"].values()}:
        raise BrokenIntegrity("the payloads are not those that the events name")
    erased = {digest for entry in entries for digest in entry["data"].get("erased", ())}
    values = {}
    for digest, payload in payloads.items():
        if payload == ERASED and digest not in erased:
            raise BrokenIntegrity(f"payload {digest} is gone, and no event erased it")
        if payload not in (ERASED, WITHHELD):
            check_payload(digest=digest, **payload)
            values[digest] = json.loads(payload["body"])
    return values


def _check_receipts(events: list[Json], keyring: Keyring) -> None:
    for event in events:
        if "receipt" in event["payloads"]:
            check_receipt(event["payloads"]["receipt"], event["data"]["signature"], keyring.keys)


def _check_records(events: list[Json], values: dict[str, Json], policies: set[str]) -> None:
    for event in events:
        if (record := values.get(event["payloads"].get("record"))) is None:
            continue
        action, columns = event["subject"], event["data"]["columns"]
        money = record["checks"]["money"] or {}
        sealed = (record["action"], record["run"], money.get("amount_minor"), money.get("currency"))
        if sealed != (action, event["stream"], columns.get("amount_minor"), columns.get("currency")):
            raise BrokenIntegrity(f"{action} differs from its sealed record")
        seen = [read["payloads"]["receipt"] for read in events[: record["events"]] if read["kind"] == "receipt"]
        listed = [receipt["digest"] for receipt in record["receipts"]]
        last = events[record["events"] - 1]["hash"] if 0 < record["events"] <= event["seq"] else None
        if last is None or not commits_to(record["format"], record.get("head", ""), listed, last, seen):
            raise BrokenIntegrity(f"the record of {action} does not commit to the history that came before it")
        must_be_signed = any(reason["code"] == passkeys.NEEDS_PASSKEY for reason in record["checks"]["reasons"])
        if must_be_signed and passkeys.NEEDS_PASSKEY not in event["data"]["reasons"]:
            raise BrokenIntegrity(f"{action} was sealed as needing a passkey, and did not wait for one")
        if record["policy"]["digest"] not in policies:
            raise BrokenIntegrity(f"the policy of {action} is not in the bundle")


def _check_authority(events: list[Json]) -> None:
    seals: dict[str, str] = {}
    history: dict[str, set[str]] = {}
    awaited: dict[str, set[str]] = {}
    for event in events:
        action, kind = event["subject"], event["kind"]
        before = history.setdefault(action, set())
        if "record" in event["payloads"]:
            seals.setdefault(action, event["payloads"]["record"])
        columns = event["data"].get("columns", {})
        if kind == "action.waiting":
            awaited[action] = {"confirmation"} if "needs_confirmation" in event["data"].get("reasons", ()) else set()
            awaited[action] |= set() if columns.get("customer_only") else {"approval"}
        if kind in ("approval", "confirmation", "action.dispatching") and event["data"]["seal"] != seals.get(action):
            raise BrokenIntegrity(f"{action} was approved or sent under another seal")
        if kind == "action.permitted" and not before >= awaited.get(action, set()):
            raise BrokenIntegrity(f"{action} waited for a person, and was permitted without one")
        if kind == "action.dispatching" and "action.permitted" not in before:
            raise BrokenIntegrity(f"{action} was sent without a permit")
        before.add(kind)


def _checked_timestamps(responses: list[str], note: str, trust: Trust) -> list[datetime]:
    if not trust.authorities:
        return []
    from counterfoil.timestamps import check_timestamp

    text = split_note(note)[0]
    return [check_timestamp(from_base64(each), text=text, roots=trust.authorities) for each in responses]
