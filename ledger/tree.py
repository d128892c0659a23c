"""Adding committed events to the Merkle tree, signing its head, and making proofs."""

import json
from collections.abc import Sequence

from django.db import transaction

from counterfoil import merkle
from counterfoil.errors import BrokenIntegrity
from counterfoil.notes import sign_checkpoint
from ledger import keys, origins
from ledger.locks import lock
from ledger.models import Backlog, Checkpoint, Leaf
from ledger.queries import BATCH, is_postgres, write

_HEX = 2 * merkle.HASH_BYTES


def latest_checkpoint() -> Checkpoint | None:
    return Checkpoint.objects.order_by("-size").first()


def sequence() -> int:
    """Put every committed event under a signed checkpoint, and return how many were new. A halted log signs none."""
    total = 0
    while Backlog.objects.exists() and (added := _sequence_batch()):
        total += added
        if added < BATCH:
            break
    return total


def extends(*, size: int, root: bytes) -> bool:
    """Whether the signed tree begins with this one."""
    head = latest_checkpoint()
    return size <= (head.size if head else 0) and merkle.Frontier(size, read_subtrees).root() == root


def prove_inclusion(*, index: int, size: int) -> list[bytes]:
    return merkle.prove_inclusion(index=index, size=size, read=read_subtrees)


def prove_consistency(*, old_size: int, size: int) -> list[bytes]:
    return merkle.prove_consistency(old_size=old_size, size=size, read=read_subtrees)


def read_subtrees(subtrees: Sequence[merkle.Subtree]) -> list[bytes]:
    rows = dict(Leaf.objects.filter(position__in={last for _, last in subtrees}).values_list("position", "hashes"))
    try:
        return [bytes.fromhex(rows[last][level * _HEX : (level + 1) * _HEX]) for level, last in subtrees]
    except (KeyError, ValueError):
        raise BrokenIntegrity("a leaf of the tree is missing or unreadable") from None


def _sequence_batch() -> int:
    # Leaves and checkpoint commit together, so a signature over rows that roll back is never seen.
    with transaction.atomic(durable=True):
        lock("sequencer")
        backlog = list(Backlog.objects.order_by("event_id").values_list("event_id", "event__hash")[:BATCH])
        if not backlog or origins.halted():
            return 0
        frontier = _signed_frontier()
        leaves = [(frontier.size, event, b"".join(frontier.add(bytes.fromhex(leaf))).hex()) for event, leaf in backlog]
        _add_leaves(leaves)
        note = sign_checkpoint(size=frontier.size, root=frontier.root(), signer=keys.log_signer())
        Checkpoint.objects.create(size=frontier.size, note=note)
        Backlog.objects.filter(event_id__in=[event for event, _ in backlog]).delete()
    return len(backlog)


def _add_leaves(leaves: list[tuple[int, int, str]]) -> None:
    """Raw SQL: making a model for each leaf would cost more than all the rest of sequencing."""
    if is_postgres():
        rows = "(value ->> 0)::bigint, (value ->> 1)::bigint, value ->> 2 FROM jsonb_array_elements(%s::jsonb)"
    else:
        rows = ", ".join(f"json_extract(value, '$[{column}]')" for column in range(3)) + " FROM json_each(%s)"
    write(f"INSERT INTO ledger_leaf (position, event_id, hashes) SELECT {rows}", [json.dumps(leaves)])


def _signed_frontier() -> merkle.Frontier:
    """The tree's right edge, checked against the last checkpoint: a log must never sign two histories."""
    last = latest_checkpoint()
    if last is None:
        return merkle.Frontier()
    frontier = merkle.Frontier(last.size, read_subtrees)
    if keys.log_keyring().check_checkpoint(last.note).root != frontier.root():
        raise BrokenIntegrity("the stored tree is not the one that was last signed")
    return frontier
