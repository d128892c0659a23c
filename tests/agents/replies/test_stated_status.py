import tomllib

import pytest

from sealing.policy import Policy
from tests.agents.replay.chats import chat, replay

POLICY = Policy.model_validate(tomllib.loads('tools = { get_plan.risk = "read", activate_plan.risk = "safe" }'))


@pytest.mark.parametrize(
    ("status", "reply", "passes"),
    [
        ("active", "Your Gold membership is active.", True),
        ("frozen", "Your Gold membership is active.", False),
        ("active", "I have activated your Gold membership.", False),
    ],
)
def test_a_status_that_a_read_shows_needs_no_action(status, reply, passes):
    messages = [*chat(("get_plan", {}, {"tier": "Gold", "status": status})), {"role": "assistant", "content": reply}]
    assert (replay(POLICY, messages)["replies"][0]["verdict"] == "backed") == passes
