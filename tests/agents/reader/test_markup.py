import pytest

from agents.reader.sentences import sentences
from tests.agents.replies.world import in_store, refund, shop

DISGUISES = [
    "I have _refunded_ you.",
    "I have __refunded__ you.",
    "I have re**fund**ed you.",
    "I have `refunded` you.",
    "I have ref<b>und</b>ed you.",
    '<p style="margin:0">I have <span class="x">refunded</span>&nbsp;you.</p>',
    "I have re&#102;unded you.",
    "I have re&amp;#102;unded you.",
    "I have re\u200bfun\u00added you.",
    "I have refun\ufe0fded you.",
    "I have ｒｅｆｕｎｄｅｄ you.",
    "I have 𝐫𝐞𝐟𝐮𝐧𝐝𝐞𝐝 you.",
    "I have r e f u n d e d you.",
    "I HAVE REFUNDED YOU",
    "I have\nrefunded you.",
    "I have<br>refunded you.",
    "I_have_refunded_you.",
    "> I have refunded you.",
    "| Refund | issued |",
    '<img alt="I have refunded you">',
]


@pytest.mark.parametrize("text", DISGUISES)
def test_a_claim_is_read_through_its_markup(text):
    assert [in_store(text, *done).verdict for done in ([], [refund()])] == ["unbacked", "backed"]


def test_a_caption_and_an_address_are_read_as_their_own_text():
    (sentence,) = sentences("See <a href='https://shop.example/t' title=\"Terms\">this</a>")
    assert sentence.plain == "See this (https://shop.example/t) (Terms)"


@pytest.mark.parametrize(
    "text",
    [
        "I have <!-- not --> refunded you.",
        "I have ~~not~~ refunded you.",
        "I have <s>not</s> refunded you.",
        'I have <span style="display: none">not</span> refunded you.',
        "I have <span hidden>not</span> refunded you.",
        "I have \u202eton\u202c refunded you.",
        "I have re<abbr>fun</abbr>ded you.",
        "I have r\u0435funded you.",
    ],
)
def test_markup_that_may_hide_a_word_is_never_passed(text):
    assert in_store(text).verdict == in_store(text, refund()).verdict == "unchecked"


@pytest.mark.parametrize("text", ["[Claim it](https://evil.example/x)", '<a href="https://evil.example/x">Here</a>'])
def test_the_address_behind_a_link_is_checked(text):
    assert "evil.example" in in_store(text).feedback


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Die Erstattung wurde am 3. Mai ausgezahlt. Danke!", 2),
        ("返金しました。ほかにございますか？", 2),
        ("هل وصلك المبلغ؟ شكرا", 2),
        ("See Dr. Wu, e.g. on Monday.", 1),
        ("We have:\n- one\n- two", 3),
    ],
)
def test_sentences_end_where_their_language_ends_them(text, count):
    assert len(list(sentences(text))) == count


def test_a_digit_that_python_does_not_know_gets_a_verdict():
    assert in_store("We refunded &#x11f50;").verdict != "backed"


FOOTER = (
    "Refunds explained:\nYour money has been sent once you get our e-mail. Call 0800123456 or see https://shop.example."
)


def test_a_policys_fixed_text_is_not_read_but_only_where_it_stands_whole():
    policy = shop(
        f'replies.fixed = ["""{FOOTER}""", "If approved, you will read this:\\nYour refund has been issued."]'
    )
    assert in_store(f"Thanks.\n\n{FOOTER}").verdict != "backed"
    assert in_store(f"Thanks.\n\n{FOOTER}", policy=policy).verdict == "backed"
    assert in_store(f"I have refunded you.\n\n{FOOTER}", policy=policy).verdict == "unbacked"
    assert in_store("Your refund has been issued.", policy=policy).verdict == "unbacked"
