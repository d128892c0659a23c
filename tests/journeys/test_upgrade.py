"""Release 0.1.0 stores unfinished work, and docs/how-to/upgrade.md leads to this release, which finishes it."""

import subprocess
from contextlib import ExitStack

import pytest

from counterfoil import __version__
from counterfoil.commands import verify
from tests.journeys.test_production import assert_cannot_lift_the_triggers
from tests.support import unfinished
from tests.support.environments import Environment
from tests.support.installation import ROOT, Installation
from tests.support.manual import blocks, follow
from tests.support.services import Postgres, eventually

OLD = "c5b9526"


def install_the_old_release(folder):
    archive = subprocess.run(["git", "archive", OLD], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone lacks commit {OLD}: run `git fetch --unshallow`")
    (source := folder / "old").mkdir()
    subprocess.run(["tar", "--extract", "--directory", source], input=archive.stdout, check=True)
    own = Environment(folder / "venv")
    own.install("--require-hashes", "--no-deps", "-r", source / "requirements.lock")
    own.install("--no-deps", "--no-build-isolation", source)
    own.install("pip")
    return own


def make_two_roles(installation, postgres):
    roles = blocks("how-to/production.md", "2.")[0].replace("runuser -u postgres -- psql", f"psql -q {postgres.url}")
    owner = follow(installation, roles.replace("5432", str(postgres.port)) + "echo $OWNER_URL").strip()
    installation.env |= {"OWNER_URL": owner, "DATABASE_URL": owner.replace("counterfoil_owner", "counterfoil_app")}


class Site:
    def __init__(self, installation, own):
        self.installation = installation
        installation.python, installation.launcher = own.bin / "python", [own.bin / "counterfoil"]
        del installation.env["PYTHONPATH"]
        installation.env["COUNTERFOIL_URL"] = unfinished.ADDRESS

    def step(self, heading):
        """The step's one block, or the one for this database."""
        found = blocks("how-to/upgrade.md", heading)
        return follow(self.installation, found[-1 if self.installation.env["DATABASE_URL"] else 0])

    def use_the_old_release(self):
        self.step("4.")
        people = unfinished.set_up(self.installation)
        self.left = unfinished.leave(self.installation, people)
        self.save("key", people.shop.get("/ledger/key"))
        self.save("checkpoint", people.shop.get("/ledger/checkpoint"))
        self.save_bundles(people, "old")
        self.installation.server.terminate()
        self.installation.server.wait(60)
        self.step("2.")

    def use_this_release(self):
        installation = self.installation
        assert "not migrated to this release" in installation.run("serve", status=1, timeout=120).stderr
        self.step("4.")
        self.step("5.")
        installation.serve()
        people = unfinished.finish(installation, self.left)
        eventually(lambda: people.shop.get(f"{installation.url}/healthz").is_success)
        assert "ok      triggers" in self.step("6.")
        (report,) = installation.rows("verify_ledger", "--checkpoint", "checkpoint")
        assert report["ok"] and report["erased"]
        self.save_bundles(people, "new")
        bundles = sorted(installation.folder.glob("*.bundle"))
        assert len(bundles) == 2 * len(self.left["actions"])
        for bundle in bundles:
            assert verify.main([str(bundle), "--key", str(installation.folder / "key")]) == 0, bundle

    def save_bundles(self, people, age):
        for name, id in self.left["actions"].items():
            self.save(f"{age}-{name}.bundle", people.ida.get(f"/runs/{people.action(id)['run']}/bundle"))

    def save(self, name, answer):
        (self.installation.folder / name).write_bytes(answer.raise_for_status().content)


@pytest.mark.outside
def test_work_that_the_first_release_left_is_finished_after_upgrading_on_both_databases(tmp_path):
    """One test, because both installations share the environment that is upgraded in place."""
    own = install_the_old_release(tmp_path)
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        sites = [Site(stack.enter_context(Installation(tmp_path / name)), own) for name in ("sqlite", "postgresql")]
        make_two_roles(sites[1].installation, postgres)
        for site in sites:
            site.use_the_old_release()

        install = blocks("how-to/upgrade.md", "3.")[0].replace("/opt/counterfoil", str(own.folder))
        assert follow(sites[0].installation, f"cd {ROOT}\n{install}").endswith(f"counterfoil {__version__}\n")

        for site in sites:
            site.use_this_release()
        assert_cannot_lift_the_triggers(sites[1].installation.env["DATABASE_URL"])
