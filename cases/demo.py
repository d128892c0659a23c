"""The demo's workspace with its invented tickets and cases."""

import json
import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.utils import timezone

from agents.llm.attempts import AgentAttempt, Read, Stepwise
from agents.llm.client import Usage
from agents.replies import drafts
from cases.cohorts import freezing, running
from cases.files import reader
from cases.intake import documents, feed
from cases.models import Case, Cohort
from cases.workflow import runs
from cases.workflow.agent.proposers import CaseScript, scripts_in
from counterfoil.canonical import Json
from ledger import payloads
from sealing.checks.values import Decider
from sealing.models import Workspace
from sealing.policy import Table
from sealing.refusals import Conflict, NotFound
from sealing.runs import lifecycle, receipts
from sealing.workspaces import policies, setup
from sealing.workspaces.actors import GATE, Actor, gate
from sealing.workspaces.policy_files import SHIPPED, read_policy

FIXTURES = SHIPPED.parent / "demo"
SPARE = "demo"  # the workspace to use if the one asked for has a policy of its own
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")


def workspace_for(slug: str) -> Workspace:
    store, demo = read_policy(SHIPPED / "store"), read_policy(SHIPPED / "demo")
    for workspace in map(setup.ensure, (slug, SPARE)):
        in_force = payloads.read(workspace.policy_digest)
        if in_force["files"] in (store.files, demo.files):
            if in_force["document"] != demo.document:
                policies.activate(workspace=workspace, source=demo, actor=GATE)
            return workspace
    raise Conflict("wrong_state", "These workspaces have policies of their own. Give the demo another --workspace.")


class Ticket(Table):
    """A customer's message and orders, and the script of what an agent does about them."""

    ticket: str
    message: str
    customer: Json
    orders: Json
    reads: list[Read]
    proposal: Stepwise | None = None
    reply: str = ""


def seed_tickets(workspace: Workspace) -> Iterator[Case]:
    """Play each ticket that is not there yet, as a helpdesk and its agent would."""
    actor = gate(workspace)
    for ticket in map(Ticket.model_validate, _with_fresh_dates("tickets.jsonl")):
        name = f"demo-{ticket.ticket}"
        document = {"case_id": name, "decide": False, "customer": ticket.customer, "orders": ticket.orders}
        try:
            yield documents.named(name, actor)
        except NotFound:
            yield _play(ticket, documents.take(document=document, actor=actor)[0], actor)


def _play(ticket: Ticket, case: Case, actor: Actor) -> Case:
    run = lifecycle.open_run(
        opening=lifecycle.Opening(task=ticket.message, ref=ticket.ticket), agent="scripted", actor=actor
    )
    runs.attach(run=run, case=case, actor=actor)
    read = tuple(receipts.read(run=run, tool=it.tool, arguments=it.arguments, actor=actor) for it in ticket.reads)
    if steps := AgentAttempt(Decider(by="scripted"), read, Usage(), ticket.proposal).proposals:
        runs.submit(run, *steps)
    else:
        drafts.submit(run=run, text=ticket.reply, actor=actor)
        lifecycle.close(run=run, actor=actor)
    return case


def seed(workspace: Workspace) -> Iterator[Case]:
    """Feed each case that is not there yet. Feeding one again, with its new dates, would revise it."""
    actor, scripts = gate(workspace), _scripts()
    for document in fresh_cases():
        try:
            yield documents.named(document["case_id"], actor)
        except NotFound:
            yield feed.feed(document=document, scripts=scripts, actor=actor)


def seed_cohort(workspace: Workspace) -> None:
    if Cohort.objects.filter(workspace=workspace).exists():
        return
    entries = [reader.Entry("the demo", document) for document in fresh_cases()]
    cohort, _ = freezing.freeze(
        entries=entries, scripts=_scripts(), model="", criterion=freezing.Criterion(), actor=gate(workspace)
    )
    list(running.run(cohort, at_once=len(entries), head_start=timedelta()))


def fresh_cases() -> list[Json]:
    return _with_fresh_dates("cases.jsonl")


def _with_fresh_dates(name: str) -> list[Json]:
    """Times are moved by whole days, so that the latest is less than a day old."""
    text = (FIXTURES / name).read_text(encoding="utf-8")
    shift = timedelta(days=(timezone.now() - datetime.fromisoformat(max(_TIME.findall(text)))).days)
    moved = _TIME.sub(lambda time: f"{datetime.fromisoformat(time[0]) + shift:%Y-%m-%dT%H:%M:%SZ}", text)
    return [json.loads(line) for line in moved.splitlines()]


def _scripts() -> dict[str, CaseScript]:
    return scripts_in(reader.read_cases(FIXTURES / "scripts.jsonl"))
