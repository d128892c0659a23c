from tests.support.orders import run_on, units


def test_the_steps_after_one_that_cannot_be_priced_are_still_checked(gate):
    asked = units(mug=4), units(teapot=1)
    steps = [{"tool": "refund_items", "input": {"order_id": "o-1001", "lines": lines}} for lines in asked]
    page = gate.api("host").post(f"/runs/{run_on(gate).id}/resolutions", {"steps": steps}).json()
    first, second = ({reason["code"] for reason in step["reasons"]} for step in page["actions"])
    assert (page["state"], "above_balance" in first, "check_error" in second) == ("refused", True, False)
