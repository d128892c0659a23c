"""Remembering the values that agents made up and wrote unreviewed, so that reading one back cannot make it trusted."""

from collections.abc import Iterable, Mapping

from ledger.queries import Query, listed
from sealing.models import Workspace, Written

_WRITTEN = Query(lambda keys: Written.objects.filter(key__in=listed(keys)))


def remember(workspace: Workspace, marks: Iterable[str]) -> None:
    """They are noted even if this policy grounds no argument, because the next policy may."""
    keys = sorted(_key(workspace, mark) for mark in marks)
    Written.objects.bulk_create((Written(key=key) for key in keys), ignore_conflicts=True)


def written(workspace: Workspace, marks: Mapping[str, set[str]]) -> tuple[str, ...]:
    """Those of these values, each with its marks, that an agent wrote unreviewed, in any run."""
    keys = {value: {_key(workspace, mark) for mark in each} for value, each in marks.items()}
    found = {row.key for row in _WRITTEN.among(set().union(*keys.values()))}
    return tuple(sorted(value for value in keys if keys[value] & found))


def _key(workspace: Workspace, mark: str) -> str:
    return workspace.fingerprint(["written", mark])
