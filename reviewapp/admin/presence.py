"""Who is looking at which case, and which of them has its claim.

A claim only keeps "open next" from giving one case to two people. It is not in the ledger, and blocks no decision.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import DatabaseError, IntegrityError, transaction
from django.db.models import CharField, Exists, OuterRef, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from cases.workflow.runs import case_of
from reviewapp.models import Presence
from sealing.models import Run

# Long enough to check something in another tab, and short enough that a closed laptop holds nothing up.
LAPSES_AFTER = timedelta(minutes=2)
# `subject_of`, for a query on actions.
SUBJECT = Coalesce("run__root__case_run__case", "run__root", output_field=CharField())


def subject_of(run: Run) -> str:
    """The case and not the action, so that a claim outlasts an amendment or a new seal."""
    return case.id if (case := case_of(run)) else run.root_id


def claim(subject: str, user: User) -> bool:
    """Note that they are looking, and take or renew the claim. Of any number of concurrent callers, one gets it."""
    _note(subject, user)
    here = Presence.objects.filter(subject=subject)
    try:
        with transaction.atomic():
            # The unique index `one_claim_per_case` is the guard. The condition only spares most losers its error.
            taken = Exists(here.filter(claimed=True).exclude(user=user))
            return bool(here.filter(~taken, user=user).update(claimed=True))
    except IntegrityError:
        return False


def look(subject: str, user: User, *, claiming: bool) -> None:
    with suppress(DatabaseError):  # a page can still be read when the disk is full
        if claiming:
            claim(subject, user)
        else:
            _note(subject, user, claimed=False)


def leave(user: User, *, but: str = "") -> None:
    with suppress(DatabaseError):
        # Asking first, because on SQLite even an empty DELETE waits for every other writer.
        if (theirs := Presence.objects.filter(user=user).exclude(subject=but)).exists():
            theirs.delete()


def others(subjects: Iterable[str], user: User) -> dict[str, list[Presence]]:
    """By subject, with the holder of its claim first."""
    found = defaultdict(list)
    for each in _live(user).filter(subject__in=list(subjects)).select_related("user").order_by("-claimed", "id"):
        found[each.subject].append(each)
    return found


def claimed_by_another(user: User) -> Exists:
    """For a query that has `subject=SUBJECT`."""
    return Exists(_live(user).filter(claimed=True, subject=OuterRef("subject")))


def in_words(people: list[Presence]) -> str:
    working = [f"{each.user} is working on this." for each in people if each.claimed]
    if looking := [str(each.user) for each in people if not each.claimed]:
        working.append(f"{' and '.join(looking)} {'are' if looking[1:] else 'is'} looking at this.")
    return " ".join(working)


def _live(but: User) -> QuerySet[Presence]:
    return Presence.objects.filter(until__gt=timezone.now()).exclude(user=but)


def _note(subject: str, user: User, **columns: bool) -> None:
    now = timezone.now()
    Presence.objects.filter(subject=subject, until__lte=now).delete()
    Presence.objects.bulk_create(
        [Presence(subject=subject, user=user, until=now + LAPSES_AFTER, **columns)],
        update_conflicts=True,
        unique_fields=["subject", "user"],
        update_fields=["until", *columns],
    )
