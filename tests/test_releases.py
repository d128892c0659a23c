"""This release must open and verify the data of every release. `python -m tests.support.release` saves such data."""

from counterfoil.commands import verify
from tests.support.installation import Installation
from tests.support.release import RELEASES, unpack

SEARCH = """
from reviewapp.search import find
from sealing.workspaces.setup import named
print(*(bool(find(named("default"), name)) for name in ("PAY-Kept", "PAY-Erased")))
"""


def releases():
    found = sorted(path.parent for path in RELEASES.glob("*/bundle.json"))
    assert found
    return found


def test_every_releases_bundle_verifies_with_the_key_that_its_log_began_with(capsys):
    for release in releases():
        options = ["--key", release / "key", "--witness", release / "witness", "--quorum", 1]
        assert verify.main([str(argument) for argument in (release / "bundle.json", *options)]) == 0
        assert "Refund 25.00 USD of payment pay-kept" in capsys.readouterr().out


def test_every_releases_database_migrates_verifies_and_can_be_written(tmp_path):
    for release in releases():
        with Installation(tmp_path / release.name) as installation:
            unpack(release, installation.home)
            installation.run("init", "--workspace", "newer")
            (report,) = installation.rows("verify_ledger", "--checkpoint", release / "checkpoint")
            assert report["ok"] and report["erased"]
            assert report["size"] > int((release / "checkpoint").read_text().split("\n")[1])
            assert installation.run("shell", "--no-imports", "-c", SEARCH).stdout.strip() == "True False"


def test_a_database_that_is_not_migrated_can_be_backed_up_and_is_not_served(tmp_path):
    with Installation(tmp_path / "old") as installation:
        unpack(releases()[0], installation.home)
        installation.run("backup", tmp_path / "before-upgrading.sqlite3")
        assert "not migrated to this release" in installation.run("serve", status=1, timeout=120).stderr
