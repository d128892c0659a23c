import json
import re
import subprocess
import sys
import zipfile

import httpx2
import pytest

from counterfoil import Client
from tests.support.environments import Environment
from tests.support.installation import ROOT, kill
from tests.support.services import eventually, free_port, is_listening


def build_wheel(folder):
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = folder.glob("*.whl")
    return wheel


def commit_working_tree(repository):
    """So that what is tested is the files as they are, even where the checkout has no history."""
    subprocess.run(["git", "init", "--quiet", "--bare", repository], check=True)
    git = ["git", f"--git-dir={repository}", f"--work-tree={ROOT}", "-c", "user.name=t", "-c", "user.email=t@t.invalid"]
    for step in (["add", "--all"], ["commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message=All"]):
        subprocess.run([*git, *step], cwd=ROOT, check=True)
    return f"git+{repository.as_uri()}"


def refund_in_the_demo(own, folder):
    """Approve a waiting refund in `counterfoil demo`, and return it with the sandbox bank's rows."""
    folder.mkdir()
    port, log = free_port(), folder / "log"
    with log.open("w") as output:
        demo = subprocess.Popen(
            [own.bin / "counterfoil", "demo", "--port", str(port)],
            env=own.env, cwd=folder, stdout=output, stderr=output, start_new_session=True,
        )  # fmt: skip
    try:
        eventually(lambda: is_listening(port) or demo.poll() is not None, seconds=300, what="serving")
        assert demo.poll() is None and "password" in log.read_text(), log.read_text()
        token = own.run("counterfoil", "create_token", "ana", "--role", "reviewer", cwd=folder)
        web = httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
        with Client(str(web.base_url), token, http=web) as gate:
            page = web.get("/admin/login/").text
            styles = re.findall(r'href="(/static/[^"]+)"', page)
            assert {web.get(style).status_code for style in styles} == {200}
            assert web.post("/mcp").status_code == 401
            refund = next(it for it in gate.actions(state="waiting") if it.tool == "refund_duplicate" and not it.gaps)
            assert gate.wait(gate.approve(refund), timeout=120).state == "done"
    finally:
        kill(demo)
    rows = own.run("counterfoil", "sandbox_payments", "--json", cwd=folder).splitlines()
    return refund, [json.loads(row) for row in rows]


def test_the_wheel_installs_one_top_level_name(tmp_path):
    names = zipfile.ZipFile(build_wheel(tmp_path)).namelist()
    assert {name.partition("/")[0] for name in names if ".dist-info/" not in name} == {"counterfoil"}
    assert {"counterfoil/py.typed", "counterfoil/_server/fixtures/policies/general/policy.toml"} <= set(names)
    for data in ("locale/de/LC_MESSAGES/statement.mo", "courtesies/de.txt"):
        assert f"counterfoil/_server/agents/statement/{data}" in names


@pytest.mark.outside
def test_a_git_url_and_the_wheel_each_give_a_working_demo_outside_the_checkout(tmp_path):
    own = Environment(tmp_path / "environment")
    # One environment for both, since the dependencies are the same and are most of the cost.
    sources = {
        "git": [commit_working_tree(tmp_path / "repository")],
        "wheel": ["--no-deps", "--force-reinstall", build_wheel(tmp_path)],
    }
    for name, arguments in sources.items():
        own.install(*arguments)
        refund, paid = refund_in_the_demo(own, tmp_path / name)
        assert len([row for row in paid if row.items() >= refund.input.items()]) == 1
