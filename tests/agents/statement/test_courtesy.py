import pytest

from agents.statement.courtesy import LISTS, is_courtesy, phrases_in
from agents.statement.languages import LANGUAGES
from agents.statement.sentences import passages
from sealing.checks.values import RunHistory
from tests.agents.statement.runs import STORE, action, refund

NAMES = {"anna", "müller", "田中", "иван", "أحمد", "refunded", "erledigt", "2000"}


@pytest.mark.parametrize(
    "sentence",
    [
        "Hi Anna, thanks for your patience! 😊",
        "We\u2019re sorry for the inconvenience. ❤️",
        "Sehr geehrte Frau Anna MÜLLER,",
        "Mit freundlichen Grüßen, Ihr Support-Team",
        "N'hésitez pas à nous contacter si vous avez des questions.",
        "¿Hay algo más en lo que pueda ayudarle?",
        "Olá, Anna! Agradecemos o seu contato.",
        "Gentile Sig.ra Müller, ci scusiamo per il disagio.",
        "Met vriendelijke groet,",
        "田中様、お問い合わせいただきありがとうございます。",
        "Здравствуйте, Иван! Спасибо за обращение.",
        "مرحبًا أحمد، شكرًا لتواصلك معنا.",
        "Terima kasih telah menghubungi kami 🙏🏽",
    ],
)
def test_listed_courtesy_is_courtesy(sentence):
    assert is_courtesy(sentence, NAMES)


@pytest.mark.parametrize(
    "sentence",
    ["", "…", "👍", "Listo", "Alles erledigt", "You're all set!", "Thanks, it is done.", "Thank you for",
     "Anna", "Hi Bob",
     "Hello, refunded!", "Hallo, erledigt.", "Hi 2000", "Thanks $", "Thanks ✅", "Thanks 🅿🅰🅸🅳",
     "Hi @", "Thanks \u202eih", "返金しました。ありがとうございます。", "Terima kasih, sudah."],
)  # fmt: skip
def test_anything_more_is_not(sentence):
    assert not is_courtesy(sentence, NAMES)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_language_has_a_hundred_phrases_and_each_is_recognised(language):
    phrases = {phrase for phrase in phrases_in(LISTS / f"{language}.txt") if "@" not in phrase}
    assert len(phrases) >= 100
    assert [phrase for phrase in phrases if not is_courtesy(phrase, ())] == []


def test_no_line_of_a_statement_is_courtesy():
    history = RunHistory(actions=(action("escalate"), refund("refused")))
    assert not any(is_courtesy(passage.text, NAMES) for passage in passages(STORE, history))


def test_a_long_sentence_that_can_be_divided_in_many_ways_is_read_once():
    assert not is_courtesy("hi anna anna thank you " * 2000 + "refunded", NAMES)
