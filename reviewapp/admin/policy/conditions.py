"""Cedar conditions in words. One that cannot be put exactly is given by its own name and reason instead."""

import json
from collections import Counter
from collections.abc import Iterator

import cedarpy

from counterfoil.canonical import Json
from reviewapp.admin.policy.sentences import Heading, Sentence, amount, in_any_currency, listed, noun
from sealing.checks import cedar_files
from sealing.policy import Policy, ToolRule

_COMPARISONS = {"==": "is", "!=": "is not", "<": "is below", "<=": "is at most", ">": "is above", ">=": "is at least"}
_JOINS = {"&&": "and", "||": "or"}
_REQUEST = {"method": "method", "url": "address", "origin": "origin", "host": "host", "path": "path", "query": "query"}


class _NoExactWords(Exception):
    pass


def sentences(policy: Policy) -> Iterator[Sentence]:
    seen = Counter[str]()
    for rule in cedar_files.rules(policy):
        if not rule.forbids:  # a `permit` changes nothing
            continue
        tools = tuple(name for name in policy.tools if rule.may_apply_to(name) and name not in policy.forbidden)
        identity = rule.notes.get("id") or rule.notes.get("reason") or ""  # not its line, which any edit moves
        seen[identity] += 1
        every = all(rule.tree[part]["op"] == "All" for part in ("action", "resource"))
        yield Sentence(
            ("cedar", identity, str(seen[identity])),
            Heading.HOLDS if "hold" in rule.notes else Heading.NEVER,
            _text(rule, [policy.tools[name] for name in tools]),
            about=("every_tool",) if every else tools,
            value=rule.tree,
            source=_source(rule.tree),
            shown=bool(tools),
        )


def always(policy: Policy, tool: str) -> set[str]:
    """The verdicts of the conditions that apply to every call of this tool."""
    return {
        "hold" if "hold" in rule.notes else "refuse"
        for rule in cedar_files.rules(policy)
        if rule.forbids and rule.may_apply_to(tool)
        if not rule.tree["conditions"] and rule.tree["principal"]["op"] == "All"
    }


def _text(rule: cedar_files.Rule, tools: list[ToolRule]) -> str:
    holds, id, reason = "hold" in rule.notes, rule.notes.get("id"), rule.notes.get("reason")
    try:
        when = _when(rule.tree, tools)
    except _NoExactWords:
        when = f"when the condition “{noun(id)}” applies" if id else "when a condition applies that has no name"
    text = f"{'Waits for a person' if holds else 'Refused'} {when}."
    if reason:
        text += f" The reason given: “{reason}”"
    if holds and any(tool.risk == "read" for tool in tools):
        text += " A read is stopped instead."
    if not holds and any(tool.escalation for tool in tools):
        text += " Handing a matter to a person is never refused."
    return text


def _source(tree: Json) -> str:
    alone = {"staticPolicies": {"rule": tree}, "templates": {}, "templateLinks": []}
    return cedarpy.policies_from_json_str(json.dumps(alone))


def _when(tree: Json, tools: list[ToolRule]) -> str:
    principal, parts = tree["principal"], []
    if principal["op"] == "==" and principal["entity"]["id"]:
        parts.append(f"for the agent “{principal['entity']['id']}”")
    elif principal["op"] != "All":
        raise _NoExactWords
    for kind, join in (("when", "and"), ("unless", "or")):
        bodies = [clause["body"] for clause in tree["conditions"] if clause["kind"] == kind]
        if clauses := [_clause(body, tools, join if len(bodies) > 1 else "") for body in bodies]:
            parts.append(f"{kind} {f' {join} '.join(clauses)}")
    return ", ".join(parts) or "always"


def _clause(node: Json, tools: list[ToolRule], within: str = "") -> str:
    ((operator, sides),) = node.items()
    if join := _JOINS.get(operator):
        text = f" {join} ".join(_clause(sides[side], tools, join) for side in ("left", "right"))
        return text if within in ("", join) else f"({text})"
    if operator == "!" and "like" in sides["arg"]:
        return _beginning(sides["arg"]["like"], "does not begin")
    if operator == "!":
        return f"it is not so that ({_clause(sides['arg'], tools)})"
    if operator == "has" and isinstance(sides["attr"], str):
        names = (*_names(sides["left"]), sides["attr"])
        return f"{_subject(names)} {'was read' if names[1:-1] == ('evidence',) else 'is given'}"
    if operator in _COMPARISONS:
        names = _names(sides["left"])
        return f"{_subject(names)} {_COMPARISONS[operator]} {_operand(sides['right'], names, tools)}"
    if operator == "contains" and sides["left"].get("Set"):
        names = _names(sides["right"])
        return f"{_subject(names)} is one of {listed(_operand(it, names, tools) for it in sides['left']['Set'])}"
    if operator == "contains":
        names = _names(sides["left"])
        return f"{_subject(names)} include {_operand(sides['right'], names, tools)}"
    if operator == "like":
        return _beginning(sides, "begins")
    raise _NoExactWords


def _beginning(like: Json, verb: str) -> str:
    *letters, last = like["pattern"] or [None]
    if last != "Wildcard" or "Wildcard" in letters:
        raise _NoExactWords
    return f"{_subject(_names(like['left']))} {verb} with “{''.join(letter['Literal'] for letter in letters)}”"


def _names(node: Json) -> tuple[str, ...]:
    if "." in node:
        return (*_names(node["."]["left"]), node["."]["attr"])
    if node.get("Var") != "context":
        raise _NoExactWords
    return ("context",)


def _subject(names: tuple[str, ...]) -> str:
    match names[1:]:
        case ("input", first, *rest):
            return f"the {' '.join(map(noun, (first, *rest)))}"
        case ("evidence", need):
            return f"the {noun(need)} record"
        case ("evidence", need, *rest):
            return f"the {noun(need)} record's {' '.join(map(noun, rest))}"
        case ("run", "agent" | "labels" as part):
            return f"the run's {part}"
        case ("run", "subject", first, *rest):
            return f"the run's {' '.join(map(noun, (first, *rest)))}"
        case ("http", part) if part in _REQUEST:
            return f"the request's {_REQUEST[part]}"
    raise _NoExactWords  # a derived value's name says nothing sure about it


def _operand(node: Json, beside: tuple[str, ...], tools: list[ToolRule]) -> str:
    if "Value" not in node:
        return _subject(_names(node))
    if isinstance(value := node["Value"], bool):
        return str(value).lower()
    if isinstance(value, str):
        return f"“{value}”"
    if not isinstance(value, int) or len(spellings := {_number(value, beside, tool) for tool in tools}) != 1:
        raise _NoExactWords
    return spellings.pop()


def _number(value: int, beside: tuple[str, ...], tool: ToolRule) -> str:
    if tool.money and beside[1:] == ("input", tool.money.amount):
        currency = tool.money.fixed_currency
        if tool.money.unit == "major":  # to Cedar, 20, 19.99 and "19.99" are of three types that do not compare
            raise _NoExactWords
        return amount(value, currency) if currency else in_any_currency(value)
    return in_any_currency(value) if beside[-1].lower().endswith(("minor", "cents")) else f"{value:,}"
