"""Comparing both ways. The ledger is brought up to the provider's word; nothing is ever sent."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Literal

from django.db.models import QuerySet

from cases.reconciliation.books import Entry, books_of
from ledger import payloads
from sealing import quarantine
from sealing.checks.values import Value
from sealing.models import Action, Workspace
from sealing.money import Money
from sealing.refusals import Conflict
from sealing.states import State
from sealing.taking_in import take_in

Code = Literal["outside", "missing", "amount_differs", "state_differs", "paid_twice", "taken_in", "updated"]


class Finding(Value):
    """Ids, states and amounts only: a report is kept with the workspace's affairs, where no erasure reaches."""

    code: Code
    action: str = ""
    provider_ref: str = ""
    ours: Money | None = None
    theirs: Money | None = None
    state: str = ""

    @property
    def is_settled(self) -> bool:
        """Whether the ledger and the provider now agree on it."""
        return self.code in ("taken_in", "updated")

    def __str__(self) -> str:
        return {
            "outside": f"{self.provider_ref} of {self.theirs} was made outside the gate.",
            "missing": f"{self.action} of {self.ours} is {self.state} here, and the provider does not show it.",
            "amount_differs": f"{self.action} is for {self.ours}, and {self.provider_ref} for {self.theirs}.",
            "state_differs": f"{self.action} is {self.state} here, and {self.provider_ref} is not.",
            "paid_twice": f"{self.provider_ref} of {self.theirs} is a second effect in the name of {self.action}.",
            "taken_in": f"{self.provider_ref} of {self.theirs} was not in the ledger, and is now {self.action}.",
            "updated": f"{self.action} of {self.ours} is now {self.state}, as {self.provider_ref} shows.",
        }[self.code]


class Comparison:
    def __init__(self, workspace: Workspace, since: datetime, until: datetime) -> None:
        self.workspace, self.since, self.until = workspace, since, until
        self.entries = 0
        self._matched: set[str] = set()

    def findings(self) -> Iterator[Finding]:
        """Raises Unavailable unless the provider's books could be read to the end."""
        books = books_of(self.workspace)
        # Each entry is read before its action, so an effect that is under way is never taken for an unsent one.
        for entry in (entry for book in books for entry in book.entries(self.since, self.until)):
            self.entries += 1
            yield from self._theirs(entry)
        paid = self._actions().filter(state__in=(State.DONE, State.PENDING), sent_at__range=(self.since, self.until))
        paid = paid.filter(tool__in={name for it in books for name in it.tools})
        unlisted = {name for it in books for name in it.unlisted}
        for id, tool, seal in list(paid.values_list("id", "tool", "seal")):
            # An erased action cannot be asked for by name, so only a list that should hold it can lack it.
            if id not in self._matched and (tool not in unlisted or payloads.read(seal) is not None):
                # It may only have fallen on the other side of the period's edge.
                yield from _ask(self._actions().get(id=id), None, otherwise="missing")

    def _theirs(self, entry: Entry) -> Iterator[Finding]:
        ref = entry.outcome.provider_ref
        named = Action.objects.select_related("run", "workspace").filter(id=entry.action_id).first()
        if named is not None and named.workspace_id != self.workspace.id:
            return  # two workspaces share an account
        if named is not None and named.provider_ref == ref:
            yield from self._compare(named, entry)
        elif known := self._actions().filter(provider_ref=ref).last():
            yield from self._compare(known, entry)
        elif named is not None and named.sends and not named.provider_ref:
            yield from self._compare(named, entry)
            if named.provider_ref not in ("", ref):  # its look-up found another
                yield from self._unknown(entry, named)
        else:
            yield from self._unknown(entry, named)

    def _compare(self, action: Action, entry: Entry) -> Iterator[Finding]:
        self._matched.add(action.id)
        if action.money != entry.binding.money:
            yield _finding("amount_differs", action, entry)
        elif action.state != entry.outcome.state:
            # The list may be minutes old by now, so it is a prompt to ask, as a webhook is.
            yield from _ask(action, entry, otherwise="state_differs")

    def _unknown(self, entry: Entry, named: Action | None) -> Iterator[Finding]:
        if entry.outcome.state == State.FAILED:
            return  # no money moved
        if not entry.action_id:
            yield _finding("outside", None, entry)
            return
        if not (twice := named is not None and named.sends > 0):
            for book in books_of(self.workspace):
                entry = book.adopt(entry)
        action = take_in(
            workspace=self.workspace,
            tool=entry.tool,
            binding=entry.binding,
            outcome=entry.outcome,
            at=entry.at,
            unsent=None if twice else named,
            run=entry.run,
        )
        self._matched.add(action.id)
        yield _finding("paid_twice", named, entry) if twice else _finding("taken_in", action, entry)

    def _actions(self) -> QuerySet[Action]:
        return Action.objects.filter(workspace=self.workspace).select_related("run", "workspace").order_by("id")


def _ask(action: Action, entry: Entry | None, *, otherwise: Code) -> Iterator[Finding]:
    """Look it up by name. Raises Unavailable, since a provider that is silent has not said that it lacks it."""
    before, answered = action.state, False
    with suppress(Conflict):  # its record was erased
        answered = quarantine.look_up(action)
    if not answered or action.state != before:
        yield _finding("updated" if answered else otherwise, action, entry)


def _finding(code: Code, action: Action | None, entry: Entry | None) -> Finding:
    ours = (
        {"action": action.id, "provider_ref": action.provider_ref, "ours": action.money, "state": action.state}
        if action
        else {}
    )
    theirs = {"provider_ref": entry.outcome.provider_ref, "theirs": entry.binding.money} if entry else {}
    return Finding.model_validate({"code": code} | ours | theirs)
