"""Scripted spans, for histories and dialects that the real agents of test_instrumented.py do not produce."""

import json

import pytest

from agents.logs.files import read_logs
from agents.logs.layouts import conversation_from
from agents.logs.spans import assemble, from_otlp_json
from tests.agents.logs.outline import outline

DONE = {"role": "assistant", "content": "Done."}
REFUNDED = ["user Yes.", "call c refund A", "result c", "reply Done."]


def user(text="Yes."):
    return {"role": "user", "content": text}


def call(order="A", id="c"):
    return {"role": "assistant", "tool_calls": [{"id": id, "name": "refund", "args": {"order": order}}]}


def result(id="c"):
    return {"role": "tool", "tool_call_id": id, "content": "ok"}


def chat(*messages):
    sides = {"gen_ai.input.messages": json.dumps(messages[:-1]), "gen_ai.output.messages": json.dumps(messages[-1:])}
    return {"gen_ai.operation.name": "chat"} | sides


def tool(order="A", id="c", failed=False):
    named = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund", "gen_ai.tool.call.id": id}
    ending = {"error.type": "Declined"} if failed else {"gen_ai.tool.call.result": "ok"}
    return named | {"gen_ai.tool.call.arguments": json.dumps({"order": order})} | ending


def batch(*traces, resource=(("session.id", "s"), ("user.id", "u"))):
    def listed(pairs):
        return [{"key": key, "value": {"stringValue": value}} for key, value in pairs]

    spans = [(trace, attributes) for trace, each in enumerate(traces) for attributes in each]
    spans = [
        {
            "traceId": f"{trace + 1:032x}",
            "spanId": f"{number:016x}",
            "startTimeUnixNano": str(number * 10**9),
            "endTimeUnixNano": str(number * 10**9 + 10**6),
            "attributes": listed(attributes.items()),
        }
        for number, (trace, attributes) in enumerate(spans, 1)
    ]
    return {"resourceSpans": [{"resource": {"attributes": listed(resource)}, "scopeSpans": [{"spans": spans}]}]}


def read(*traces):
    found = conversation_from(batch(*traces), name="unused")
    assert (found.id, found.subject, found.unread) == ("s", {"customer": "u"}, ())
    return outline(found)


def turn(*history):
    return [chat(*history, user(), call()), tool(), chat(*history, user(), call(), result(), DONE)]


@pytest.mark.parametrize(
    "history",
    [[user(), call(), result(), DONE], [DONE], [], [user("Summary: A was refunded.")], [user("Summary."), DONE]],
    ids=["whole", "trimmed", "forgotten", "summarised", "both"],
)
def test_a_second_refund_with_the_same_words_and_call_id_is_seen_whatever_history_was_kept(history):
    assert read(turn(), turn(*history)) == REFUNDED * 2


def test_a_retried_request_counts_once():
    failed = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": json.dumps([user()]), "error.type": "Timeout"}
    assert read([failed, chat(user(), call(id="unused")), *turn()]) == REFUNDED


def test_a_request_with_only_the_new_result_is_paired_with_its_call():
    assert read([chat(user(), call()), chat(result(), DONE)]) == REFUNDED


def test_a_tools_span_alone_gives_the_call_the_result_and_the_mark():
    assert read([tool(failed=True)]) == ["call c refund A", "result c failed"]


def test_parallel_calls_with_no_ids_are_told_apart_by_their_arguments():
    both = {"role": "assistant", "tool_calls": call("A", None)["tool_calls"] + call("B", None)["tool_calls"]}
    spans = [tool("B", "", failed=True), tool("A", ""), chat(user(), both, result(None), result(None), DONE)]
    assert read([chat(user(), both), *spans])[1:] == [
        *("call unnamed-1 refund A", "call unnamed-2 refund B", "result unnamed-1", "result unnamed-2 failed"),
        "reply Done.",
    ]


def test_a_call_resumed_after_an_interrupt_counts_once():
    assert read([chat(user(), call()), tool(failed=True)], turn()[1:]) == REFUNDED


def test_a_tool_that_succeeded_twice_counts_twice():
    assert read([chat(user(), call()), tool(), tool()]).count("call c refund A") == 2


def test_openinferences_flattened_messages_and_lone_argument_are_read():
    made = "llm.output_messages.0.message"
    model = {
        "openinference.span.kind": "LLM",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": "Yes.",
        f"{made}.role": "assistant",
        f"{made}.tool_calls.0.tool_call.id": "c",
        f"{made}.tool_calls.0.tool_call.function.name": "refund",
        f"{made}.tool_calls.0.tool_call.function.arguments": '{"order": "A"}',
    }
    ran = {"openinference.span.kind": "TOOL", "tool.name": "refund", "input.value": "A", "output.value": "ok"}
    assert read([model, ran]) == REFUNDED[:3]


def test_traceloops_wrapped_arguments_and_result_are_unwrapped():
    message = {"lc": 1, "id": ["ToolMessage"], "kwargs": {"content": "No.", "tool_call_id": "c", "status": "error"}}
    ran = {
        "traceloop.span.kind": "tool",
        "traceloop.entity.name": "refund",
        "traceloop.entity.input": json.dumps({"input_str": "{'order': 'A'}", "inputs": {"order": "A"}}),
        "traceloop.entity.output": json.dumps({"output": message, "kwargs": {}}),
    }
    assert read([ran]) == ["call c refund A", "result c failed"]


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        (chat(user(), DONE) | {"gen_ai.output.messages": '[{"role": "assis'}, "cut short"),
        ({"gen_ai.operation.name": "chat"}, "without its input"),
        ({"gen_ai.tool.name": "refund"}, "without its name or arguments"),
        ({"gen_ai.tool.name": "refund", "gen_ai.tool.call.arguments": "{}"}, "without its result"),
        ({"ai.toolCall.name": "refund"}, "unknown instrumentation"),
        (chat(result("other"), DONE), "no earlier call"),
    ],
)
def test_a_span_that_was_not_understood_is_named(attributes, cause):
    problem = assemble("s", from_otlp_json(batch([attributes]))).unread[0]
    assert problem.startswith("span 0000000000000001: ")
    assert cause in problem


def test_one_document_may_not_hold_two_conversations():
    with pytest.raises(ValueError, match="2 conversations"):
        conversation_from(batch(turn(), turn(), resource=()), name="unused")


def test_spans_spread_over_files_and_sent_twice_make_one_conversation(tmp_path):
    for name, part in {"a": slice(1, 3), "b": slice(0, 2)}.items():
        document = batch(turn())
        scope = document["resourceSpans"][0]["scopeSpans"][0]
        scope["spans"] = scope["spans"][part]
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
    assert [outline(found) for found in read_logs([tmp_path])] == [REFUNDED]


def test_langfuses_older_download_names_the_session_and_the_customer():
    observations = [
        {"type": "GENERATION", "input": [user()], "output": call()},
        {"type": "TOOL", "name": "refund", "input": {"args": [], "kwargs": {"order": "A"}}, "level": "ERROR"},
    ]
    observations = [each | {"id": n, "startTime": f"2026-11-03T11:00:0{n}Z"} for n, each in enumerate(observations)]
    found = conversation_from(
        {"trace": {"id": "t", "sessionId": "s", "userId": "u"}, "observations": observations}, name=""
    )
    assert (found.id, found.subject, outline(found)) == ("s", {"customer": "u"}, [*REFUNDED[:2], "result c failed"])
