"""Time and memory of `observe` on 100,000 conversations against 10,000, each into a new database."""

import json
import os
import tempfile

from tests.agents.observing.shop import POLICY, ticket
from tests.benchmarks.harness import report, run_measured
from tests.support.installation import Installation

A_DAY = 2000
BUDGETS = 'per_day = 39_000_00\n[[budgets.USD.rolling]]\nwithin = "30d"\nper = "customer"\ncount = 3'


def conversation(n):
    """Of each hundred, one refunds an order again and two read nothing. Each day passes its budget near its end."""
    order, minutes = f"A-{n - 50 if n % 100 == 99 else n}", n * 24 * 60 / A_DAY
    return ticket(f"t{n}", order, minutes=minutes, read=n % 50 != 7, customer=f"cus-{n % 20_000}")


def observe(count):
    with tempfile.TemporaryDirectory() as folder, Installation(folder, os.environ["DATABASE_URL"]) as installation:
        installation.run("init")
        (installation.folder / "policy.toml").write_text(POLICY.replace("per_day = 100_00", BUDGETS))
        installation.run("load_policy", installation.folder)
        with (path := installation.folder / "log.jsonl").open("w") as file:
            file.writelines(json.dumps(conversation(n)) + "\n" for n in range(count))
        cost = run_measured(installation, "observe", path)
        assert f"observed: {count:,}." in cost.printed
        return 1000 * cost.processor_seconds / count, cost.peak_mb


def main():
    """The small log goes before and after the large one, to show how far the machine's own speed drifts."""
    figures = zip(*map(observe, (10_000, 100_000, 10_000)), strict=True)
    for name, (before, large, after) in zip(("processor ms each", "MB at the peak"), figures, strict=True):
        report(f"{name}: {before:.1f} and {after:.1f}, against {large:.1f}: {2 * large / (before + after):.2f}x")
