"""Real agents send traces to a receiver on loopback, set up as docs/reference/logs.md says."""

import os
import random
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.test import TestModel as CallsEveryTool

from agents.logs.spans import Span, assemble, conversation_id, from_otlp_protobuf
from counterfoil.canonical import encode, parse
from tests.agents.logs import assistant
from tests.agents.logs.outline import TWO_TURNS, outline

ROOT = Path(__file__).parents[3]


def traced(work, **options):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    work(capabilities=[Instrumentation(InstrumentationSettings(tracer_provider=provider, **options))])
    return from_otlp_protobuf(encode_spans(exporter.get_finished_spans()).SerializeToString())


@pytest.fixture(scope="module")
def spans():
    return traced(assistant.converse)


def test_two_traces_of_pydantic_ai_make_one_conversation(spans):
    found = assemble(conversation_id(spans), spans)
    assert (found.id, outline(found), found.unread, found.agent) == ("t-1", TWO_TURNS, (), None)
    assert found.tools["refund"].description == "Refund an order."


def test_stored_spans_give_the_same_conversation_in_any_order_and_twice(spans):
    again = [Span.model_validate(parse(encode(span.model_dump(mode="json")))) for span in spans * 2]
    random.Random(1).shuffle(again)
    assert assemble("t", again) == assemble("t", spans)


def test_whichever_spans_are_late_no_call_is_counted_twice_and_each_result_follows_its_call(spans):
    content = [span for span in spans if span.kind != "other"]
    for chosen in range(1, 2 ** len(content)):
        found = assemble("t", [span for place, span in enumerate(content) if chosen >> place & 1])
        lines = [line.removesuffix(" failed") for line in outline(found)]
        assert len(set(lines)) == len(lines)
        assert set(lines) <= {line.removesuffix(" failed") for line in TWO_TURNS}
        for place, step in enumerate(found.steps):
            assert step.kind != "result" or step.call in [getattr(each, "id", None) for each in found.steps[:place]]
        if chosen >> (len(content) - 1):  # the last request shows everything
            assert len(lines) == len(TWO_TURNS)


@pytest.mark.parametrize("name", [None, "new"])
def test_with_no_conversation_id_or_a_new_one_a_later_trace_marks_what_it_repeats(spans, name):
    later = [span.model_copy(update={"conversation": name}) for span in spans if span.trace_id == spans[-1].trace_id]
    assert outline(assemble("t", later)) == [f"earlier {line}" for line in TWO_TURNS[:8]] + TWO_TURNS[8:]


def test_spans_without_content_are_never_a_clean_conversation():
    found = assemble("t", traced(assistant.converse, include_content=False))
    assert (outline(found), bool(found.unread)) == ([], True)


def test_a_sub_agents_calls_count_and_its_words_do_not():
    def work(**options):
        helper = Agent(CallsEveryTool(custom_output_text="Inner."), tools=[assistant.get_order], **options)

        async def delegate() -> str:
            return (await helper.run("Look.")).output

        agent = Agent(CallsEveryTool(custom_output_text="Outer."), tools=[delegate], **options)
        agent.run_sync("Hi.", conversation_id="outer")

    spans = traced(work)
    found = assemble(conversation_id(spans), spans)
    said = [getattr(step, "tool", None) or getattr(step, "text", "result") for step in found.steps]
    assert (found.id, said) == ("outer", ["Hi.", "delegate", "get_order", "result", "result", "Outer."])


def test_a_body_that_is_not_protobuf_is_refused():
    with pytest.raises(ValueError, match="not OTLP"):
        from_otlp_protobuf(b"\xff\xff\xff")


@pytest.mark.outside
@pytest.mark.parametrize("framework", ["LangGraph", "pydantic-ai"])
def test_the_manuals_set_up_sends_a_whole_conversation(framework):
    received = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received.append((self.path, self.headers["Authorization"], body))
            self.send_response(200)
            self.end_headers()

    section = (ROOT / "docs/reference/logs.md").read_text().split(f"### {framework}\n")[1]
    shell = re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]
    exports = "\n".join(line for line in shell.splitlines() if line.startswith("export"))
    program = "import runpy; runpy.run_module('tests.agents.logs.graph', run_name='__main__')"
    if framework == "pydantic-ai":
        program = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]
        program += "from tests.agents.logs.assistant import converse; converse()"
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        env = {"PATH": os.environ["PATH"], "COUNTERFOIL_URL": url, "TOKEN": "secret", "LANGSMITH_ENDPOINT": url}
        command = ["sh", "-c", f'{exports}\nexec "$0" -c "$1"', sys.executable, program]
        subprocess.run(command, cwd=ROOT, env=env, check=True, timeout=90)
        server.shutdown()
    assert {(path, header) for path, header, _ in received} == {("/v1/traces", "Bearer secret")}
    spans = [span for *_, body in received for span in from_otlp_protobuf(body)]
    found = assemble(conversation_id(spans), spans)
    assert (found.id, outline(found), found.unread) == ("t-1", TWO_TURNS, ())
