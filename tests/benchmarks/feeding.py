"""Time and memory of `feed_cases` on 10,000 cases against 1,000, each into a new database."""

import json
import os

from tests.benchmarks.harness import here, report, run_measured
from tests.support import samples
from tests.support.installation import Installation


def feed(count):
    with Installation(here().folder / str(count), os.environ["DATABASE_URL"]) as installation:
        installation.run("init")
        kinds = (samples.duplicate, samples.case)
        with (path := installation.folder / "cases.jsonl").open("w") as file:
            file.writelines(json.dumps(kinds[n % 2](f"c-{n}")) + "\n" for n in range(count))
        cost = run_measured(installation, "feed_cases", path)
        assert len(cost.printed.splitlines()) == count
        return 1000 * cost.seconds / count, 1000 * cost.processor_seconds / count, cost.peak_mb


def main():
    names = ("ms a case", "ms of processor time a case", "MB at the peak")
    for name, few, many in zip(names, feed(1000), feed(10_000), strict=True):
        report(f"{name}: {few:.1f}, then {many:.1f}: {many / few:.2f}x")
