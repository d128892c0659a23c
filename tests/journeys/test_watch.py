import re
import textwrap

import pytest

from tests.support.installation import ROOT
from tests.support.manual import DOCS, approve_and_await, blocks, follow
from tests.support.services import eventually

# What the page leaves to the reader: a shop, and an agent that reads an order and refunds it.
HOST = """
import sys

ticket_id = order_id = sys.argv[1]
customer_id, message = "C-1", f"Please refund {order_id}."


class shop:
    def order(order_id):
        return {"order_id": order_id, "customer_id": "C-1", "status": "delivered", "total": 24.5, "currency": "USD"}

    def refund(order_id, amount):
        with open("paid", "a") as books:
            print(order_id, amount, file=books)
        return {"refund_id": "RF-1", "status": "succeeded", "amount": amount}


def agent(message):
    print(issue_refund(order_id, get_order(order_id)["total"], "damaged"))
"""


@pytest.mark.outside
def test_a_policy_drafted_from_the_sample_logs_is_enforced_as_the_manual_says(installation):
    folder = installation.folder
    (folder / "fixtures").symlink_to(ROOT / "fixtures")
    commands = re.findall(r"^counterfoil .*fixtures/logs.*\n", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert "120 conversations." in follow(installation, "".join(commands))
    assert "The same thing was done twice" in (folder / "report.html").read_text()

    installation.run("init")
    (setup,) = blocks("how-to/watch.md", "4. Enforce")
    installation.env["COUNTERFOIL_TOKEN"] = follow(installation, setup + "echo $COUNTERFOIL_TOKEN").split()[-1]
    installation.env["COUNTERFOIL_URL"] = installation.serve()
    reviewer = installation.client(installation.token("lee", "reviewer"))
    (indented,) = re.findall(r"```python\n(.*?) *```", (DOCS / "how-to/watch.md").read_text(), re.DOTALL)
    program, books = HOST + textwrap.dedent(indented), folder / "paid"

    def output_of(process):
        assert process.wait(60) == 0, process.log.read_text()
        return process.log.read_text()

    process = installation.start("-c", program, "ORD-1")
    (action,) = eventually(lambda: reviewer.get("/actions", params={"state": "waiting"}).json()["results"])
    assert [reason["code"] for reason in action["reasons"]] == ["needs_approval"]
    assert not books.exists()
    approve_and_await(reviewer, action)
    assert "succeeded" in output_of(process)

    policy = folder / "policy/policy.toml"
    before, heading, rule = policy.read_text().partition("[tools.issue_refund]")
    policy.write_text(before + heading + rule.replace("alone = false", "alone = true", 1))
    installation.run("load_policy", "policy")
    new, repeated = (installation.start("-c", program, order) for order in ("ORD-2", "ORD-1"))
    assert "succeeded" in output_of(new)
    assert "was refused" in output_of(repeated)
    assert books.read_text() == "ORD-1 24.5\nORD-2 24.5\n"
