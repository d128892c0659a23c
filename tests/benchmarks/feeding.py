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
        took, memory_mb, printed = run_measured(installation, "feed_cases", path)
        assert len(printed.splitlines()) == count
        return 1000 * took / count, memory_mb


def main():
    (few_ms, few_mb), (many_ms, many_mb) = feed(1000), feed(10_000)
    report(f"processor time a case: {few_ms:.1f} ms, then {many_ms:.1f} ms: {many_ms / few_ms:.2f}x")
    report(f"peak memory: {few_mb:.0f} MB, then {many_mb:.0f} MB: {many_mb / few_mb:.2f}x")
