"""The codes that the source can produce, found by reading it. A code that cannot be worked out is an error."""

import ast
import importlib
import inspect
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple, get_args

from agents.children import verifiers
from cases.escrow import flow
from cases.escrow.proofs.ladder import Verdict
from cases.helpdesk import tools as helpdesk
from cases.rails.holds import Step
from sealing.actions import fences
from sealing.refusals import Refused
from sealing.states import ENDED_WITHOUT_EFFECT, State

ROOT = Path(__file__).parents[2]
APPS = ("ledger", "sealing", "agents", "cases", "reviewapp")
NO_PAGES = ("reviewapp/api/", "reviewapp/management/", "reviewapp/mcp.py", "agents/reader/", "agents/drafting/")
# For each kind of code, the parameter that takes it and the functions that have that parameter.
TAKERS = {
    "reason": ("code", {"hold", "routine_hold", "refuse", "Reason", "CannotBind", "Flaw"}),
    "why": ("why", {
        "void", "move", "update", "decline", "_decline", "record_outcome", "reseal", "void_open", "_void_all", "enter",
        "end", "fail", "refer", "refer_to_reviewer", "start_returning", "Position",
    }),
}  # fmt: skip
# What an expression that is worked out at run time can be. An empty range passes on a code that is found elsewhere.
RANGES = {
    ("sealing.actions.fences", "code"): fences.HISTORY_CODES,
    ("sealing.actions.resealing", "Why(reasons[0].code)"): (),
    ("sealing.actions.steps", "cause.state"): ENDED_WITHOUT_EFFECT,
    ("agents.children.acceptance", "check.outcome"): set(get_args(verifiers.Outcome)) - {"passed"},
    ("agents.children.envelope", "code"): ("unknown_reference", "stale_reference", "foreign_reference"),
    ("cases.escrow.flow", "*_MISSED_DEADLINES[name]"): [why for why, _ in flow._MISSED_DEADLINES.values()],
    ("cases.escrow.flow", "why"): [flow._SHORTENED[0]],
    ("cases.escrow.flow", "last.state"): ENDED_WITHOUT_EFFECT,
    ("cases.escrow.flow", "step.verb"): [it.verb for it in (Step.CAPTURE, Step.TRANSFER, Step.CANCEL, Step.REFUND)],
    ("cases.escrow.tools.rulings", "finding.verdict"): set(Verdict) - {Verdict.PASSED},
    ("cases.helpdesk.tools", "obstacle"): helpdesk._OBSTACLES,
    ("cases.workflow.follow_up", "action.state"): (State.EXPIRED, State.FAILED),
}


class Site(NamedTuple):
    """A call, and what is around it."""

    call: ast.Call
    module: str
    owner: str  # the class
    scope: ast.FunctionDef | None  # the outermost function

    def __str__(self):
        return f"{self.module}:{self.call.lineno}"

    def look_up(self, source):
        with suppress(NameError, AttributeError, SyntaxError, TypeError, LookupError):
            names = vars(importlib.import_module(self.module))
            owner = names.get(self.owner)
            return eval(source, names | {"self": owner, "super": lambda: owner.__base__})


class Unresolved(Exception):
    pass


def sites_in(node, module, owner="", scope=None):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Call):
            yield Site(child, module, owner, scope)
        inner = child if isinstance(child, ast.FunctionDef) else None
        yield from sites_in(child, module, child.name if isinstance(child, ast.ClassDef) else owner, scope or inner)


@cache
def sites():
    paths = (path.relative_to(ROOT) for app in APPS for path in sorted((ROOT / app).rglob("*.py")))
    return [
        site
        for path in paths
        if "migrations" not in path.parts and not path.as_posix().startswith(NO_PAGES)
        for site in sites_in(ast.parse((ROOT / path).read_text()), ".".join(path.with_suffix("").parts))
    ]


def find(kind, among=None):
    """Each code of one kind, with a place where it is given."""
    found, faults = {}, []
    for site in sites() if among is None else among:
        for given in _arguments(site, kind):
            try:
                found |= dict.fromkeys(_values(given, site) - {""}, str(site))
            except Unresolved as fault:
                faults.append(str(fault))
    if faults:
        raise Unresolved("\n".join(faults))
    return found


def _arguments(site, kind):
    function = site.call.func
    for callee in (function.body, function.orelse) if isinstance(function, ast.IfExp) else (function,):
        name = getattr(callee, "id", None) or getattr(callee, "attr", "")
        if kind == "refusal" and (name[:1].isupper() or name == "__init__"):
            called = site.look_up(ast.unparse(callee.value if name == "__init__" else callee))
            if isinstance(called, type) and issubclass(called, Refused):
                yield from _argument(site.call, called, "code")
        elif kind != "refusal" and name in TAKERS[kind][1]:
            yield from _argument(site.call, site.look_up(ast.unparse(callee)), TAKERS[kind][0])


def _argument(call, function, parameter):
    if not (inspect.isfunction(function) or inspect.isclass(function)):  # a method of a list, say
        return []
    if keywords := [keyword.value for keyword in call.keywords if keyword.arg == parameter]:
        return keywords
    parameters = {name: it for name, it in inspect.signature(function).parameters.items() if name != "self"}
    if parameter not in parameters:
        return []
    position, default = list(parameters).index(parameter), parameters[parameter].default
    if position < len(call.args) and parameters[parameter].kind != inspect.Parameter.KEYWORD_ONLY:
        return [call.args[position]]
    return [ast.Constant(default)] if isinstance(default, str) else []


def _values(node, site):
    """Every string that the expression can be. A code that is only passed on was found where it was first given."""
    if (known := RANGES.get((site.module, ast.unparse(node)))) is not None:
        return set(map(str, known))
    match node:
        case ast.Constant(value=str(value)):
            return {value}
        case ast.IfExp():
            return _values(node.body, site) | _values(node.orelse, site)
        case ast.BoolOp():
            return {value for part in node.values for value in _values(part, site)}
        case ast.FormattedValue():
            return _values(node.value, site)
        case ast.JoinedStr():
            return {"".join(parts) for parts in product(*(_values(part, site) for part in node.values))}
        case ast.Attribute(attr="code" | "why") if not isinstance(site.look_up(ast.unparse(node)), str):
            return set()
        case ast.Name(id=name) if site.scope:
            parameters = {it.arg for it in ast.walk(site.scope) if isinstance(it, ast.arg)}
            if (assigned := list(_assigned(name, site.scope))) or name in parameters & {"code", "why"}:
                return {value for each in assigned for value in _values(each, site)}
    if not isinstance(value := site.look_up(ast.unparse(node)), str):
        raise Unresolved(f"{site}: say in RANGES what `{ast.unparse(node)}` can be")
    return {str(value)}


def _assigned(name, scope):
    for node in ast.walk(scope):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            paired = isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple)
            for to, value in zip(target.elts, node.value.elts, strict=True) if paired else [(target, node.value)]:
                if getattr(to, "id", None) == name:
                    yield value
