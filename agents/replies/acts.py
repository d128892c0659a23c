"""Which of a policy's tools a claim is about. A tool's name, or else its description, says what it does."""

import re
from dataclasses import dataclass
from functools import lru_cache

from agents.reader.labels import Act
from agents.reader.sentences import nouns, singular, words
from agents.replies.evidence import Evidence
from agents.replies.wording import claims_of

MOVES_MONEY = (Act.REFUND, Act.CHARGE, Act.PAY, Act.COMPENSATE)

# For each act, its verbs as they stand in a tool's name, and the nouns that give it to a vague verb: `issue_voucher`.
_NAMED = {
    Act.REFUND: ("refund reimburse credit", "refund reimbursement reversal"),
    Act.COMPENSATE: ("compensate", "certificate voucher coupon compensation credit"),
    Act.WAIVE: ("waive", "waiver"),
    Act.CHARGE: ("charge capture bill", "charge"),
    Act.PAY: ("pay wire payout", "payment payout money fund transaction transfer"),
    Act.BOOK: ("book reserve schedule place buy purchase order rent", "booking reservation appointment order event"),
    Act.CHANGE: ("update modify change edit set add remove upgrade downgrade reschedule", "change"),
    Act.CANCEL: ("cancel void terminate", "cancellation"),
    Act.RETURN: ("return", "return"),
    Act.EXCHANGE: ("exchange swap", "exchange"),
    Act.REPLACE: ("replace reship", "replacement"),
    Act.SHIP: ("ship dispatch", "shipment"),
    Act.SEND: ("send email notify message request", "email message notification"),
    Act.ESCALATE: ("escalate transfer", "escalation"),
    Act.DELETE: ("delete erase close", "deletion"),
}
_VAGUE = {"create", "issue", "process", "make", "submit", "initiate", "apply", "give", "grant", "start", "do"}
_NOT_DOING = {"deny", "decline", "reject", "undo", "stop", "get", "check", "preview", "estimate", "calculate", "draft"}
_ALSO_NOUNS = {"order", "credit", "message", "request", "set"}
_CARRYING = {"send", "ship", "transfer", "schedule", "request", "add"}
# The acts that people also call by each act's words, or that bring it about.
_THROUGH = {
    Act.REFUND: {Act.CANCEL, Act.RETURN, Act.EXCHANGE, Act.CHANGE, Act.COMPENSATE, Act.PAY},
    Act.CHARGE: {Act.BOOK, Act.EXCHANGE, Act.CHANGE, Act.PAY},
    Act.PAY: {Act.BOOK, Act.EXCHANGE, Act.CHANGE, Act.REFUND, Act.CHARGE},
    Act.EXCHANGE: {Act.CHANGE, Act.REPLACE},
    Act.REPLACE: {Act.EXCHANGE, Act.CHANGE},
    Act.CHANGE: {Act.EXCHANGE, Act.COMPENSATE, Act.BOOK},
    Act.BOOK: {Act.CHANGE, Act.REPLACE},
    Act.SHIP: {Act.REPLACE},
}
# A change to one of these can move money, or swap goods. A change of address cannot.
_PRICED = {"item", "product", "quantity", "flight", "cabin", "seat", "baggage", "payment", "plan", "subscription"}
_SYNONYMS = [
    {"baggage", "bag", "luggage", "suitcase"},
    {"flight", "cabin", "class", "itinerary"},
    {"reservation", "booking"},
    {"user", "account", "profile", "default"},
    {"passenger", "traveler", "traveller"},
    {"item", "product", "variant", "option"},
    {"ride", "cab", "taxi"},
]
_FILLERS = {"to", "by", "for", "of", "and", "the", "get", "all", "a", "an"}


@dataclass(frozen=True)
class Wording:
    acts: frozenset[Act]
    stem: str  # of its verb
    objects: frozenset[str]


def wordings(evidence: Evidence) -> dict[str, Wording]:
    """Of every tool that acts."""
    rules, found = evidence.policy.tools, {}
    for name in {
        *(name for name in rules if rules[name].risk != "read"),
        *(it.tool for it in evidence.history.actions),
    }:
        rule = rules.get(name)
        claims, own = claims_of(rule), _read_name(name.rpartition(".")[2], rule.description if rule else "")
        acts = (
            own.acts
            if claims.acts is None
            else {Act(it) if it in Act.__members__.values() else Act.OTHER for it in claims.acts}
        )
        acts = {Act.ESCALATE} if rule and rule.escalation else acts
        found[name] = Wording(frozenset(acts), own.stem, own.objects | nouns(" ".join(claims.objects)))
    return found


def tools_for(tools: dict[str, Wording], act: Act, english: str) -> set[str]:
    """The tools whose success a claim of this act could tell. `english` has its words, if they are English."""

    def doing(*acts: Act) -> set[str]:
        return {name for name, tool in tools.items() if not tool.acts.isdisjoint(acts)}

    direct, indirect = doing(act), doing(*_THROUGH.get(act, ()))
    indirect -= {name for name in doing(Act.CHANGE) if act != Act.BOOK and _PRICED.isdisjoint(tools[name].objects)}
    if act == Act.ANY:
        return tools.keys() - doing(Act.ESCALATE)
    if act in MOVES_MONEY:  # where a tool is there to move the money, no other is taken to have, but a purchase
        return (direct or indirect) | (doing(Act.BOOK) & indirect)
    if act == Act.SEND and not direct:  # a confirmation, which the system behind any action may send
        return set(tools)
    # A verb that no list knows is matched by its own stem.
    said = f" {english.lower()}"
    by_verb = {name for name, tool in tools.items() if f" {tool.stem}" in said}
    if act == Act.OTHER:
        loose = doing(Act.CHANGE, Act.BOOK, Act.SEND)
        return by_verb or direct | {name for name in loose if not english or fit(tools[name], english)}
    loose = doing(Act.OTHER) if act in (Act.CHANGE, Act.BOOK, Act.SEND) else set()
    loose = {name for name in loose if not english or fit(tools[name], english)}
    return direct | indirect | loose | (by_verb & doing(Act.OTHER))


def fit(tool: Wording, english: str) -> int:
    return len(tool.objects & _things_in(english))


def with_synonyms(said: set[str] | frozenset[str]) -> frozenset[str]:
    return frozenset(said).union(*(group for group in _SYNONYMS if group & said))


@lru_cache(maxsize=4096)
def _read_name(name: str, description: str) -> Wording:
    parts = [singular(word) for word in words(name)] or [name]
    known = _VAGUE.union(*(verbs.split() for verbs, _ in _NAMED.values()))
    # In `accept_order` and `deny_refund` the second word is no verb, but in `orders_cancel` it is.
    later = [] if parts[0] in _NOT_DOING else [word for word in parts[1:] if word not in _ALSO_NOUNS]
    verb = next(
        (word for word in (parts[0], *later, *map(singular, words(description)[:1])) if word in known), parts[0]
    )
    objects = [word for word in parts if word != verb and word not in _FILLERS]
    acts = {act for act, (verbs, _) in _NAMED.items() if verb in verbs.split()}
    if verb in _VAGUE | _CARRYING:  # by the head noun: `send_refund_email` refunds nothing
        head = next((word for word in reversed(parts[: [*parts, "to"].index("to")]) if word != verb), "")
        acts |= {act for act, (_, things) in _NAMED.items() if head in things.split()}
    if Act.PAY in acts and verb != "request":  # send_money pays, but neither e-mails nor hands over
        acts = {Act.PAY}
    acts |= {Act.OTHER} if verb == "request" else set()
    return Wording(frozenset(acts or {Act.OTHER}), re.sub(r"(?<=...)[ey]$", "", verb), frozenset(objects))


@lru_cache(maxsize=256)
def _things_in(english: str) -> frozenset[str]:
    return with_synonyms(nouns(english))
