import pytest
from babel.messages.pofile import read_po

from agents.statement.languages import LANGUAGES, LOCALE, shipped
from agents.statement.sentences import passages
from agents.statement.wording import LATER_SLOTS, SLOT, SLOTS
from sealing.checks.values import RunHistory
from sealing.workspaces.policy_files import SHIPPED, read_policy
from tests.agents.statement.runs import STORE, action, own, said

PAID = action("pay", input={"cents": 123456, "currency": "SEK"})


def source(language):
    with (LOCALE / language / "LC_MESSAGES/statement.po").open("rb") as file:
        return {message.id: message.string for message in read_po(file) if message.id}


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_language_has_every_phrase_with_its_slots_and_is_compiled(language):
    phrases = source(language)
    assert phrases.keys() == source("en").keys() >= SLOTS.keys()
    for key, text in phrases.items():
        assert set(SLOT.findall(text)) == (SLOTS | LATER_SLOTS).get(key, set())
        assert shipped(language, key) == text, "run `make translations`"


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_tool_of_the_store_has_a_name(language):
    text = said(*(action(name) for name, rule in STORE.tools.items() if rule.risk != "read"), language=language)
    assert shipped(language, "unnamed").partition("{")[0].lower() not in text.lower()


def test_every_shipped_policy_loads():
    for path in SHIPPED.glob("*/policy.toml"):
        read_policy(path.parent)


def test_a_policy_rewords_one_language_and_names_its_own_tool():
    policy = own("""
        statement.languages.de.done = "Erledigt: {what}."
        statement.tools.water_plants.name = { de = "das Gießen", de-CH = "das Giessen" }
    """)
    assert [said(action("water_plants"), policy=policy, language=tag) for tag in ("de-AT", "de-CH", "es")] == [
        "Erledigt: das Gießen.",
        "Erledigt: das Giessen.",
        "Hemos realizado la operación «water plants».",
    ]


def test_a_policy_adds_a_language_or_a_region():
    swedish = "\n".join(f'{key} = "{key}: {" ".join(f"{{{it}}}" for it in sorted(SLOTS[key]))}"' for key in SLOTS)
    policy = own(f"""
        statement.tools.pay.name.sv = "betalningen"
        [statement.languages.es-PE]
        [statement.languages.sv]
        {swedish}
    """)
    text = said(PAID, policy=policy, language="sv-SE")
    assert text == "Done: amount: 1\xa0234,56\xa0kr betalningen"
    assert (text, PAID.id, True, "sv") in passages(policy, RunHistory(actions=(PAID,)))
    assert "1,234.56" in said(PAID, policy=policy, language="es-PE")


def test_a_hidden_tool_is_left_out():
    policy = own("statement.tools.water_plants.hidden = true")
    assert said(action("water_plants"), policy=policy) == said()


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ('languages.en.done = "{what.__class__}"', "takes exactly {what}"),
        ('languages.en.done = "{what} {what!r}"', "takes exactly {what}"),
        ('languages.en.done = "{what} {note}"', "takes exactly {what}"),
        ('languages.en.done = "Done."', "takes exactly {what}"),
        ('languages.en.nothing = "{what}"', "takes no slots"),
        ('languages.en.done = "{what}\\nDone."', "done"),
        ('languages.en.nothing = " "', "nothing"),
        ('languages.en.paid = "{what}"', "not one of"),
        ('languages.sv.done = "{what}"', "so give waiting"),
        ("languages.qqq = {}", "no format for amounts"),
        ("languages.pt-br = {}", "write it as pt-BR"),
        ("tools.look.hidden = true", "not a tool"),
        ("tools.pay.hidden = true", "always told"),
        ('tools.pay.like = "present"', "not a shipped name"),
        ('tools.pay.name.sv = "betalningen"', "add .statement.languages.sv"),
        ('tools.pay.name.en = "{amount}"', "no slots"),
    ],
)
def test_bad_wording_does_not_load(line, error):
    with pytest.raises(ValueError, match=error):
        own(f"statement.{line}")
