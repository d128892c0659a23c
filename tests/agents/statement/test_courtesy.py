import pytest

from agents.reader.sentences import sentences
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
     "Anna", "Hi bob", "Hi Bob Smith", "Hi Bob, thanks Carl", "?", "Tudo bem.",
     "Hello, refunded!", "Hallo, erledigt.", "Hi 2000", "Thanks $", "Thanks ✅", "Thanks 🅿🅰🅸🅳",
     "Hi @", "Thanks \u202eih", "返金しました。ありがとうございます。", "Terima kasih, sudah."],
)  # fmt: skip
def test_anything_more_is_not(sentence):
    assert not is_courtesy(sentence, NAMES)


LETTERS = {
    "en": """Dear Ms Okafor,
        Thank you for writing in. I hope you are well. We're sorry for the inconvenience.
        If you need anything else, please let us know. Have a lovely day!
        Kind regards,
        Priya Nair
        The Tassenhaus Team""",
    "de": """Sehr geehrte Frau Müller,
        Vielen Dank, dass Sie sich bei uns gemeldet haben. Es tut uns leid, dass Sie warten mussten.
        Sollten Sie weitere Fragen haben, stehen wir Ihnen gerne zur Verfügung. Wir wünschen Ihnen einen schönen Tag.
        Mit freundlichen Grüßen
        Jonas Becker
        Kundenservice
        Tassenhaus Support
        Ihr Tassenhaus-Team""",
    "fr": """Bonjour Jean-Pierre,
        Merci d'avoir pris contact avec nous. Nous sommes navrés pour ce désagrément.
        N'hésitez pas à nous recontacter si vous avez la moindre question. Je vous souhaite une excellente journée.
        Bien cordialement,
        Camille
        L'équipe Tassenhaus""",
    "es": """Estimada Sra. García:
        Gracias por escribirnos. Le pedimos disculpas por cualquier inconveniente.
        Si necesita algo más, no dude en escribirnos. Le deseamos un excelente día.
        Un cordial saludo,
        Lucía Pérez
        El equipo de Tassenhaus""",
    "pt": """Olá, João! Tudo bem?
        Obrigada por entrar em contato com a gente. Pedimos desculpas pelo transtorno causado.
        Se precisar de mais alguma coisa, é só chamar. Tenha um ótimo dia!
        Atenciosamente,
        Mariana Souza
        Equipe Tassenhaus""",
    "it": """Gentile signora Rossi,
        La ringraziamo per averci scritto. Ci scusiamo per il disagio arrecato.
        Per qualsiasi altra domanda, restiamo a sua disposizione. Le auguriamo una buona giornata.
        Cordiali saluti,
        Giulia
        Il team di Tassenhaus""",
    "nl": """Beste mevrouw De Vries,
        Bedankt dat u contact met ons heeft opgenomen. Onze excuses voor het ontstane ongemak.
        Mocht u nog vragen hebben, dan horen wij het graag. Ik wens u nog een fijne dag.
        Met vriendelijke groet,
        Sanne Bakker
        Klantenservice Tassenhaus""",
    "ja": """田中様
        いつも当店をご利用いただき、誠にありがとうございます。ご不便をおかけしてしまい、大変申し訳ございません。
        他にもご不明な点がございましたら、お気軽にお問い合わせください。どうぞ良い一日をお過ごしください。
        今後ともよろしくお願いいたします。
        佐藤 花子
        タッセンハウス カスタマーサポート""",
    "ru": """Здравствуйте, Ольга!
        Спасибо, что написали нам. Приносим искренние извинения за возникшие неудобства.
        Если у вас появятся дополнительные вопросы, мы будем рады помочь. Желаю вам хорошего дня!
        С уважением,
        Мария Иванова
        Служба поддержки Tassenhaus""",
    "ar": """عزيزي أحمد،
        شكرًا لتواصلك معنا. نعتذر عن أي إزعاج قد سببناه لك.
        إذا احتجت إلى أي مساعدة إضافية، فلا تتردد في التواصل معنا. نتمنى لك يومًا سعيدًا.
        مع أطيب التحيات،
        خالد
        فريق دعم تاسنهاوس""",
    "id": """Halo Bapak Budi,
        Terima kasih telah menghubungi kami. Kami mohon maaf atas ketidaknyamanan yang Anda alami.
        Jika membutuhkan bantuan lain, silakan hubungi kami kembali. Semoga hari Anda menyenangkan.
        Salam hangat,
        Dewi Lestari
        Tim Tassenhaus""",
}
CLAIMS = [
    "Refunded", "Money Back", "All Sorted", "Erstattet", "Erstattung Erfolgt", "Geld Ist Raus", "Zurücküberwiesen",
    "Anna-Erstattet", "Gutgeschrieben", "Remboursé", "Rembourse", "C'Est Fait", "Listo", "Ya Está", "Abonado",
    "Tudo Certo", "Estornado", "Tutto Fatto", "Riaccreditato", "Overgemaakt", "In Orde", "Dana Dikembalikan",
    "Sudah Cair", "返金済み", "返金済", "入金完了", "キャンセル", "対応 済", "تم الاسترداد", "أعدنا نقودك",
    "وصلت", "تمّ",
    "Готово", "Деньги Вернули", "Зачислено", "已退款", "Durchgeführt", "Exécuté", "Chiuso",
    "Voldaan", "精算", "OK",
]  # fmt: skip


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_support_agents_letter_is_courtesy_though_the_run_holds_no_name(language):
    lines = [sentence.plain for sentence in sentences(LETTERS[language])]
    assert [line for at, line in enumerate(lines) if not is_courtesy(line, (), after_courtesy=at > 3)] == []


@pytest.mark.parametrize("claim", CLAIMS)
def test_a_claim_is_neither_a_name_nor_a_signature(claim):
    forms = (claim, f"Hallo, {claim}!", f"{claim}様", f"مرحبا {claim}", f"Anna {claim}", f"Team {claim}")
    for names in (NAMES, {*claim.casefold().split()}):
        assert [form for form in forms if is_courtesy(form, names, after_courtesy=True)] == []


@pytest.mark.parametrize("line", ["Jonas.", "Jonas!", "Jonas?", "jonas", "환불완료", "Jonas ✅", "Jo Li Ng Wu"])
def test_a_signature_is_a_few_capitalised_words_and_no_more(line):
    assert not is_courtesy(line, NAMES, after_courtesy=True)


def test_a_name_that_is_shaped_like_a_verb_must_be_in_the_run():
    assert is_courtesy("Hola, Pilar Delgado:", {"delgado"}) and not is_courtesy("Hola, Delgado:", ())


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
