"""A draft as the text of its files."""

import textwrap
from collections.abc import Iterator

import tomlkit

from agents.drafting.values import Draft, Rules, counted
from counterfoil.canonical import Json

POLICY, CONDITIONS = "policy.toml", "drafted.cedar"
_WIDTH = 120
_ORDER = (
    "risk", "alone", "description", "trusted", "money", "fence", "grounded", "needs", "derive_reported", "derive",
    "result", "claims", "schema",
)  # fmt: skip
_REPORTED = (
    "No tool has an executor yet, so `reported` and `derive_reported` accept the reads that your program reports. "
    "Remove them once the gate makes a read itself, and can repeat it just before the effect."
)


def files_of(draft: Draft) -> dict[str, str]:
    lines = [*_head(draft), "", *_comment("What customers write is not trusted."), "trust_task = false"]
    for tool in sorted(draft.tools.values(), key=lambda it: (it.acts, it.name)):
        rules = dict(sorted(tool.rules.items(), key=lambda rule: _ORDER.index(rule[0][0])))
        lines += _table(("tools", tool.name), rules)
    for currency, rules in draft.budgets.items():
        lines += _table(("budgets", currency), rules)
    conditions = [condition for tool in draft.tools.values() for condition in tool.conditions]
    return {POLICY: "\n".join(lines) + "\n"} | ({CONDITIONS: "\n".join(conditions)} if conditions else {})


def _head(draft: Draft) -> Iterator[str]:
    yield from _comment(
        f"Drafted by `counterfoil draft_policy` from {counted(draft.conversations, 'conversation')}. "
        f"Each comment gives the evidence for the rule under it. {draft.trial}"
    )
    yield "#"
    yield from _comment(_REPORTED)
    if draft.undecided:
        yield from ("#", "# What the logs could not decide:")
    for note in draft.undecided:
        yield from _comment(note, "# - ", "#   ")


def _comment(text: str, first: str = "# ", rest: str = "# ") -> list[str]:
    """A comment may quote a name from the logs, which must not start a line of its own."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    return textwrap.wrap(printable, _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)


def _table(name: tuple[str, ...], rules: Rules) -> Iterator[str]:
    yield from ("", f"[{_key(name)}]")
    for keys, rule in rules.items():
        yield from (line for part in rule.why.split("\n") for line in _comment(part))
        line = f"{_key(keys)} = {_value(rule.value)}"
        if len(line) > _WIDTH and isinstance(rule.value, list):
            line = "\n".join([f"{_key(keys)} = [", *(f"    {_value(item)}," for item in rule.value), "]"])
        yield line


def _key(keys: tuple[str, ...]) -> str:
    return ".".join(tomlkit.key(key).as_string() for key in keys)


def _value(value: Json) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key((key,))} = {_value(it)}" for key, it in value.items()) + " }" if value else "{}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_value, value)) + "]"
    if isinstance(value, str):
        # tomlkit writes ESC as `\e`, which TOML 1.0 lacks.
        text = value.replace("\x1b", " ")
        return tomlkit.string(text, literal='"' in text and "'" not in text and text.isprintable()).as_string()
    return f"{value:_}" if type(value) is int else tomlkit.item(value).as_string()
