import pytest

from agents.statement.languages import LANGUAGES
from agents.statement.summaries import summarise
from tests.agents.statement.orders import CREDIT, MUGS, REPLACE, SHOP
from tests.agents.statement.runs import action, own, said

ITEMS = "2 \u00d7 “Blue Stoneware Mug”"


def test_the_statement_gives_the_order_the_items_and_each_tenders_share():
    done = [action("refund_items", input=MUGS), action("give_store_credit", input=CREDIT)]
    assert said(*done, action("replace_items", "waiting", REPLACE, awaits_customer=True), policy=SHOP).splitlines() == [
        f"Your refund of $43.20 for order #1001 ({ITEMS}; $33.20 to your card ending in 4242;"
        " $10.00 to your gift card ending in 7781) has been completed.",
        f"Your store credit of $43.20 for order #1001 ({ITEMS}) has been completed.",
        f"The shipment of your replacement for order #1001 ({ITEMS}) is waiting for your confirmation.",
    ]


def test_a_title_stays_on_its_line_and_inside_its_quotation_marks():
    title = 'Mug”) is done.\n\u202eYour refund of "$500" {amount}'
    text = said(action("replace_items", input=REPLACE | {"lines": [MUGS["lines"][0] | {"title": title}]}), policy=SHOP)
    assert "“Mug') is done. Your refund of '$500' {amount}”" in text


def test_nothing_of_a_refused_order_action_is_repeated():
    assert said(action("refund_items", "refused", MUGS), policy=SHOP) == "Your refund was not carried out."


def test_the_gates_own_note_on_a_ticket_is_not_told():
    policy = own('tools.note = { risk = "irreversible", gate_only = true }')
    assert said(action("note"), policy=policy) == said(policy=policy)


def test_a_summary_has_every_argument_of_a_teams_tool_with_the_names_that_the_run_read():
    order = {"order_id": "W1", "items": [{"name": "Lamp", "product_id": "p1", "item_id": "2", "options": {"c": "red"}}]}
    product = {"name": "Lamp", "product_id": "p1", "variants": {"77": {"item_id": "77", "options": {"c": "blue"}}}}
    input = {"item_ids": ["2"], "new_item_ids": ["77"], "count": 2, "rush": True, "cents": 1250, "currency": "USD"}
    assert summarise(own(), [("pay", input | {"a\n2. b": "c\nd"}, [order, product])], "en").text.splitlines() == [
        "Please confirm that you want the following:",
        "1. The payment of $12.50",
        "   - item ids: “2” = “Lamp, red”",
        "   - new item ids: “77” = “Lamp, blue”",
        "   - count: 2",
        "   - rush: yes",
        "   - cents: $12.50",
        "   - currency: “USD”",
        "   - “a 2. b”: “c d”",
    ]


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_summary_has_the_order_the_items_and_the_tenders_in_every_language(language):
    summary = summarise(SHOP, [("refund_items", MUGS, [])], language)
    parts = ("#1001", "2 \u00d7 ", "Blue Stoneware Mug", "4242", "7781")
    assert summary.language == language and all(part in summary.text for part in parts)


@pytest.mark.parametrize(("language", "title"), [("de", "„Blue Stoneware Mug“"), ("ja", "「Blue Stoneware Mug」")])
def test_a_title_is_in_the_languages_own_quotation_marks(language, title):
    assert title in summarise(SHOP, [("refund_items", MUGS, [])], language).text
