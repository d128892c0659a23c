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
