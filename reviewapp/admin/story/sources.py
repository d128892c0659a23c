"""All that a story is told from, read with the same number of queries however long the story is."""

from collections.abc import Iterator
from functools import cached_property

from django.db.models import Q, QuerySet

from cases.helpdesk import posts
from cases.helpdesk.posts import Post
from cases.helpdesk.settings import UNPOSTED
from cases.models import Case
from cases.workflow.runs import case_of
from counterfoil.canonical import Json
from ledger import payloads
from ledger.models import Event
from reviewapp.admin.items import Item
from sealing.actions import records
from sealing.actions.records import Record
from sealing.models import Action, Resolution, Run
from sealing.runs.lifecycle import Opening
from sealing.workspaces.actors import Actor, logins

# Large, and no story quotes them.
_UNREAD = ("receipt", "recording", "request", "artifact", "envelope", "script", "proof")


class Sources:
    def __init__(self, actor: Actor, runs: QuerySet[Run], *, case: Case | None, is_whole_case: bool) -> None:
        self.actor, self.case, self.is_whole_case = actor, case, is_whole_case
        self.runs = {run.id: run for run in runs.order_by("id")}
        self.posts = {post.run.id: post for post in self._posts()}
        self.actions = {row.id: row for row in Action.objects.filter(run__in=runs).order_by("id")}
        self.resolutions = {row.id: row for row in Resolution.objects.filter(run__in=runs).order_by("id")}
        self.rows: dict[str, Action | Resolution] = {**self.actions, **self.resolutions}
        for row in self.rows.values():
            row.run, row.workspace = self.runs[row.run_id], actor.workspace
        # Ids order the events of different streams, whatever the clocks of their writers said.
        streams = Q(stream__in=runs.values("id")) | Q(stream=case.id if case else "")
        self.events = [event for event in Event.objects.filter(streams).order_by("id") if self._belongs(event)]
        named = (each for event in self.events for each in event.entry["payloads"].items())
        digests = [digest for name, digest in named if name not in _UNREAD]
        self.values = payloads.read_many([*digests, *(post.run.opening for post in self.posts.values())])
        self.names = logins(str(it) for event in self.events for it in (event.entry["actor"], event.data.get("to")))

    @classmethod
    def of_case(cls, case: Case, actor: Actor) -> "Sources":
        return cls(actor, actor.runs().filter(root__case_run__case=case), case=case, is_whole_case=True)

    @classmethod
    def of_run(cls, run: Run, actor: Actor) -> "Sources":
        """With its descendants, as far as this person may see them."""
        ids = {run.id}
        for id, parent in Run.objects.filter(root=run.root_id).order_by("depth").values_list("id", "parent"):
            if parent in ids:
                ids.add(id)
        return cls(actor, actor.runs().filter(id__in=ids), case=case_of(run), is_whole_case=False)

    def payload(self, event: Event, name: str) -> Json:
        """None if the event has none of this name, or it was erased."""
        return self.values.get(event.entry["payloads"].get(name, ""))

    def opening(self, run: Run) -> Opening:
        return Opening.model_validate(self.values.get(run.opening, {}))

    def record(self, action: Action) -> Record | None:
        return records.load(stored) if (stored := self.values.get(action.seal)) else None

    def item(self, row: Action | Resolution) -> Item:
        return Item(row, [self.actions[id] for id in row.step_ids] if isinstance(row, Resolution) else [row])

    @cached_property
    def items(self) -> list[Item]:
        """What stands, oldest first: nothing that another has replaced, and no step apart from its resolution."""
        rows: list[Action | Resolution] = [*self.rows.values(), *self._unposted()]
        standing = (row for row in rows if not row.superseded_by and not getattr(row, "resolution_id", None))
        return [self.item(row) for row in sorted(standing, key=lambda row: row.created_at)]

    @cached_property
    def ticket(self) -> Opening:
        openings = map(self.opening, reversed(self.runs.values()))
        return next((opening for opening in openings if opening.ref or opening.ref_url), Opening())

    def _posts(self) -> list[Post]:
        found = posts.of_case(self.case.id) if self.case else []
        return [post for post in found if post.kind != "note" and (self.is_whole_case or post.about in self.runs)]

    def _unposted(self) -> Iterator[Action]:
        """A reply that could not be posted waits for a person in a run of its own, which is not bound to the case."""
        for post in self.posts.values() if self.actor.roles else ():
            yield from (action for action in post.actions if action.tool == UNPOSTED)

    def _belongs(self, event: Event) -> bool:
        if event.kind == posts.QUEUED:
            return event.data["run"] in self.posts
        return self.is_whole_case or event.stream in self.runs
