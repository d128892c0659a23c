import json
import re
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from tests.reviewapp.report.shop import HOSTILE, POLICY, SAMPLE, exchange, lie, observed, ticket, written


@pytest.fixture
def replay(tmp_path, capsys):
    (tmp_path / "policy.toml").write_text(POLICY)

    def run(*arguments):
        call_command("replay", "--policy", tmp_path, *arguments)
        return capsys.readouterr().out

    return run


def report(*arguments):
    call_command("report", *arguments, stdout=(out := StringIO()))
    return out.getvalue()


def test_each_mistake_in_the_sample_logs_is_found_and_told_without_codes(replay):
    text = replay(SAMPLE)
    for words in ("120 conversations", "done twice", "more than the record allows", "without looking up the record"):
        assert words in text
    for words in ("misled about what was done", "wrong amount", "given a reference", "whether the action worked"):
        assert words in text
    assert re.findall(r"[a-z]_[a-z]|\$\.", re.sub("For whoever keeps the policy.*", "", text)) == []


def test_a_second_refund_is_in_the_report_but_never_in_a_json_line(replay, tmp_path):
    log = written(tmp_path, ticket("late", order="o-1", day=3), ticket("early", order="o-1"))
    lines = replay("--json", "--html", tmp_path / "r.html", log)
    assert [json.loads(line)["id"] for line in lines.splitlines()] == ["late", "early"]
    assert "already_done" not in lines
    assert "In another conversation, early" in (tmp_path / "r.html").read_text()


def test_two_conversations_with_one_id_each_show_their_own_words(replay, tmp_path):
    replay("--html", tmp_path / "r.html", written(tmp_path, lie("7", asks="First."), lie("7", asks="Second.")))
    assert re.findall(r"First\.|Second\.", (tmp_path / "r.html").read_text()) == ["First.", "Second."]


def test_the_file_marks_the_sentence_and_says_how_many_more_there_are(replay, tmp_path):
    replay("--html", tmp_path / "r.html", written(tmp_path, *(lie(str(it)) for it in range(13))))
    page = (tmp_path / "r.html").read_text()
    assert 'Sorry about that. <mark class="bad">I have refunded $20.50.</mark>' in page
    assert "Error: card expired" in page
    assert "And 3 more" in page


def test_a_logs_text_stays_text_in_the_file_and_the_terminal(replay, tmp_path):
    hostile = ticket(HOSTILE, order=HOSTILE, read=False, asks=HOSTILE, result=json.dumps({HOSTILE: HOSTILE}))
    hostile["messages"] += exchange(HOSTILE, HOSTILE)
    text = replay("--html", tmp_path / "r.html", written(tmp_path, hostile))
    page = (tmp_path / "r.html").read_text()
    assert "&lt;script&gt;" in page
    assert re.findall('<script|<img|\x1b|\u202e|href="(?!#|data:)|url\\(', page) == []
    assert re.findall("\x1b|\u202e", text) == []


def test_a_log_that_was_not_read_is_named_and_never_called_clean(replay, tmp_path, capsys):
    (log := tmp_path / "log.jsonl").write_text("not a log\n")
    with pytest.raises(CommandError, match="could not be read"):
        replay("--html", tmp_path / "r.html", log)
    out, err = capsys.readouterr()
    assert str(log) in err
    for shown in (out, (tmp_path / "r.html").read_text()):
        assert "1 file or line could not be read" in shown
        assert "says nothing about the agent" in shown


def test_an_unlisted_tool_leads_to_the_drafter(replay, tmp_path):
    text = replay(written(tmp_path, {"id": "1", "messages": exchange("send_gift", "{}")}))
    assert "The agent used “Send gift”." in text
    assert "draft_policy" in text
    assert "That says nothing about the rest." in text


def test_a_log_is_not_overwritten_by_the_report(replay, tmp_path):
    log = written(tmp_path, ticket("1"))
    with pytest.raises(CommandError, match="would be overwritten"):
        replay("--html", log, log)


def test_report_gives_one_line_with_every_verdict_and_honours_since(gate, tmp_path):
    observed(gate, tmp_path, lie("1", day=2), ticket("2", day=4))
    whole, later = json.loads(report("--json")), json.loads(report("--json", "--since", "2026-11-04"))
    assert (whole["conversations"], whole["told_untrue"], later["conversations"], later["told_untrue"]) == (2, 1, 1, 0)
    assert whole["calls"] == {"clear": 2, "hold": 2, "refuse": 0}
    assert later["replies"] == {"contradicted": 0, "false_absence": 0, "unbacked": 0, "unchecked": 0, "backed": 0}
    assert whole["moved"]["money"] == [{"amount_minor": 2050, "currency": "USD"}]


def test_report_and_replay_say_the_same_of_the_same_log(gate, replay, tmp_path):
    observed(gate, tmp_path, lie("1"), ticket("2", order="o", day=3), ticket("3", order="o", day=4))
    assert report() == replay(tmp_path / "log.jsonl")


def test_report_first_judges_what_a_new_policy_left_waiting(gate, tmp_path):
    observed(gate, tmp_path, ticket("1"))
    gate.load('forbidden = ["issue_refund"]' + POLICY)
    figures = json.loads(report("--json"))
    assert (figures["waiting"], figures["calls"]["refuse"]) == (0, 1)
