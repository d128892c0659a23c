"""What a tool's name says about whether it reads or acts. Replay and drafting both go by this."""

from itertools import pairwise

from agents.reader.sentences import words
from sealing.checks.envelopes.structure import word_set

READING = word_set("get list find search lookup look read fetch query retrieve show view describe calculate compute")
ALSO_READING = word_set("check estimate preview browse inspect track")
ACTING = word_set(
    "accept activate add adjust apply approve archive assign block buy cancel change clear confirm consume create "
    "deactivate delete disable downgrade edit enable execute generate grant increment lock make mark modify move "
    "notify pay process redeem reject remove renew replace reschedule reserve reset restore resume revoke run save "
    "send set submit suspend sync terminate toggle top unlock update upgrade upsert void waive write"
)
# These are also the names of records, so they count only where a verb would stand.
ACTING_OR_NOUN = word_set("book charge close credit exchange issue log open order post record refund return transfer")
_RUNS_CODE = word_set("sql database db graphql shell command script api http")


def reads_by_name(name: str) -> bool:
    """For a tool that no policy describes. In doubt, it acts."""
    parts = words(name.rpartition(".")[2])
    opens_as_a_read = bool(parts) and (parts[0] in READING or parts[0] in ("count", "think"))
    return opens_as_a_read and {"and", "or"}.isdisjoint(parts) and not sign_of_acting(name)


def sign_of_acting(name: str) -> str:
    """Why a tool may act although its name has a verb that reads, or else nothing."""
    parts = words(name)
    verb_at = next((at for at, word in enumerate(parts) if word in READING | ALSO_READING), len(parts))
    joined = [word for before, word in pairwise(parts) if before in ("and", "or", "then")]
    if not ACTING.isdisjoint(parts[:verb_at]) or not (ACTING | ACTING_OR_NOUN).isdisjoint(joined):
        return "its name has a verb that acts"
    if not ACTING.isdisjoint(parts[-1:]) or parts[-2:] == ["for", "sale"]:
        return "its name ends as an action's would"
    if parts[:2] in (["check", "in"], ["check", "out"]):
        return "to check in or out is to act"
    if "query" in parts and not _RUNS_CODE.isdisjoint(parts):
        return "a query of that kind can also write"
    return ""
