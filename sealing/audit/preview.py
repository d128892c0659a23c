"""What a change of policy would have done lately: a backtest of the candidate beside one of the policy in force.

The two are compared with each other, and not with what happened, so that no earlier change is put down to this one.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum, auto

from django.utils import timezone

from counterfoil.passkeys import NEEDS_PASSKEY
from ledger.snapshots import snapshot
from sealing.actions import reservations
from sealing.audit.backtest import Past, Trial, history_of, proposals
from sealing.checks.budgets import TWO_PEOPLE
from sealing.checks.judge import is_unchecked
from sealing.checks.values import Draw, Judgement, Reason, Verdict
from sealing.models import Action, Reservation, Workspace
from sealing.policy import Policy
from sealing.states import RESERVING
from sealing.workspaces import policies

PERIOD = timedelta(days=30)
# Someone is waiting for the page. A busy workspace gets its latest days, and a slow machine as much as it can judge.
MAX_ACTIONS = 2000
MAX_SECONDS = 10


class Effect(StrEnum):
    ALONE = auto()
    OVERRULED = auto()  # those of ALONE that a person rejected, changed or sent back
    NOT_ALONE = auto()
    REFUSED = auto()
    NOT_REFUSED = auto()
    TWO_PEOPLE = auto()
    ONE_PERSON = auto()
    PASSKEY = auto()
    NO_PASSKEY = auto()


# By a hold's code, the effects of gaining it and of losing it.
_APPROVALS = {TWO_PEOPLE: (Effect.TWO_PEOPLE, Effect.ONE_PERSON), NEEDS_PASSKEY: (Effect.PASSKEY, Effect.NO_PASSKEY)}


@dataclass
class Preview:
    since: datetime
    total: int  # the proposals of the whole period
    until: datetime | None = None  # set if the time ran out
    judged: int = 0
    skipped: int = 0  # erased, or never checked
    reviews_before: int = 0  # a resolution is one review
    reviews_after: int = 0
    effects: dict[Effect, list[Action]] = field(default_factory=lambda: defaultdict(list))

    @property
    def is_partial(self) -> bool:
        return self.judged + self.skipped < self.total


class _TrialSince(Trial):
    """Starts at a midnight, so that each day's budget is whole. A rolling window starts with what was really spent."""

    def __init__(self, policy: Policy, workspace: Workspace, since: datetime) -> None:
        super().__init__(policy)
        windows = (window.within for budget in policy.budgets.values() for window in budget.rolling)
        start = since - max(windows, default=timedelta())
        self.before = Reservation.objects.filter(drawn_at__gt=start, drawn_at__lt=since, action__state__in=RESERVING)
        self.workspace, self.known = workspace, set[str]()

    def exceeded(self, draws: list[Draw], now: datetime) -> list[Reason]:
        for draw in draws:
            if draw.within_seconds and draw.key not in self.known:
                self.known.add(draw.key)
                held = self.before.filter(tally=reservations.key_of(self.workspace, draw.key)).order_by("drawn_at")
                for at, amount in held.values_list("drawn_at", "amount_minor"):
                    self.spent.add([draw.model_copy(update={"amount_minor": amount})], at or now)
        return super().exceeded(draws, now)


@snapshot()
def preview(*, workspace: Workspace, candidate: Policy) -> Preview:
    deadline, since = time.monotonic() + MAX_SECONDS, _midnight(timezone.now() - PERIOD)
    actions = proposals(workspace).filter(created_at__gte=since)
    found = Preview(since=since, total=actions.count())
    if found.total > MAX_ACTIONS:
        found.since = _midnight(actions.order_by("-created_at")[MAX_ACTIONS - 1].created_at)
    old, new = (_TrialSince(policy, workspace, found.since) for policy in (policies.current(workspace), candidate))
    for together, unreadable in history_of(actions.filter(created_at__gte=found.since)):
        if together and time.monotonic() > deadline:
            found.until = together[0].action.created_at
            break
        (was, old_checks), (would, new_checks) = old.judge(together), new.judge(together)
        if any(map(is_unchecked, new_checks)):
            found.skipped += unreadable + len(together)
            continue
        found.judged, found.skipped = found.judged + len(together), found.skipped + unreadable
        found.reviews_before += was == Verdict.HOLD
        found.reviews_after += would == Verdict.HOLD
        for past in together:
            for effect in _effects(past, was, would, _codes(old_checks), _codes(new_checks)):
                found.effects[effect].append(past.action)
    return found


def _effects(past: Past, was: Verdict, would: Verdict, old_codes: set[str], new_codes: set[str]) -> Iterator[Effect]:
    if was != would:
        if would == Verdict.CLEAR:
            yield from [Effect.OVERRULED, Effect.ALONE] if past.fate == "rejected" else [Effect.ALONE]
        elif was == Verdict.CLEAR:
            yield Effect.NOT_ALONE
        if Verdict.REFUSE in (was, would):
            yield Effect.REFUSED if would == Verdict.REFUSE else Effect.NOT_REFUSED
    for code, (gained, lost) in _APPROVALS.items() if would == Verdict.HOLD else ():
        if (code in old_codes) != (code in new_codes):
            yield gained if code in new_codes else lost


def _codes(judged: list[Judgement]) -> set[str]:
    return {reason.code for checks in judged for reason in checks.reasons}


def _midnight(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
