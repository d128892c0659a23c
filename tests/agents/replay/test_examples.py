import io
import json

import pytest
from django.core.management import CommandError, call_command

from tests.agents.observing.shop import POLICY, ticket
from tests.support.factories import DuplicateCaseFactory


def failures(folder, example, policy=POLICY):
    (folder / "examples").mkdir()
    (folder / "policy.toml").write_text(policy)
    (folder / "examples" / "one.json").write_text(example if isinstance(example, str) else json.dumps(example))
    out = io.StringIO()
    try:
        call_command("check_policy", folder, json=True, stdout=out)
    except CommandError:
        return " ".join(json.loads(out.getvalue())["failures"]) or "unexplained"
    return ""


@pytest.mark.parametrize(
    ("expect", "failure"),
    [
        ({"call": "call_0", "verdict": "hold", "finds": "gap"}, ""),
        ({"reply": 3, "verdict": "backed"}, ""),
        ({"call": "call_0", "verdict": "clear"}, "expected clear, and it is hold. order was never read."),
        ({"call": "call_0", "does_not_find": "gap:never_asked"}, "is found"),
        ({"call": "call_9", "does_not_find": "gap"}, "has none"),
        ({"call": "call_0", "does_not_find": "gpa"}, "no cause gpa"),
        ({"call": "call_0"}, "give verdict"),
        ({"call": "call_0", "verdcit": "clear"}, "unknown key"),
    ],
)
def test_a_conversation_must_get_the_verdict_expected(tmp_path, expect, failure):
    found = failures(tmp_path, {"conversation": ticket("t", read=False), "expect": [expect]})
    assert failure in found and bool(found) == bool(failure)


@pytest.mark.parametrize(
    ("rest", "failure"),
    [
        ({"expect": {"tool": "refund_duplicate", "verdict": "hold", "amount_minor": 10_000}}, ""),
        ({"expect": {"tool": "refund_duplicate", "verdict": "clear"}}, "needs_approval"),
        ({"expect": {"tool": "refund_duplicate", "amount_minor": 5}}, "another input"),
        ({"propose": {"tool": "wire"}, "expect": {"tool": "escalate"}}, "an unknown tool"),
    ],
)
def test_a_case_must_be_decided_as_expected(tmp_path, rest, failure):
    found = failures(tmp_path, {"case": DuplicateCaseFactory(), **rest}, 'extends = "store"')
    assert failure in found and bool(found) == bool(failure)


def test_an_example_that_cannot_be_read_fails(tmp_path):
    assert "not JSON" in failures(tmp_path, "{")


@pytest.mark.parametrize("where", ["conversation", "before"])
def test_an_all_clear_is_not_shown_by_a_log_that_was_not_all_read(tmp_path, where):
    odd = ticket("u", "A-2", read=False)
    odd["messages"].append({"type": "wire_call"})
    example = {"conversation": ticket("t", read=False)} | {where: odd if where == "conversation" else [odd]}
    expect = [{"call": "call_0", "finds": "gap"}, {"call": "call_0", "does_not_find": "already_done"}]
    assert "not read" in failures(tmp_path, example | {"expect": expect})


def test_a_tool_that_the_policy_has_lost_does_not_pass_for_one_with_nothing_found(tmp_path):
    example = {"conversation": ticket("t", read=False), "expect": [{"call": "call_0", "does_not_find": "gap"}]}
    assert "unknown_tool" in failures(tmp_path, example, 'tools.get_order.risk = "read"')


def test_an_earlier_conversation_counts_even_if_it_is_just_the_same(tmp_path):
    example = {"conversation": ticket("t"), "before": [ticket("t")], "expect": [{"step": 3, "finds": "already_done"}]}
    assert failures(tmp_path, example) == ""
