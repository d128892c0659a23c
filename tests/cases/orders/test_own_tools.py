import pytest

from sealing.refusals import Refused
from tests.support.gate import codes
from tests.support.orders import SHOP, TicketFactory, carry_out, reason, run_on, units

VOUCHER = """
[tools.send_voucher]
risk = "irreversible"
http = {{ method = "POST", url = "{url}/vouchers" }}
money = {{ amount = "cents", currency = "currency" }}
order = {{ gives = "credit", id = "order", lines = "items" }}
"""


@pytest.fixture
def voucher(gate, upstream):
    upstream.answers["/vouchers"] = (201, {"id": "v-1", "status": "succeeded"})
    gate.load(SHOP + VOUCHER.format(url=upstream.url))

    def propose(case_id, **changes):
        input = {"order": "o-1001", "items": units(mug=2), "cents": 2400, "currency": "EUR"} | changes
        return gate.propose(run_on(gate, TicketFactory(case_id=case_id)), "send_voucher", input)

    return propose


def test_a_teams_own_tool_draws_on_the_orders_balance_and_lines(gate, upstream, voucher):
    first = carry_out(gate, voucher("t-1"))
    assert [body["cents"] for body in upstream.posted()] == [2400]
    run = run_on(gate, TicketFactory(case_id="t-2"))
    rest = gate.propose(run, "refund_items", {"order_id": "o-1001", "lines": units(mug=1, teapot=1), "shipping": True})
    assert first.id in reason(rest, "second_remedy").detail
    carry_out(gate, rest)
    assert gate.paid() == [("gift-o-1001", 2000), ("card-o-1001", 2690)]
    assert "above_balance" in codes(voucher("t-3", items=[], cents=1))


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"cents": 2401}, "above_balance"),
        ({"currency": "USD"}, "invalid_amount"),
        ({"order": "#1001"}, "invalid_input"),
        ({"order": "o-9"}, "read_not_made"),
        ({"Items": units(teapot=1)}, "invalid_input"),
    ],
)
def test_its_input_is_held_to_the_order(voucher, changes, code):
    action = voucher("t-1", **changes)
    assert action.state == "refused" and code in codes(action)


def test_a_policy_in_which_the_balance_could_not_see_the_amount_does_not_load(gate):
    with pytest.raises(Refused, match=r"tools\.back\.order: a refund or a credit needs"):
        gate.load(SHOP + '[tools.back]\nrisk = "irreversible"\norder = { gives = "refund" }')
