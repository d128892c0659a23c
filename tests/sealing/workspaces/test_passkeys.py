import secrets

import pytest

from counterfoil.passkeys import enrolments
from ledger import streams
from sealing.models import Passkey
from sealing.workspaces import actors, assertions, passkeys, roles
from tests.support.desk import login
from tests.support.gate import Gate, refused
from tests.support.passkeys import PRESENT, Device


def log_in(device):
    return assertions.authenticate(device.answer(assertions.request(assertions.LOGIN)))


def test_a_stolen_login_cannot_add_a_passkey_even_after_removing_the_others(gate):
    first = Device().enrol("ana")
    with refused("passkey_required"):
        Device().enrol("ana")
    with refused("bad_passkey"):
        Device().enrol("ana", endorsed_by=Device().enrol("ben"))
    second, ana = Device().enrol("ana", endorsed_by=first), roles.principal("ana")
    keys = enrolments([event.entry for event in streams.events_of(f"user:{ana.pk}")])
    assert keys[second.key.id].endorsed_by == keys[first.key.id].fingerprint
    for device in (first, second):
        passkeys.remove(user=ana, id=device.key.id)
    with refused("passkey_required"):
        Device().enrol("ana")
    with refused("bad_passkey"):
        Device().enrol("ana", endorsed_by=first)
    assert gate.findings() == []


def test_after_a_reset_by_another_operator_of_all_their_workspaces_a_person_enrols_afresh(gate):
    ana, olga, other = login(gate, "reviewer", "operator", name="ana"), login(gate, "operator"), Gate("other")
    lost = Device().enrol("ana")
    login(other, "reviewer", name="ana")
    for user, code in ((ana, "self_reset"), (olga, "wrong_role"), (login(gate, "reviewer"), "wrong_role")):
        with refused(code):
            passkeys.reset(user=ana, actor=actors.person(user, gate.workspace))
    login(other, "operator", name=olga.username)
    passkeys.reset(user=ana, actor=actors.person(olga, gate.workspace))
    with refused("bad_passkey"):
        log_in(lost)
    assert log_in(Device().enrol("ana")).user == ana


@pytest.mark.parametrize("wrong", [{"origin": "https://elsewhere.example"}, {"flags": PRESENT}])
def test_a_key_made_on_another_site_or_without_unlocking_is_not_read(gate, wrong):
    challenge = secrets.token_bytes(32)
    with refused("bad_passkey"):
        passkeys.read_credential(Device().create(passkeys.creation_options(login(gate), challenge), **wrong), challenge)


def test_a_login_by_a_synced_passkey_cannot_be_replayed(gate):
    device = Device().enrol("ana")
    answer = device.answer(assertions.request(assertions.LOGIN))
    assert assertions.authenticate(answer) == device.key
    with refused("bad_passkey"):
        assertions.authenticate(answer)
    assert log_in(device) == device.key


def test_a_device_whose_count_goes_back_is_taken_for_a_copy(gate):
    device = Device(counts=True).enrol("ana")
    assert log_in(device) == log_in(device)
    device.count = 1
    with refused("bad_passkey"):
        log_in(device)


def test_the_audit_finds_a_key_that_was_swapped_in_its_row(gate):
    ana, ben = Device().enrol("ana").key, Device().enrol("ben").key
    Passkey.objects.filter(id=ana.id).update(public_key=ben.public_key)
    assert gate.findings() == [f"passkey {ana.id}: public_key differs from its events"]


@pytest.mark.parametrize(
    ("url", "domain", "origin", "obstacle"),
    [
        ("http://127.0.0.1:8000", "", "http://localhost:8000", ""),
        ("https://Gate.example.com:443", "example.com", "https://gate.example.com", ""),
        ("http://gate.example.com", "", "http://gate.example.com", "https"),
        ("https://10.0.0.4", "", "https://10.0.0.4", "IP address"),
        ("https://gate.example.com", "example.org", "https://gate.example.com", "not under"),
    ],
)
def test_an_address_at_which_no_passkey_can_work_is_explained(settings, url, domain, origin, obstacle):
    settings.COUNTERFOIL_URL, settings.COUNTERFOIL_PASSKEY_DOMAIN = url, domain
    assert assertions.origins() == [origin]
    assert obstacle in assertions.obstacle() and bool(obstacle) == bool(assertions.obstacle())
