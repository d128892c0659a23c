"""What one token may ask for, and what one tool's reads may occupy."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx2
import pytest
from django.db import connection

from counterfoil import Client
from counterfoil.client import Refused
from ledger.models import Event
from reviewapp.api.rates import Buckets
from sealing.runs import occupancy
from tests.support.gate import Api
from tests.support.services import eventually


def test_a_bucket_holds_a_minutes_requests_and_refills_evenly():
    buckets = Buckets()
    assert [buckets.take({"a": 3}, 1000) for _ in range(5)] == [0, 0, 0, 20, 20]
    assert buckets.take({"b": 3}, 1000) == 0
    assert [buckets.take({"a": 3}, 1020) for _ in range(2)] == [0, 20]


def test_a_token_past_its_rate_is_told_when_to_come_back_and_others_are_served(gate, settings):
    settings.COUNTERFOIL_REQUESTS_PER_MINUTE = 2
    *served, refused = (gate.api("host").get("/workspace") for _ in range(3))
    assert [answer.status_code for answer in served] == [200, 200]
    assert (refused.status_code, refused.json()["code"]) == (429, "rate_limited")
    assert refused["Content-Type"] == "application/problem+json" and 20 < int(refused["Retry-After"]) <= 30
    assert gate.api("reviewer").get("/workspace").status_code == 200


def test_a_host_does_not_escape_its_rate_by_opening_runs(gate, settings):
    tokens = [gate.api("host").post("/runs", {"task": "Look."}).json()["token"] for _ in range(5)]
    settings.COUNTERFOIL_REQUESTS_PER_MINUTE = 1
    statuses = [Api(token).get("/tools").status_code for token in tokens]
    assert statuses[:2] == [200, 200] and statuses[3:] == [429, 429]


def test_a_freeze_and_a_report_are_served_past_the_rate(gate, settings):
    settings.COUNTERFOIL_REQUESTS_PER_MINUTE = 1
    operator, host = gate.api("operator"), gate.api("host")
    assert [api.get("/workspace").status_code for api in (operator, operator, host, host)] == [200, 429, 200, 429]
    assert operator.post("/workspace/freeze", {"frozen": True}).status_code == 200
    assert host.post("/actions/act_none/report").json()["code"] in ("not_found", "malformed")


def test_mcp_gives_the_same_code(served, settings):
    settings.COUNTERFOIL_REQUESTS_PER_MINUTE = 1
    headers = {"Authorization": f"Bearer {served.gate.token('agent', None)}"}
    *_, refused = (served.http.post(f"{served.url}/mcp", json={}, headers=headers) for _ in range(2))
    assert (refused.status_code, refused.json()["code"]) == (429, "rate_limited") and refused.headers["Retry-After"]


def test_a_read_past_its_tools_bound_leaves_nothing_and_may_be_sent_again(live_gate, upstream, monkeypatch):
    monkeypatch.setattr(occupancy, "MAX_READS_PER_TOOL", 1)
    let_go = threading.Event()
    upstream.answers |= {"/slow": lambda _: let_go.wait(60) and (200, {"id": 1}), "/fast": (200, {"id": 2})}
    rule = 'tools.{0} = {{ risk = "read", http = {{ method = "GET", url = "{1}/{0}" }} }}\n'
    live_gate.load('extends = "general"\n' + rule.format("slow", upstream.url) + rule.format("fast", upstream.url))
    run, host = live_gate.open_run(), live_gate.api("host")

    def read(tool):
        return host.post(f"/runs/{run.id}/calls", {"tool": tool}, **{"Idempotency-Key": tool})

    def first():
        live_gate.read(run, "slow")
        connection.close()

    with ThreadPoolExecutor() as pool:
        pool.submit(first)
        eventually(lambda: upstream.requests)
        refused, receipts, fast = read("slow"), Event.objects.filter(kind="receipt").count(), read("fast")
        let_go.set()
    assert (refused.status_code, refused.json()["code"], receipts) == (429, "too_many_reads", 0)
    assert fast.json()["receipt"]["outcome"] == read("slow").json()["receipt"]["outcome"] == "ok"


def test_the_client_waits_as_it_is_told_and_tries_again(upstream, monkeypatch):
    monkeypatch.setattr("counterfoil.client.exchange.time", SimpleNamespace(sleep=(pauses := []).append))
    headers = {"Content-Type": "application/problem+json", "Retry-After": 7}
    upstream.answers["/api/v1/actions"] = (429, {"code": "rate_limited", "detail": "Too many."}, headers)
    with httpx2.Client(trust_env=False) as http, pytest.raises(Refused, match="rate_limited"):
        Client(upstream.url, "cf_token", retries=2, http=http).actions()
    assert len(upstream.requests) == 3 and [7 <= pause <= 10.5 for pause in pauses] == [True, True]
