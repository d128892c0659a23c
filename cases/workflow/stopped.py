"""A stopped resolution gives its case one escalation, which ends when a person finishes or closes the resolution."""

from collections.abc import Iterator

from cases.models import Case
from ledger.models import Event
from sealing.actions.resolutions import left_of
from sealing.checks.values import Reason, hold
from sealing.models import Resolution
from sealing.states import Why


def reasons(case: Case) -> Iterator[Reason]:
    for resolution in Resolution.objects.filter(run__root__case_run__case=case, needs_person=True).order_by("id"):
        left = ", ".join(step.in_words for step in left_of(resolution))
        detail = f"The resolution {resolution.id} stopped. Not done: {left}. Finish it, or close it."
        yield hold(Why.RESOLUTION_STOPPED, detail, resolution.id)


def still_open(holds: tuple[Reason, ...]) -> tuple[Reason, ...]:
    """Those of an escalation's reasons that are not about a resolution that a person has since dealt with."""
    if not (ids := [reason.about for reason in holds if reason.code == Why.RESOLUTION_STOPPED]):
        return holds
    settled = Resolution.objects.filter(id__in=ids, needs_person=False)
    about = {id for resolution in settled for id in (resolution.id, *resolution.step_ids)}
    return tuple(reason for reason in holds if reason.about not in about)


def went_to_a_person(resolution: Resolution) -> bool:
    closed = Event.objects.filter(subject=resolution.id, kind="resolution.closed")
    return resolution.needs_person or bool(resolution.superseded_by) or closed.exists()
