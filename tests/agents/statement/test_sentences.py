import pytest

from agents.statement.languages import LANGUAGES, TAGS
from agents.statement.sentences import passages, statement_of
from agents.statement.standings import state_of
from sealing.checks.values import RunHistory
from sealing.states import State
from tests.agents.statement.runs import STORE, action, own, refund, said

NOTHING = "Nothing has been done in this conversation so far."
DONE = "Your refund of $20.00 has been completed."
NOT_DONE = "Your refund of $20.00 was not carried out."


def test_every_state_has_a_sentence_that_is_true_of_it():
    assert {state: said(refund(state)) for state in State} == {
        **dict.fromkeys(("planned", "waiting"), "Your refund of $20.00 is waiting for approval."),
        **dict.fromkeys(("permitted", "dispatching", "pending"), "Your refund of $20.00 is being processed."),
        **dict.fromkeys(("failed", "expired", "void"), NOT_DONE),
        "quarantined": "We do not know yet whether your refund of $20.00 went through, and we are checking.",
        "done": DONE,
        "rejected": "Your refund of $20.00 was declined.",
        "refused": "Your refund was not carried out.",
        "superseded": NOTHING,
    }


def test_a_refund_that_was_done_and_then_failed_is_reversed_even_once_it_is_made_again():
    first, second = said(refund("failed", was_done=True), refund()).splitlines()
    assert "was reversed" in first and second == DONE


@pytest.mark.parametrize(
    ("result", "state", "words"),
    [
        ({"status": "pending_approval"}, "waiting", "is waiting for approval"),
        ("Held for manual review", "waiting", "is waiting for approval"),
        ({"state": "QUEUED"}, "pending", "is being processed"),
        ({"effect": "recorded only"}, "done", "has been noted"),
        ({"status": ["queued"]}, "done", "has been completed"),
    ],
)
def test_a_call_that_went_through_is_completed_only_if_its_result_allows(result, state, words):
    call = action("water_plants", result=result)
    assert (state_of(call), said(call, policy=own())) == (state, f"The action “water plants” {words}.")


def test_an_attempt_that_was_replaced_is_left_out():
    assert said(refund("superseded", 5000), refund()) == DONE
    assert said(refund("void"), refund("expired"), refund()) == DONE
    assert said(action("refund_duplicate", "refused"), refund(), refund("refused", 9000)) == DONE
    assert said(refund("superseded"), refund("refused"), refund("refused", 1)) == "Your refund was not carried out."


def test_an_attempt_on_something_else_is_told():
    assert said(refund("void"), refund(amount=500)).splitlines()[0] == NOT_DONE
    assert said(refund(), refund()) == f"{DONE}\n{DONE}"
    first, second = (action("pay", state, {"invoice": id}) for state, id in [("refused", "inv-10001"), ("done", "x")])
    assert said(first, second, policy=own()).startswith("The payment (reference ending in 0001) was not carried out.\n")


def test_an_escalation_says_only_that_a_person_has_it_or_had_it():
    assert said(action("escalate", "void"), action("hold_for_evidence", "waiting")).startswith("Your request is with")
    assert said(action("escalate", reviewed=True)) == "A member of our team has reviewed your request."
    assert said(action("escalate", "superseded"), refund()) == DONE
    assert said(action("escalate", "void")) == NOTHING


def test_escrow_tells_its_movements_and_not_a_ruling():
    money = {"amount_minor": 5000, "currency": "USD"}
    ruling = action("escrow_ruling", "waiting", {"release_minor": 100, "currency": "USD"})
    payout = action("escrow_transfer", "pending", money | {"account": "acct-55554242"})
    assert said(action("escrow_authorize", input=money), ruling, payout).splitlines() == [
        "The hold of $50.00 has been completed.",
        "The payout of $50.00 to the account ending in 4242 is being processed.",
    ]


@pytest.mark.parametrize(
    ("currency", "language", "amount"),
    [
        ("JPY", "en", "¥123,456"),
        ("KWD", "en", "123.456"),
        ("IQD", "en", "123.456"),
        ("IDR", "id", "Rp1.234,56"),
        ("EUR", "de", "1.234,56\xa0€"),
        ("BRL", "pt-BR", "R$\xa01.234,56"),
        ("MXN", "es-MX", "$1,234.56"),
        ("SAR", "ar", "1,234.56\xa0SAR"),
    ],
)
def test_an_amount_has_its_currencys_decimals_and_its_regions_format(currency, language, amount):
    assert amount in said(refund(amount=123456, currency=currency), language=language)


def test_no_unit_is_guessed():
    money = {"amount_minor": 2000, "amount": 20, "currency": "USD"}
    assert "20" not in said(action("water_plants", input=money), action("pay", input=money), policy=own())
    assert "20" not in said(action("accept_order_keep_credit", input=money))
    assert "$20.00" in said(action("pay", input={"cents": 2000, "currency": "usd"}), policy=own())


@pytest.mark.parametrize("to", ["DE89 3704 0044 0532 0130 00", "card-3000", 12343000])
def test_a_destination_shows_its_last_four_digits(to):
    assert said(refund(to=to)) == "Your refund of $20.00 to the account ending in 3000 has been completed."


@pytest.mark.parametrize(
    "value",
    ["3000", "a-13000", "account-PAID", "refund $9000", "1234\u202e5678", "12345678\n", "1234٥٦٧٨", "{what}", "9" * 999,
     ["12345678"], {"a": "12345678"}, 1234.5678, True, None, -5],
)  # fmt: skip
def test_nothing_else_of_an_input_reaches_the_text(value):
    call = action("pay", input=dict.fromkeys(("cents", "currency", "iban", "invoice", "note"), value), result=value)
    assert said(call, policy=own()) == "The payment has been completed."


def test_a_tools_name_is_shown_only_if_it_is_the_policys():
    assert said(action("We paid you", "refused")) == NOTHING
    assert said(action("We paid you")) == "An action has been completed."


@pytest.mark.parametrize(
    ("asked", "served"),
    {
        "PT-br": "pt-BR",
        "de-LU": "de",
        "de-Latn-CH-1996": "de-CH",
        "ar-u-nu-arab": "ar",
        "sv": "en",
        "../de": "en",
    }.items(),
)
def test_the_answer_says_which_language_it_is_in(asked, served):
    assert statement_of(STORE, RunHistory(), asked).language == served


RUN = RunHistory(
    actions=(refund("superseded", 999999), refund("waiting", 123456, to="12344242"), action("release_order"))
)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_statement_is_its_true_passages_and_no_passage_hides_in_another(language):
    found = [passage for passage in passages(STORE, RUN) if passage.language == language]
    assert "\n".join(it.text for it in found if it.true) == statement_of(STORE, RUN, language).text
    assert len(found) == 3 * 10 + 1
    assert not [(a.text, b.text) for a in found for b in found if a is not b and a.text in b.text]


def test_the_statement_for_any_tag_is_recognised_and_a_stale_one_is_false():
    truth = {passage.text: passage.true for passage in passages(STORE, RUN)}
    for tag in (*TAGS, "es-PE", "zh-TW"):
        assert all(
            truth[line] and line.replace("\xa0", "").replace("\u202f", "").isprintable()
            for line in said(*RUN.actions, language=tag).splitlines()
        )
        for stale in (said(language=tag), said(refund("waiting", 999999), language=tag)):
            assert truth[stale] is False


def test_a_line_that_is_true_of_one_action_is_not_false_for_its_twin():
    found = passages(STORE, RunHistory(actions=(refund(), refund("waiting"))))
    assert [passage.true for passage in found if passage.text == DONE] == [True]
