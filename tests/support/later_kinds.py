"""One of each kind of stored thing that 0.1.0 lacked. `tests/support/release.py` runs these in the gate's own shell."""

import json

from django.conf import settings

from cases.workflow import manual
from ledger import tree
from sealing.workspaces import roles, sign_ins
from tests.support import policy_changes
from tests.support.factories import CaseFactory
from tests.support.gate import Gate
from tests.support.installation import ROOT
from tests.support.orders import run_on, units
from tests.support.passkeys import Device


def change_the_policy():
    """Call it before anything is sealed, since the change would void that."""
    gate = Gate()
    policy_changes.approve(gate, policy_changes.proposed(gate, by="lead"), by="other-lead")


def add_to(left):
    """Prints what `unfinished.leave` returned, with this work added."""
    gate = Gate()
    settings.ALLOWED_HOSTS.append("testserver")
    _leave_a_signed_resolution(gate, left)
    _leave_a_supplied_fact(gate, left)

    conversation = (ROOT / "fixtures/logs/shop.jsonl").read_text().splitlines()[0]
    _post(gate.api("observer"), "/observations", conversation)
    settings.COUNTERFOIL_OIDC_ISSUER = "https://login.invalid"
    sign_ins.link(user=roles.principal("linked"), subject="subject-1")
    tree.sequence()
    left["pages"] += ["/admin/policy/", "/admin/watch/"]
    print(json.dumps(left))


def _leave_a_signed_resolution(gate, left):
    steps = [
        {"tool": "refund_items", "input": {"order_id": "o-1001", "lines": units(mug=2)}},
        {"tool": "cancel_order", "input": {"order_id": "o-1002"}},
        {"tool": "refund_items", "input": {"order_id": "o-1002", "lines": units(kettle=1), "shipping": True}},
    ]
    resolution = _post(gate.api("host"), f"/runs/{run_on(gate).id}/resolutions", {"steps": steps})
    signer, path = gate.api("reviewer", "pia"), f"/resolutions/{resolution['id']}"
    signature = Device().enrol("pia").answer(_post(signer, f"{path}/challenge"))
    _post(signer, f"{path}/approve", {"seal": resolution["seal"], "passkey": signature})
    left["actions"] |= {f"step_{index}": step["id"] for index, step in enumerate(resolution["actions"])}
    left["pages"].append(f"/admin/sealing/resolution/{resolution['id']}/change/")
    left["owed"] += [("gift-o-1001", 2000), ("card-o-1001", 400), ("card-o-1002", 4990)]


def _leave_a_supplied_fact(gate, left):
    review = gate.feed(CaseFactory(case_id="supplied", refund_destination=None))
    proposed = {"tool": "refund", "input": {"amount_minor": 1500}, "facts": {"refund_destination": "acct-2"}}
    actor = gate.actor("reviewer", "ana")
    refund = manual.turn_into(action=review, seal=review.seal, evidence="She rang us.", actor=actor, **proposed)
    left["actions"]["supplied"] = refund.id
    left["for_ben"].append("supplied")
    left["owed"].append(("pay-supplied", 1500))


def _post(api, path, body=None):
    answer = api.post(path, body)
    assert answer.status_code < 300, answer.content
    return answer.json()
