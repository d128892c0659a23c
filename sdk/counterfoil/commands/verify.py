"""Check a run's bundle offline, and tell its story."""

import json
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from cryptography import x509

from counterfoil import stories
from counterfoil.arguments import key_of, say
from counterfoil.bundles import Evidence, Trust, check_bundle
from counterfoil.canonical import Json, parse
from counterfoil.cosignatures import WitnessKey
from counterfoil.errors import BrokenIntegrity, InvalidJson
from counterfoil.files import read_within
from counterfoil.limits import MAX_BUNDLE_BYTES, MAX_TRUST_FILE_BYTES
from counterfoil.notes import Verifier

_OTHER_KEY = "If the key is newer than the bundle, give /api/v1/ledger/keys with --handovers."


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    try:
        evidence = check_bundle(_document(options.bundle, max_bytes=MAX_BUNDLE_BYTES), _trust(options))
        if len(evidence.witnessed) < options.quorum:
            raise BrokenIntegrity(f"{len(evidence.witnessed)} of your witnesses cosigned, and {options.quorum} must")
    except (BrokenIntegrity, OSError, ValueError) as error:
        hint = f" {_OTHER_KEY}" if "trusted key" in str(error) else ""
        say(json.dumps({"ok": False, "error": str(error)}) if options.json else f"NOT VERIFIED: {error}.{hint}")
        return 1
    _report(evidence, as_json=options.json)
    return 0


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="counterfoil verify", description=__doc__)
    add = parser.add_argument
    add("bundle", type=Path)
    add("--key", type=key_of(Verifier), required=True, help="the log's verifier key, or a file that holds it")
    add("--handovers", type=Path, metavar="FILE", help="a copy of /api/v1/ledger/keys, if the key is newer")
    add("--witness", type=key_of(WitnessKey), action="append", default=[], metavar="KEY", help="may be repeated")
    add("--quorum", type=int, default=0, metavar="N", help="fail unless N of those witnesses have cosigned")
    add("--tsa-roots", type=Path, metavar="PEM", help="the timestamp authority's root certificates")
    add(
        "--passkey",
        type=_fingerprint,
        action="append",
        default=[],
        metavar="FINGERPRINT",
        help="fail unless every approval is signed by one of these; may be repeated",
    )
    add("--json", action="store_true", help="print one line of JSON")
    return parser


def _fingerprint(text: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{32}", fingerprint := "".join(text.lower().split())):
        raise ArgumentTypeError("a fingerprint is 32 hexadecimal digits, as the Passkeys page shows it")
    return fingerprint


def _trust(options: Namespace) -> Trust:
    listing = _document(options.handovers, max_bytes=MAX_TRUST_FILE_BYTES) if options.handovers else {"handovers": []}
    if not isinstance(listing, dict) or "handovers" not in listing:
        raise ValueError(f"{options.handovers} is not a copy of /api/v1/ledger/keys")
    roots = _certificates(options.tsa_roots) if options.tsa_roots else []
    return Trust(options.key, listing["handovers"], options.witness, roots, options.passkey)


def _document(path: Path, *, max_bytes: int) -> Json:
    try:
        return parse(read_within(path, max_bytes=max_bytes))
    except InvalidJson as error:
        raise ValueError(f"{path}: {error}") from None


def _certificates(path: Path) -> list[x509.Certificate]:
    pem = read_within(path, max_bytes=MAX_TRUST_FILE_BYTES)
    try:
        return x509.load_pem_x509_certificates(pem)
    except ValueError:
        raise ValueError(f"{path} does not hold certificates in PEM, as UTF-8 text") from None


def _report(evidence: Evidence, *, as_json: bool) -> None:
    story, verdict = list(stories.story(evidence)), stories.verdict(evidence)
    checked, unchecked = list(stories.checked(evidence)), list(stories.unchecked(evidence))
    if as_json:
        parts = {"story": story, "checked": checked, "unchecked": unchecked}
        say(json.dumps({"ok": True, "run": evidence.run, "verdict": verdict} | parts))
        return
    for line in story:
        say(line)
    for title, lines in (("Checked", checked), ("Could not check", unchecked)):
        print(f"\n{title}:")
        for line in lines:
            say(f"  - {line}")
    print()
    say(f"Verified: {verdict}.")
