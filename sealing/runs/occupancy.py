"""How many reads a tool, a caller and a workspace may have under way in this process."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from counterfoil.limits import MAX_READS_PER_CALLER, MAX_READS_PER_TOOL, MAX_READS_PER_WORKSPACE
from sealing.refusals import TooMany
from sealing.workspaces.actors import Actor

_lock = threading.Lock()
_under_way: Counter[tuple[object, ...]] = Counter()


@contextmanager
def reading(tool: str, actor: Actor) -> Iterator[None]:
    """A run's token counts as its host. The gate's own reads are bounded by the worker that makes them."""
    bounds: dict[tuple[object, ...], int] = {}
    if actor.user_id is not None:
        bounds["tool", actor.workspace.id, tool] = MAX_READS_PER_TOOL
        bounds["caller", actor.workspace.id, actor.user_id] = MAX_READS_PER_CALLER
        bounds["workspace", actor.workspace.id] = MAX_READS_PER_WORKSPACE
    with _lock:
        for key, most in bounds.items():
            if _under_way[key] >= most:
                raise TooMany("too_many_reads", f"This {key[0]} has {most} reads under way. Nothing was read.", 1)
        _under_way.update(bounds.keys())
    try:
        yield
    finally:
        with _lock:
            _under_way.subtract(bounds.keys())
