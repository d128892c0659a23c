"""A policy in words, and the difference between two."""

import re
from copy import deepcopy

import pytest
from pydantic import ValidationError

from reviewapp.admin.policy import money, reading, sections, tools
from reviewapp.admin.policy.sentences import Heading
from sealing import jsonpath
from sealing.policy import Limits, Policy, Review, ToolRule
from sealing.policy.limits import Budget
from sealing.workspaces.policy_files import SHIPPED, check_source, document_of

LOADABLE = sorted({path.name for path in SHIPPED.iterdir()} - {"helpdesk", "zendesk", "shopify-store"})
PAY = """
[tools.get_sale]
risk = "read"
[tools.pay]
risk = "irreversible"
alone = true
money = { fixed_currency = "USD", customer = "to" }
needs.sale = { tool = "get_sale", match = { id = "sale_id" } }
[budgets.USD]
per_action = 5000
per_day = 9000
"""
EVERYTHING = """
trust_task = true
forbidden = ["wire_out"]
[tools.get_sale]
risk = "read"
trusted = ["$.total"]
confidential = true
payments = { amount = "$.amount", to = "$.to", id = "$.id" }
[tools.pay]
risk = "irreversible"
alone = true
confirm = true
external = true
bind = { to = "subject.customer" }
grounded = ["to"]
fence = ["sale_id"]
read_first = ["get_sale"]
money = { amount = "amount", unit = "major", fixed_currency = "USD", customer = "to" }
grounded_amount = { argument = "amount", to = "to", margin_percent = 5, pay_back = true, changes = "order" }
[tools.pay.needs.sale]
tool = "get_sale"
match = { id = "sale_id" }
equals = { to = "$.payer" }
at_most.amount = { major = "$.total", used = "$.refunds[*].amount", balance = "refunds" }
require = ["$.total"]
recheck = ["$.total"]
max_age = 60
reported = true
[agents.payer]
tools = ["pay"]
[budgets.USD]
per_action = 5000
per_day = 9000
per_customer = 6000
per_agent = 7000
rolling = [{ within = 600, amount = 8000, count = 3 }]
[review]
self_lowering = true
second_factor = true
two_people_above = { USD = 10000 }
passkey_above = { USD = 20000 }
limits.ana = { tools = ["pay"], up_to = { USD = 30000 } }
[retention]
erase_after = 86400
"""


def policy_of(text, cedar=""):
    return check_source({"policy.toml": text, "rules.cedar": cedar}).policy


def text_of(policy):
    return " ".join(f"{line.about} {line.text}" for lines in reading.by_heading(policy).values() for line in lines)


def test_every_key_has_a_sentence_or_a_place_among_the_technical_settings():
    told = {"trust_task", "forbidden", "tools", "agents", "budgets", "review", "cedar", "limits"}
    assert Policy.model_fields.keys() == told
    assert {*ToolRule.model_fields, *ToolRule.kinds} == {*tools.STANDING, *tools.SAID, *tools.TECHNICAL}
    assert Budget.model_fields.keys() == {*money.BUDGETS, "rolling"}
    assert Review.model_fields.keys() == {*money.THRESHOLDS, "self_lowering", "second_factor", "limits"}
    keys = {(key, name) for key, kind in (Policy.kinds | {"limits": Limits}).items() for name in kind.model_fields}
    technical = {(key, name) for key, (_, names) in sections.TECHNICAL.items() for name in (names or "").split()}
    assert keys == {*sections.NUMBERS, *sections.SAID, *technical}
    assert Policy.kinds.keys() <= {*sections.TECHNICAL, *(key for key, _ in sections.SAID)}


def test_the_policy_that_has_everything_has_every_key_of_a_need_a_window_and_a_reviewer():
    policy = policy_of(EVERYTHING.replace("{ within", '{ per = "agent", within'))
    pay = policy.tools["pay"]
    for table in (
        pay.needs["sale"],
        *policy.budgets["USD"].rolling,
        *policy.review.limits.values(),
        *policy.agents.values(),
    ):
        assert table.model_fields_set == type(table).model_fields.keys()


def test_no_change_of_any_value_is_silent():
    document = document_of({"policy.toml": EVERYTHING})
    policy, tried = Policy.model_validate(document), 0
    for place, value in jsonpath.leaves(document):
        changed = owner = deepcopy(document)
        for key in place[:-1]:
            owner = owner[key]
        owner[place[-1]] = not value if isinstance(value, bool) else value + type(value)(1)
        try:
            other = Policy.model_validate(changed)
        except ValidationError:
            continue
        tried += 1
        assert reading.differences(policy, other), place
    assert tried >= 40


@pytest.mark.parametrize("name", LOADABLE)
def test_a_shipped_policy_reads_with_no_key_path_or_address(name):
    policy = policy_of(f'extends = "{name}"')
    said = re.sub("“[^”]*”", "", text_of(policy))  # the author's own words are quoted as they are
    assert not re.search(r"[a-z]\.[a-z]|_|\$|minor|cents|://|[{}\[\]]", said)
    assert reading.differences(policy, policy) == []


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        ("when { context.input.amount_minor > 2500 }", "Refused when the amount is above 25.00 USD."),
        ('unless { ["a", "b"].contains(context.input.kind) }', "Refused unless the kind is one of “a” and “b”."),
        (
            "when { context.input.a == 1 || context.input.b != true } when { context.evidence has sale }",
            "Refused when (the a is 1 or the b is not true) and the sale record was read.",
        ),
        (
            'unless { context.input.a <= 1 && context.input.b like "x*" } unless { context.input has c }',
            "Refused unless (the a is at most 1 and the b begins with “x”) or the c is given.",
        ),
        ("when { context.input.a + 1 > 2 }", "Refused when the condition “odd one” applies."),
        ('when { context.input.a like "*x*" }', "Refused when the condition “odd one” applies."),
        ('when { context.input.a == decimal("1.5") }', "Refused when the condition “odd one” applies."),
        ("when { true }", "Refused when the condition “odd one” applies."),
    ],
)
def test_a_condition_is_put_in_words_only_where_they_are_exact(condition, said):
    policy = policy_of(PAY, f'@id("odd-one") forbid (principal, action == Action::"pay", resource) {condition};')
    (line,) = (line for line in reading.by_heading(policy)[Heading.NEVER] if line.source)
    assert (line.about, line.text) == ("Pay", said)
    assert "forbid" in line.source


def test_a_tool_that_a_condition_always_holds_is_not_said_to_go_alone():
    lines = reading.by_heading(policy_of(PAY, '@hold forbid (principal, action == Action::"pay", resource);'))
    assert (lines[Heading.ALONE], [line.about for line in lines[Heading.WAITS]]) == ([], ["Pay"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (PAY, PAY.replace("5000", "6000")),
        (PAY + "per_customer = 6000", PAY),
        (PAY, PAY + "[budgets.EUR]\nper_action = 1\nper_day = 2\nper_agent = 2"),
        (PAY + 'rolling = [{ within = "7d", count = 3 }]', PAY + 'rolling = [{ within = "1d", count = 3 }]'),
        (PAY.replace("alone = true", ""), PAY),
        (PAY.replace("alone = true", 'alone = true\ngrounded = ["to"]'), PAY),
        ('forbidden = ["pay"]' + PAY, PAY),
        (PAY, PAY + '[tools.wipe]\nrisk = "irreversible"\nfence = ["id"]'),
        (PAY + "[review]\ntwo_people_above = { USD = 7000 }", PAY),
        (PAY + "[review]\npasskey_above = { USD = 7000 }", PAY + "[review]\npasskey_above = { USD = 7000, EUR = 1 }"),
        (
            PAY + "[review.limits]\ndefault.up_to = { USD = 1 }",
            PAY + "[review.limits]\ndefault.up_to = { USD = 1 }\nana = {}",
        ),
        (PAY + '[agents.default]\ntools = ["pay"]', PAY),
        ('extends = "store"', 'extends = "store"\nstore.refund_window = "31d"'),
        (PAY, PAY + '[limits]\nremember_rejections = "1d"'),
    ],
)
def test_what_loosens_one_way_tightens_the_other(old, new):
    old, new = policy_of(old), policy_of(new)
    assert {it.effect for it in reading.differences(old, new)} == {"Loosens"}
    assert {it.effect for it in reading.differences(new, old)} == {"Tightens"}


def test_a_condition_that_only_moves_is_no_change_and_one_whose_words_stay_is():
    rule = '@id("sum") forbid (principal, action, resource) when { context.input.a + 1 > 2 };'
    assert reading.differences(policy_of(PAY, rule), policy_of(PAY, f"// Why.\n\n{rule}")) == []
    (difference,) = reading.differences(policy_of(PAY, rule), policy_of(PAY, rule.replace("2", "9")))
    assert (difference.effect, "9" in difference.new_source) == ("May loosen", True)
