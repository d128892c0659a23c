"""A resolution as one row among actions: in the queue, and on the pages of runs and cases."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reviewapp import finance, wording
from sealing.models import Action, Resolution, Workspace
from sealing.money import totals


@dataclass(frozen=True)
class Item:
    """An action on its own, or a resolution with its steps."""

    row: Action | Resolution
    steps: Sequence[Action]

    @property
    def is_resolution(self) -> bool:
        return isinstance(self.row, Resolution)

    @property
    def headline(self) -> str:
        first, *rest = dict.fromkeys(map(wording.headline, self.steps))
        return ", ".join([first, *(name[:1].lower() + name[1:] for name in rest)])

    @property
    def money(self) -> str:
        return self._sum(as_credit=False)

    @property
    def credit(self) -> str:
        return self._sum(as_credit=True)

    @property
    def amount(self) -> str:
        """Store credit is named, and never added to money."""
        return " and ".join(filter(None, [self.money, self.credit and f"{self.credit} in store credit"]))

    @property
    def with_amount(self) -> str:
        return ": ".join(filter(None, [self.headline, self.amount]))

    @property
    def status(self) -> wording.Status:
        row = self.row
        return wording.status_of_steps(row, self.steps) if isinstance(row, Resolution) else wording.status_of(row)

    def _sum(self, *, as_credit: bool) -> str:
        tools = finance.credit_tools(self.row.workspace)
        return wording.amounts(totals(step.money for step in self.steps if (step.tool in tools) == as_credit))


def items_of(actions: Iterable[Action], workspace: Workspace) -> list[Item]:
    """In the same order, with each resolution once."""
    actions = list(actions)
    resolutions = Resolution.objects.in_bulk({action.resolution_id for action in actions if action.resolution_id})
    steps = Action.objects.in_bulk([id for resolution in resolutions.values() for id in resolution.step_ids])
    items: dict[str, Item] = {}
    for action in actions:
        if resolution := resolutions.get(action.resolution_id or ""):
            item = Item(resolution, [steps[id] for id in resolution.step_ids])
        else:
            item = Item(action, [action])
        item.row.workspace = workspace
        items.setdefault(item.row.id, item)
    return list(items.values())
