"""How a sealed record commits to what its run had seen: the first `events` events of the run's stream.

In `counterfoil.record/2`, `head` is the hash of the last of those events. The stream is a hash chain, and each event
names its payloads by digest, so `head` commits to every message and receipt, in order. `receipts` lists only those
that the decision rests on. In `counterfoil.record/1` there is no `head`, and `receipts` lists them all.
"""

FORMAT = "counterfoil.record/2"
FIRST_FORMAT = "counterfoil.record/1"


def commits_to(format: str, head: str, listed: list[str], last_hash: str, seen: list[str]) -> bool:
    """Whether a record's `head` and `listed` receipts fit a stream that ends in `last_hash` and has those `seen`."""
    if format == FIRST_FORMAT:
        return listed == seen
    return format == FORMAT and head == last_hash and set(listed) <= set(seen)
