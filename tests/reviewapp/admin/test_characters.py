import pytest

from reviewapp.admin.characters import hides_something, is_prose, prose, visible

ORDINARY = {
    "a Japanese space": "返金を\u3000お願いします",
    "a no-break space": "189,90\u00a0€, merci\u202f!",
    "a Persian joiner": "می\u200cخواهم",
    "a Hindi joiner": "क्\u200dष",
    "an emoji's selector": "Thanks ❤\ufe0f 1\ufe0f\u20e3",
    "an emoji's joiner": "👩🏽\u200d💻 🏳\ufe0f\u200d🌈",
    "a kanji's form": "葛\U000e0100城",
    "a mark beside Hebrew": "שלום\u200f!",
}
HIDDEN = {
    "an override": "مرحبا \u202e0001",
    "an isolate": "שלום \u2067x\u2069",
    "tags": "Hi 🏴\U000e0070\U000e0061\U000e0079",
    "a string of selectors": "❤\ufe0f\ufe0f\ufe01",
    "a string of joiners": "می\u200c\u200d\u200c\u200dخواهم",
    "a joiner in an account": "Pay GB\u200d12",
    "a joiner in an amount": "المبلغ ١\u200c٠٠",
    "a selector in an amount": "Refund 1\ufe0f00",
    "a mark between figures": "Refund 10\u200f 20",
}


@pytest.mark.parametrize("text", ORDINARY.values(), ids=ORDINARY)
def test_what_a_script_needs_passes_in_prose_and_is_spelt_out_anywhere_else(text):
    assert (prose(text), hides_something(text)) == (text, False)
    assert 'class="escape"' in visible(text)


@pytest.mark.parametrize("text", HIDDEN.values(), ids=HIDDEN)
def test_what_could_hide_or_reorder_something_is_spelt_out_even_in_prose(text):
    assert hides_something(text)
    assert all('class="escape"' in shown for shown in (prose(text), visible(text)))


def test_right_to_left_words_cannot_reorder_the_figures_beside_them():
    assert visible("Refund to حساب علي, 10.00 <b>") == "Refund to <bdi>حساب علي</bdi>, 10.00 &lt;b&gt;"
    assert visible("הזמנה A-17") == "<bdi>הזמנה A-17</bdi>"


def test_only_a_field_that_is_named_as_sentences_are_is_prose():
    assert all(map(is_prose, [("evidence", "customer_message"), ("comments", 0)]))
    assert not any(map(is_prose, [("message", "account"), ("message_id",), ("context",), ()]))
