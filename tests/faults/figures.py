"""The sweep's figures, and whether they keep the promises."""

from collections import Counter

# The share is promised over this many trials on Stripe. In a short run, one trial left to a person costs two points.
DONE_AT_LEAST, OVER_TRIALS = 0.95, 1000


def figures_of(sweep):
    by_fault = {fault: Counter() for fault in sweep.faults}
    for row in sweep.rows:
        flaws = {name: int(found) for name, found in row.trial.flaws().items()}
        counts = by_fault[row.fault]
        counts.update(trials=1, struck=int(bool(row.struck and row.struck())), **{row.ending: 1})
        counts.update(flaws)
    total = sum(by_fault.values(), Counter())
    total["unapproved"] += sum(bool(decoy.paid()) for decoy in sweep.decoys)
    names = ("trials", "struck", "done", "person", "stuck", *flaws)
    return {name: total[name] for name in names} | {
        "provider": sweep.rows[0].trial.provider,
        "left_because": dict(Counter(row.cause for row in sweep.rows if row.ending == "person")),
        "decoys": len(sweep.decoys),
        "restarts": dict(sweep.restarts),
        "by_fault": {fault: {name: counts[name] for name in names} for fault, counts in by_fault.items()},
    }


def broken_promises(figures):
    promises = {
        "something was paid twice": figures["twice"],
        "something was paid unapproved": figures["unapproved"],
        "a step was done out of order": figures.get("misordered"),
        "a step that did not happen is said to be done": figures.get("said_done"),
        "something is neither done nor before a person": figures["stuck"],
        f"under {DONE_AT_LEAST:.0%} ended done": figures["provider"] == "stripe"
        and figures["trials"] >= OVER_TRIALS
        and figures["done"] < DONE_AT_LEAST * figures["trials"],
        "reconcile found differences": figures["differences"],
        "the ledger does not verify": not figures["ledger_verifies"],
    }
    return [words for words, broken in promises.items() if broken]


def table(figures):
    rows = figures["by_fault"] | {"all": figures}
    names = list(next(iter(rows.values())))
    lines = [f"{'fault':38}" + "".join(f"{name:>11}" for name in names)]
    lines += [f"{fault:38}" + "".join(f"{row[name]:>11}" for name in names) for fault, row in rows.items()]
    lines += [f"{name}: {value}" for name, value in figures.items() if name not in (*names, "by_fault")]
    return "\n".join(lines)
