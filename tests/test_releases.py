"""This release must open, verify and finish the data of every release, which `tests/support/release.py` saves."""

import json
import time
from contextlib import contextmanager

import pytest
import time_machine

from counterfoil.commands import verify
from tests.support import unfinished
from tests.support.installation import Installation
from tests.support.release import RELEASES, SETTINGS, unpack

STORED = sorted(path.parent for path in RELEASES.glob("*/bundle.json"))
SEARCH = """
from reviewapp.search import find
from sealing.workspaces.setup import named
print(*(bool(find(named("default"), name)) for name in ("PAY-Kept", "PAY-Erased")))
"""
EARLIER = """
import sys, time, time_machine
time_machine.travel(time.time() - {seconds}).start()
from counterfoil.cli import main
sys.exit(main())
"""


@contextmanager
def clock_set_back(installation, seconds):
    """For this process and the installation's, since stored work expires."""
    installation.launcher = ["-c", EARLIER.format(seconds=seconds)]
    with time_machine.travel(time.time() - seconds):
        yield


def assert_bundles_verify(release, capsys):
    options = ["--key", release / "key", "--witness", release / "witness", "--quorum", 1]
    for bundle in release.glob("bundle*.json"):
        assert verify.main([str(argument) for argument in (bundle, *options)]) == 0
    assert "Refund 25.00 USD of payment pay-kept" in capsys.readouterr().out


def assert_opens_and_finishes(release, folder):
    left = json.loads(file.read_text()) if (file := release / "unfinished.json").exists() else None
    seconds_ago = time.time() - left["at"] - 300 if left else 0  # within a handed-out permit's 15 minutes
    with Installation(folder) as installation, clock_set_back(installation, seconds_ago):
        installation.env |= SETTINGS
        unpack(release, installation.home)
        installation.run("init", "--workspace", "newer")
        installation.serve()
        if left:
            unfinished.finish(installation, left)
        else:
            reject_the_escalation(installation)
        (report,) = installation.rows("verify_ledger", "--checkpoint", release / "checkpoint")
        assert report["ok"] and report["erased"]
        assert report["size"] > int((release / "checkpoint").read_text().split("\n")[1])
        assert unfinished.shell(installation, SEARCH).strip() == "True False"


def reject_the_escalation(installation):
    """It is all that 0.1.0 left unfinished."""
    reviewer = installation.client(installation.token("reviewer", "reviewer"))
    (action,) = reviewer.get("/actions", params={"state": "waiting"}).json()["results"]
    rejected = unfinished.post(reviewer, f"/actions/{action['id']}/reject", seal=action["seal"], note="Not owed.")
    assert (rejected["state"], unfinished.paid(installation)) == ("rejected", [])


@pytest.mark.parametrize("release", STORED, ids=lambda release: release.name)
def test_a_releases_bundles_verify_with_the_key_that_its_log_began_with(release, capsys):
    assert_bundles_verify(release, capsys)


@pytest.mark.parametrize("release", STORED, ids=lambda release: release.name)
def test_a_releases_database_migrates_and_verifies_and_its_work_can_be_finished(release, tmp_path):
    assert_opens_and_finishes(release, tmp_path / "opened")


def test_a_database_that_is_not_migrated_can_be_backed_up_and_is_not_served(tmp_path):
    with Installation(tmp_path / "old") as installation:
        unpack(RELEASES / "0.1.0", installation.home)
        installation.run("backup", tmp_path / "before-upgrading.sqlite3")
        assert "not migrated to this release" in installation.run("serve", status=1, timeout=120).stderr
