"""The sweep, short and seeded: each fault once."""

import json
import subprocess
import sys

import pytest

from tests.faults.faults import ON_STRIPE, WITH_SERVICES
from tests.support.installation import ROOT


def sweep(*options):
    command = [sys.executable, "-m", "tests.faults", "--json", "--seed", "1", *map(str, options)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.mark.services
def test_through_every_fault_nothing_is_paid_twice_or_unapproved():
    figures = sweep("--trials", len(ON_STRIPE | WITH_SERVICES))
    assert (figures["twice"], figures["unapproved"], figures["stuck"], figures["ledger_verifies"]) == (0, 0, 0, True)
    assert figures["done"] >= 0.9 * figures["trials"]
    assert figures["restarts"].keys() >= {"PostgreSQL", "Redis"}
    # One fault can keep another from striking, as when a killed worker was also sending another trial.
    assert figures["struck"] >= 0.8 * figures["trials"]


@pytest.mark.services
def test_with_the_protection_removed_the_same_faults_pay_twice():
    assert sweep("--control", "--sqlite", "--scenario", "refund", "--trials", len(ON_STRIPE))["twice"] > 0


@pytest.mark.services
@pytest.mark.shopify
def test_a_faulted_resolution_repeats_no_step_and_skips_none_silently():
    faults = ("killed between two steps", "reply lost", "later steps called out of turn", "fails outright")
    figures = sweep("--sqlite", "--scenario", "resolution", "--trials", 4, *(f"--fault={fault}" for fault in faults))
    assert [figures[name] for name in ("struck", "done", "person")] == [4, 3, 1]
    assert not any(figures[name] for name in ("twice", "unapproved", "misordered", "said_done", "stuck"))
