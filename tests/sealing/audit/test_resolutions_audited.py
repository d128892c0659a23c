import copy
import json

import pytest

from counterfoil.errors import BrokenIntegrity
from counterfoil.resolutions import check_resolutions
from sealing.audit.backtest import backtest
from sealing.models import Action, Resolution
from sealing.worker import sweeper
from sealing.workspaces import policies
from tests.support.resolutions import ALONE, Shop, budget, cancel, refund


@pytest.fixture
def shop(gate, upstream):
    return Shop(gate, upstream).ticket()


@pytest.fixture
def bundle(shop, bundle_of):
    """Of a resolution that was confirmed and approved, and resealed between its steps."""
    shop.load(refund="confirm = true")
    old = shop.approve(shop.post(shop.host, shop.propose(cancel(), refund(4000)), "confirm"), "ana")
    sweeper.advance(old["actions"][0]["id"])
    shop.host.post(f"/runs/{shop.run}/messages", {"text": "Any news?"})
    new = shop.get(shop.get(old["id"])["superseded_by"])
    assert shop.settled(shop.post(shop.host, shop.approve(new, "ana"), "confirm"))["state"] == "done"
    return bundle_of(Action.objects.first())


def test_verify_tells_of_the_seal_the_yes_and_the_approval(bundle, verify):
    story = verify(bundle)
    assert all(words in story for words in ("Sealed together", "The customer's yes", "Approved by ana: rsl_"))


def test_a_step_under_another_seal_approved_apart_or_sent_early_does_not_verify(bundle):
    events = [json.loads(each["body"]) for each in bundle["events"]]
    check_resolutions(events, {})
    for kind, words in [("resolution.approved", "apart"), ("resolution.confirmed", "apart"), ("action.done", "before")]:
        with pytest.raises(BrokenIntegrity, match=words):
            check_resolutions([event for event in events if event["kind"] != kind], {})
    sealing = next(event for event in events if "resolution" in event["payloads"])
    sealed = {
        sealing["payloads"]["resolution"]: json.loads(bundle["payloads"][sealing["payloads"]["resolution"]]["body"])
    }
    sealing["data"] = copy.deepcopy(sealing["data"])
    sealing["data"]["steps"][1]["seal"] = "0" * 64
    for values, words in [(sealed, "differs from its sealed record"), ({}, "another seal")]:
        with pytest.raises(BrokenIntegrity, match=words):
            check_resolutions(events, values)


def test_the_audit_notices_steps_that_were_put_in_another_order(shop):
    resolution = shop.propose(cancel(), refund(4000))
    Resolution.objects.update(step_ids=[action["id"] for action in reversed(resolution["actions"])])
    assert any("its steps are not the sealed ones" in str(finding) for finding in shop.gate.findings())


@pytest.mark.parametrize(("per_day", "alone"), [(6000, 2), (5999, 0)])
def test_a_backtest_lets_all_of_a_resolution_run_alone_or_none(shop, per_day, alone):
    shop.approve(shop.propose(refund(3000), refund(3000, "B")))
    shop.load(budget(per_day=per_day), **ALONE)
    result = backtest(workspace=shop.gate.workspace, candidate=policies.current(shop.gate.workspace))
    assert sum(len(change.actions) for change in result.changes) == alone
