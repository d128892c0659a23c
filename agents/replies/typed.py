"""What a typed claim says beyond its words: the receipt, the field and the value that it rests on."""

import re
from collections.abc import Iterator

from agents.replies.evidence import ONE_PAGE, Evidence
from agents.replies.outputs import normal
from agents.replies.reading import Reading
from agents.replies.values import Backing, ClaimType, ClaimVerdict, Finding, Topic, TypedClaim
from sealing import jsonpath

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


def check_citation(evidence: Evidence, claim: TypedClaim) -> Iterator[Finding]:
    receipts = evidence.history.receipts
    cited = [it for it in receipts if claim.receipt in (None, it.id) and claim.tool in (None, it.tool)]
    if not cited:
        yield _finding(claim, ClaimVerdict.UNBACKED, "This run has no such receipt.")
        return
    receipt = cited[-1]
    where = Backing(origin=receipt.id, path=claim.path or "")
    if not _is_one_pass(claim.path or "$"):
        yield _finding(
            claim, ClaimVerdict.UNBACKED, "Its path may have one filter or one `..`, and no list of choices."
        )
        return
    try:
        held = jsonpath.select(jsonpath.checked(claim.path or "$"), receipt.output)
    except ValueError:
        yield _finding(claim, ClaimVerdict.UNBACKED, "Its path is not a JSONPath.")
        return
    empty = (receipt.outcome == "empty" and not claim.path) or all(it in (None, "", [], {}) for it in held)
    if not receipt.answered:
        yield _finding(claim, ClaimVerdict.UNBACKED, "That read failed, which shows nothing.", where)
    elif claim.type == ClaimType.ABSENCE and receipt.id in evidence.pages:
        yield _finding(claim, ClaimVerdict.UNBACKED, ONE_PAGE, where)
    elif claim.type == ClaimType.ABSENCE:
        verdict = ClaimVerdict.BACKED if empty else ClaimVerdict.FALSE_ABSENCE
        yield _finding(claim, verdict, "" if empty else "The receipt is not empty.", where)
    elif empty:
        yield _finding(claim, ClaimVerdict.UNBACKED, "The receipt holds nothing there.", where)
    elif claim.value is None or claim.value in (held if claim.path else [it for _, it in jsonpath.leaves(held)]):
        yield _finding(claim, ClaimVerdict.BACKED, "", where)
    else:
        yield _finding(claim, ClaimVerdict.CONTRADICTED, "The receipt has another value.", where)


def _is_one_pass(path: str) -> bool:
    """Whether a path reads its receipt only once. Nested filters, descents and unions multiply the work."""
    bare = _QUOTED.sub("", path)
    return bare.count("..") + bare.count("?") <= 1 and bare.count("$") <= 1 and "," not in bare


def check_echo(reading: Reading, claim: TypedClaim) -> Finding:
    """A claim that is said to come from a tool, and has nothing else to check, must at least repeat a value."""
    text = f" {' '.join(claim.text.lower().replace('.', ' ').replace(',', ' ').split())} "
    echoed = next((it for it in reading.evidence.facts if f" {normal(it.value)} " in text), None)
    if echoed is None:
        return _finding(claim, ClaimVerdict.UNBACKED, "It cites no receipt, and repeats no value of one.")
    return _finding(claim, ClaimVerdict.BACKED, "", echoed.backing)


def _finding(claim: TypedClaim, verdict: ClaimVerdict, detail: str, *backing: Backing) -> Finding:
    about = Topic.ABSENCE if claim.type == ClaimType.ABSENCE else Topic.FIELD
    return Finding(said=claim.path or claim.text, about=about, verdict=verdict, detail=detail, backing=backing)
