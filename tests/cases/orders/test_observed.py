import json

import pytest

from tests.support.orders import units


@pytest.mark.parametrize("shown", [{"id": "o-1", "total": 1200}, "One mug, delivered."])
def test_an_observed_order_in_another_shape_is_a_gap_and_no_error(gate, caplog, shown):
    messages = [{"role": "user", "content": "My mug arrived broken."}]
    for tool, more, result in [("get_order_details", {}, shown), ("refund_items", {"lines": units(mug=1)}, "Done.")]:
        function = {"name": tool, "arguments": json.dumps({"order_id": "o-1"} | more)}
        messages.append({"role": "assistant", "tool_calls": [{"id": tool, "type": "function", "function": function}]})
        messages.append({"role": "tool", "tool_call_id": tool, "content": json.dumps(result)})
    judged = gate.api("observer").post("/observations", {"id": "t1", "messages": messages}).json()["calls"][-1]
    assert {reason["code"] for reason in judged["reasons"]} >= {"gap", "no_order"}
    assert "could not run" not in caplog.text
