"""`make bench`, or `make bench ARGS="lifecycles reads"`. Each has its own process and PostgreSQL database."""

import argparse
import subprocess
import sys
import tempfile

from tests.support.installation import Installation
from tests.support.services import Postgres

NAMES = [
    "lifecycles",
    "long_runs",
    "pages",
    "reads",
    "latency",
    "isolation",
    "reading",
    "waiters",
    "feeding",
    "observing",
    "watch",
    "scale",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; or soak, which takes ten minutes")
names = parser.parse_args().names or NAMES
if unknown := set(names) - {*NAMES, "soak"}:
    parser.error(f"there is no benchmark {min(unknown)}")

with Postgres() as postgres:
    for name in names:
        with tempfile.TemporaryDirectory() as folder, Installation(folder, postgres.url) as installation:
            installation.run("init")
            env = installation.env | {"DJANGO_SETTINGS_MODULE": "config.settings"}
            start = f"import django; django.setup(); from tests.benchmarks.{name} import main; main()"
            print(f"{name}:", flush=True)
            subprocess.run([sys.executable, "-c", start], env=env, check=True)
