import json
import logging
from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from config.logs import JsonFormatter
from ledger import keys
from ledger.models import Event
from reviewapp import doctor
from reviewapp.shapes import core
from sealing.jobs import queue
from tests.support.factories import CaseFactory, DuplicateCaseFactory
from tests.support.gate import Gate, lift_triggers


def problems(client):
    response = client.get("/healthz")
    assert response.status_code == (503 if response.json()["problems"] else 200)
    return response.json()["problems"]


def examined():
    return {finding.check: finding for finding in doctor.examine()}


def test_an_idle_gate_is_healthy_however_old_its_checkpoint(gate, client, time_machine):
    gate.feed(CaseFactory())
    gate.work()
    time_machine.move_to(timezone.now() + timedelta(days=3))
    assert problems(client) == []


def test_health_fails_on_overdue_work_and_a_stale_checkpoint_until_a_worker_comes(gate, client, time_machine):
    time_machine.move_to(timezone.now(), tick=False)
    gate.approve(gate.feed(DuplicateCaseFactory()))
    assert problems(client) == []
    time_machine.shift(timedelta(minutes=1))
    assert problems(client) == ["overdue_work", "stale_checkpoint"]
    gate.work()
    assert problems(client) == []


def test_the_daily_audit_fails_health_once_it_finds_tampering(gate, refund, client, time_machine):
    queue.schedule_periodic()
    lift_triggers()
    Event.objects.filter(kind="approval").update(kind="remark")
    time_machine.move_to(timezone.now() + timedelta(days=1, seconds=1))
    gate.work()
    assert problems(client) == ["audit_failed"]


def test_metrics_need_a_token_and_count_only_its_workspace(gate, refund, client):
    Gate("other").feed(DuplicateCaseFactory())
    assert [each.get("/metrics").status_code for each in (client, gate.api("host").client)] == [401, 403]
    families = text_string_to_metric_families(gate.api("auditor").client.get("/metrics").text)
    values = {(it.name, it.labels.get("state")): it.value for family in families for it in family.samples}
    assert (values["counterfoil_actions", "done"], values["counterfoil_actions", "waiting"]) == (1, 0)
    assert values["counterfoil_checkpoint_size", None] > 10


def test_a_crash_is_logged_as_json_without_its_text_its_path_or_the_token(gate, caplog, monkeypatch):
    def crash(case, actor):
        raise ValueError(f"cannot show {case.case_id}")

    gate.feed(CaseFactory(case_id="ana@example.com"))
    monkeypatch.setattr(core, "of_case", crash)
    api = gate.api("host")
    api.client.raise_request_exception = False
    assert api.get("/cases/ana@example.com").status_code == 500
    logging.getLogger("a.library").warning("could not POST https://hooks.example/ana@example.com")
    logging.getLogger("a.library").warning("%(who)s failed %(count)d times", {"who": "ana@example.com", "count": 3})
    lines = [JsonFormatter().format(record) for record in caplog.records]
    assert not any(secret in line for line in lines for secret in ("ana@", api.token))
    crashed, *others = map(json.loads, lines)
    assert crashed["error"] == "ValueError" and crashed["route"].startswith("api/v1/cases/")
    assert crashed["frames"][-1].endswith(" crash")
    assert [line["message"] for line in others] == ["could not POST https", "... failed 3 times"]


def test_doctor_passes_a_new_installation_and_advises_a_witness(gate, command):
    gate.work()
    rows = [json.loads(line) for line in command("doctor", "--json").splitlines()]
    assert {"triggers", "keys", "broker", "policy default", "rail default"} <= {row["check"] for row in rows}
    assert next(row for row in rows if row["check"] == "custody")["status"] == "warning"


def test_doctor_says_how_to_add_the_other_languages(gate, monkeypatch):
    monkeypatch.delenv("COUNTERFOIL_ENCODER", raising=False)
    found = examined()["reader"]
    assert found.status == "ok" and "set COUNTERFOIL_ENCODER=sentence-transformers/" in found.detail


def test_doctor_names_each_fault(gate, command, settings):
    gate.load(
        'extends = "store"\n[store]\nrail = "stripe"\n[tools.get_vendor]\nrisk = "read"\n'
        'http = { method = "GET", url = "http://127.0.0.1/", secret_headers = { Authorization = "ERP_TOKEN" } }'
    )
    gate.work()
    (keys.folder() / "log.key").chmod(0o644)
    settings.COUNTERFOIL_WITNESSES, settings.COUNTERFOIL_MODEL = "no key", "nobody:nothing"
    lift_triggers()
    failed = {name: it.detail for name, it in examined().items() if it.status == "failed"}
    assert failed.keys() == {"triggers", "keys", "custody", "secrets default", "rail default", "model nobody:nothing"}
    assert "COUNTERFOIL_DEFAULT_ERP_TOKEN" in failed["secrets default"] and "STRIPE_KEY" in failed["rail default"]
    settings.COUNTERFOIL_MODEL = ""
    with pytest.raises(CommandError, match="Failed: triggers, keys"):
        command("doctor")


def test_doctor_asks_escrows_models_too(gate):
    gate.load('extends = "store"\n[escrow.models]\nfast = "nobody:retired"')
    assert examined()["model nobody:retired"].status == "failed"


def test_with_an_https_address_djangos_deployment_check_is_clean(installation):
    installation.env["COUNTERFOIL_URL"] = "https://gate.example.com"
    assert "no issues (0 silenced)" in installation.run("check", "--deploy", "--fail-level", "WARNING").stdout
