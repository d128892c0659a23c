import pytest

from agents.replies import known
from agents.replies.checker import check_reply
from sealing.checks.values import RunHistory
from tests.agents.statement.runs import STORE, refund


@pytest.mark.outside
def test_a_second_reply_in_a_long_run_splits_none_of_the_statements_lines_again(monkeypatch):
    amounts = (refund().input | {"amount_minor": 1000 + number} for number in range(110))
    actions = (refund().model_copy(update={"id": f"act_{n}", "input": input}) for n, input in enumerate(amounts))
    history, split = RunHistory(actions=tuple(actions)), []
    check_reply(policy=STORE, history=history, text="Thank you.")
    monkeypatch.setattr(known, "sentences", lambda text: split.append(text) or ())
    checked = check_reply(policy=STORE, history=history, text="Your refund of $10.07 has been completed.")
    assert (checked.verdict, len(split)) == ("backed", 0)
