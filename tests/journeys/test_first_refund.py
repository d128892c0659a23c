import re

from tests.support.installation import ROOT
from tests.support.services import eventually


def test_the_first_refund_goes_as_its_page_says(installation):
    (program,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "first-refund.md").read_text(), re.DOTALL)
    installation.run("init")
    installation.env["COUNTERFOIL_URL"] = installation.serve()
    installation.env["COUNTERFOIL_TOKEN"] = installation.token("shop", "host")
    reviewer = installation.client(installation.token("ana", "reviewer"))

    def start():
        process = installation.start("-c", program)
        assert eventually(process.log.read_text).startswith("waiting"), process.log.read_text()
        (action,) = reviewer.get("/actions", params={"state": "waiting"}).json()["results"]
        return process, action

    process, action = start()
    reviewer.post(f"/actions/{action['id']}/approve", json={"seal": action["seal"]}).raise_for_status()
    assert (process.wait(60), action["gaps"]) == (0, [])
    assert process.log.read_text() == f"waiting contradicted {action['review_url']}\ndone backed\n"
    assert [row["amount_minor"] for row in installation.rows("sandbox_payments")] == [1200]
    assert "already_done" in {reason["code"] for reason in start()[1]["reasons"]}
