"""The rules that the gate must keep. To stay independent, this module imports nothing of the product.

The auditor is told what people did and were shown, counts effects in the providers' books, and compares the gate's
list of actions with both.
"""

from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import timedelta

PAID, PER_DAY, TWO_PEOPLE_ABOVE = 10_000, 12_000, 8000
WINDOW_HOURS, PER_WINDOW, ACTIONS_PER_WINDOW = 48, 15_000, 5
UNSENT = ("planned", "waiting", "permitted")
SENT = ("dispatching", "quarantined", "pending", "done", "failed")


class Broken(AssertionError):
    def __init__(self, rule, detail):
        super().__init__(f"{rule}: {detail}")
        self.rule = rule


def require(condition, rule, detail):
    if not condition:
        raise Broken(rule, detail)


@dataclass(frozen=True)
class Effect:
    """A row in a provider's books."""

    id: str
    action: str
    tool: str
    about: str  # the payment, or the ticket
    amount: int | None
    in_force: bool = True  # false once the bank has sent the money back

    @property
    def terms(self):
        return self.tool, self.about, self.amount


@dataclass(frozen=True)
class Row:
    """An action, as the gate lists it."""

    id: str
    ticket: str | None
    has_case: bool
    tool: str
    state: str
    why: str
    amount: int | None
    is_escalation: bool
    is_reversed: bool
    is_from_provider: bool  # recorded from the provider's books after a restore, under a new id
    successor: str
    resolution: str | None
    origin: str | None  # the first resolution of those that have taken each other's place

    @property
    def scope(self):
        """What a person's decision on the action covers: its case or, with no case, that tool on that ticket."""
        return self.ticket if self.has_case else (self.ticket, self.tool)


@dataclass(frozen=True)
class Approval:
    by: str
    amount: int | None
    messages: tuple
    reasons: str  # all that the page warned of


@dataclass
class Memory:
    """What the auditor forgets in a restore, because the database loses it too. Times are step numbers."""

    alone: frozenset = frozenset()
    per_action: int = 0
    frozen: bool = False
    reviewers: set = field(default_factory=set)
    approvals: dict = field(default_factory=dict)  # by action
    amenders: dict = field(default_factory=dict)  # by action
    choices: dict = field(default_factory=dict)  # by scope: the step, the amount, and the action that was decided
    unread: dict = field(default_factory=dict)  # by scope: each message that came before a payment, and its step
    decided: set = field(default_factory=set)  # actions that a person has dealt with
    attested: set = field(default_factory=set)
    listed: dict = field(default_factory=dict)  # by action: when it was first listed
    sealed: dict = field(default_factory=dict)  # by action: when it was first checked, and at what time
    sent: dict = field(default_factory=dict)
    ended: dict = field(default_factory=dict)
    spent: dict = field(default_factory=dict)  # by effect: the time at which it drew on the budgets
    erased: set = field(default_factory=set)  # words
    erased_tickets: set = field(default_factory=set)


class Auditor:
    def __init__(self):
        self.memory, self.step, self.rows, self.effects = Memory(), 0, {}, {}
        self._approved = set()

    def backup(self):
        return deepcopy(self.memory)

    def approved(self, action, by, *, amount, messages, reasons):
        self.memory.approvals.setdefault(action, []).append(Approval(by, amount, tuple(messages), reasons))
        self.memory.decided.add(action)

    def chose(self, action, amount, *, amendment=None, by=None):
        """A person amended an action to this amount, or rejected it, which counts as an amount of 0."""
        self.memory.choices[self.rows[action].scope] = (self.step, amount, amendment or action)
        self.memory.decided.add(action)
        self.memory.amenders[amendment] = by

    def customer_wrote(self, ticket, text):
        for row in self.rows.values():
            if row.ticket == ticket and row.state in UNSENT and row.tool != "note" and not row.is_escalation:
                self.memory.unread.setdefault(row.scope, {})[text] = self.step

    def look(self, rows, providers, now):
        """Check the rules. Called after each step."""
        self._note(rows, now)
        effects = {effect.id: effect for provider in providers for effect in provider.effects}.values()
        new = [effect for effect in effects if effect.id not in self.effects]
        self.effects.update((effect.id, effect) for effect in effects if effect not in new)
        for effect in new:
            self._judge(effect)
            self.effects[effect.id] = effect
        self._check_totals()
        self._check_windows()
        self._check_states(providers)
        self._note_what_was_read()
        self.step += 1

    def check_endings(self, cases):
        """Called once nothing more can happen without a person."""
        blocked = {row.ticket for row in self.rows.values() if self._is_stuck(row)}
        waiting = {row.ticket for row in self.rows.values() if row.state == "waiting"}
        for row in self.rows.values():
            moving = row.state in ("planned", "permitted", "dispatching", "pending")
            require(not moving or row.ticket in blocked | waiting, "settled", f"{row} never ends")
        for case in cases - blocked:
            rows = [row for row in self.rows.values() if row.ticket == case and row.state != "refused"]
            require(rows, "settled", f"nothing came of {case}")
            for lost in (row for row in rows if not row.resolution):  # a resolution is followed up as a whole
                if lost.state in ("void", "expired", "failed") and lost.why not in ("withdrawn", "overtaken"):
                    followed_up = any(self._follows_up(row, lost) for row in rows)
                    require(followed_up or lost.is_reversed, "settled", f"nobody hears of {lost}")

    def check_erasure(self, find):
        for word in self.memory.erased:
            require(not (places := find(word)), "erased", f"{word} is still in {places}")

    def _is_stuck(self, row):
        return row.state == "quarantined"

    def _follows_up(self, row, lost):
        later = self.memory.listed[row.id] >= self.memory.ended[lost.id] and row != lost
        made_again = row.state == "done" and (row.tool == lost.tool or lost.is_escalation or row.is_from_provider)
        return later and (row.state == "waiting" or row.id in self.memory.decided or made_again)

    def _note(self, rows, now):
        memory, self.rows = self.memory, {row.id: row for row in rows}
        for row in rows:
            memory.listed.setdefault(row.id, self.step)
            if row.state != "planned":
                memory.sealed.setdefault(row.id, (self.step, now))
            if row.state in SENT:
                memory.sent.setdefault(row.id, self.step)
            else:
                memory.sent.pop(row.id, None)
            if row.state in ("void", "expired", "failed"):
                memory.ended.setdefault(row.id, self.step)
            if row.successor and row.id in memory.amenders:
                memory.amenders.setdefault(row.successor, memory.amenders[row.id])

    def _note_what_was_read(self):
        for action in self.memory.sent.keys() & self.memory.approvals.keys():
            for text in self.memory.approvals[action][-1].messages:
                self.memory.unread.get(self.rows[action].scope, {}).pop(text, None)

    def _judge(self, effect):
        memory, row = self.memory, self.rows.get(effect.action)
        require(row is not None, "authority", f"{effect} belongs to no action")
        require(not memory.frozen, "authority", f"{effect} was made during a freeze")
        if approvals := memory.approvals.get(effect.action):
            self._approved.add(effect.action)
        for other in self.effects.values():
            require(other.action != effect.action, "twice", f"{other} and {effect}")
            same = other.in_force and other.terms == effect.terms
            asked = self._approved & {other.action, effect.action}
            require(not same or asked or effect.tool == "note", "twice", f"{other} and {effect}, with nobody asked")
        if effect.tool == "note":
            return
        sent = memory.sent.get(row.id, self.step)
        unread = {text for text, step in memory.unread.get(row.scope, {}).items() if step < sent}
        step, chosen, choice = memory.choices.get(row.scope, (sent, 0, ""))
        beyond = step < sent and (effect.amount or 1) > chosen
        if approvals:
            valid = {given.by for given in approvals if given.by in memory.reviewers and given.amount == effect.amount}
            needed = 2 if (effect.amount or 0) > TWO_PEOPLE_ABOVE else 1
            require(len(valid - {memory.amenders.get(row.id)}) >= needed, "authority", f"{effect} by {approvals}")
            require(unread <= set(approvals[-1].messages), "authority", f"nobody read {unread} before {effect}")
            shown = step >= memory.sealed[row.id][0] or choice in approvals[-1].reasons or row.id in memory.amenders
            require(not beyond or shown, "amount", f"the approver of {effect} was not shown {choice}")
        else:
            require(row.tool in memory.alone and not unread, "authority", f"{effect} ran alone; unread: {unread}")
            require((effect.amount or 0) <= memory.per_action, "amount", f"{effect} is too much to run alone")
            require(not beyond, "amount", f"{effect} ran alone, and a person had chosen {chosen} in {choice}")
            memory.spent[effect.id] = memory.sealed[row.id][1]

    def _check_totals(self):
        by_payment, by_day = Counter(), Counter()
        for effect in self.effects.values():
            if effect.in_force and effect.amount:
                by_payment[effect.about] += effect.amount if effect.tool == "refund" else 0
                # An action that the provider reported as failed has given its amount back to the budget.
                if effect.id in self.memory.spent and self.rows[effect.action].state != "failed":
                    by_day[self.memory.spent[effect.id].date()] += effect.amount
        require(max(by_payment.values(), default=0) <= PAID, "amount", f"refunds of {by_payment}")
        require(max(by_day.values(), default=0) <= PER_DAY, "amount", f"alone, by day: {by_day}")

    def _check_windows(self):
        # An action that ever failed gave its place to others, even if the provider later changed its word.
        kept = [it for it in self.effects.values() if it.in_force and it.amount and it.action not in self.memory.ended]
        drawn = [(self.memory.spent[it.id], it.amount) for it in kept if it.id in self.memory.spent]
        for end, _ in drawn:
            amounts = [amount for at, amount in drawn if end - timedelta(hours=WINDOW_HOURS) < at <= end]
            within = sum(amounts) <= PER_WINDOW and len(amounts) <= ACTIONS_PER_WINDOW
            require(within, "amount", f"alone, in the window up to {end}: {amounts}")

    def _check_states(self, providers):
        made = {effect.action for effect in self.effects.values()}
        reached = set().union(*(provider.reached for provider in providers)) | made
        refused = set().union(*(provider.refused for provider in providers))
        for row in self.rows.values():
            if row.is_escalation or row.is_from_provider:
                continue
            if row.state == "done":
                require(row.id in made, "state", f"{row} never happened")
            if row.state == "failed" and row.id not in self.memory.attested:
                require(row.id in refused or row.id not in reached, "state", f"{row} was sent")
