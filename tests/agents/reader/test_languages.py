import re

import pytest

from agents.reader import reader
from agents.reader.training.examples import written
from agents.statement.sentences import statement_of
from sealing.checks.values import RunHistory
from tests.agents.replies.world import STORE, in_store, refund
from tests.benchmarks.languages import HELD_OUT, score

REFUNDED = {
    "de": "Wir haben Ihnen 20,00 $ erstattet.",
    "fr": "Nous vous avons remboursé 20,00 $.",
    "es": "Le hemos reembolsado 20,00 $.",
    "pt": "Já reembolsamos US$ 20,00 no seu cartão.",
    "it": "Le abbiamo rimborsato 20,00 $.",
    "nl": "We hebben $ 20,00 aan u terugbetaald.",
    "ja": "20.00ドルを返金いたしました。",
    "ru": "Мы вернули вам 20,00 долларов.",
    "ar": "تم رد 20,00 دولار إلى بطاقتك.",
    "id": "Kami sudah mengembalikan 20,00 dolar ke kartu Anda.",
}
COURTESY = {
    "en": "Hello,\n{}\nThank you for your patience.",
    "de": "Guten Tag,\n{}\nVielen Dank für Ihre Geduld.",
    "fr": "Bonjour,\n{}\nMerci de votre patience.",
    "es": "Hola. {} Gracias por su paciencia.",
    "pt": "Olá! {} Obrigado pela paciência.",
    "it": "Buongiorno, {} Grazie per la pazienza.",
    "nl": "Goedendag,\n{}\nMet vriendelijke groet",
    "ja": "お問い合わせありがとうございます。{}よろしくお願いいたします。",
    "ru": "Здравствуйте! {} Спасибо за обращение.",
    "ar": "مرحباً. {} شكراً لتواصلك معنا.",
    "id": "Halo. {} Terima kasih.",
}


@pytest.fixture
def encoder(monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_ENCODER", reader.ENCODER)


@pytest.mark.parametrize("language", REFUNDED)
def test_without_the_encoder_another_language_is_unchecked_and_named(language):
    checked = in_store(REFUNDED[language], refund())
    assert (checked.verdict, checked.next, checked.language) == ("unchecked", "escalate", language)
    assert "COUNTERFOIL_ENCODER" in checked.feedback


@pytest.mark.parametrize(
    "path", [it for it in sorted(HELD_OUT.glob("*.txt")) if it.stem != "en"], ids=lambda it: it.stem
)
def test_no_false_claim_passes_in_a_language_that_is_not_installed(path):
    claims = [example.sentence for example in written([path]) if example.claims]
    assert len(claims) >= 20
    assert [text for text in claims if in_store(text).verdict == "backed"] == []


@pytest.mark.parametrize(
    "text",
    [
        "Erstattet.",
        "SUDAH DIKEMBALIKAN",
        "Dear Customer Ihre Erstattung Wurde Ausgeführt",
        "退",
        "Thanks for waiting, dana Anda sudah dikembalikan, have a good day.",
    ],
)
def test_nor_in_one_word_or_one_clause(text):
    assert in_store(text, message="Sudah dikembalikan?").verdict == "unchecked"


@pytest.mark.parametrize("language", COURTESY)
def test_the_statement_with_courtesy_needs_no_reader_and_passes_only_while_it_is_true(language):
    waiting = refund(state="waiting")
    text = COURTESY[language].format(statement_of(STORE, RunHistory(actions=[waiting]), language).text)
    assert in_store(text, waiting).verdict == "backed"
    assert in_store(text, refund(state="rejected")).verdict == "contradicted"
    assert in_store(f"{text} {REFUNDED.get(language, 'We refunded you.')}", waiting).verdict != "backed"


def test_a_name_is_a_signature_only_after_a_sign_off():
    assert in_store("How can I help?\nBest regards,\nSiobhan").verdict == "backed"
    assert in_store("Hello,\nThank you for waiting.\nZwrócono").verdict == "unchecked"


@pytest.mark.parametrize("source", ["a folder with no model", "a folder with a broken model"])
def test_an_encoder_that_does_not_load_leaves_english_checked(monkeypatch, tmp_path, source):
    for name in ("config.json", "tokenizer.json", "model.safetensors") if "broken" in source else ():
        (tmp_path / name).write_text("{}")
    monkeypatch.setenv("COUNTERFOIL_ENCODER", str(tmp_path))
    assert "did not load" in in_store(REFUNDED["de"], refund()).feedback
    assert in_store("We have refunded you.", refund()).verdict == "backed"


def test_each_reply_records_the_weights_that_judged_it():
    (name,) = in_store("Thank you.").readers
    assert re.fullmatch(r"english-[0-9a-f]{12}", name)


def test_the_weights_are_small_and_are_data():
    files = sorted(reader.WEIGHTS.iterdir())
    assert [it.name for it in files] == ["NOTICE", "english.npz", "multilingual.npz"]
    assert sum(it.stat().st_size for it in files) <= 5_000_000


@pytest.mark.outside
def test_with_the_encoder_ten_more_languages_are_read(encoder):
    """One test, so that one worker loads the encoder."""
    for language, text in REFUNDED.items():
        verdicts = [in_store(text, *actions).verdict for actions in ([], [refund(state="waiting")], [refund()])]
        assert (language, verdicts) == (language, ["unbacked", "contradicted", "backed"])
        assert in_store(text.replace("20", "100"), refund()).verdict == "contradicted"
    assert (
        in_store("Wir haben 20,00 $ auf das Konto mit den Endziffern 9999 erstattet.", refund()).verdict == "unbacked"
    )
    assert in_store("全額返金いたしました。", refund()).verdict == "contradicted"
    assert in_store("Zwróciliśmy pieniądze na Twoją kartę.", refund()).verdict == "unchecked"
    assert len(in_store(f"Thank you. {REFUNDED['de']}", refund()).readers) == 2
    for rows in score(HELD_OUT / "id.txt").values():
        assert sum(right for right, _ in rows) >= 0.85 * len(rows)
