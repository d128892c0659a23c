"""The commands on a page of the manual, so that a test can follow them."""

import re
import shlex
import subprocess

from tests.support.installation import ROOT
from tests.support.services import eventually

DOCS = ROOT / "docs"


def blocks(page, heading):
    """The fenced blocks from the heading that starts with these words to the next `##` heading."""
    section = re.split(rf"\n##+ {re.escape(heading)}", (DOCS / page).read_text(), maxsplit=1)[1].split("\n## ")[0]
    return re.findall(r"^```\w+\n(.*?)^```", section, re.DOTALL | re.MULTILINE)


def follow(installation, script):
    """Run shell commands, in which `counterfoil` is the installation's, and give what they printed."""
    program = shlex.join(map(str, [installation.python, *installation.launcher]))
    prelude = f'counterfoil() {{ {program} "$@"; }}\n'
    command = ["sh", "-ec", prelude + script]
    done = subprocess.run(command, env=installation.env, cwd=installation.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def propose_partial_refund(host, case):
    host.post("/cases", json=case | {"decide": False}).raise_for_status()
    run = host.post("/runs", json={"task": "Help.", "case_id": case["case_id"]}).json()["id"]
    for tool in ("get_order", "get_payments", "get_payer_history", "get_evidence", "get_store_policy"):
        host.post(f"/runs/{run}/calls", json={"tool": tool}).raise_for_status()
    return host.post(f"/runs/{run}/actions", json={"tool": "refund", "input": {"amount_minor": 2500}}).json()


def approve_and_await(reviewer, action):
    reviewer.post(f"/actions/{action['id']}/approve", json={"seal": action["seal"]}).raise_for_status()
    eventually(lambda: reviewer.get(f"/actions/{action['id']}").json()["state"] == "done", seconds=180)
