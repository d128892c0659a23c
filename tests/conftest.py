import gc
import os

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from tests.support.gate import Gate, lift_triggers
from tests.support.installation import Installation
from tests.support.shared import SHARED
from tests.support.shopify.schema import SCHEMA

pytest_plugins = [
    f"tests.support.{name}"
    for name in ("oidc.fixtures", "shopify.fixtures", "proofs", "served", "stripe.fixtures", "upstream")
]

# Left to CI so that `make test` stays short. Each takes ten seconds or more.
LONG = (
    "tests/faults/test_tool_approval.py::test_an_approval_survives_a_restart",
    "tests/journeys/test_backup_and_restore.py",
    "tests/journeys/test_chat_refund.py",
    "tests/journeys/test_invoice_example.py",
)

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


def pytest_itemcollected(item):
    if item.nodeid.startswith(LONG):
        item.add_marker("long")
    # The tests most likely to tell the databases apart are those that commit, and those of the ledger.
    fixtures = set(item.fixturenames)
    commits = fixtures & {"transactional_db", "installation"}
    if commits or ("db" in fixtures and item.nodeid.startswith("tests/ledger/")):
        item.add_marker("both_databases")
    if "shopify" in fixtures:
        item.add_marker("shopify")


def pytest_collection_modifyitems(config, items):
    """Leave out what is long or needs more than Python and make, unless that is provided. `.ci/run` provides all."""
    provided = {
        "services": os.environ.get("DATABASE_URL") and os.environ.get("REDIS_URL"),
        "outside": os.environ.get("CI"),
        "long": os.environ.get("CI"),
        "shared": SHARED.is_dir(),
        "shopify": SCHEMA.exists(),
    }
    left_out = {
        item for item in items for name, there in provided.items() if not there and item.get_closest_marker(name)
    }
    config.hook.pytest_deselected(items=list(left_out))
    # Long tests go first, so that no worker is still busy with one when the others have finished.
    items[:] = sorted((item for item in items if item not in left_out), key=starts_processes, reverse=True)


def starts_processes(item):
    return "installation" in item.fixturenames or any(map(item.get_closest_marker, ("services", "outside", "long")))


def pytest_collection_finish():
    gc.freeze()  # what is imported by now stays, so later collections and forked processes need not visit it


@pytest.fixture(autouse=True)
def home(settings, tmp_path):
    """Each test has its own keys and its own sandbox bank."""
    settings.COUNTERFOIL_HOME = tmp_path / "this-process"
    settings.COUNTERFOIL_HOME.mkdir()
    return settings.COUNTERFOIL_HOME


@pytest.fixture
def gate(db):
    """Inside a transaction that is rolled back: fast, but invisible to other threads and processes."""
    return Gate()


@pytest.fixture
def committing_db(transactional_db):
    yield
    lift_triggers()  # Django empties the tables next, and then `post_migrate` puts the triggers back


@pytest.fixture
def live_gate(committing_db):
    """With real commits, for races and live servers."""
    return Gate()


@pytest.fixture
def installation(tmp_path):
    """Real processes, on the same kind of database as this run of the suite. `init` is left to the test."""
    with Installation(tmp_path / "installation", postgres=os.environ.get("DATABASE_URL")) as made:
        yield made
