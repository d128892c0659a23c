"""A report's material, from a workspace's observations."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from django.db.models import TextField
from django.db.models.functions import Cast

from agents.logs.conversation import Conversation
from agents.models import Observation
from agents.observing import store
from agents.replay.digests import Digest
from agents.replay.values import Judged
from reviewapp.report.causes import distinct
from reviewapp.report.figures import Entry, Report
from sealing.models import Workspace
from sealing.refusals import Malformed


@dataclass(frozen=True)
class Observed:
    """UTC days, both included. A conversation belongs to the day on which it began."""

    workspace: Workspace
    first: date | None = None
    last: date | None = None

    def __post_init__(self) -> None:
        if self.first and self.last and self.last < self.first:
            raise Malformed("The period ends before it begins.")

    def report(self) -> Report:
        report = Report()
        report.waiting = store.waiting(self.workspace)
        for id, at, digest in self._digests():
            report.add(id, at, digest)
        return report

    def entries(self, cause: str, tool: str) -> Iterator[Entry]:
        """Every finding of one group, newest first."""
        for id, at, digest in self._digests("-at", "-id", mentioning=cause):
            found = (it for it in distinct(digest.findings) if (it.cause, it.tool) == (cause, tool))
            yield from (Entry(id, at if digest.dated else None, finding) for finding in found)

    def open(self, key: str) -> tuple[Conversation, Judged] | None:
        observation = Observation.objects.filter(workspace=self.workspace, id=key).first()
        return store.opened(observation) if observation else None

    def _digests(self, *order: str, mentioning: str = "") -> Iterator[tuple[str, datetime, Digest]]:
        # As text, so that pydantic parses and checks it in one step.
        rows = store.listed(self.workspace).annotate(text=Cast("digest", TextField())).order_by(*order)
        if mentioning:
            rows = rows.filter(text__contains=f'"{mentioning}"')
        if self.first:
            rows = rows.filter(at__gte=datetime.combine(self.first, time.min, UTC))
        if self.last:
            rows = rows.filter(at__lte=datetime.combine(self.last, time.max, UTC))
        for id, at, text in rows.values_list("id", "at", "text").iterator():
            yield id, at, Digest.model_validate_json(text)
