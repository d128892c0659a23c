from tests.support.stripe.shop import case_for


def test_two_refunds_of_one_charge_go_under_one_approval_though_the_first_changes_it(shop):
    run = shop.gate.run_on(case_for(charge := shop.stripe.charge()))
    steps = [{"tool": "refund", "input": {"amount_minor": amount}} for amount in (1000, 500)]
    held = shop.gate.api("host").post(f"/runs/{run.id}/resolutions", {"steps": steps}).json()
    shop.gate.api("reviewer").post(f"/resolutions/{held['id']}/approve", {"seal": held["seal"]})
    shop.gate.work()
    assert shop.gate.api("host").get(f"/resolutions/{held['id']}").json()["state"] == "done"
    assert charge["amount_refunded"] == 1500
