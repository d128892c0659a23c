"""What a customer has added to a case since it opened, for whoever approves its actions."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from agents.adapters.endpoints import Http
from cases.models import Case, CaseRun
from cases.store.facts import is_link_or_time
from cases.workflow.runs import case_of
from counterfoil.canonical import Json
from ledger import payloads
from ledger.queries import Query
from sealing import jsonpath
from sealing.actions.later_messages import LATER_MESSAGE, later_message
from sealing.actions.records import Record, history_in, record_of
from sealing.actions.related import CaseFile, CustomerMessage
from sealing.checks.values import Reason, Receipt
from sealing.models import Action, Run
from sealing.refusals import Unavailable
from sealing.runs import receipts
from sealing.runs.history import timeline_of
from sealing.states import Why
from sealing.tools import Tool, tool_for
from sealing.workspaces import policies
from sealing.workspaces.actors import GATE

_RUNS = Query(lambda case: CaseRun.objects.filter(case=case))


def case_file_of(run: Run) -> CaseFile | None:
    if (case := case_of(run)) is None:
        return None
    return CaseFile(case.id, lambda: [link.run_id for link in _RUNS.all(case.id)], lambda: list(_in_revisions(case)))


def ask_the_order_system(action: Action, record: Record) -> Iterator[Reason]:
    """The order system's evidence changes without a revision, so read it again before an effect."""
    policy = policies.current(action.workspace)
    rule = policy.tools.get("get_evidence")
    if not (rule and rule.builtin and rule.section(Http) and (record.checks.money or action.escalation)):
        return
    sealed = history_in(timeline_of(action.run), record)
    if not (seen := [read for read in sealed.receipts if read.tool == "get_evidence" and read.answered]):
        return
    tool, was = tool_for(policy, "get_evidence"), _last_accounted_for(action, seen).output.get("evidence")
    if new := _texts(_fetch(action.run, tool).output.get("evidence")) - _texts(was):
        # Read twice: text that differs each time, such as a request id, is not a message.
        receipt = _fetch(action.run, tool)
        if texts := [text for text in new if text in _texts(receipt.output.get("evidence"))]:
            yield later_message(texts, [], receipts.store(action.run, tool, receipt, actor=GATE).id)


def _last_accounted_for(action: Action, seen: list[Receipt]) -> Receipt:
    """The last of these reads that the proposal was made on or that its approver is told of, or else the first.

    A resealed copy also seals whatever its run has read in the meantime, and a message in that is still news.
    """
    original = action
    while earlier := action.run.actions.filter(superseded_by=original.id).exclude(why=Why.AMENDED).first():
        original = earlier
    if original is action:
        return seen[-1]
    steps = action.run.actions.filter(resolution=action.resolution_id) if action.resolution_id else [action]
    known = {read.id for read in history_in(timeline_of(action.run), record_of(original)).receipts}
    reasons = (reason for step in steps for reason in record_of(step).checks.reasons)
    known |= {reason.about for reason in reasons if reason.code == LATER_MESSAGE}
    return next((read for read in reversed(seen) if read.id in known), seen[0])


def _fetch(run: Run, tool: Tool) -> Receipt:
    if not (receipt := receipts.fetch(run, tool, {})).answered:
        raise Unavailable(f"{tool.name} could not be read again: {receipt.output['error']}")
    return receipt


def _in_revisions(case: Case) -> Iterator[CustomerMessage]:
    if case.revision == 1:
        return
    events = list(case.revisions())
    facts = payloads.read_many(event.entry["payloads"]["facts"] for event in events)
    evidence = [(event, facts.get(event.entry["payloads"]["facts"], {}).get("evidence")) for event in events]
    for (_, was), (event, now) in pairwise(evidence):
        yield from (CustomerMessage(event.id, event.hash, case.id, text) for text in _texts(now) - _texts(was))


def _texts(evidence: Json) -> Counter[str]:
    """Evidence has no fixed shape, so any text in it may be a message."""
    leaves = (leaf for _, leaf in jsonpath.leaves(evidence))
    return Counter(leaf for leaf in leaves if isinstance(leaf, str) and leaf.strip() and not is_link_or_time(leaf))
