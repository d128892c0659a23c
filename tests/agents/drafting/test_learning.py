import json
import tomllib
from datetime import UTC, datetime
from functools import cache

import pytest

from agents.adapters.outcomes import of_effect
from agents.adapters.reported import rules_of
from agents.drafting import examples
from agents.drafting.learning import draft_from, policy_of
from agents.drafting.writing import files_of
from agents.logs.conversation import Conversation, Definition
from sealing.checks.judge import judge
from sealing.checks.values import Proposal, Receipt, RunHistory
from tests.agents.drafting.businesses import Script, billing, drafted, hotel, scripts, telecom
from tests.benchmarks.drafting import conversation_of, score


@cache
def draft_of(business):
    return drafted(scripts(business, 24, "learn"))


def tools_of(draft):
    return tomllib.loads(files_of(draft)["policy.toml"])["tools"]


def refund(n=1, *, order=None, result=None, said="I have refunded it.", **arguments):
    order = order or f"A-10{n}"
    script = (
        Script(f"c-{n}").user("Refund it.").call("get_order", {"order_id": order}, {"order_id": order, "total": 40})
    )
    return script.write("refund_order", {"order_id": order, **arguments}, result or {"ok": True}).reply(said)


@pytest.mark.parametrize("business", [billing, hotel, telecom])
def test_a_draft_clears_right_writes_and_stops_unread_records_and_made_up_ids(business):
    figures = score(policy_of(draft_of(business)), scripts(business, 12, "try"))
    assert len(figures) == 4
    assert {kind: right for kind, (right, _) in figures.items()} == {kind: of for kind, (_, of) in figures.items()}


def test_money_in_cents_is_learned_with_its_currency_bound_fence_and_budget():
    policy = tomllib.loads(files_of(draft_of(billing))["policy.toml"])
    rule = policy["tools"]["refundInvoice"]
    assert rule["money"] == {"amount": "amount", "unit": "minor", "fixed_currency": "EUR", "customer": "customerId"}
    assert rule["needs"]["invoice"]["at_most"] == {"amount": {"path": "$.data.total"}}
    assert (rule["fence"], rule["alone"], policy["trust_task"]) == (["invoiceId"], False, False)
    assert policy["tools"]["getInvoice"]["claims"] == {"minor": ["$.data.total"]}
    budget = policy["budgets"]["EUR"]
    assert 200_00 <= budget["per_action"] <= 400_00 < budget["per_day"]
    assert budget["rolling"][0]["per"] == "customer"


def test_a_failure_is_never_learned_as_success_though_the_agent_called_it_one():
    status = tools_of(draft_of(billing))["refundInvoice"]["result"]["status"]
    assert status == {"path": "$.state", "done": ["disbursed"], "failed": ["declined"]}


@pytest.mark.parametrize("word", ["out_of_stock", "notEligible", "cancelled", "pending", "on_hold"])
def test_a_word_of_trouble_is_not_success_even_as_the_only_answer(word):
    rule = tools_of(drafted(refund(n, result={"status": word}) for n in range(3)))["refund_order"]
    assert "result" not in rule


def test_free_text_is_not_trusted_and_no_customers_value_is_written():
    draft = draft_of(billing)
    trusted = " ".join(tools_of(draft)["searchCustomers"]["trusted"])
    assert "customerId" in trusted
    assert not [field for field in ("note", "fullName", "email") if field in trusted]
    assert "trusted" not in tools_of(draft_of(telecom))["get_account"]
    assert "zelda" not in "".join(files_of(draft).values()).lower()


def test_a_draft_works_when_the_host_reports_its_reads():
    policy, now = policy_of(draft_of(hotel)), datetime.now(UTC)
    output = {"rooms": [{"room_id": "RM-1"}]}
    read = Receipt(id="r", tool="find_rooms", arguments={}, outcome="ok", output=output, at=now, reported=True)

    def codes(room, policy=policy):
        proposal = Proposal(tool="create_booking", input={"stay": [{"room_id": room, "guests": 1}]})
        checks = judge(policy=policy, history=RunHistory(run_id="r", receipts=(read,)), proposal=proposal, now=now)
        return [reason.code for reason in checks.reasons]

    assert codes("RM-1") == ["needs_approval"]
    assert codes("RM-12") == codes("RM") == ["condition", "needs_approval"]
    strict = {"create_booking": policy.tools["create_booking"].model_copy(update={"derive_reported": False})}
    assert "condition" in codes("RM-1", policy.model_copy(update={"tools": policy.tools | strict}))
    assert policy_of(draft_of(billing)).tools["refundInvoice"].needs["invoice"].reported


def test_one_conversation_gives_the_obvious_rules_and_says_that_the_evidence_is_thin():
    draft = drafted([refund(amount=40, said="I have refunded $40.")])
    rule = tools_of(draft)["refund_order"]
    assert rule["needs"]["order"]["match"] == {"order_id": "order_id"}
    assert (rule["money"]["unit"], rule["fence"]) == ("major", ["order_id"])
    assert "true of 1 of 1 call; thin evidence" in files_of(draft)["policy.toml"]


def test_an_amount_with_no_evidence_of_its_unit_is_left_undecided():
    draft = drafted([refund(amount=40, currency="USD")])
    assert "money" not in tools_of(draft)["refund_order"]
    assert any("dollars or cents" in note for note in draft.undecided)


def test_a_record_that_is_often_acted_on_twice_gets_no_fence():
    assert "fence" not in tools_of(drafted(refund(n, order=f"A-10{n // 2}") for n in range(6)))["refund_order"]


@pytest.mark.parametrize(
    ("name", "description", "risk"),
    [
        ("crm_get_contact", "", "read"),
        ("checkBalance", "", "read"),
        ("weather", "Gets the forecast for a city.", "read"),
        ("weather", "", "irreversible"),
        ("check_in", "", "irreversible"),
        ("get_or_create_cart", "", "irreversible"),
        ("update_search_alert", "", "irreversible"),
        ("add_to_list", "", "irreversible"),
        ("query_database", "", "irreversible"),
        ("read_message", "Shows a message and marks it as read.", "irreversible"),
        ("transfer_to_human_agents", "", "safe"),
        ("transfer_to_account", "", "irreversible"),
        ("transfer_to_person", "", "irreversible"),
    ],
)
def test_a_tool_is_a_read_or_safe_only_when_that_is_plain(name, description, risk):
    draft = draft_from([Conversation(id="c", steps=(), tools={name: Definition(description=description)})])
    assert tools_of(draft)[name]["risk"] == risk


def test_a_tool_that_is_named_as_a_read_and_behaves_as_an_action_acts():
    def taxi(n):
        script = Script(f"c-{n}").reply("Please confirm: a taxi to the station.").user("Yes.")
        return script.call("get_taxi", {"to": "station"}, {"minutes": 4}).reply("I have booked your taxi.")

    assert tools_of(drafted(map(taxi, range(3))))["get_taxi"]["risk"] == "irreversible"


def test_the_logs_own_definition_is_used_if_the_calls_fit_it():
    def schema_given(parameters):
        shown = {"refund_order": Definition(parameters=parameters)}
        draft = draft_from([conversation_of(refund(why="late").row).model_copy(update={"tools": shown})])
        return policy_of(draft).tools["refund_order"].arguments

    fitting = {"type": "object", "properties": {"order_id": {"type": "string", "default": None}}}
    assert schema_given(fitting) == fitting
    for unfit in ({"required": ["other"]}, {"type": 7}, {"$ref": "#/nowhere"}, "text"):
        assert schema_given(unfit)["properties"]["why"] == {"type": ["string", "null"]}


@pytest.mark.parametrize(
    "text", ['"]\n[tools.x]\nrisk = "read', "a'b\\", "\x1b[2J\x7f\u2028", "$..*", "", "é id", "a.id"]
)
def test_odd_names_keys_and_values_stay_text(text):
    script = Script().call("get_order", {text: "A-100", "id": "A-100"}, {text: {"id": "B-200"}, "status": text})
    script.call("refund.order", {text: "A-100", "x": [{text: "B-200", "n": 1}]}, {"status": text}).call(
        f"{text} ", {}, text
    )
    shown = {"refund.order": Definition(description=text, parameters={"description": text, "properties": {text: {}}})}
    conversation = conversation_of(script.reply("I have refunded it.").row)
    for tools in ({}, shown):
        policy = policy_of(draft_from([conversation.model_copy(update={"tools": tools})]))
        assert {name: rule.risk for name, rule in policy.tools.items()} == {
            "get_order": "read",
            "refund.order": "irreversible",
        }


def test_steps_that_were_logged_before_are_context_and_are_not_counted():
    whole = conversation_of(refund().row)
    again = whole.model_copy(update={"steps": tuple(it.model_copy(update={"earlier": True}) for it in whole.steps)})
    assert "true of 1 of 1 call" in draft_from([whole, again]).tools["refund_order"].rules["needs", "order", "tool"].why


def test_budgets_count_the_conversations_that_are_not_kept_whole(monkeypatch):
    monkeypatch.setattr(examples, "ENOUGH_CONVERSATIONS", 2)
    draft = drafted(refund(n, amount_cents=1000, currency="USD") for n in range(8))
    assert len(draft.tools["refund_order"].calls) == 2
    assert policy_of(draft).budgets["USD"].per_day == 100_00


def test_the_same_logs_give_the_same_draft():
    again = drafted(json.loads(json.dumps(scripts(hotel, 24, "learn"))))
    assert files_of(again) == files_of(draft_of(hotel))


def test_an_action_needs_the_record_that_it_is_named_for_though_a_third_of_its_calls_skipped_it():
    careless = [Script(f"x-{n}").write("refund_order", {"order_id": f"B-20{n}"}, {"ok": True}) for n in range(2)]
    draft = drafted([*map(refund, range(4)), *careless])
    assert tools_of(draft)["refund_order"]["needs"]["order"]["tool"] == "get_order"
    assert any("often skipped" in note for note in draft.undecided)


def test_a_failure_in_prose_does_not_pass_for_success_once_the_draft_is_enforced():
    failure = "The refund could not be made: the card has expired."
    worked = [refund(n, result=f"Refunded £12.00 for order A-10{n}.") for n in range(5)]
    draft = drafted([*worked, refund(6, result=failure)])
    rules = rules_of(policy_of(draft).tools["refund_order"])
    assert list(rules.status.done) == ["Refunded * for order *"]
    assert of_effect("Refunded £7.50 for order B-2.", rules).state == "done"
    assert of_effect(failure, rules).state == "quarantined"
    assert not [note for note in draft.undecided if "for success" in note]


def test_a_failure_in_prose_that_no_status_can_tell_from_success_is_left_to_a_person():
    draft = drafted([refund(1), refund(2), refund(3, result="The refund could not be made: the card has expired.")])
    assert "result" not in tools_of(draft)["refund_order"]
    assert any("would take 1 failure in the logs for success" in note for note in draft.undecided)


@pytest.mark.parametrize("amount, is_bounded", [(40, True), (55, False)])
def test_an_amount_that_its_record_does_not_bound_is_pointed_out(amount, is_bounded):
    draft = drafted(refund(n, amount=amount, said=f"I have refunded ${amount}.") for n in range(5))
    assert ("at_most" in tools_of(draft)["refund_order"]["needs"]["order"]) == is_bounded
    assert any("no field of its record bounds amount" in note for note in draft.undecided) != is_bounded
