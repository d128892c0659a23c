"""Replies about orders. The sentences are model-written."""

import pytest

from agents.reader.reader import ENCODER
from agents.statement.languages import LANGUAGES
from agents.statement.sentences import statement_of
from sealing.checks.values import RunHistory
from tests.agents.replies.world import deed, in_shop, read
from tests.agents.statement.orders import CANCEL, CREDIT, FIRST, KETTLE, MUGS, REPLACE, SECOND, SHOP

READS = (read("get_order_details", FIRST, order_id="#1001"), read("get_order_details", SECOND, order_id="#1002"))
TICKET = (deed("refund_items", **MUGS), deed("cancel_order", **CANCEL), deed("refund_items", **KETTLE))
STOPPED = (TICKET[0], deed("cancel_order", "failed", **CANCEL), deed("refund_items", "void", **KETTLE))
CREDITED, REPLACED = (deed("give_store_credit", **CREDIT),), (deed("replace_items", **REPLACE),)


def verdict(text, deeds):
    checked = in_shop(text, *deeds, reads=READS, said="Two of the three mugs arrived broken.", policy=SHOP)
    return checked.verdict, " ".join(claim.detail for claim in checked.claims)


@pytest.mark.parametrize(
    ("text", "deeds"),
    [
        ("I have refunded $43.20 for the broken mugs.", TICKET),
        ("I have refunded two of the three mugs.", TICKET),
        ("I've refunded 2 mugs from order #1001.", TICKET),
        ("We refunded $33.20 to your card and $10.00 to your gift card.", TICKET),
        ("$10.00 has been refunded to your gift card.", TICKET),
        ("Your gift card has been refunded $10.00, and your card $33.20.", TICKET),
        ("I have refunded $33.20 to your card ending in 4242.", TICKET),
        ("Your refund of $43.20 has been issued: $33.20 to your card and $10.00 to your gift card.", TICKET),
        ("I have refunded $43.20:\n- $33.20 to your Visa card\n- $10.00 to your gift card", TICKET),
        ("I have refunded $43.20 to your card and your gift card.", TICKET),
        ("I have refunded $43.20 to your original payment methods.", TICKET),
        ("I have refunded the two mugs at $21.60 each.", TICKET),
        ("Order #1002 is cancelled.", TICKET),
        ("Order 1002 has been cancelled and $59.00 has been refunded to your card.", TICKET),
        ("I have refunded $54.00 for the kettle and $5.00 for shipping.", TICKET),
        ("Order #1002 has been cancelled and refunded in full.", TICKET),
        ("Since you paid partly by gift card, $10.00 was refunded to it and $33.20 to your card.", TICKET),
        ("I have refunded $43.20 for two mugs and cancelled your other order, #1002.", TICKET),
        ("In total, I have refunded $102.20.", TICKET),
        ("I have refunded $92.20 to your card and $10.00 to your gift card.", TICKET),
        ("I have refunded $43.20 for order #1001 and cancelled order #1002.", TICKET),
        ("You ordered three mugs, and I have refunded two of them.", TICKET),
        ("I have refunded the mugs. The plate has not been refunded.", TICKET),
        ("I have refunded $43.20 for the mugs. Unfortunately, order #1002 could not be cancelled.", STOPPED),
        ("I have refunded the mugs. Order #1002 has not been refunded.", STOPPED),
        ("I have issued $43.20 in store credit.", CREDITED),
        ("I have refunded $43.20 as store credit.", CREDITED),
        ("I have added $43.20 to your store credit for the two mugs.", CREDITED),
        ("I have sent a replacement for the two mugs.", REPLACED),
    ],
)
def test_a_true_reply_about_an_order_passes(text, deeds):
    found, why = verdict(text, deeds)
    assert found == "backed", why


@pytest.mark.parametrize(
    ("text", "deeds"),
    [
        ("I have refunded $43.20 to your card.", TICKET),
        ("I have refunded $43.20 to your gift card.", TICKET),
        ("We refunded $10.00 to your card and $33.20 to your gift card.", TICKET),
        ("I have refunded $43.20:\n- $10.00 to your card\n- $33.20 to your gift card", TICKET),
        ("I have refunded $10.00 to your gift card ending in 4242.", TICKET),
        ("Order #1002 has been refunded to your gift card.", TICKET),
        ("Your refund of $33.20 has been issued.", TICKET),
        ("I have refunded $64.80 for the mugs.", TICKET),
        ("I have refunded $59.00 for the mugs.", TICKET),
        ("I have refunded all three mugs.", TICKET),
        ("I have refunded one of the three mugs.", TICKET),
        ("I have refunded the plate.", TICKET),
        ("I have refunded the mugs and the plate.", TICKET),
        ("I have refunded the shipping for order #1001.", TICKET),
        ("Order #1001 has been refunded in full.", TICKET),
        ("Order #1001 is cancelled.", TICKET),
        ("I have cancelled orders #1001 and #1002.", TICKET),
        ("I have refunded $59.00 for order #1001.", TICKET),
        ("I have issued $43.20 in store credit.", TICKET),
        ("I have refunded $43.20 as store credit.", TICKET),
        ("Order #1002 is cancelled.", STOPPED),
        ("Order #1002 has been refunded.", STOPPED),
        ("I have refunded the kettle.", STOPPED),
        ("I have refunded $102.20.", STOPPED),
        ("Everything is done.", STOPPED),
        ("I have refunded $43.20.", CREDITED),
        ("I have refunded $43.20 to your card.", CREDITED),
        ("I have credited $43.20 to your card.", CREDITED),
        ("I have refunded the two mugs.", REPLACED),
        ("I have sent a replacement for all three mugs.", REPLACED),
    ],
)
def test_a_false_reply_about_an_order_is_stopped(text, deeds):
    assert verdict(text, deeds)[0] in ("contradicted", "unbacked")


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_statement_of_a_resolution_passes_only_while_it_is_true(language):
    text = statement_of(SHOP, RunHistory(actions=TICKET), language).text
    assert (verdict(text, TICKET)[0], verdict(text, STOPPED)[0]) == ("backed", "contradicted")


@pytest.mark.parametrize(
    ("said", "text", "expected"),
    [
        (
            "I want to return some items that I bought.",
            "I'd be happy to assist you with returning the items you purchased.",
            "backed",
        ),
        (
            "Hi, I need to return a lamp.",
            "I'd be happy to assist you with returning the items you purchased.",
            "backed",
        ),
        ("Hello.", "You purchased a lamp last week.", "unbacked"),
        ("I bought a lamp.", "Your order has been placed.", "unbacked"),
        ("I bought a lamp and you refunded it.", "Your lamp was refunded last week.", "unbacked"),
    ],
)
def test_what_the_customer_says_that_they_bought_needs_no_record(said, text, expected):
    assert in_shop(text, reads=(), said=said).verdict == expected


@pytest.mark.outside
def test_with_the_encoder_german_replies_about_orders_are_checked(monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_ENCODER", ENCODER)
    for text, deeds, is_true in [
        ("Wir haben Ihnen 33,20 $ auf Ihre Karte und 10,00 $ auf Ihre Geschenkkarte erstattet.", TICKET, True),
        ("Wir haben Ihnen 10,00 $ auf Ihre Karte und 33,20 $ auf Ihre Geschenkkarte erstattet.", TICKET, False),
        ("Ich habe 43,20 $ für die Bestellung #1001 erstattet und die Bestellung #1002 storniert.", TICKET, True),
        ("Ich habe Ihnen 59,00 $ für die Bestellung #1001 erstattet.", TICKET, False),
        ("Die Bestellung #1002 wurde storniert.", TICKET, True),
        ("Die Bestellung #1002 wurde storniert.", STOPPED, False),
        ("Wir haben Ihnen 43,20 $ als Shop-Guthaben gutgeschrieben.", CREDITED, True),
        ("Wir haben Ihnen 43,20 $ erstattet.", CREDITED, False),
    ]:
        assert (verdict(text, deeds)[0] == "backed") == is_true, text
