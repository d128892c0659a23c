import re

import pytest
from django.urls import reverse

from agents.replies.drafts import Draft
from agents.statement.languages import LANGUAGES
from cases.audit import erasure
from sealing.actions import transitions
from sealing.states import State
from tests.agents.statement.test_courtesy import LETTERS
from tests.support.desk import logged_in
from tests.support.factories import CaseFactory
from tests.support.gate import Api

REFUND = "Your refund of $20.00 to the account ending in 4242"
FALSE = "I have refunded $20.00."


@pytest.fixture
def waiting(gate):
    run = gate.run_on(CaseFactory(refund_destination="acct-99994242"))
    return gate.propose(run, "refund", {"amount_minor": 2000}, rationale="A good customer.")


def get(gate, action, **query):
    return gate.api("host").get(f"/runs/{action.run_id}/statement", **query)


def post(gate, action, text, **rest):
    return gate.api("host").post(f"/runs/{action.run_id}/replies", {"text": text, **rest})


def test_the_statement_follows_a_refund_until_it_is_reversed(gate, waiting):
    assert get(gate, waiting).json() == {"text": f"{REFUND} is waiting for approval.", "language": "en"}
    gate.approve(waiting)
    assert get(gate, waiting).json()["text"] == f"{REFUND} is being processed."
    gate.work()
    assert get(gate, waiting).json()["text"] == f"{REFUND} has been completed."
    for state, words in [(State.PENDING, "is being processed"), (State.FAILED, "was reversed")]:
        with transitions.locked(waiting) as stream:
            transitions.move(stream, waiting, state)
        assert get(gate, waiting).json()["text"].startswith(f"{REFUND} {words}")


def test_a_reviewers_note_is_never_told(gate, waiting):
    gate.reject(waiting, note="Looks like fraud.")
    assert get(gate, waiting).json()["text"] == f"{REFUND} was declined."


def test_rewording_voids_no_approval(gate, waiting):
    gate.approve(waiting)
    gate.load('extends = "store"\nstatement.tools.refund.name.en = "our refund"')
    gate.work()
    assert get(gate, waiting).json()["text"] == f"O{REFUND[2:]} has been completed."


def test_a_malformed_tag_is_refused(gate, waiting):
    for tag in ("pt_BR", "d", "de-", "de\n", "../de", "de,en;q=0.8", "日本語", "de" + "-abc" * 30):
        assert (get(gate, waiting, language=tag).status_code, post(gate, waiting, "Hi", language=tag).status_code) == (
            400,
            400,
        )


def test_a_tag_with_an_underscore_is_shown_how_to_be_written(gate, waiting):
    assert get(gate, waiting, language="pt_BR").json()["detail"].endswith("such as de or pt-BR, with a hyphen")


def test_only_those_who_see_the_run_get_its_statement(gate):
    mine, other = (gate.api("host").post("/runs", {"task": "Help."}).json() for _ in range(2))
    callers = Api(mine["token"]), gate.api("auditor"), Api(other["token"]), Api("none")
    assert [caller.get(f"/runs/{mine['id']}/statement").status_code for caller in callers] == [200, 200, 404, 401]


def test_an_erased_run_does_not_say_that_nothing_was_done(gate, waiting):
    gate.approve(waiting)
    gate.work()
    operator = gate.actor("operator")
    erasure.erase(erasure.of_run(waiting.run_id, operator), actor=operator)
    assert get(gate, waiting).status_code == 409


def test_only_a_stopped_reply_comes_back_with_the_statement(gate, waiting):
    assert post(gate, waiting, FALSE).json()["statement"] == get(gate, waiting).json()
    assert (
        post(gate, waiting, FALSE, language="pt-BR").json()["statement"] == get(gate, waiting, language="pt-BR").json()
    )
    passed = post(gate, waiting, "Thank you.").json()
    assert passed.pop("statement") is None
    assert Draft.model_validate(passed).statement is None  # as it was stored before there were statements


def test_the_desk_shows_the_statement_and_stays_english(gate, waiting):
    text = post(gate, waiting, FALSE, language="de").json()["statement"]["text"]
    url = reverse("admin:sealing_run_change", args=[waiting.run_id])
    page = logged_in(gate, "reviewer").get(url, headers={"Accept-Language": "de"}).text
    assert text in page and "Log out" in page


def test_the_desk_numbers_drafts_and_spells_out_only_what_is_unusual(gate, waiting):
    for text in (FALSE, "Sent\u202e it.", get(gate, waiting, language="fr").json()["text"]):
        post(gate, waiting, text)
    page = logged_in(gate, "reviewer").get(reverse("admin:sealing_run_change", args=[waiting.run_id])).text
    first, second, cleared = re.split(r"<h3>(?:Draft [12]|Reply)\s", page)[1:]
    assert "Read by" in first and '<q dir="auto"' in first and "\\u202e" in second
    assert 'said" dir="auto"' in cleared and "20,00 $" in cleared and "\\u00a0" not in cleared


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_statement_passes_inside_a_letter_with_no_encoder(gate, waiting, monkeypatch, language):
    monkeypatch.delenv("COUNTERFOIL_ENCODER", raising=False)
    lines = [line.strip() for line in LETTERS[language].splitlines()]
    lines.insert(2, get(gate, waiting, language=language).json()["text"])
    checked = post(gate, waiting, "\n".join(lines)).json()
    assert checked["next"] == "proceed", [it["text"] for it in checked["claims"] if it["verdict"] != "backed"]


def test_the_statement_passes_the_reply_check_in_every_language_until_it_is_stale(gate, waiting):
    texts = {language: get(gate, waiting, language=language).json()["text"] for language in LANGUAGES}

    def passing():
        return {language for language, text in texts.items() if post(gate, waiting, text).json()["next"] == "proceed"}

    assert passing() == set(LANGUAGES)
    gate.reject(waiting)
    assert passing() == set()
