import pytest

from agents.drafting.learning import draft_from
from agents.logs.layouts import conversation_from
from agents.replay.judging import judge_conversation
from sealing.policy import Policy

READS = ["get_order", "shop.listOrders", "count_items", "get_cancel_reason", "think"]
ACTIONS = ["get_order_cancel", "find_then_refund", "get_or_create_user", "list_item_for_sale", "query_database", "pay"]


@pytest.mark.parametrize("name", READS + ACTIONS)
def test_replay_and_drafting_take_a_name_for_a_read_only_if_nothing_in_it_acts(name):
    call = {"id": "1", "type": "function", "function": {"name": name, "arguments": "{}"}}
    chat = conversation_from([{"role": "assistant", "tool_calls": [call]}], name="chat")
    (replayed,), drafted = judge_conversation(Policy(), chat).calls, draft_from([chat]).tools[name]
    assert replayed.acts == drafted.acts == (name in ACTIONS)
