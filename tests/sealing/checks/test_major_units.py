"""Tools that take money in major units, or that have no currency argument."""

import pytest

from sealing.actions.amendments import amend
from sealing.actions.records import record_of
from sealing.audit.explain import explain
from sealing.refusals import Refused
from tests.support.gate import codes, gaps, refused

PAY = """
[tools.pay]
risk = "irreversible"
alone = true
money = { amount = "value", unit = "major", fixed_currency = "USD" }
"""
BUDGET = "[budgets.USD]\nper_action = 50_00\nper_day = 1000_00\n"
ORDER = """
[tools.order]
risk = "read"
[tools.cents]
risk = "irreversible"
alone = true
money = { fixed_currency = "USD" }
"""


def pay(gate, value, run=None, **rest):
    return gate.propose(run or gate.open_run(), "pay", {"value": value, **rest})


def bounded(dollars, cents):
    bounds = {"pay": f"value = {dollars}", "cents": f"amount_minor = {cents}"}
    needs = (
        f'[tools.{tool}.needs.order]\ntool = "order"\nreported = true\nat_most.{it}\n' for tool, it in bounds.items()
    )
    return PAY + ORDER + BUDGET + "".join(needs)


def having_read(gate, **order):
    run = gate.open_run()
    answer = gate.api("host").post(f"/runs/{run.id}/calls", {"tool": "order", "output": {"id": "o-1", **order}})
    assert answer.status_code < 300, answer.content
    return run


def test_a_major_amount_is_converted_exactly_and_sent_as_it_was_written(gate):
    gate.load(PAY + BUDGET)
    for value, minor in [(19.99, 1999), ("19.99", 1999), (20, 2000), ("0.1", 10), (1.15, 115), (50.0, 5000)]:
        action = pay(gate, value)
        assert (action.state, action.amount_minor, action.currency) == ("permitted", minor, "USD")
        assert (record_of(action).input, explain(action).agrees) == ({"value": value}, True)
    assert codes(pay(gate, 50.01)) == {"over_budget"}


def test_any_other_amount_is_refused(gate):
    gate.load(PAY + BUDGET)
    for value in (19.999, "1.200", 0, "0.00", -1, True, "1,200", "1e2", " 5", "$5", "٥", None, [5], 0.1 + 0.2, 2**52):
        assert codes(pay(gate, value)) == {"invalid_amount"}, value


def test_the_currency_says_how_many_decimals_there_may_be(gate):
    gate.load(PAY.replace(', fixed_currency = "USD"', ""))
    cases = [(1200, "JPY"), (12.5, "JPY"), ("1.234", "KWD"), (5, "???")]
    assert [pay(gate, value, currency=code).amount_minor for value, code in cases] == [1200, None, 1234, None]


def test_another_currency_does_not_pass_for_the_fixed_one(gate):
    gate.load(PAY + BUDGET)
    for own in ({"currency": "EUR"}, {"Currency": "EUR"}, {"currency_code": 978}, {"price": {"currency": "EUR"}}):
        assert codes(pay(gate, 5, **own)) == {"invalid_amount"}, own
    assert pay(gate, 5, currency="usd").state == "permitted"


def test_a_respelt_amount_is_the_same_payment(gate):
    gate.load(PAY + BUDGET)
    pay(gate, 19.9, run := gate.open_run())
    assert codes(pay(gate, "19.90", run)) == {"repeat"}
    gate.reject(pay(gate, 60))
    assert "rejected_before" in codes(pay(gate, "60.00"))


def test_reviewers_limits_are_in_minor_units(gate):
    gate.load(PAY + "[review]\ntwo_people_above.USD = 100_00\nlimits.default.up_to.USD = 60_00")
    assert ["two_people" in codes(pay(gate, value)) for value in (100, 100.01)] == [False, True]
    assert gate.approve(pay(gate, 60)).state == "permitted"
    with refused("above_limit"):
        gate.approve(pay(gate, 60.01))


def test_a_reviewer_may_approve_their_own_lowering_and_no_other_change(gate):
    gate.load(PAY + "[review]\nself_lowering = true")

    def amended(**input):
        return amend(action=(old := pay(gate, 30.5)), seal=old.seal, input=input, actor=gate.actor("reviewer"))

    assert gate.approve(amended(value="19.99")).state == "permitted"
    for input in ({"value": 31}, {"value": 20, "to": "me"}):
        with refused("self_approval"):
            gate.approve(amended(**input))


@pytest.mark.parametrize(
    ("dollars", "cents", "order"),
    [
        ('"$.total"', '{ major = "$.total" }', {"total": "30.00"}),
        ('{ major = "$.total" }', '{ major = "$.total" }', {"total": 30}),
        ('{ minor = "$.total_cents" }', '"$.total_cents"', {"total_cents": 3000}),
        ('{ minor = "$.a", used = "$.b" }', '{ minor = "$.a", used = "$.b" }', {"a": 3500, "b": 500}),
    ],
)
def test_tools_of_different_units_share_one_balance(gate, dollars, cents, order):
    gate.load(bounded(dollars, cents))
    assert codes(pay(gate, 30.01, having_read(gate, **order))) == {"above_record"}
    assert pay(gate, 19.99, having_read(gate, **order)).state == "permitted"
    rest = [gate.propose(having_read(gate, **order), "cents", {"amount_minor": minor}) for minor in (1002, 1001)]
    assert [action.state for action in rest] == ["refused", "permitted"]
    assert codes(pay(gate, 0.01, having_read(gate, **order))) == {"above_record"}


def test_a_field_with_decimals_does_not_pass_for_minor_units(gate):
    gate.load(bounded('{ minor = "$.total" }', '"$.total"'))
    action = pay(gate, 0.1, having_read(gate, total="30.00"))
    assert gaps(action) == {"order.total": "malformed"}
    assert [reason.data for reason in record_of(action).checks.reasons if reason.code == "gap"] == ["malformed"]


GROUNDED = 'grounded_amount = { argument = "value", to = "to" }\n'


def test_a_stated_amount_grounds_the_same_major_amount(gate):
    gate.load("trust_task = true" + PAY + GROUNDED + BUDGET.replace("50_00", "5000_00").replace("1000_", "9000_"))
    for value, expected in [(1999, {"ungrounded"}), (20.99, {"ungrounded"}), (19.99, set())]:
        assert codes(pay(gate, value, gate.open_run("Send ann 19.99 please."), to="ann")) == expected


def test_the_statement_and_the_reply_check_know_the_unit_and_the_currency(gate):
    gate.load(PAY.replace("pay", "refund") + BUDGET)
    host, run = gate.api("host"), gate.open_run()
    action = host.post(f"/runs/{run.id}/actions", {"tool": "refund", "input": {"value": 20}}).json()
    host.post("/permits/redeem", {"permit": action["permit"], "tool": "refund", "input": {"value": 20}})
    host.post(f"/actions/{action['id']}/report", {"permit": action["permit"], "outcome": "done", "evidence": {"id": 1}})
    assert "20.00" in host.get(f"/runs/{run.id}/statement").json()["text"]
    said = ("$20.00", "$0.20", "€20.00")
    verdicts = [
        host.post(f"/runs/{run.id}/replies", {"text": f"I have refunded {it}."}).json()["verdict"] for it in said
    ]
    assert [verdict == "backed" for verdict in verdicts] == [True, False, False], verdicts


@pytest.mark.parametrize(
    ("policy", "why"),
    [
        (PAY.replace("unit", 'currency = "currency", unit'), "give one of currency"),
        (PAY.replace('"USD"', '"usd"'), "ISO 4217"),
        (PAY.replace('amount = "value", ', ""), "name the argument"),
        (PAY.replace("value", "value_cents"), "says minor units"),
        (bounded('"$.total_cents"', '"$.total_cents"'), "give the field as `minor`"),
        (bounded('"$.total"', '"$.total"'), "counts in major units a balance"),
        (bounded('{ path = "$.a", balance = "x" }', '{ path = "$.b", balance = "x" }'), "counts in major units"),
        (PAY + GROUNDED + ORDER + GROUNDED.replace("value", "amount_minor"), "compared with the minor units"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_policy_that_would_mix_units_does_not_load(gate, policy, why):
    with pytest.raises(Refused, match=why):
        gate.load(policy)


def test_a_closed_schema_needs_no_argument_for_a_fixed_currency_or_the_subjects_customer(gate):
    schema = 'schema = { type = "object", properties.value.type = "number", additionalProperties = false }\n'
    gate.load(PAY.replace("unit", 'customer = "subject.id", unit') + schema + BUDGET + "per_customer = 10_00")
    runs = [gate.open_run(subject={"id": id}) for id in (7, "7", 8)]
    assert [pay(gate, 6, run).state for run in runs] == ["permitted", "waiting", "permitted"]
