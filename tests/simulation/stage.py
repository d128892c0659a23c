"""What every move shares: the tickets, the people, and ways to pick something to act on."""

from collections import Counter
from dataclasses import dataclass, field
from random import Random

from django.db import connection
from django.utils import timezone

from tests.simulation.auditor import (
    require,
)

PEOPLE = ("ana", "ben", "cy")
TOOLS = ("refund", "refund_duplicate", "voucher", "credit", "reship")
AMOUNTS = (1000, 1000, 2500, 4000, 6000, 9000)


def move(weight):
    """Mark a move. A move returns a line for the log, or None if it had nothing to do and so counts as no step."""

    def register(function):
        function.weight = weight
        return function

    return register


@dataclass
class Ticket:
    name: str
    customer: str
    case: dict | None = None
    withheld: dict = field(default_factory=dict)  # the true values of the case's fields that have a gap
    runs: list = field(default_factory=list)  # each an id and a token
    proposals: list = field(default_factory=list)
    is_retired: bool = False
    orders: tuple = ()  # those with lines and tenders

    @property
    def secret(self):
        """A marker in every text written about this ticket. An erasure must remove every copy."""
        return f"<{self.name}'s own words>"


class Stage:
    def __init__(self, seed, gate, clock, shop, rail, auditor):
        self.random, self.gate, self.clock, self.rail, self.shop = Random(seed), gate, clock, rail, shop
        self.auditor, self.log, self.counts = auditor, [], Counter()
        self.tickets, self.roots, self.made, self.backup = {}, {}, 0, None
        self.host, self.operator, self.people = gate.api("host"), gate.api("operator"), {}
        self.latest = timezone.now()

    def _call(self, api, path, body=None):
        answer = api.post(path, body)
        require(answer.status_code < 500, "crash", f"{path} answered {answer.content}")
        return answer.json() if answer.status_code < 300 else None

    def _ticket(self, suits, erased_too=False):
        """One of the latest few tickets, so that many moves act on each."""
        erased = () if erased_too else self.auditor.memory.erased
        usable = [ticket for ticket in self.tickets.values() if not ticket.is_retired and ticket.secret not in erased]
        found = list(filter(suits, usable))
        return self.random.choice(found[-2:]) if found else None

    def _row(self, *states):
        found = [row for row in self.auditor.rows.values() if row.state in states and row.ticket]
        if self.random.random() < 0.7:
            found = [row for row in found if not row.is_escalation]
        return self.random.choice(found[-4:]) if found else None

    def _secret(self, row):
        return self.tickets[row.ticket].secret


def find_word(word, tables):
    """The first table that has this word in any column."""
    with connection.cursor() as cursor:
        for table in tables:
            cursor.execute(f"SELECT * FROM {table}")
            if any(word in str(value) for row in cursor.fetchall() for value in row):
                return table
    return None
