"""Messages as the real libraries write them, with scripted models."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.load import dumpd, dumps
from langchain_core.messages import convert_to_openai_messages, messages_to_dict
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText
from pydantic import BaseModel

from agents.logs.layouts import conversation_from
from counterfoil.canonical import admit
from tests.agents.logs import assistant, graph
from tests.agents.logs.outline import TWO_TURNS, outline

THREAD = {"configurable": {"thread_id": "t-1"}}
ASKED = {"role": "user", "content": "Hi."}


def read(document):
    return conversation_from(document, name="named")


@pytest.fixture(scope="module")
def state():
    return graph.converse(THREAD).get_state(THREAD)


@pytest.mark.parametrize(
    "saved",
    [
        lambda state: json.loads(dumps(state.values)),
        lambda state: dumpd(state.values["messages"]),
        lambda state: messages_to_dict(state.values["messages"]),
        lambda state: [message.model_dump() for message in state.values["messages"]],
        lambda state: dumpd(state._asdict()),
    ],
)
def test_langgraphs_messages_are_read_however_they_were_saved(state, saved):
    found = read(saved(state))
    assert (outline(found), found.unread) == (TWO_TURNS, ())


def test_a_layout_with_no_marks_gives_none(state):
    found = read(convert_to_openai_messages(state.values["messages"]))
    assert [step.mark for step in found.steps if step.kind == "result"] == [None] * 4


def test_pydantic_ais_messages_are_read_and_a_conversation_reads_back_as_itself():
    found = read(json.loads(assistant.converse().all_messages_json()))
    assert (outline(found), found.unread, found.id) == (TWO_TURNS, (), "named")
    assert [step.text for step in found.steps if step.kind == "system"] == ["Help."]
    assert found.at == found.steps[0].at is not None
    assert read(found.model_dump(mode="json")) == found


def test_pydantic_ais_output_tool_is_no_call():
    class Answer(BaseModel):
        text: str

    found = read(json.loads(assistant.converse(output_type=Answer).all_messages_json()))
    assert (outline(found), found.unread) == ([line for line in TWO_TURNS if not line.startswith("reply")], ())


def test_an_older_retry_prompt_is_a_failure_and_never_the_customers_words():
    call = {"part_kind": "tool-call", "tool_name": "refund", "tool_call_id": "c", "args": None}
    retries = [
        call | {"part_kind": "retry-prompt", "content": "No."},
        {"part_kind": "retry-prompt", "content": "Again"},
    ]
    found = read([{"kind": "response", "parts": [call]}, {"kind": "request", "parts": retries}])
    assert outline(found) == ["call c refund", "result c failed"]


def test_responses_items_are_paired_by_call_id():
    call = ResponseFunctionToolCall(type="function_call", id="fc", call_id="c", name="refund", arguments="{}")
    text = ResponseOutputText(type="output_text", text="Done.", annotations=[])
    reply = ResponseOutputMessage(type="message", id="m", role="assistant", status="completed", content=[text])
    result = {"type": "function_call_output", "call_id": "c", "output": [{"type": "input_text", "text": "ok"}]}
    found = read([ASKED, {"type": "reasoning"}, call.model_dump(), result, reply.model_dump()])
    assert outline(found) == ["user Hi.", "call c refund", "result c", "reply Done."]
    assert ([step.index for step in found.steps], found.steps[2].output) == ([0, 2, 3, 4], "ok")


def test_a_legacy_function_call_is_paired_by_name():
    call = ChatCompletionMessage(role="assistant", function_call={"name": "refund", "arguments": "{}"})
    _, made, result = read([ASKED, call.model_dump(), {"role": "function", "name": "refund", "content": "ok"}]).steps
    assert (made.tool, result.call) == ("refund", made.id)


def test_anthropics_blocks_give_one_reply_before_the_calls():
    use = {"type": "tool_use", "id": "c", "name": "refund", "input": {"order": "A"}}
    blocks = [{"type": "thinking"}, {"type": "text", "text": "One."}, use, {"type": "text", "text": "Two."}]
    result = {"type": "tool_result", "tool_use_id": "c", "content": "No.", "is_error": True}
    messages = [{"role": "assistant", "content": blocks}, {"role": "user", "content": [result]}]
    found = read({"system": "Help.", "messages": messages, "tools": [{"name": "refund", "input_schema": {"a": 1}}]})
    assert outline(found) == ["reply One.\nTwo.", "call c refund A", "result c failed"]
    assert ([step.index for step in found.steps], found.tools["refund"].parameters) == ([0, 0, 0, 1], {"a": 1})


def test_a_call_that_langchain_keeps_twice_is_read_once_with_its_parsed_arguments():
    streamed = {"type": "tool_use", "id": "c", "name": "refund", "input": {}, "partial_json": '{"order": "A"}'}
    message = {
        "type": "ai",
        "content": [streamed],
        "tool_calls": [{"id": "c", "name": "refund", "args": {"order": "A"}}],
    }
    assert outline(read([message])) == ["call c refund A"]


def test_parallel_calls_with_one_id_are_answered_in_order():
    calls = [{"id": "c", "function": {"name": tool}} for tool in "ab"]
    results = [{"role": "tool", "tool_call_id": "c", "content": tool} for tool in "ab"]
    a, b, *answers = read([{"role": "assistant", "tool_calls": calls}, *results]).steps
    assert {answer.call: answer.output for answer in answers} == {a.id: "a", b.id: "b"}


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "tool", "tool_call_id": "x"}, "no earlier call"),
        ({"role": "assistant", "content": [{"type": "tool_use"}]}, "without its arguments"),
        ({"role": "assistant", "content": [{"type": "tool-invocation"}]}, "unknown part"),
        ({"role": "assistant", "content": "", "toolInvocations": [{}]}, "unknown field"),
        ({"role": "assistant", "text": "Refunded."}, "no content"),
        ({"role": "model", "parts": [{"functionCall": {}}]}, "no type"),
        ({"role": "assistant", "parts": [{"type": "text"}]}, "without its content"),
        ({"type": "computer_call", "call_id": "c"}, "computer_call"),
    ],
)
def test_what_is_not_understood_is_named_with_its_place(message, cause):
    [problem] = read([ASKED, message]).unread
    assert problem.startswith("message 1: ")
    assert cause in problem


WORDS = st.sampled_from(
    """role type content parts tool_calls function name id text assistant tool tool_use tool_result part_kind kind
    response tool-call lc kwargs data messages tools observations GENERATION TOOL input output traceId steps \x00 \ud800
    """.split()  # noqa: SIM905
)
JUNK = st.recursive(
    WORDS | st.none() | st.floats() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=150, deadline=None)
@given(junk=JUNK)
def test_any_json_is_refused_or_gives_a_conversation_that_can_be_stored(junk):
    observations = [
        {"id": kind, "traceId": "t", "type": kind, "input": junk, "output": junk} for kind in ("GENERATION", "TOOL")
    ]
    reply = {"role": "assistant", "content": junk, "tool_calls": junk}
    for document in (junk, [ASKED, junk, reply], {"messages": [], "tools": junk}, {"observations": observations}):
        try:
            found = read(document)
        except ValueError as error:
            assert str(error)
        else:
            admit(found.model_dump(mode="json"))
