"""Time and memory of `feed_cases` on 10,000 cases against 1,000, each into a new database."""

import json
import os
import time

from tests.benchmarks.harness import here, report
from tests.support import samples
from tests.support.installation import ROOT, Installation


def feed(count):
    with Installation(here().folder / str(count), os.environ["DATABASE_URL"]) as installation:
        installation.run("init")
        kinds = (samples.duplicate, samples.case)
        with (path := installation.folder / "cases.jsonl").open("w") as file:
            file.writelines(json.dumps(kinds[n % 2](f"c-{n}")) + "\n" for n in range(count))
        started = time.monotonic()
        process = installation.start(ROOT / "manage.py", "feed_cases", path)
        _, status, usage = os.wait4(process.pid, 0)
        assert (status, len(process.log.read_text().splitlines())) == (0, count)
        return 1000 * (time.monotonic() - started) / count, usage.ru_maxrss / 1024


def main():
    (few_ms, few_mb), (many_ms, many_mb) = feed(1000), feed(10_000)
    report(f"time a case: {few_ms:.1f} ms, then {many_ms:.1f} ms: {many_ms / few_ms:.2f}x")
    report(f"peak memory: {few_mb:.0f} MB, then {many_mb:.0f} MB: {many_mb / few_mb:.2f}x")
