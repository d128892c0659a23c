"""Reading a ticket, and giving each of its requester's public comments to a run, once."""

from collections.abc import Callable
from datetime import timedelta

from django.db import transaction

from agents.adapters import urls
from cases.helpdesk import tickets
from cases.helpdesk.connection import Comment, Connection, Ticket
from cases.helpdesk.settings import Helpdesk, helpdesk_of
from cases.intake import documents
from cases.models import Case, CaseTerm
from cases.store.customers import as_customer, is_same, posted_for
from cases.workflow import runs, unsettled
from counterfoil.canonical import Json
from ledger import payloads
from ledger.locks import lock
from ledger.models import Event
from sealing.actions import resealing
from sealing.actions.unlocked import checks_outside_the_lock
from sealing.checks.values import hold
from sealing.jobs.queue import job
from sealing.models import Run, Workspace
from sealing.refusals import Unreadable
from sealing.runs import lifecycle
from sealing.states import RunState
from sealing.workspaces import policies
from sealing.workspaces.actors import GATE, gate

# A picture with no words is still news to whoever approves.
_NO_TEXT = "[A message with no text]"
# Called in the transaction that gave a run one or more comments, with whether the run is new. They must not call out.
on_heard: list[Callable[[Run, bool], None]] = []


# The lease outlasts four reads and their tokens, each at the default timeout.
@job("ticket.hear", lease=timedelta(minutes=5))
def hear(key: str) -> None:
    workspace_id, ticket_id = key.split(" ")
    workspace = Workspace.objects.get(id=workspace_id)
    if (helpdesk := helpdesk_of(policies.current(workspace))) is None:
        return
    connection = Connection(helpdesk, workspace.slug)
    try:
        if (ticket := connection.ticket(ticket_id)) is None:
            return
        comments, email = connection.customers_comments(ticket), connection.email(ticket)
    except Unreadable as error:  # asking again would give the same answer
        _hand_over(helpdesk, workspace, ticket_id, error)
        return

    @checks_outside_the_lock
    @transaction.atomic
    def take() -> None:
        _Hearing(helpdesk, workspace, ticket, email).take(comments)

    take()


class _Hearing:
    """Locks the ticket's case, so make it in a transaction."""

    def __init__(self, helpdesk: Helpdesk, workspace: Workspace, ticket: Ticket, email: str) -> None:
        self.helpdesk, self.workspace, self.ticket, self.email = helpdesk, workspace, ticket, email
        self.case_id = helpdesk.case_prefix + ticket.id
        self.case = _locked_case(workspace, self.case_id)
        self.runs = list(tickets.runs_of(self.case)) if self.case else []
        for run in self.runs:  # all of them before the lock that sealing takes on the case, as erasure does
            lock(run.id)
            run.refresh_from_db()

    def take(self, comments: list[Comment]) -> None:
        if self.ticket.closed and not self.runs:
            return
        events = Event.objects.filter(subject__in=[run.id for run in self.runs], kind=tickets.HEARD)
        heard, earlier, told = {event.data["comment"] for event in events}, list(self.runs), []
        for comment in comments:
            if (mark := self.workspace.fingerprint(["comment", self.case_id, comment.id])) not in heard:
                heard.add(mark)
                told.append(run := self._give(comment))
                with lifecycle.writing(run) as stream:
                    stream.append(tickets.HEARD, actor=GATE, subject=run.id, data={"comment": mark})
        for run in dict.fromkeys(told):
            for listener in on_heard:
                listener(run, run not in earlier)

    def _give(self, comment: Comment) -> Run:
        """A doubted comment never joins a run that knows the customer, since anybody may have written it."""
        subject: dict[str, Json] = {"requester": self.ticket.requester}
        if comment.vouched and self.email:
            subject["email"] = self.email
        text = comment.text if comment.text.strip() else _NO_TEXT
        case = self._case_for(subject)
        theirs = [run for run in self.runs if lifecycle.opening_of(run).subject == subject]
        if not self.runs:
            return self._open(case, subject, text)
        if theirs and theirs[-1].state == RunState.OPEN:
            run = theirs[-1]
        else:  # The comment still comes as a message, since only a message reaches what waits in the case's other runs.
            run = self._open(case, subject, "\n\n".join(tickets.messages_of(theirs[-1])) if theirs else "")
        resealing.add_message(run=run, text=text, actor=tickets.owner_of(run))
        return run

    def _case_for(self, subject: dict[str, Json]) -> Case:
        """Keeps what a host has posted to the case, but no customer that the helpdesk has not vouched for."""
        facts = dict((payloads.read(self.case.facts) if self.case else None) or {"case_id": self.case_id})
        owner, sender = posted_for(facts), {"email": self.email} if "email" in subject else {}
        facts = {name: value for name, value in facts.items() if name not in ("customer", "posted_for")}
        if is_same(as_customer(sender), as_customer(owner)):
            facts["customer"] = owner
        else:  # A host's run that names nobody takes its case's customer, but what was posted stays its owner's.
            facts |= {name: who for name, who in (("customer", sender), ("posted_for", owner)) if who}
        self.case, _ = documents.store(document=facts | {"decide": False}, actor=gate(self.workspace))
        # Even a doubted address finds the case, when its owner asks to be erased.
        keys = {documents.term_key(self.workspace, email) for email in (self.email, self.email.lower()) if email}
        terms = [CaseTerm(case=self.case, kind="customer", key=key) for key in keys]
        CaseTerm.objects.bulk_create(terms, ignore_conflicts=True)
        return self.case

    def _open(self, case: Case, subject: dict[str, Json], task: str) -> Run:
        host, id = tickets.host_of(self.helpdesk, self.workspace), self.ticket.id
        page = urls.fill(self.helpdesk.ticket_url, {"ticket": id}) if self.helpdesk.ticket_url else ""
        run = lifecycle.open_run(
            opening=lifecycle.Opening(task=task, subject=subject, ref=id, ref_url=page), actor=host
        )
        runs.attach(run=run, case=case, actor=host)
        self.runs.append(run)
        return run


def _locked_case(workspace: Workspace, case_id: str) -> Case | None:
    lock(key := documents.case_key(workspace, case_id))
    if case := Case.objects.filter(key=key).first():
        lock(case.id)
    return case


def _hand_over(helpdesk: Helpdesk, workspace: Workspace, ticket_id: str, error: Unreadable) -> None:
    case_id = helpdesk.case_prefix + ticket_id
    with transaction.atomic():
        case = _locked_case(workspace, case_id)
        if case is None or not case.case_id:
            case, _ = documents.store(document={"case_id": case_id, "decide": False}, actor=gate(workspace))
    unsettled.hand_over(case, hold("ticket_unread", f"Read this ticket in the helpdesk. The gate cannot: {error}."))
