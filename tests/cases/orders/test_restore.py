import pytest

from sealing.effects.restore import distrust_everything
from tests.support.gate import codes
from tests.support.orders import SHOP, run_on, units

ENDPOINT = 'http = { method = "POST", url = "http://127.0.0.1:9/never-called" }\n'


@pytest.mark.parametrize(
    ("tool", "rule", "is_held"),
    [("replace_items", ENDPOINT, True), ("give_store_credit", "", True), ("refund_items", "", False)],
)
def test_after_a_restore_an_action_on_an_order_holds_unless_the_rail_lists_its_effects(gate, tool, rule, is_held):
    gate.load(f"{SHOP}[tools.{tool}]\nalone = true\n{rule}")
    distrust_everything()
    action = gate.propose(run_on(gate), tool, {"order_id": "o-1001", "lines": units(mug=1)})
    assert ("restored" in codes(action)) == is_held
