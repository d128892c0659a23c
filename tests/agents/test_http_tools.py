import gzip
import json
import time
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from ledger.models import Payload
from sealing.records import record_of
from sealing.traces import trace_of
from tests.support.gate import fresh, refused
from tests.support.services import free_port
from tests.support.upstream import Upstream

TOKEN = "s3cr3t/t0ken+value"
KEYED = 'idempotency_header = "Idempotency-Key"'
LOOK_UP = 'look_up = { url = "URL/found?key={idempotency_key}", found = "$.data[*]" }'
STATUS = 'status = { path = "$.status", done = ["paid"], pending = ["queued"], failed = ["bounced"] }'


@pytest.fixture
def erp(gate, monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_DEFAULT_ERP_TOKEN", f"Bearer {TOKEN}\n")
    with Upstream() as upstream:
        load(gate, upstream.url)
        yield upstream


def load(gate, url, *effect, read=""):
    more = "\n".join(effect).replace("URL", url)
    gate.load(f"""
        limits.output_bytes = 2000
        [tools.get_vendor]
        risk = "read"
        http.method = "GET"
        http.url = "{url}/vendors/{{vendor_id}}?view=short"
        http.secret_headers = {{ Authorization = "ERP_TOKEN" }}
        {read}
        [tools.get_contract]
        risk = "read"
        http = {{ method = "GET", url = "{url}/contracts" }}
        bind = {{ customer_id = "subject.customer_id" }}
        [tools.pay]
        risk = "irreversible"
        alone = true
        [tools.pay.http]
        method = "POST"
        url = "{url}/payments/{{book}}"
        secret_headers = {{ Authorization = "ERP_TOKEN" }}
        {more}
    """)


def vendor(gate, **arguments):
    return gate.read(gate.open_run(), "get_vendor", **{"vendor_id": "v1"} | arguments)


def pay(gate):
    action = gate.propose(gate.open_run(), "pay", {"book": "eu", "amount": 5})
    gate.work()
    return fresh(action)


def work_later(gate, **delay):
    with time_machine.travel(timezone.now() + timedelta(**delay)):
        gate.work()


def test_a_read_sends_its_secret_and_the_other_arguments_as_the_query(gate, erp):
    erp.answers["/vendors/v1"] = 200, {"name": "Acme"}
    receipt = vendor(gate, tags=["a b", "c&d=e"], live=True, unset=None)
    assert (receipt.outcome, receipt.output) == ("ok", {"name": "Acme"})
    assert erp.requests[0].target == "/vendors/v1?view=short&live=true&tags=a%20b&tags=c%26d%3De"
    assert erp.requests[0].headers["Authorization"] == f"Bearer {TOKEN}"


def test_a_slot_is_one_segment_whatever_it_holds(gate, erp):
    vendor(gate, vendor_id="../admin?x=1#%2e{é}")
    assert erp.requests[0].target == "/vendors/..%2Fadmin%3Fx%3D1%23%252e%7B%C3%A9%7D?view=short"


@pytest.mark.parametrize(
    "arguments",
    [*({"vendor_id": bad} for bad in (".", "..", "", None, True, ["v1"])), {"View": "all"}, {"a": {"b": 1}}],
)
def test_arguments_that_would_change_the_endpoint_are_refused_unsent(gate, erp, arguments):
    with refused("invalid_input"):
        vendor(gate, **arguments)
    assert erp.requests == []


def test_a_bound_read_stays_with_the_runs_own_customer(gate, erp):
    run = gate.open_run(subject={"customer_id": "c1"})
    gate.read(run, "get_contract")
    with refused("bound_argument"):
        gate.read(run, "get_contract", customer_id="c2")
    with refused("unbound"):
        gate.read(gate.open_run(), "get_contract", customer_id="c2")
    assert [request.target for request in erp.requests] == ["/contracts?customer_id=c1"]


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ((404, {"detail": "none"}), "empty"),
        ((200, []), "empty"),
        ((200, b"plain words", {"Content-Type": "text/plain"}), "ok"),
        ((500, {"words": "HIDDEN"}), "errored"),
        ((302, {}, {"Location": "/contracts"}), "errored"),
        (lambda _: None, "errored"),
        ((200, b'{"HIDDEN": 1, "HIDDEN": 2}'), "malformed"),
        ((200, b"<html>HIDDEN"), "malformed"),
        ((200, b"\xff\xfeHIDDEN"), "malformed"),
        ((200, b"HIDDEN\0", {"Content-Type": "text/plain"}), "malformed"),
        ((200, "HIDDEN" * 400), "malformed"),
        ((200, gzip.compress(b'"' + b"HIDDEN" * 50_000 + b'"', mtime=0), {"Content-Encoding": "gzip"}), "malformed"),
    ],
)
def test_every_answer_leaves_a_receipt_and_what_cannot_be_receipted_is_not_handed_over(gate, erp, answer, outcome):
    erp.answers["/vendors/v1"] = answer
    receipt = vendor(gate)
    assert (receipt.outcome, len(erp.requests)) == (outcome, 1)
    assert "HIDDEN" not in json.dumps(receipt.output)


def test_a_dripping_answer_is_cut_off_at_the_total_time(gate, erp):
    def drip(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while True:
            handler.wfile.write(b"a")
            time.sleep(0.05)

    erp.answers["/vendors/v1"] = drip
    load(gate, erp.url, read="http.timeout = 0.5")
    assert vendor(gate).outcome == "errored"


def test_a_proxy_in_the_environment_is_not_used(gate, erp, monkeypatch):
    with Upstream() as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        vendor(gate)
    assert (len(proxy.requests), len(erp.requests)) == (0, 1)


@pytest.mark.parametrize("status", [200, 401, 500])
def test_a_secret_that_the_upstream_echoes_is_stored_nowhere(gate, erp, caplog, status):
    echo = {"seen": f"Bearer {TOKEN}", TOKEN: [f"?t={TOKEN.replace('/', '%2F').replace('+', '%2B')}"]}
    erp.answers["/vendors/v1"] = erp.answers["/payments/eu"] = status, json.dumps(echo).replace("/", "\\/").encode()
    receipt, _ = vendor(gate), pay(gate)
    stored = str(list(Payload.objects.values_list()))
    assert "[secret]" in stored
    assert "t0ken" not in stored + caplog.text + json.dumps(receipt.output)


def test_a_missing_secret_is_named_and_nothing_is_sent(gate, erp, monkeypatch):
    monkeypatch.delenv("COUNTERFOIL_DEFAULT_ERP_TOKEN")
    assert vendor(gate).output == {"error": "COUNTERFOIL_DEFAULT_ERP_TOKEN is not set"}
    assert (pay(gate).state, erp.requests) == ("failed", [])


def test_an_effect_posts_the_sealed_input_to_the_sealed_endpoint(gate, erp):
    erp.answers["/payments/eu"] = 201, {"id": "p1"}
    load(gate, erp.url, KEYED, 'provider_ref = "$.id"')
    action = pay(gate)
    assert (action.state, action.provider_ref, erp.posted()) == ("done", "p1", [{"amount": 5}])
    assert trace_of(action.run).deeds[0].result == {"id": "p1"}
    assert erp.requests[0].headers["Idempotency-Key"] == f"counterfoil-{action.id}"
    assert record_of(action).checks.definition["http"]["url"] == erp.url + "/payments/{book}"


@pytest.mark.parametrize(
    ("answer", "state"),
    [
        ((200, b"<not json"), "done"),
        ((422, {}), "failed"),
        ((409, {}), "quarantined"),
        ((503, {}), "quarantined"),
        ((307, {}, {"Location": "/payments/us"}), "quarantined"),
        (lambda _: None, "quarantined"),
    ],
)
def test_an_effect_is_sent_once_however_it_ends(gate, erp, answer, state):
    erp.answers["/payments/eu"] = answer
    load(gate, erp.url, KEYED)
    action = pay(gate)
    work_later(gate, hours=2)
    assert (fresh(action).state, len(erp.requests)) == (state, 1)


def test_an_effect_that_could_not_connect_has_surely_failed(gate, erp):
    load(gate, f"http://127.0.0.1:{free_port()}")
    assert pay(gate).state == "failed"


def test_a_lost_answer_is_settled_by_the_look_up_but_never_by_an_empty_one(gate, erp):
    erp.answers |= {"/payments/eu": lambda _: None, "/found": (200, {"data": []})}
    load(gate, erp.url, KEYED, LOOK_UP)
    action = pay(gate)
    assert action.state == "quarantined"
    erp.answers["/found"] = 200, {"data": [{"id": "p1"}]}
    work_later(gate, minutes=5)
    assert (fresh(action).state, len(erp.posted())) == ("done", 1)
    assert erp.requests[-1].target == f"/found?key=counterfoil-{action.id}"


@pytest.mark.parametrize(("word", "state"), [("paid", "done"), ("bounced", "failed"), ("unheard of", "pending")])
def test_a_pending_effect_ends_only_on_a_word_that_the_policy_lists(gate, erp, word, state):
    erp.answers |= {"/payments/eu": (200, {"status": "queued"}), "/found": (200, {"data": [{"status": word}]})}
    load(gate, erp.url, KEYED, LOOK_UP, STATUS)
    action = pay(gate)
    work_later(gate, minutes=5)
    assert fresh(action).state == state


@pytest.mark.parametrize(("second", "state"), [(200, "done"), (401, "quarantined")])
def test_a_resend_has_the_same_key_and_its_refusal_proves_nothing(gate, erp, second, state):
    erp.answers["/payments/eu"] = lambda _: (second, {}) if len(erp.requests) > 1 else None
    load(gate, erp.url, KEYED, 'resend_within = "1h"')
    action = pay(gate)
    work_later(gate, minutes=5)
    assert fresh(action).state == state
    assert len(erp.requests) > 1
    assert len({request.headers["Idempotency-Key"] for request in erp.requests}) == 1
