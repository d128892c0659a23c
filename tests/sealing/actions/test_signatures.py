"""Approvals that a passkey signs: when one is needed, what it is good for, and what `verify` makes of it."""

import json
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from counterfoil.passkeys import fingerprint_of
from ledger import streams
from sealing.actions import transitions
from sealing.states import State
from sealing.workspaces import actors, passkeys, sign_ins
from tests.support.custody import forgotten, rewrite_history
from tests.support.factories import CaseFactory
from tests.support.gate import codes, fresh
from tests.support.passkeys import PRESENT, Device
from tests.support.resolutions import Shop, budget, cancel, refund, states
from tests.support.tampering import variations

POLICY = 'extends = "store"\nreview.passkey_above = { USD = 5000 }\n'


@pytest.fixture
def device(gate):
    gate.load(POLICY)
    gate.token("reviewer", "ana")
    return Device().enrol("ana")


def waiting(gate, amount=6000, case_id="c-1"):
    return gate.propose(gate.run_on(CaseFactory(case_id=case_id)), "refund", {"amount_minor": amount})


def challenge(gate, action, by="ana"):
    return gate.api("reviewer", by).post(f"/actions/{action.id}/challenge").json()


def approve(gate, action, passkey=None, by="ana"):
    body = {"seal": action.seal, "passkey": passkey}
    answer = gate.api("reviewer", by).post(f"/actions/{action.id}/approve", body).json()
    return answer.get("code") or answer["state"]


def paid_with(gate, device):
    action = waiting(gate)
    assert approve(gate, action, device.answer(challenge(gate, action))) == "permitted"
    gate.work()
    return action


@pytest.mark.parametrize("algorithm", ["ES256", "EdDSA", "RS256"])
def test_above_the_threshold_only_a_signed_approval_pays_and_verify_checks_it(gate, bundle_of, verify, algorithm):
    gate.load(POLICY)
    action = waiting(gate)
    assert approve(gate, action) == challenge(gate, action)["code"] == "passkey_required"
    device = Device(algorithm).enrol("ana")
    assert approve(gate, action, device.answer(challenge(gate, action))) == "permitted"
    gate.work()
    assert (gate.paid(), gate.findings()) == ([("pay-c-1", 6000)], [])
    fingerprint = fingerprint_of(device.key.public_key)
    for bundle in (bundle_of(action), bundle_of(action, payloads="false")):
        assert f"Signed with passkey {fingerprint}" in verify(bundle, "--passkey", fingerprint.upper())


def test_at_the_threshold_a_signature_is_welcome_and_not_needed(gate, device, bundle_of, verify):
    plain, signed = waiting(gate, 5000), waiting(gate, 5000, "c-2")
    assert approve(gate, plain) == approve(gate, signed, device.answer(challenge(gate, signed))) == "permitted"
    assert "only the log's word: 1." in verify(bundle_of(plain))
    assert "Signed with passkey" in verify(bundle_of(signed))


def test_what_would_run_alone_waits_above_the_threshold_as_does_another_currency_or_an_unseen_amount(gate):
    tools = {"pay": "money = {}", "wire": "", "deploy": "money = false"}
    rules = "".join(f'[tools.{name}]\nrisk = "irreversible"\nalone = true\n{more}\n' for name, more in tools.items())
    gate.load(f"review.passkey_above = {{ USD = 5000 }}\n{budget()}{rules}")
    calls = [("pay", {"amount_minor": n, "currency": code}) for n, code in ((5000, "USD"), (5001, "USD"), (1, "EUR"))]
    found = [gate.propose(gate.open_run(), *call) for call in (*calls, ("wire", {}), ("deploy", {}))]
    assert ["needs_passkey" in codes(action) for action in found] == [False, True, True, True, False]
    assert [action.state for action in found] == ["permitted", "waiting", "waiting", "waiting", "permitted"]


def test_a_signature_is_good_only_for_its_own_seal_verdict_person_and_site(gate, device):
    action, other = waiting(gate), waiting(gate, case_id="c-2")
    gate.token("reviewer", "ben")
    bens, request = Device().enrol("ben"), challenge(gate, action)
    rejection = request | {"statement": request["statement"] | {"verdict": "reject"}}
    for wrong in (
        device.answer(challenge(gate, other)),
        device.answer(challenge(gate, other)) | {"statement": request["statement"]},
        device.answer(rejection),
        device.answer(request) | {"statement": request["statement"] | {"more": "Any text."}},
        bens.answer(request),
        bens.answer(challenge(gate, action, "ben")),
        Device().answer(request),
        device.answer(request, flags=PRESENT),
        device.answer(request, kind="webauthn.create"),
        device.answer(request, origin="http://localhost:1"),
        device.answer(request, origin="https://elsewhere.example"),
        device.answer(request | {"options": request["options"] | {"rpId": "elsewhere.example"}}),
        {"statement": [], "credential": 1},
    ):
        assert approve(gate, action, wrong) == "bad_passkey"
    with time_machine.travel(timezone.now() + timedelta(minutes=61)):
        assert approve(gate, action, device.answer(request)) == "bad_passkey"
    gate.work()
    assert (fresh(action).state, gate.paid()) == ("waiting", [])


def test_each_of_two_people_signs_and_one_signature_does_not_count_twice(gate, device):
    gate.load(POLICY + "review.two_people_above = { USD = 5000 }")
    action = waiting(gate)
    answer = device.answer(challenge(gate, action))
    assert [approve(gate, action, answer) for _ in range(2)] == ["waiting", "already_approved"]
    assert [approve(gate, action, given, "ben") for given in (answer, None)] == ["bad_passkey", "passkey_required"]
    assert approve(gate, action, Device().enrol("ben").answer(challenge(gate, action, "ben")), "ben") == "permitted"


def test_a_signature_is_a_second_factor_over_rest(gate, device):
    gate.load('extends = "store"\nreview.second_factor = true')
    action = waiting(gate)
    assert approve(gate, action) == "second_factor_required"
    assert approve(gate, action, Device().answer(challenge(gate, action))) == "bad_passkey"
    assert approve(gate, action, device.answer(challenge(gate, action))) == "permitted"


def test_a_threshold_that_is_set_later_stops_an_unsigned_approval(gate):
    action = gate.approve(waiting(gate))
    gate.load(POLICY)
    gate.work()
    assert (fresh(action).state, gate.paid()) == ("void", [])


@pytest.mark.parametrize("how", ["removed", "reset"])
def test_what_a_lost_device_approved_and_was_not_yet_sent_waits_again(gate, device, how):
    action = waiting(gate)
    approve(gate, action, device.answer(challenge(gate, action)))
    if how == "removed":
        passkeys.remove(user=device.key.user, id=device.key.id)
    else:
        passkeys.reset(user=device.key.user, actor=actors.gate(gate.workspace))
    gate.work()
    again = gate.actor("host").action(fresh(action).superseded_by)
    assert (gate.paid(), fresh(action).why, again.state, gate.findings()) == ([], "unsigned", "waiting", [])
    assert {"unsigned", "needs_passkey"} <= codes(again)


@pytest.mark.parametrize("forgery", ["no approval", "no signature", "another's signature"])
def test_an_approval_written_straight_into_the_ledger_does_not_pay(gate, device, forgery):
    earlier, action = paid_with(gate, device), waiting(gate, case_id="c-2")
    real = next(event for event in streams.events_of(earlier.run_id) if event.kind == "approval")
    with transitions.locked(action) as stream:
        if forgery != "no approval":
            data = (real.data if forgery == "another's signature" else {}) | {"seal": action.seal}
            stream.append("approval", actor=real.entry["actor"], subject=action.id, data=data)
        transitions.move(stream, action, State.PERMITTED, due_at=timezone.now())
    gate.work()
    assert (gate.paid(), fresh(action).state in ("superseded", "void")) == ([("pay-c-1", 6000)], True)


def test_one_signature_covers_a_resolution_whose_sum_needs_it(gate, upstream, bundle_of, verify):
    shop = Shop(gate, upstream)
    shop.load(top="review.passkey_above = { USD = 5000 }")
    resolution = shop.ticket().propose(cancel(), refund(3000), refund(3000, "B"))
    ana, device = gate.api("reviewer", "ana"), Device().enrol("ana")
    assert shop.post(ana, resolution, "approve")["code"] == "passkey_required"
    request = ana.post(f"/resolutions/{resolution['id']}/challenge").json()
    assert request["statement"]["seal"] == resolution["seal"]
    shop.post(ana, resolution, "approve", passkey=device.answer(request))
    assert states(shop.settled(resolution)) == ("done", ["done"] * 3)
    step = gate.actor("host").action(resolution["actions"][0]["id"])
    assert "had enrolled: 3." in verify(bundle_of(step, payloads="false"))
    rewrite_history("approval", lambda entry: entry["subject"] == step.id and entry["data"].pop("signed"))
    assert "only some were approved" in verify(bundle_of(step), status=1)


def test_the_holder_of_the_database_and_the_key_cannot_change_any_part_of_a_signature(gate, device, bundle_of, verify):
    action = paid_with(gate, device)
    bodies = (json.loads(event["body"]) for event in bundle_of(action)["events"])
    signed, tried = next(entry["data"]["signed"] for entry in bodies if entry["kind"] == "approval"), 0
    for changed in variations(signed):
        with forgotten():
            rewrite_history("approval", lambda entry, changed=changed: entry["data"].update(signed=changed))
            verify(bundle_of(action), status=1)
        tried += 1
    assert tried > 40


def test_what_else_that_holder_can_write_fails_or_is_not_the_persons_passkey(gate, device, bundle_of, verify):
    action, known = paid_with(gate, device), ("--passkey", fingerprint_of(device.key.public_key))
    stranger = Device().enrol("mallory").key.public_key
    verify(bundle_of(action), *known)
    for kind, change, complaint in (
        ("approval", lambda entry: entry["data"].pop("signed"), "approved without one"),
        ("approval", lambda entry: entry.update(actor="user:0"), "never enrolled"),
        ("action.waiting", lambda entry: entry["data"].update(reasons=[]), "did not wait for one"),
        ("passkey.enrolled", lambda entry: entry["data"]["columns"].update(public_key=stranger), "does not hold"),
    ):
        with forgotten():
            rewrite_history(kind, change)
            assert complaint in verify(bundle_of(action), status=1)
    passkeys.reset(user=device.key.user, actor=actors.gate(gate.workspace))
    theirs, forged = Device().enrol("ana"), waiting(gate, case_id="c-2")
    approve(gate, forged, theirs.answer(challenge(gate, forged)))
    assert "Whose each passkey is" in verify(bundle_of(forged))
    assert "not signed by a passkey that you named" in verify(bundle_of(forged), *known, status=1)
    assert "It was removed at" in verify(bundle_of(action), *known)


def test_a_bundle_does_not_say_who_its_signer_is_at_the_provider(gate, device, provider, bundle_of, verify):
    action = paid_with(gate, device)
    gate.load(f"{POLICY}groups.reviewer = ['support']")
    sign_ins.link(user=device.key.user, subject="ana@corp.example")
    assert "ana@corp.example" not in json.dumps(bundle := bundle_of(action))
    assert "Signed with passkey" in verify(bundle)
