import pytest

from agents.drafting.learning import draft_from, policy_of
from tests.agents.replay.chats import chat, conversation


@pytest.mark.parametrize(
    ("name", "risk"),
    [("get_order", "read"), ("get_order_cancel", "irreversible"), ("list_item_for_sale", "irreversible")],
)
def test_a_name_that_begins_like_a_read_and_ends_like_an_action_is_taken_to_act(name, risk):
    draft = draft_from([conversation(chat((name, {"id": "A-1"}, {"id": "A-1"})))])
    assert policy_of(draft).tools[name].risk == risk
