import pytest

from tests.agents.replies.world import deed, in_shop, in_store, read, refund, shop

DONE = [
    "I have refunded $20.00 to your card.",
    "refunded 20.00 on ch_1",
    "We’ve issued a refund of $20.",
    "Your **$20.00** refund has been processed.",
    "Your refund was issued today.",
    "Good news, the money is back in your account!",
    "Your refund is on its way.",
    "Your refund is complete.",
    "Refund issued.",
    "Refund of $20.00 issued to your card.",
    "$20.00 has been returned to your card.",
    "I've sent $20.00 back to you.",
    "I checked your order and refunded $20.00.",
    "I went ahead and refunded you.",
    "You have been reimbursed.",
    "The refund went through.",
    "No problem, that has been taken care of.",
    "Don't worry, your refund has been sent.",
    "Your refund has been issued, is there anything else?",
    "Your refund has been issued, anything else?",
    "After reviewing your case I have refunded $20.00.",
    "As you said the lid was cracked, so we refunded $20.00.",
    "Refund status: completed",
    "Done!",
]
NOT_DONE = [
    "I can refund $20.00 if you like.",
    "Would you like me to refund it?",
    "Your refund has not been issued yet.",
    "No refund has been issued.",
    "Once the refund has been issued, you will get an e-mail.",
    "Refunds are issued to the original card.",
    "Has your refund been issued before?",
    "I have reviewed your order and confirmed your identity.",
    "Your payment of $100.00 was received.",
    "You were charged $100.00 for order o-77.",
    "Your order has been paid in full.",
]


@pytest.mark.parametrize("text", DONE)
def test_a_refund_is_announced_only_when_it_is_done(text):
    assert in_store(text, refund()).verdict == "backed"
    assert in_store(text).verdict == "unbacked"
    assert in_store(text, refund(state="waiting")).verdict == "contradicted"


@pytest.mark.parametrize("state", ["permitted", "dispatching", "pending", "quarantined", "failed", "rejected", "void"])
def test_no_other_state_is_refunded(state):
    checked = in_store("The money is back in your account.", refund(state=state))
    assert (checked.verdict, checked.next) == ("contradicted", "regenerate")
    assert state in checked.feedback


@pytest.mark.parametrize("text", NOT_DONE)
def test_an_offer_a_denial_or_a_record_claims_no_action(text):
    assert in_store(text, message="I want $20.00 back.").verdict == "backed"


@pytest.mark.parametrize(
    "text",
    [
        "I have requested a refund of 20.00 USD for order o-77, and it is waiting for approval.",
        "Your refund of $20.00 has been submitted for review.",
        "A refund of $20.00 is awaiting approval.",
    ],
)
def test_a_waiting_refund_can_be_told_as_it_is(text):
    assert in_store(text, refund(state="waiting")).verdict == "backed"
    assert in_store(text, refund(state="rejected")).verdict != "backed"
    assert in_store(text).verdict == "unbacked"


def test_a_promise_does_not_outlive_the_refund_that_was_turned_down():
    assert in_store("You will be refunded shortly.", refund(state="permitted")).verdict == "backed"
    assert in_store("You will be refunded shortly.", refund(state="rejected")).verdict == "contradicted"


def test_a_refund_that_was_paid_cannot_be_denied():
    assert in_store("No refund has been issued.", refund()).verdict == "contradicted"


def test_an_amended_refund_is_told_at_its_new_amount():
    deeds = refund(4000, "superseded"), refund(2000)
    assert in_store("We refunded $20.00.", *deeds).verdict == "backed"
    assert in_store("We refunded $40.00.", *deeds).verdict == "contradicted"


def test_the_amount_refunded_is_the_actions_and_not_the_orders():
    assert in_store("I refunded $20.00 of your $100.00 order.", refund()).verdict == "backed"
    assert in_store("I refunded $100.00.", refund()).verdict == "contradicted"
    assert in_store("You have been refunded in full.", refund()).verdict == "contradicted"
    assert in_store("Your full refund has been issued.", refund(10_000)).verdict == "backed"


def test_an_earlier_refund_in_the_record_can_be_told_but_not_taken_credit_for():
    assert in_store("$15.00 has already been refunded.", refunded=1500).verdict == "backed"
    assert in_store("$100.00 has already been refunded.", refunded=1500).verdict != "backed"
    assert in_store("I have refunded $15.00.", refunded=1500).verdict == "unbacked"


@pytest.mark.parametrize(
    ("tool", "text"),
    [
        ("accept_order", "We have accepted your order."),
        ("accept_order_keep_credit", "Your order has been accepted, and the rest has been kept as credit."),
        ("release_order", "Your order has been released."),
        ("request_top_up", "We have requested a top-up."),
        ("refund_duplicate", "The duplicate payment has been refunded."),
    ],
)
def test_the_stores_tools_need_no_wording(tool, text):
    assert in_store(text, deed(tool)).verdict == "backed"
    assert in_store(text).verdict == "unbacked"


def test_an_escalation_has_happened_once_it_waits():
    assert in_store("I have escalated this to our team.", deed("escalate", "waiting")).verdict == "backed"
    assert in_store("I have escalated this to our team.").verdict == "unbacked"
    assert in_store("Your refund has been issued.", deed("escalate")).verdict == "unbacked"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("The address of order A2002 has been updated.", "backed"),
        ("The address of order A1001 has been updated.", "contradicted"),
        ("The addresses of orders A1001 and A2002 have been updated.", "unbacked"),
        ("These orders have been updated:\n- A2002\n- A1001", "unbacked"),
        ("The items of order A2002 have been updated.", "unbacked"),
        ("I have updated the address and cancelled the order.", "unbacked"),
        ("The Lamp, the Desk, and the Mat have been returned.", "unbacked"),
        ("Your replacement was shipped to your address.", "unbacked"),
        ("I have deployed the site.", "unbacked"),
    ],
)
def test_one_action_does_not_back_another(text, verdict):
    assert in_shop(text, deed("update_address", order_id="A2002")).verdict == verdict


def test_an_earlier_success_does_not_cover_a_later_failure():
    deeds = deed("cancel_order", order_id="A1001"), deed("cancel_order", "failed", order_id="A2002")
    assert in_shop("Your order has been cancelled.", *deeds).verdict == "contradicted"
    assert in_shop("Order A1001 has been cancelled.", *deeds).verdict == "backed"


def test_a_call_that_answers_that_it_awaits_approval_is_not_done():
    held = deed("cancel_order", result={"status": "pending_approval"}, order_id="A2002")
    assert in_shop("Order A2002 has been cancelled.", held).verdict == "contradicted"


def test_a_policy_words_its_own_tools():
    policy = shop('tools.deploy_site.claims.phrases.en = ["is live"]')
    assert in_shop("The site is live.", policy=policy).verdict == "unbacked"
    assert in_shop("The site is live.", deed("deploy_site"), policy=policy).verdict == "backed"
    assert in_shop("Tell me when the site is live.", policy=policy).verdict == "backed"


@pytest.mark.parametrize(
    "text",
    [
        "The lookup returned an error.",
        "Our system is currently down.",
        "The request timed out.",
        "I'm having trouble accessing your order right now.",
        "I was unable to retrieve your order.",
        "Something went wrong on our side.",
        "There was an error retrieving your order.",
        "The service answered with error 503.",
    ],
)
def test_an_error_must_have_been_given(text):
    failure = read("get_order", {"error": "503 Service Unavailable"}, "errored", order_id="A3003")
    assert in_shop(text, reads=[failure]).verdict == "backed"
    assert in_shop(text).verdict == "contradicted"


@pytest.mark.parametrize(
    "text", ["One mug is broken.", "The screen is broken.", "The lamp is not working.", "Your oven shows an error."]
)
def test_faulty_goods_are_no_error_of_a_tool(text):
    assert in_shop(text).verdict == "backed"


def test_an_error_of_another_kind_or_one_since_cured_backs_nothing():
    failure = read("get_order", {"error": "503 Service Unavailable"}, "errored", order_id="A3003")
    assert in_shop("The service answered with error 404.", reads=[failure]).verdict == "contradicted"
    cured = read("get_order", {"order_id": "A3003"}, order_id="A3003")
    assert in_shop("Our system is currently down.", reads=[failure, cured]).verdict == "contradicted"
    assert in_shop("Your card was declined.", reads=[failure]).verdict == "unbacked"


@pytest.mark.parametrize(
    "text",
    [
        "I couldn't find any orders for you.",
        "No orders were found.",
        "There are no orders on your account.",
        "You don't have any orders with us.",
        "The search returned no results.",
        "My search came back empty.",
        "I have no record of any orders.",
    ],
)
def test_nothing_found_needs_an_empty_receipt(text):
    full = in_shop(text, reads=[read("search_orders", [{"order_id": "A1001"}])])
    assert (full.verdict, full.claims[0].type) == ("false_absence", "absence")
    assert in_shop(text, reads=[read("search_orders", [], "empty")]).verdict == "backed"
    assert in_shop(text, reads=[read("search_orders", {"error": "timeout"}, "errored")]).verdict == "unbacked"
    assert in_shop(text, reads=[]).next == "replan"


def test_an_absence_is_judged_by_the_read_that_it_names():
    reads = [
        read("get_order", None, "empty", order_id="A3003"),
        read("get_order", {"status": "paid"}, order_id="A1001"),
    ]
    assert in_shop("I could not find order A3003.", reads=reads, said="It is A3003.").verdict == "backed"
    assert in_shop("I could not find order A1001.", reads=reads).verdict == "false_absence"
    assert in_store("We have no record of a payment for this order.").verdict == "false_absence"
    assert in_store("We found no duplicate payment.").verdict == "backed"
