"""The two gate-only tools of a post: a read of whether it may go now, and the write itself."""

from dataclasses import replace
from datetime import datetime, timedelta

from django.utils import timezone

from agents.adapters import http
from agents.adapters.endpoints import Http
from cases.helpdesk import posts, texts
from cases.helpdesk.connection import Connection
from cases.helpdesk.settings import POST, READ, Helpdesk, helpdesk_of
from counterfoil.canonical import Json
from sealing.checks.values import Binding, Proposal, RunHistory, refuse
from sealing.models import Run
from sealing.policy import Policy
from sealing.refusals import Unavailable
from sealing.states import State
from sealing.tools import Attempt, Call, Outcome, Tool

NO_LONGER_TRUE = "no_longer_true"
_OBSTACLES = {
    NO_LONGER_TRUE: "It is no longer true.",
    "reply_failed": "It did not pass the reply check.",
    "reply_too_long": "The helpdesk would cut it short.",
    "ticket_gone": "The ticket is no longer in the helpdesk.",
    "ticket_closed": "The ticket is closed.",
    "other_requester": "The ticket now has another requester, who must not see it.",
}
# Stamps have whole seconds, so a send that lands within a second of the last update may leave the stamp as it was.
# After this long such a send shows in the history, and any later one changes the stamp.
_STAMP_SETTLES = timedelta(seconds=2)


class _HelpdeskTool(Tool):
    has_executor = True
    derives_input = True

    @property
    def helpdesk(self) -> Helpdesk:
        if (helpdesk := helpdesk_of(self.policy)) is None:
            raise Unavailable("the policy no longer has a helpdesk")
        return helpdesk

    def _require(self, name: str, risk: str) -> None:
        if self.name != name:
            raise ValueError(f"tools.{self.name}.builtin: this is for the tool {name} alone")
        if self.rule.risk != risk or not self.rule.gate_only:
            raise ValueError(f'tools.{name}: needs risk = "{risk}" and gate_only = true')


class TicketRead(_HelpdeskTool):
    def check_rule(self) -> None:
        self._require(READ, "read")

    def read(self, call: Call) -> Json:
        if (content := posts.content_of(Run.objects.get(id=call.run_id))) is None:
            raise Unavailable("the post was erased")
        ticket = Connection(self.helpdesk, call.workspace).ticket(content.ticket)
        # After the helpdesk's answer, so that as little time as possible passes between this check and the send.
        if content.kind != "note" and not content.checked_on:
            obstacle = "reply_failed"
        elif not posts.is_true(content, self.policy):
            obstacle = NO_LONGER_TRUE
        elif ticket is None or ticket.closed:
            obstacle = "ticket_closed" if ticket else "ticket_gone"
        elif content.kind != "note" and ticket.requester != content.requester:
            obstacle = "other_requester"
        elif not texts.fits(self.helpdesk, content.text, content.link):
            obstacle = "reply_too_long"
        else:
            return {"stamp": ticket.stamp}
        return {"obstacle": obstacle}


class TicketPost(_HelpdeskTool):
    def __init__(self, name: str, policy: Policy) -> None:
        super().__init__(name, policy)
        if helpdesk := helpdesk_of(policy):
            note, reply = helpdesk.note, helpdesk.reply
            self.timeout = max(note.longest_call, reply.longest_call)
            if helpdesk.ticket.stamp and helpdesk.history:  # under one stamp, only one send can land
                self.resend_within = helpdesk.give_up_after
            elif note.resend_within and reply.resend_within:
                self.resend_within = min(note.resend_within, reply.resend_within)

    def check_rule(self) -> None:
        self._require(POST, "irreversible")

    def definition(self) -> Json:
        helpdesk, deciding = helpdesk_of(self.policy), {"note", "reply", "format"}
        calls = helpdesk.model_dump(mode="json", include=deciding, exclude_defaults=True) if helpdesk else None
        return super().definition() | {"helpdesk": calls}

    def bind(self, proposal: Proposal, history: RunHistory, now: datetime) -> Binding:
        receipt = history.latest(READ)
        if receipt is None or receipt.outcome != "ok":
            return Binding(input={}, reasons=(refuse("read_not_made", f"The gate has not read {READ}."),))
        content, obstacle = posts.Content.model_validate(history.subject), receipt.output.get("obstacle")
        public = content.kind != "note"
        input = content.model_dump(include={"ticket", "text", "link"}) | {"public": public}
        return Binding(
            input=input | {"stamp": receipt.output.get("stamp")},
            summary=f"Post a {'public reply' if public else 'private note'} on ticket {content.ticket}.",
            reasons=(refuse(obstacle, _OBSTACLES[obstacle]),) if obstacle else (),
            reread=(receipt.id,),
        )

    def request(self, action_id: str, input: dict[str, Json]) -> Json:
        call, text = self._call(input), texts.rendered(self.helpdesk, input["text"], input["link"])
        known = {"ticket": input["ticket"], "text": text, "stamp": input["stamp"], "mark": action_id}
        return call.request({name: known[name] for name in call.slots})

    def execute(self, attempt: Attempt) -> Outcome:
        outcome = http.execute(self._call(attempt.input), attempt, max_bytes=self.policy.limits.output_bytes)
        # A success repeats the whole ticket, which the gate has no need to keep.
        return replace(outcome, result={"posted": True}) if outcome.state == State.DONE else outcome

    def look_up(self, attempt: Attempt) -> Outcome | None:
        if (history := self.helpdesk.history) is None:
            return None
        connection, id = Connection(self.helpdesk, attempt.workspace), attempt.input["ticket"]
        settled = timezone.now() >= attempt.first_sent_at + _STAMP_SETTLES
        # The stamp is read first: if it had changed by then, no send can land after the history is read.
        ticket = connection.ticket(id)
        if attempt.action_id in connection.marks(history, id):
            return Outcome(State.DONE, {"posted": True}, attempt.provider_ref)
        if ticket and ticket.stamp != attempt.input["stamp"]:
            return Outcome(State.FAILED, {"error": "the ticket has changed, and its history does not show this post"})
        if not settled:
            raise Unavailable("the post may still be on its way")
        return None

    def _call(self, input: dict[str, Json]) -> Http:
        return self.helpdesk.reply if input["public"] else self.helpdesk.note
