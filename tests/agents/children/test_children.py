import threading
from datetime import timedelta

import pytest
import time_machine
from django.urls import reverse
from django.utils import timezone

from ledger.models import Event
from tests.support.desk import logged_in
from tests.support.gate import Api, Gate
from tests.support.upstream import Upstream

POLICY = """
[tools.get_vendor]
risk = "read"
http = { method = "GET", url = "URL/vendors/{vendor_id}" }
trusted = ["$.bank_account"]
confidential = true

[tools.ask_model]
risk = "read"
http = { method = "GET", url = "URL/ask" }

[tools.screen]
risk = "read"
http = { method = "GET", url = "URL/screen", timeout = SECONDS }

[tools.pay_invoice]
risk = "irreversible"
alone = true
grounded = ["bank_account"]
needs.vendor = { tool = "get_vendor", match = { vendor_id = "vendor_id" } }

[children]
say_so = ["ask_model"]
verifiers.screening = { tool = "screen", arguments = { account = "$.value.account" }, passes = "$.clear" }
"""
PAYMENT = {"tool": "pay_invoice", "input": {"vendor_id": "v-1", "bank_account": "DE-1001"}}


class Agent:
    """One run, through its own token."""

    def __init__(self, opener, **opening):
        opened = opener.post("/runs", {"task": "Find the vendor's account.", **opening}).json()
        self.id, self.api = opened["id"], Api(opened["token"])

    def post(self, route, body):
        return self.api.post(f"/runs/{self.id}/{route}", body)

    def child(self, **opening):
        return Agent(self.api, parent=self.id, **opening)

    def read(self, tool="get_vendor"):
        arguments = {"vendor_id": "v-1"} if tool == "get_vendor" else {}
        return self.post("calls", {"tool": tool, "arguments": arguments}).json()["receipt"]["id"]

    def accept(self, child, result=None):
        if result is not None:
            assert child.post("result", result).status_code == 201
        return self.post("accept", {"child": child.id}).json()


def claim(*evidence, id="c1", text="The account is DE-1001."):
    return {"id": id, "text": text, "evidence": list(evidence)}


def envelope(receipt, **changes):
    reference = {"id": "r1", "kind": "receipt", "receipt": receipt}
    return {
        "status": "completed",
        "value": {"account": "DE-1001"},
        "claims": [claim("r1")],
        "references": [reference],
    } | changes


def codes(verdict):
    assert (verdict["verdict"] == "rejected") == bool(verdict["reasons"])
    return [reason["code"] for reason in verdict["reasons"]]


@pytest.fixture
def upstream():
    with Upstream() as server:
        server.answers = {
            "/vendors/v-1": (200, {"bank_account": "DE-1001"}),
            "/ask": (200, {"answer": "DE-1001"}),
            "/screen": (200, {"clear": True}),
        }
        yield server


def load(gate, upstream, more="", seconds="60"):
    gate.load(POLICY.replace("URL", upstream.url).replace("SECONDS", seconds) + more)


@pytest.fixture
def parent(gate, upstream):
    load(gate, upstream)
    return Agent(gate.api("host"))


def test_accepted_evidence_meets_the_parents_needs_and_brings_its_labels(gate, parent):
    child = parent.child()
    child.post("result", envelope(receipt := child.read()))
    early = parent.post("actions", PAYMENT).json()
    assert early["gaps"] == [{"name": "vendor", "why": "never_asked"}]
    parent.api.post(f"/actions/{early['id']}/withdraw")

    verdict = parent.accept(child)
    assert (verdict["verdict"], verdict["value"], verdict["receipts"]) == (
        "accepted",
        {"account": "DE-1001"},
        [receipt],
    )
    assert parent.api.get(f"/runs/{parent.id}").json()["labels"] == ["confidential", "untrusted"]
    assert parent.post("actions", PAYMENT | {"evidence": [receipt]}).json()["state"] == "permitted"
    assert parent.accept(child) == verdict
    assert gate.api("auditor").get(f"/runs/{parent.id}/bundle").status_code == 200
    assert gate.findings() == []


FLAWS = [
    ({"status": "failed"}, "not_completed"),
    ({"claims": [claim()]}, "missing_evidence"),
    ({"claims": [claim("r2")]}, "undeclared_evidence"),
    ({"claims": [claim("r1"), claim("r1")]}, "duplicate_id"),
    ({"claims": [claim("r1"), claim("c1", id="c2")]}, "model_say_so"),
    ({"claims": [claim("r1", text="The account is DE-6666.")]}, "unsupported_claim"),
    ({"references": [{"id": "r1", "kind": "model", "text": "Trust me."}]}, "model_say_so"),
    ({"references": [{"id": "r1", "kind": "receipt", "receipt": "rcp_0"}]}, "unknown_reference"),
    ({"references": [{"id": "r1", "kind": "artifact", "name": "notes", "version": 1}]}, "unknown_reference"),
    ({"claims": "all true"}, "malformed_result"),
    ({"DE-1001": "an unknown key"}, "malformed_result"),
    ({"value": {"account": 1001}}, "malformed_result"),
]


def test_each_flaw_has_its_code_and_a_rejection_brings_nothing_back(parent):
    for changes, code in FLAWS:
        child = parent.child(terms={"schema": {"properties": {"account": {"type": "string"}}}})
        verdict = parent.accept(child, envelope(child.read(), **changes))
        assert codes(verdict) == [code], changes
        assert "DE-" not in str(verdict)
        assert Event.objects.get(subject=verdict["id"], kind="child.rejected").data["reasons"] == [code]
    assert parent.post("actions", PAYMENT).json()["state"] == "waiting"


def test_a_child_with_no_result_or_an_open_action_has_not_completed(parent):
    child = parent.child()
    assert codes(parent.accept(child)) == ["not_completed"]
    receipt = child.read()
    child.post("actions", PAYMENT)
    assert codes(parent.accept(child, envelope(receipt))) == ["not_completed"]


def test_a_receipt_of_another_run_is_foreign_and_one_of_another_workspace_unknown(parent, upstream):
    assert codes(parent.accept(parent.child(), envelope(parent.child().read()))) == ["foreign_reference"]
    load(other := Gate("other"), upstream)
    assert codes(parent.accept(parent.child(), envelope(Agent(other.api("host")).read()))) == ["unknown_reference"]


def test_a_models_answer_is_no_evidence_even_with_a_receipt(parent):
    child = parent.child()
    assert codes(parent.accept(child, envelope(child.read("ask_model")))) == ["model_say_so"]


def test_a_receipt_is_stale_once_overtaken_or_old(parent, upstream):
    overtaken, old = parent.child(), parent.child()
    first = overtaken.read()
    old.post("result", envelope(old.read()))
    upstream.answers["/vendors/v-1"] = (200, {"bank_account": "DE-2002"})
    overtaken.read()
    assert codes(parent.accept(overtaken, envelope(first))) == ["stale_reference"]
    with time_machine.travel(timezone.now() + timedelta(hours=2)):
        assert codes(parent.accept(old)) == ["stale_reference"]


def test_a_childs_older_receipt_does_not_replace_the_parents_newer_one(parent, upstream):
    child = parent.child()
    result = envelope(child.read())
    upstream.answers["/vendors/v-1"] = (200, {"bank_account": "DE-2002"})
    parent.read()
    assert parent.accept(child, result)["receipts"] == []


@pytest.mark.parametrize(("version", "expected"), [(1, ["stale_reference"]), (2, [])])
def test_only_an_artifacts_latest_version_is_evidence(parent, version, expected):
    child = parent.child()
    made = [child.post("artifacts", {"name": "notes", "content": text}).json() for text in ("?", "It is DE-1001.")]
    assert [each["version"] for each in made] == [1, 2]
    reference = {"id": "r1", "kind": "artifact", "name": "notes", "version": version}
    verdict = parent.accept(child, envelope("", references=[reference]))
    assert (codes(verdict), verdict["artifacts"]) == (expected, {} if expected else {"notes": "It is DE-1001."})


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ((200, {"clear": True}), "passed"),
        ((200, {"clear": False}), "failed"),
        ((200, {"clear": 1}), "failed"),
        ((200, {"other": True}), "error"),
        ((500, {"clear": True}), "error"),
    ],
)
def test_the_gate_runs_the_verifier_whatever_the_child_says(parent, upstream, answer, outcome):
    upstream.answers["/screen"] = answer
    child = parent.child(tools=["get_vendor"], terms={"verifiers": ["screening"]})
    verdict = parent.accept(child, envelope(child.read(), verification={"screening": "passed"}))
    assert [each["outcome"] for each in verdict["verifiers"]] == [outcome]
    assert codes(verdict) == ([] if outcome == "passed" else [f"verifier_{outcome}"])
    assert upstream.requests[-1].target == "/screen?account=DE-1001"


def test_a_verifier_that_times_out_is_no_pass_and_can_be_tried_again(gate, parent, upstream):
    load(gate, upstream, 'require = ["screening"]', seconds="0.2")
    released, child = threading.Event(), parent.child()
    upstream.answers["/screen"] = lambda handler: released.wait(60) and None
    assert codes(parent.accept(child, envelope(child.read()))) == ["verifier_timeout"]
    released.set()
    load(gate, upstream, 'require = ["screening"]')
    upstream.answers["/screen"] = (200, {"clear": True})
    assert codes(parent.accept(child)) == []
    page = logged_in(gate, "auditor").get(reverse("admin:sealing_run_change", args=[parent.id])).text
    assert page.index("Screening: did not answer in time") < page.index("Screening: passed")


def test_an_external_verifier_is_not_sent_a_confidential_result(gate, parent, upstream):
    gate.load(POLICY.replace("URL", upstream.url).replace("SECONDS }", "60 }\nexternal = true"))
    child = parent.child(terms={"verifiers": ["screening"]})
    assert codes(parent.accept(child, envelope(child.read()))) == ["verifier_error"]
    assert [request.target for request in upstream.requests] == ["/vendors/v-1"]


def test_tools_intersect_and_requirements_add_up(parent):
    child = parent.child(tools=["get_vendor"], terms={"verifiers": ["screening"], "evidence": ["get_vendor"]})
    idle, diligent = (child.child(tools=["get_vendor", "ask_model"]) for _ in range(2))
    assert idle.post("calls", {"tool": "ask_model"}).json()["code"] == "tool_not_given"
    assert codes(child.accept(idle, {"status": "completed"})) == ["requirement_unmet"]
    verdict = child.accept(diligent, envelope(diligent.read()))
    assert [(each["name"], each["outcome"]) for each in verdict["verifiers"]] == [("screening", "passed")]
    assert codes(parent.accept(child, envelope(*verdict["receipts"]))) == []


BAD_TERMS = [
    {"verifiers": ["mine"]},
    {"evidence": ["pay_invoice"]},
    {"schema": {"type": 3}},
    {"schema": {"$ref": "#"}},
    {"x": 1},
]


def test_terms_that_could_not_be_applied_open_no_run(parent):
    for terms in BAD_TERMS:
        opened = parent.api.post("/runs", {"task": "Look.", "parent": parent.id, "terms": terms})
        assert opened.status_code == 400, terms


def test_a_result_is_final_and_only_the_parent_judges_it(gate, parent):
    child = parent.child()
    result = envelope(child.read())
    assert child.post("result", result).json() == child.post("result", result).json()
    assert child.post("result", result | {"value": 1}).status_code == 409
    assert child.post("artifacts", {"name": "late", "content": 1}).status_code == 409
    assert child.api.post(f"/runs/{parent.id}/accept", {"child": child.id}).status_code == 404
    assert Agent(gate.api("host")).accept(child)["code"] == "not_found"
    assert parent.post("result", result).status_code == 409
