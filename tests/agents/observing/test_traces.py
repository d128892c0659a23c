"""A real pydantic-ai agent, with a scripted model, under OpenTelemetry's own SDK and exporter."""

import base64
import gzip
import json
import random

import pytest
from django.core.management import call_command
from django.test import Client
from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.models.instrumented import InstrumentationSettings

from agents.models import Observation
from agents.observing import store
from counterfoil.limits import MAX_REQUEST_BYTES, MAX_TRACES_BYTES
from ledger.models import Event, Payload
from tests.agents.logs import assistant
from tests.support.services import eventually

PROTOBUF = "application/x-protobuf"
POLICY = """
tools.get_order.risk = "read"
[tools.refund]
risk = "irreversible"
alone = true
fence = ["order_id"]
needs.order = { tool = "get_order", match = { order_id = "order_id" }, equals = { order_id = "$.order_id" } }
"""
# The second refund rests on a read that failed, fails itself, and is told as done.
FOUND = [["gap:errored", "reply:action"]]


def converse(processor):
    provider = TracerProvider()
    provider.add_span_processor(processor)
    assistant.converse(capabilities=[Instrumentation(InstrumentationSettings(tracer_provider=provider))])
    provider.shutdown()


@pytest.fixture(scope="module")
def spans():
    converse(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
    return list(exporter.get_finished_spans())


def send(gate, body, media_type=PROTOBUF, role="observer", **headers):
    body = body if isinstance(body, bytes | str) else encode_spans(body).SerializeToString()
    client = Client(headers={"Authorization": f"Bearer {gate.api(role).token}"})
    return client.post("/v1/traces", body, content_type=media_type, headers=headers)


def found(gate):
    return [[it["cause"] for it in row.digest["findings"]] for row in store.listed(gate.workspace)]


def as_json(spans):
    """OTLP's JSON has ids in hex, where protobuf's own mapping has base64."""
    document = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
    for span in document["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        span |= {key: base64.b64decode(span[key]).hex() for key in span if key.endswith("Id")}
    return document


@pytest.mark.parametrize("compression", [Compression.NoCompression, Compression.Gzip])
def test_the_real_exporter_reaches_the_gate_and_a_worker_judges(served, compression):
    served.gate.load(POLICY)
    headers = {"Authorization": f"Bearer {served.gate.api('observer').token}"}
    converse(BatchSpanProcessor(OTLPSpanExporter(f"{served.url}/v1/traces", headers=headers, compression=compression)))
    eventually(lambda: found(served.gate) == FOUND)


@pytest.mark.both_databases
@pytest.mark.parametrize("seed", range(3))
def test_spans_may_come_late_twice_and_in_any_order(gate, spans, seed):
    gate.load(POLICY)
    for span in random.Random(seed).sample(spans * 2, 2 * len(spans)):
        assert send(gate, [span]).status_code == 200
        gate.work()
    events = Event.objects.count()
    assert send(gate, json.dumps(as_json(spans)), "application/json").json() == {}
    assert (found(gate), Event.objects.count(), gate.findings()) == (FOUND, events, [])


@pytest.mark.both_databases
def test_a_trace_joins_its_conversation_when_a_late_span_names_it(gate, spans):
    gate.load(POLICY)
    nameless = as_json(spans)
    for span in nameless["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        span["attributes"] = [it for it in span["attributes"] if it["key"] != "gen_ai.conversation.id"]
    send(gate, json.dumps(nameless), "application/json")
    gate.work()
    assert sorted(found(gate)) == [[], *FOUND]
    send(gate, spans)
    gate.work()
    assert (found(gate), store.waiting(gate.workspace), gate.findings()) == (FOUND, 0, [])


def test_the_request_only_stores_and_erasure_outlasts_a_late_span(gate, spans):
    gate.load(POLICY)
    send(gate, spans[1:])
    assert (Observation.objects.exists(), store.waiting(gate.workspace)) == (False, 2)
    gate.work()
    call_command("erase", conversation="t-1")
    send(gate, spans)
    gate.work()
    assert (Payload.objects.filter(body__contains="And B.").exists(), gate.findings()) == (False, [])


def test_a_batch_may_be_larger_than_any_other_request(gate, spans):
    padded = json.dumps(as_json(spans)) + " " * MAX_REQUEST_BYTES
    assert send(gate, padded, "application/json").status_code == 200


def test_what_is_not_otlp_is_refused_with_the_cause(gate, spans):
    zipped = {"Content-Encoding": "gzip"}
    refusals = [
        send(gate, b"\xff\xff\xff"),
        send(gate, "{", "application/json"),
        send(gate, b"x", **zipped),
        send(gate, gzip.compress(bytes(MAX_TRACES_BYTES + 1), 1), **zipped),
        send(gate, b"x", "text/plain"),
        send(gate, spans, role="auditor"),
    ]
    assert [response.status_code for response in refusals] == [400, 400, 400, 413, 415, 403]
