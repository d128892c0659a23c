"""What a policy may say under `[statement]`.

A tool's wording is here and not in the tool's own table, which is sealed: a better translation must void no approval.
"""

import re
from typing import Annotated

from babel import UnknownLocaleError
from pydantic import StringConstraints

from agents.statement.languages import LANGUAGES, TAGS, Tag, locale_of, shipped, widenings
from sealing.checks.values import Input
from sealing.policy import Flag, Policy, Section, Table

Line = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\p{Cc}\p{Zl}\p{Zp}]+$", max_length=500)]
SLOT = re.compile(r"\{(\w+)\}")
# Each sentence or phrase, with the slots that it must have.
SLOTS = {
    **{key: {"what"} for key in ("waiting", "underway", "unknown", "done", "recorded", "declined", "not_done")},
    **{key: set() for key in ("in_review", "reviewed", "nothing", "other")},
    "reversed": {"what"},
    "unnamed": {"tool"},
    "amount": {"what", "amount"},
    "to": {"what", "digits"},
    "about": {"what", "digits"},
}
# A policy that adds a language need not give these, since it may be older than they are. `phrase` then falls back.
LATER_SLOTS = {
    **{key: {"what"} for key in ("needs_yes", "not_started")},
    **{key: set() for key in ("ask", "no_shipping", "true", "false")},
    **{f"tender.{kind}": {"amount"} for kind in ("card", "gift_card", "store_credit", "other")},
    "shipping": {"amount"},
    "order": {"what", "order"},
    "ending": {"what", "digits"},
}
_PLAINER = {"needs_yes": "waiting", "not_started": "not_done"}


class ToolWording(Table):
    name: dict[Tag, Line] = {}
    like: str | None = None  # a shipped name, for the languages that `name` lacks
    to: str | None = None  # the argument that says where the money goes
    about: str | None = None  # the argument that names the order, invoice or booking
    hidden: Flag = False


# By a rule's `builtin`. Higher apps add theirs, so that a policy stored long ago is worded too.
defaults: dict[str, ToolWording] = {}
# The builtins that derive an order's name, lines and tenders from records. An agent's own words are never repeated.
itemised: set[str] = set()
_PLAIN = ToolWording()


class Wording(Section):
    key = "statement"

    languages: dict[Tag, dict[str, Line]] = {}
    tools: dict[str, ToolWording] = {}

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @property
    def tags(self) -> list[str]:
        return list(dict.fromkeys([*TAGS, *self.languages]))

    def served(self, tag: str) -> str:
        return next((wider for wider in widenings(tag) if wider in self.tags), "en")

    def phrase(self, tag: str, key: str) -> str | None:
        own = (self.languages.get(wider, {}).get(key) for wider in widenings(tag))
        text = next(filter(None, own), None) or shipped(widenings(tag)[-1], key)
        if text or key not in LATER_SLOTS:
            return text
        return self.phrase(tag, _PLAINER[key]) if key in _PLAINER else shipped("en", key)

    def check_against(self, policy: Policy) -> None:
        for tag, phrases in self.languages.items():
            self._check_language(f"statement.languages.{tag}", tag, phrases)
        for name, tool in self.tools.items():
            place, rule = f"statement.tools.{name}", policy.tools.get(name)
            if rule is None or rule.risk == "read":
                raise ValueError(f"{place}: not a tool of this policy that acts")
            if tool.hidden and rule.risk == "irreversible":
                raise ValueError(f"{place}.hidden: the customer is always told of what cannot be undone")
            if tool.like and not shipped("en", f"name.{tool.like}"):
                raise ValueError(f"{place}.like: not a shipped name; give `name` instead")
            if unknown := tool.name.keys() - self.tags:
                raise ValueError(f"{place}.name.{min(unknown)}: add [statement.languages.{min(unknown)}]")
            if any(set(text) & set("{}") for text in tool.name.values()):
                raise ValueError(f"{place}.name: a name has no slots")
            described = (rule.arguments or {}).get("properties")
            if described and (unknown := {it for it in (tool.to, tool.about) if it and it not in described}):
                raise ValueError(f"{place}: {min(unknown)} is not in the tool's schema")

    def _check_language(self, place: str, tag: str, phrases: dict[str, str]) -> None:
        try:
            locale_of(tag)
        except (UnknownLocaleError, ValueError):
            raise ValueError(f"{place}: no format for amounts is known in this language") from None
        if tag != widenings(tag)[0]:
            raise ValueError(f"{place}: write it as {widenings(tag)[0]}")
        known = SLOTS | LATER_SLOTS
        for key, text in phrases.items():
            if key not in known:
                raise ValueError(f"{place}.{key}: not one of {', '.join(known)}")
            if set(SLOT.findall(text)) != known[key] or set(SLOT.sub("", text)) & set("{}"):
                slots = " and ".join(f"{{{slot}}}" for slot in sorted(known[key]))
                raise ValueError(f"{place}.{key}: " + (f"takes exactly {slots}" if slots else "takes no slots"))
        if missing := [key for key in SLOTS if not self.phrase(tag, key)]:
            raise ValueError(f"{place}: only {', '.join(LANGUAGES)} are shipped, so give {', '.join(missing)}")


_SHIPPED = Wording()


def wording_of(policy: Policy) -> Wording:
    return policy.section(Wording) or _SHIPPED


def is_itemised(policy: Policy, name: str, input: Input) -> bool:
    """An input with no `order_name` is still the agent's own, because its order could not be read."""
    return name in policy.tools and policy.tools[name].builtin in itemised and "order_name" in input


def is_housekeeping(policy: Policy, name: str) -> bool:
    """The gate's own write that is nothing to the customer, such as a note on a ticket. Escrow's have a wording."""
    rule = policy.tools.get(name)
    return rule is not None and rule.gate_only and rule.builtin not in defaults


def tool_wording(policy: Policy, name: str) -> ToolWording:
    rule = policy.tools.get(name)
    default = defaults.get(rule.builtin or "", _PLAIN) if rule else _PLAIN
    own = wording_of(policy).tools.get(name)
    return default.model_copy(update=own.model_dump(exclude_unset=True)) if own else default
