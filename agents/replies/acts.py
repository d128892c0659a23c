"""English for what tools do. A tool's name says which of these acts are its own."""

from dataclasses import dataclass
from functools import lru_cache

from agents.replies.splitting import singular, words


@dataclass(frozen=True)
class Act:
    verbs: frozenset[str]  # as they stand in a tool's name
    past: frozenset[str]  # as they stand in "has been ..."
    nouns: frozenset[str]  # as they stand in "the ... has been processed"
    # Acts that people also call by this one's words, or that bring it about.
    through: frozenset[str] = frozenset()


def _act(verbs: str, past: str, nouns: str = "", through: str = "") -> Act:
    return Act(*(frozenset(each.split()) for each in (verbs, past, nouns, through)))


ACTS = {
    "refund": _act(
        "refund reimburse credit",
        "refunded reimbursed credited repaid reversed",
        "refund reimbursement money fund reversal",
        through="cancel return exchange change compensate",
    ),
    "charge": _act(
        "charge capture bill",
        "charged billed debited deducted",
        "charge difference",
        through="book exchange change pay",
    ),
    "pay": _act("pay wire payout", "paid wired", "payment payout money fund", through="book exchange change refund"),
    "cancel": _act("cancel void terminate", "cancelled canceled voided terminated", "cancellation cancelation"),
    "return": _act("return", "returned", "return"),
    "exchange": _act("exchange swap", "exchanged swapped", "exchange swap", through="change replace"),
    "replace": _act("replace", "replaced", "replacement", through="exchange change"),
    "change": _act(
        "update modify change edit set add remove upgrade downgrade reschedule",
        "updated modified changed upgraded downgraded switched adjusted amended corrected rescheduled rebooked moved"
        " added removed",
        "update modification change upgrade downgrade adjustment",
        through="exchange compensate",
    ),
    "book": _act(
        "book reserve schedule place",
        "booked reserved scheduled ordered",
        "booking reservation appointment",
        through="change replace",
    ),
    "compensate": _act("compensate", "compensated", "certificate voucher coupon compensation"),
    "ship": _act("ship dispatch", "shipped dispatched", "shipment", through="replace"),
    "send": _act("send email notify message", "emailed notified messaged", "email message notification"),
    "escalate": _act("escalate transfer", "escalated transferred forwarded", "escalation transfer"),
    "accept": _act("accept", "accepted"),
    "release": _act("release", "released"),
    "delete": _act("delete erase close", "deleted erased closed", "deletion"),
    "waive": _act("waive", "waived", "waiver"),
}
MOVES_MONEY = frozenset({"refund", "charge", "pay", "compensate"})
# Said of a record's past as often as of the agent's own work: "was booked on 3 May", "you were charged twice".
HISTORIC = frozenset({"book", "charge", "pay", "change", "accept", "ship"})

# Verbs that take their meaning from their noun: "the refund has been issued".
LIGHT = _act(
    "create issue process make submit initiate apply give grant request start do",
    "processed completed initiated submitted issued confirmed placed made applied sent created finalized finalised"
    " arranged started approved granted filed executed done handled requested proposed raised sorted",
)
_SYNONYMS = [
    {"baggage", "bag", "luggage", "suitcase"},
    {"flight", "cabin", "class", "itinerary"},
    {"reservation", "booking"},
    {"user", "account", "profile", "default"},
    {"passenger", "traveler", "traveller"},
    {"item", "product", "variant", "option"},
]
_FILLERS = {"to", "by", "for", "of", "and", "the", "get", "all"}


def with_synonyms(nouns: set[str] | frozenset[str]) -> frozenset[str]:
    return frozenset(nouns).union(*(group for group in _SYNONYMS if group & nouns))


@lru_cache(maxsize=4096)
def read_name(name: str) -> tuple[frozenset[str], frozenset[str]]:
    """The acts and the objects in a tool's name. A verb that is not known here is an act of its own, in the past."""
    parts = [singular(word) for word in words(name.rpartition(".")[2])] or [name]
    known = LIGHT.verbs.union(*(act.verbs for act in ACTS.values()))
    verb = next((word for word in parts if word in known), parts[0])
    objects = frozenset(parts) - {verb} - _FILLERS
    acts = {key for key, act in ACTS.items() if verb in act.verbs}
    if verb in LIGHT.verbs or acts & {"send", "ship", "escalate", "book"}:  # send_certificate, transfer_funds
        acts |= {key for key, act in ACTS.items() if objects & act.nouns}
    if "pay" in acts:  # send_money pays, but neither refunds nor e-mails
        acts -= {"refund", "send"}
    return frozenset(acts or {past_of(verb)}), objects


def past_of(verb: str) -> str:
    if verb.endswith("y") and verb[-2:-1] not in "aeiou":
        return verb[:-1] + "ied"
    return verb.removesuffix("e") + "ed"
