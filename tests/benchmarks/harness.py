"""What the benchmarks share. Each runs with Django set up on an installation that `init` has made."""

import os
import statistics
import time

from django.conf import settings

from tests.support.installation import Installation


def here():
    """The installation that this process belongs to, for starting its servers and commands."""
    installation = Installation(settings.COUNTERFOIL_HOME.parent)
    installation.env["DATABASE_URL"] = os.environ["DATABASE_URL"]
    return installation


def seconds(act):
    started = time.perf_counter()
    act()
    return time.perf_counter() - started


def medians_ms(*acts, times):
    """Taken in turns, so that a slow moment of the machine falls on all alike. The first tenth is a warm-up."""
    rounds = [[seconds(act) for act in acts] for _ in range(times)][times // 10 :]
    return [1000 * statistics.median(each) for each in zip(*rounds, strict=True)]


def report(words):
    print(f"  {words}", flush=True)
