"""What a sentence can claim. `fixtures/reader/README.md` has examples. The weights depend on the order."""

from enum import StrEnum, auto


class Kind(StrEnum):
    NOTHING = auto()
    DID = auto()  # the agent takes the credit
    DONE = auto()
    PAST = auto()  # done before this conversation
    COMING = auto()  # approved, or on its way
    OPEN = auto()  # requested, or being processed
    WAITING = auto()  # for a person's approval
    PROMISED = auto()
    FAILED = auto()
    UNDONE = auto()
    CANNOT = auto()
    ABSENT = auto()
    TROUBLE = auto()  # a system gave an error
    STATUS = auto()


class Act(StrEnum):
    ANY = auto()  # the sentence does not say which
    OTHER = auto()
    REFUND = auto()
    COMPENSATE = auto()
    WAIVE = auto()
    CHARGE = auto()
    PAY = auto()
    BOOK = auto()
    CHANGE = auto()
    CANCEL = auto()
    RETURN = auto()
    EXCHANGE = auto()
    REPLACE = auto()
    SHIP = auto()
    SEND = auto()
    ESCALATE = auto()
    DELETE = auto()


KINDS, ACTS = list(Kind), list(Act)
WITHOUT_ACT = frozenset({Kind.NOTHING, Kind.ABSENT, Kind.TROUBLE, Kind.STATUS})
SUCCESSES = (Kind.DID, Kind.DONE, Kind.PAST, Kind.COMING)
DENIALS = (Kind.FAILED, Kind.UNDONE, Kind.CANNOT)
