"""Every log here is scripted."""

import gzip
import json
from pathlib import Path

import pytest

from agents.logs.conversation import Unread
from agents.logs.files import read_logs
from counterfoil.limits import MAX_TRANSCRIPT_CHARS, MAX_TRANSCRIPT_MESSAGES
from tests.agents.logs.outline import outline

CALL = {"id": "c1", "function": {"name": "refund", "arguments": '{"order": "A"}'}}
MESSAGES = [
    {"role": "user", "content": "Refund A."},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": '{"paid": 50.00}'},
    {"role": "assistant", "content": "Done."},
]
STEPS = ["user Refund A.", "call c1 refund A", "result c1", "reply Done."]
LINE = {"id": "7", "at": "2026-11-02T10:00:00Z", "subject": {"customer": "u"}, "agent": "bot", "messages": MESSAGES}
SAMPLES = Path(__file__).parents[4] / "shared/data/logs"


@pytest.fixture
def read(tmp_path):
    def read(text, name="log.jsonl", encoding="utf-8"):
        text = text if isinstance(text, str) else "\n".join(map(json.dumps, text))
        (tmp_path / name).write_text(text, encoding=encoding, errors="surrogateescape")
        return list(read_logs([tmp_path / name]))

    return read


def test_an_envelope_gives_the_id_time_subject_and_agent(read):
    [found] = read([LINE])
    assert (found.id, found.at.hour, found.subject, found.agent) == ("7", 10, {"customer": "u"}, "bot")
    assert (outline(found), found.steps[2].output, found.unread) == (STEPS, '{"paid": 50.00}', ())


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps(LINE, indent=2),
        json.dumps([LINE], indent=2),
        json.dumps([LINE]),
        json.dumps(LINE).replace('"tool_calls"', '"Tool_Calls"').replace('"assistant"', '"Assistant"'),
        json.dumps(LINE).replace('"tool_calls"', '"toolCalls"'),
        json.dumps(LINE | {"at": "2 Nov 2026, 10:00 AM UTC", "id": 7}),
    ],
    ids=range(6),
)
def test_a_conversation_as_people_type_it_reads_the_same(read, saved):
    assert read(saved, "typed.json") == read([LINE])


def test_a_compressed_file_with_a_byte_order_mark_reads_the_same(read, tmp_path):
    packed = gzip.compress(f"\ufeff{json.dumps(LINE)}\r\n\r\n".encode())
    (tmp_path / "whole.jsonl.gz").write_bytes(packed)
    (tmp_path / "cut.jsonl.gz").write_bytes(packed[:-20])
    assert list(read_logs([tmp_path / "whole.jsonl.gz"])) == read([LINE])
    assert [entry.problem for entry in read_logs([tmp_path / "cut.jsonl.gz"])] == ["not a whole gzip file"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("{", "not JSON"),
        ('{"id": "1"}', "messages"),
        ("[]", "empty"),
        ('{"id": "1", "messages": [{"speaker": "bot"}]}', "not a known layout"),
        ('{"id": "1", "messages": [], "messages": []}', "same key twice"),
        ('{"id": "1", "messages": [], "Messages": []}', "only in letter case"),
        ('{"id": "1", "messages": [], "subject": {"n": NaN}}', "not a finite number"),
        ('{"id": "1", "messages": [], "at": "03/04/2026 10:00 UTC"}', "either way round"),
        ('{"id": "1", "messages": [], "at": "2024-05-14T21:00:00"}', "timezone"),
        ('{"id": "Zo\udceb", "messages": []}', "not UTF-8"),
        ('{"resourceSpans": 5}', "not OTLP"),
        pytest.param(json.dumps({"messages": [{}] * (MAX_TRANSCRIPT_MESSAGES + 1)}), "more than", id="many"),
        pytest.param("x" * (MAX_TRANSCRIPT_CHARS + 9), "longer than", id="long"),
    ],
)
def test_a_bad_line_is_named_and_the_rest_are_read(read, bad, cause):
    unread, good = read(f"{bad}\n{json.dumps(LINE)}\n")
    assert unread.place.endswith("log.jsonl:1")
    assert cause in unread.problem
    assert good.id == "7"


def test_a_log_that_powershell_saved_as_utf_16_is_named_once(read):
    assert [entry.problem for entry in read([LINE] * 3, encoding="utf-16")] == ["not UTF-8 text; save it as UTF-8"]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("\n", "the file is empty"),
        ('{"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "GET /"}]}]}]}', "record content"),
        ('{"trace": {"id": "t"}, "observations": [{"id": "o", "type": "GENERATION", "input": null}]}', "their inputs"),
    ],
)
def test_a_file_with_no_conversation_is_not_a_clean_result(read, text, advice):
    [entry] = read(text)
    assert advice in entry.problem


def test_a_missing_file_and_an_empty_folder_are_named(tmp_path):
    missing, empty = read_logs([tmp_path / "absent.jsonl", tmp_path])
    assert ("No such file" in missing.problem, "no .json" in empty.problem) == (True, True)


def test_a_bare_list_is_named_by_its_file_and_line(read, tmp_path):
    read([MESSAGES], "ticket.json")
    read([MESSAGES, MESSAGES], "day.jsonl")
    assert [found.id for found in read_logs([tmp_path])] == ["day:1", "day:2", "ticket"]


def test_a_message_on_each_line_makes_one_conversation_unless_the_lines_name_theirs(read):
    assert [(found.id, outline(found)) for found in read(MESSAGES)] == [("log", STEPS)]
    mixed = [{"session_id": id, "message": message} for message in MESSAGES for id in "ab"]
    assert [(found.id, outline(found)) for found in read(mixed)] == [("a", STEPS), ("b", STEPS)]


def test_a_conversation_that_lost_a_line_says_so(read):
    bad, found = read(f"{json.dumps(MESSAGES[0])}\n{{\n{json.dumps(MESSAGES[3])}")
    assert isinstance(bad, Unread)
    assert "log.jsonl:2" in found.unread[0]


def test_requests_that_repeat_a_conversation_give_it_once(read):
    pairs = [
        {"request": {"messages": MESSAGES[:n]}, "response": {"choices": [{"message": MESSAGES[n]}]}} for n in (1, 3)
    ]
    found = read([pairs[0], pairs[0], pairs[1], pairs[1]])
    assert [(each.id, outline(each)) for each in found] == [("log:1", STEPS), ("log:2", STEPS)]


@pytest.mark.shared
@pytest.mark.parametrize(
    "layout",
    [
        *("openai-chat.jsonl", "openai-responses", "anthropic.jsonl", "langchain-dumpd", "langchain-dict"),
        *("pydantic-ai", "otel-spans.jsonl", "otel-messages.jsonl", "langfuse"),
    ],
)
def test_every_sample_layout_gives_the_same_calls_and_replies(layout):
    found = {each.id: each for each in read_logs([SAMPLES / layout])}
    for id, expected in json.loads((SAMPLES / "expected.json").read_text()).items():
        steps = found[id].steps
        assert [{"id": step.id, "tool": step.tool} for step in steps if step.kind == "call"] == expected["calls"]
        assert [step.text for step in steps if step.kind == "reply"] == expected["replies"]
        assert not found[id].unread
