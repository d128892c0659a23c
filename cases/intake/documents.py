"""Accepting a posted case. Any document with a `case_id` is stored, and what it lacks becomes gaps later."""

from collections.abc import Iterator

from django.db import transaction
from django.utils import timezone

from cases.models import Case, CaseTerm
from cases.store.customers import as_customer, spellings
from cases.store.facts import as_text, field_of, keep_fractions, orders_in, payments_in
from cases.workflow.decide import advance
from cases.workflow.runs import require_takes_cases
from counterfoil.canonical import Json, admit, encode
from counterfoil.errors import InvalidJson
from counterfoil.limits import MAX_CASE_BYTES, MAX_NAME_CHARS
from ledger import payloads, streams
from ledger.locks import lock
from sealing.ids import new_id
from sealing.models import Workspace
from sealing.refusals import Malformed, NotFound
from sealing.rows import change, create
from sealing.workspaces.actors import Actor, Role

UNRECORDED = frozenset({"case_id", "decided_revision"})


def take(*, document: Json, actor: Actor) -> tuple[Case, bool]:
    """Store a case or its next revision, and let the rules decide. The flag says whether anything was new."""
    case, new = store(document=document, actor=actor)
    if new:
        advance.run_now(case.id)
    return case, new


def store(*, document: Json, actor: Actor) -> tuple[Case, bool]:
    """The job that decides the case is enqueued in the same transaction, so a crash cannot lose it."""
    actor.require(Role.HOST, Role.OPERATOR)
    facts, decide = facts_of(document)
    require_takes_cases(actor)
    workspace, key = actor.workspace, case_key(actor.workspace, facts["case_id"])
    with transaction.atomic():
        lock(key)
        case = Case.objects.filter(key=key).first()
        if case is not None and (payloads.read(case.facts), case.decide) == (facts, decide):
            return case, False
        case = _save(case, key, facts, decide, actor)
        terms = (CaseTerm(case=case, kind=kind, key=term_key(workspace, value)) for kind, value in terms_of(facts))
        CaseTerm.objects.bulk_create(terms, ignore_conflicts=True)
        advance.enqueue(case.id, nudge=False)
    return case, True


def _save(case: Case | None, key: str, facts: dict[str, Json], decide: bool, actor: Actor) -> Case:
    stored = {"facts": payloads.salted(facts)}
    columns = {"facts": stored["facts"].digest, "decide": decide, "case_id": facts["case_id"]}
    with streams.writing(id := case.id if case else new_id("case")) as stream:
        if case is None:
            case = Case(id=id, workspace=actor.workspace, key=key, created_at=timezone.now(), **columns)
            create(stream, case, "case.opened", actor=str(actor), unrecorded=UNRECORDED, payloads=stored)
        else:
            columns["revision"] = case.revision + 1
            change(
                stream, case, "case.revised", actor=str(actor), columns=columns, unrecorded=UNRECORDED, payloads=stored
            )
    return case


def named(case_id: str, actor: Actor) -> Case:
    cases = Case.objects.filter(key=case_key(actor.workspace, case_id.strip()))
    if actor.run_id is not None or not actor.roles:
        cases = cases.filter(runs__run__in=actor.runs().values("root"))
    if (case := cases.first()) is None:
        raise NotFound("case")
    return case


def term_keys(workspace: Workspace, value: str) -> list[str]:
    """What to search by. An e-mail address is found in any letter case."""
    return [term_key(workspace, spelling) for spelling in spellings(value)]


def term_key(workspace: Workspace, value: str) -> str:
    return workspace.fingerprint(["term", value.strip()])


def facts_of(document: Json) -> tuple[dict[str, Json], bool]:
    """What an agent may see of a case, and whether the gate is to decide it."""
    if not isinstance(document, dict):
        raise Malformed("A case is a JSON object.")
    document = _lower_case_fields(document)
    # A document with only a `payment_ref` uses that as its id. The rail supplies the rest.
    name = "payment_ref" if document.keys() - {"decide"} == {"payment_ref"} else "case_id"
    case_id = field_of(document, name, as_text)
    if not case_id or len(case_id) > MAX_NAME_CHARS:
        raise Malformed(f"case_id: give 1 to {MAX_NAME_CHARS} characters.")
    if not isinstance(decide := document.get("decide", True), bool):
        raise Malformed("decide: give true or false.")
    try:
        facts = {name: value for name, value in admit(document).items() if name not in ("expected", "decide")}
    except InvalidJson as error:
        raise Malformed(str(error)) from None
    facts |= {name: _lowered_throughout(facts[name]) for name in ("customer", "orders") if name in facts}
    if len(encode(facts)) > MAX_CASE_BYTES:
        raise Malformed(f"A case may have {MAX_CASE_BYTES:,} bytes.", "too_large")
    return keep_fractions(facts) | {"case_id": case_id}, decide


def _lower_case_fields(document: dict[str, Json]) -> dict[str, Json]:
    case = _lowered(document)
    if "order" in case:
        case["order"] = _lowered(case["order"])
    if isinstance(case.get("payments"), list):
        case["payments"] = [_lowered(payment) for payment in case["payments"]]
    return case


def _lowered_throughout(value: Json) -> Json:
    if isinstance(value, dict):
        return {name: _lowered_throughout(item) for name, item in _lowered(value).items()}
    return list(map(_lowered_throughout, value)) if isinstance(value, list) else value


def _lowered(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    named = {name.strip().lower(): item for name, item in value.items()}
    if len(named) < len(value):
        raise Malformed("Two fields differ only in letter case.")
    return named


def terms_of(facts: dict[str, Json]) -> Iterator[tuple[str, str]]:
    places = [("order", facts.get("order"), "id"), ("payment", facts, "payment_ref")]
    for payment in payments_in(facts):
        places += [("payment", payment, "payment_ref"), ("customer", payment, "payer")]
    for order in orders_in(facts):
        places += [("order", order, "id"), ("order", order, "name")]
        # Not as `payment`, by which erasure finds more of a customer's cases: an order here may be someone else's.
        tenders = order["tenders"] if isinstance(order.get("tenders"), list) else []
        places += [("tender", tender, "payment_ref") for tender in tenders]
    for holder in (facts, *orders_in(facts)):
        places += [("customer", as_customer(holder.get("customer")), name) for name in ("id", "email")]
    for kind, raw, name in places:
        if value := field_of(raw, name, as_text):
            yield kind, value


def case_key(workspace: Workspace, case_id: str) -> str:
    return workspace.fingerprint(["case", case_id])
