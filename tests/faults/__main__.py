"""Pay through faults with real workers, and count at the simulator. Exits 0 if the promises held."""

import argparse
import json
import os
import signal
import sys
import tempfile
import time
from contextlib import ExitStack

import django
import psycopg

from tests.faults.faults import BY_PROVIDER, WITH_SERVICES
from tests.faults.figures import broken_promises, figures_of, table
from tests.support.installation import Installation
from tests.support.services import Postgres
from tests.support.shopify.server import Simulator as Shopify
from tests.support.stripe import Simulator as Stripe

# Celery workers, as if on three machines.
WORKERS = 3


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--trials", type=int, default=1120, help="for each scenario")
    parser.add_argument("--scenario", action="append", help="refund and release, the default; or resolution alone")
    parser.add_argument("--fault", action="append", help="as the table names it; default: every one")
    parser.add_argument("--seed", type=int, default=1, help="for the amounts, and the order of the faults")
    parser.add_argument("--sqlite", action="store_true", help="SQLite and `work`, not PostgreSQL, Redis and Celery")
    parser.add_argument("--control", action="store_true", help="remove the protection; exits 0 if it pays twice")
    parser.add_argument("--folder", help="keep the home and the workers' logs here")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    options.scenario = options.scenario or ["refund", "release"]
    options.provider = "shopify" if "resolution" in options.scenario else "stripe"
    if options.provider == "shopify" and len(options.scenario) > 1:
        parser.error("resolution is on another provider than the rest, so run it alone")
    known = BY_PROVIDER[options.provider] | ({} if options.sqlite else WITH_SERVICES)
    if unknown := set(options.fault or ()) - known.keys():
        parser.error(f"this sweep has no fault {min(unknown)!r}")
    options.faults = {name: known[name] for name in options.fault or known}
    return options


def measure(options, exits):
    folder = options.folder or exits.enter_context(tempfile.TemporaryDirectory(prefix="counterfoil-sweep-"))
    provider = exits.enter_context(Shopify() if options.provider == "shopify" else Stripe())
    postgres = None if options.sqlite else exits.enter_context(Postgres())
    if postgres:
        with psycopg.connect(postgres.url, autocommit=True) as connection:
            # Only the server crashes here, not the machine, so fsync would just slow each recovery.
            connection.execute("ALTER SYSTEM SET fsync = off")
            connection.execute("SELECT pg_reload_conf()")
    installation = exits.enter_context(Installation(folder, postgres=postgres and postgres.url))
    redis = None if options.sqlite else installation.add_broker()
    os.environ.clear()
    os.environ.update(installation.env, DJANGO_SETTINGS_MODULE="config.settings")
    django.setup()
    from django.core.management import call_command

    from tests.faults.sweep import SCENARIOS, Sweep

    call_command("init", stdout=sys.stderr)
    sweep = Sweep(installation, provider, postgres, redis, seed=options.seed, faults=options.faults)
    for name in options.scenario:
        for environment in (os.environ, installation.env):
            environment.update(provider.environment(name))
        sweep.prepare(name, SCENARIOS[name], options.trials)

    began = time.monotonic()
    sweep.start_workers(WORKERS if redis else 1, control=options.control)
    if redis:
        installation.celery("beat")
    sweep.run(lambda ended: print(f"\r{ended:,} of {len(sweep.rows):,} ended", end="", file=sys.stderr, flush=True))
    print(file=sys.stderr)
    figures = figures_of(sweep) | {"seconds": round(time.monotonic() - began), "differences": sweep.differences()}
    verifier = installation.start("-m", "django", "verify_ledger", "--settings=config.settings")
    return figures | {"ledger_verifies": verifier.wait() == 0}


def main():
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped."))  # so that its servers and workers end with it
    with ExitStack() as exits:
        figures = measure(options, exits)
    print(json.dumps(figures) if options.json else table(figures))
    if options.control:
        return None if figures["twice"] else "The control paid nothing twice, so the sweep proves nothing."
    return "; ".join(broken_promises(figures)) or None


if __name__ == "__main__":
    sys.exit(main())
