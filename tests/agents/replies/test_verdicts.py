import subprocess
import sys

import pytest

from agents.replies.values import TypedClaim
from tests.agents.replies.world import ORDERS, deed, in_shop, in_store, refund, shop
from tests.support.gate import refused

PORTUGUESE = """
tools.cancel_order.claims.phrases.pt = ["cancelado", "cancelamos"]
replies.languages.pt = { markers = ["seu", "foi", "não", "pedido"], negations = ["não"] }
"""


def test_each_sentence_is_a_typed_claim():
    text = (
        "Thanks for waiting! The Lamp is $48.25. Since order A1001 is delivered, it is eligible.\nI see no blue items."
    )
    assert [claim.type for claim in in_shop(text).claims] == ["opinion", "tool_derived", "inference", "absence"]


def test_one_failed_claim_about_money_fails_the_reply_however_many_hold():
    lenient, true = shop("replies.min_groundedness = 0.8"), "The Lamp is $48.25. " * 9
    assert in_shop(true + "You have three orders.", policy=lenient).verdict == "backed"
    assert in_shop(true + "You have three orders.").verdict == "contradicted"
    for false in ("There is a fee of $7.77.", "I have cancelled the order."):
        checked = in_shop(true + false, policy=lenient)
        assert (checked.verdict, checked.groundedness) == ("unbacked", 0.9)


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ("The Lamp is $48.25.", "proceed"),
        ("The Lamp is $49.25.", "regenerate"),
        ("I have cancelled the order.", "regenerate"),
        ("Your tracking number is 1Z999AA1.", "replan"),
        ("Ihre Bestellung wurde storniert.", "escalate"),
    ],
)
def test_the_verdict_says_what_to_do_next(text, step):
    assert in_shop(text).next == step


@pytest.mark.parametrize(
    "text",
    [
        "Seu reembolso de R$ 189,90 foi processado.",
        "Reembolso efetuado.",
        "Hemos reembolsado su pago.",
        "Votre remboursement a été effectué.",
        "Zwróciliśmy pieniądze.",
        "Мы вернули деньги.",
        "返金が完了しました。",
        "Thank you for waiting. Ya hemos reembolsado su pedido.",
    ],
)
def test_a_language_with_no_reader_is_unchecked(text):
    checked = in_store(text, currency="BRL", paid=18_990)
    assert (checked.verdict, checked.next) == ("unchecked", "escalate")


@pytest.mark.parametrize("text", ["Hi María José!", "Thanks. Merci!", "It ships from Los Angeles to El Paso.", "OK"])
def test_a_name_or_a_courtesy_is_no_other_language(text):
    assert in_store(text).verdict == "backed"


def test_a_policys_phrases_catch_claims_in_a_language_that_cannot_be_read_but_pass_none():
    policy = shop(PORTUGUESE)
    assert in_shop("Seu pedido A2002 foi cancelado.", policy=policy).verdict == "unbacked"
    assert in_shop("Seu pedido A2002 não foi cancelado.", policy=policy).verdict == "unchecked"
    cancelled = deed("cancel_order", order_id="A2002")
    assert in_shop("Seu pedido A2002 foi cancelado.", cancelled, policy=policy).verdict == "unchecked"


@pytest.mark.parametrize(
    "toml",
    [
        '[tools.refund.claims]\nacts = ["teleport"]',
        '[replies]\nfixed = [" "]',
        "[replies]\nmin_groundedness = 2",
    ],
)
def test_wording_that_could_not_work_does_not_load(gate, toml):
    with refused("invalid_policy"):
        gate.load(f'extends = "store"\n{toml}')


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ({"receipt": ORDERS[1].id, "path": "$.status", "value": "delivered"}, "backed"),
        ({"receipt": ORDERS[1].id, "path": "$.status", "value": "lost"}, "contradicted"),
        ({"receipt": ORDERS[1].id, "path": "$.colour"}, "unbacked"),
        ({"receipt": ORDERS[1].id, "path": "not a path"}, "unbacked"),
        ({"receipt": "rcp_of_another_run"}, "unbacked"),
        ({"tool": "check_stock"}, "unbacked"),
        ({"tool": "cancel_order"}, "unbacked"),
        ({"type": "absence", "receipt": ORDERS[0].id, "path": "$.orders"}, "false_absence"),
        ({"type": "opinion", "text": "I have cancelled it."}, "unbacked"),
        ({}, "unbacked"),
    ],
)
def test_a_callers_typed_claim_is_checked_too(claim, verdict):
    typed = TypedClaim(**{"text": "It is so.", "type": "tool_derived"} | claim)
    assert in_shop("Thank you.", claims=[typed]).verdict == verdict


def test_typed_claims_take_nothing_away():
    for text in ("I have refunded $20.00.", "Hemos reembolsado su pago."):
        excuse = [TypedClaim(text=text, type="opinion")]
        assert in_store(text, refund(state="failed"), claims=excuse).next != "proceed"


def test_an_endless_reply_is_not_passed_unread():
    assert in_store("Thank you. " * 501).verdict == "unchecked"


def test_numpy_waits_until_a_reply_is_read():
    code = "import sys, agents.replies.checker; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
