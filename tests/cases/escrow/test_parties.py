"""Who may rule on an escrow, and how the pages say who did."""

import re

import pytest

from tests.support.desk import decide, logged_in, text_of, url_of
from tests.support.escrow import INSTALLED, PNG, TERMS, file


def as_operator(escrow, name, verb, **body):
    answer = escrow.gate.api("operator", name).post(f"/executions/{escrow.id}/{verb}", body)
    assert answer.status_code == 200, answer.json()
    return escrow.work()


@pytest.fixture
def disputed(escrow, gate):
    """Each step is taken by another person, and the ruling that waits was proposed by none of them."""
    made = gate.api("operator", "author").post("/agreements", TERMS).json()
    escrow.id, escrow.run = made["id"], made["run"]
    as_operator(escrow, "author", "fund", payment_method="pm_card")
    escrow.approve()
    as_operator(escrow, "prover", "proof", **file(PNG))
    as_operator(escrow, "disputer", "dispute", reason="It works.")
    as_operator(escrow, "clerk", "ruling", release_minor=9000, reason="Nearly all of it works.")
    return escrow


def test_no_party_to_a_dispute_decides_it_in_any_way(disputed, gate):
    ruling = disputed.waiting()
    for party in ("author", "prover", "disputer", "installer"):
        api, desk = gate.api("reviewer", party), logged_in(gate, "reviewer", name=party)
        for verb in ("approve", "reject", "ask", "amend"):
            amendment = {"input": {"release_minor": 1}} if verb == "amend" else {}
            answer = api.post(f"/actions/{ruling.id}/{verb}", {"seal": ruling.seal, "note": "Mine."} | amendment)
            assert (answer.status_code, answer.json()["code"]) == (403, "self_approval")
        for view in ("approve", "reject", "ask", "lower"):
            assert decide(desk, ruling, view, note="Mine.", amount="1").status_code == 403
        page = desk.get(url_of(ruling))
        assert "No party to a dispute decides it" in text_of(page)
        assert url_of(ruling, "reject") not in page.text
    assert disputed.waiting() == ruling
    assert disputed.approve(by="arbiter") == "paid"


def test_outside_a_dispute_the_author_may_judge_a_proof_and_its_signer_may_not(escrow, gate):
    escrow.add_attester()
    escrow.funded(proof=INSTALLED, rungs=["person"])
    assert as_operator(escrow, "prover", "proof", **escrow.attestation(status="installed")) == "manual_review"
    for name in ("prover", "inspector"):
        page = logged_in(gate, "reviewer", name=name).get(url_of(escrow.waiting()))
        assert "Nobody judges their own proof" in text_of(page)
    assert escrow.approve(by="default-host") == "paid"


def test_the_pages_and_rest_say_who_asked_and_who_ruled(disputed, gate):
    ruling, desk = disputed.waiting(), logged_in(gate, "auditor")
    disputed.approve(by="arbiter")
    page = desk.get(url_of(ruling))
    assert all(words in text_of(page) for words in ("Proposed by clerk", "Approved by arbiter"))
    assert re.search('class="[^"]*untrusted[^>]*>Nearly all of it works.', page.text)
    assert "arbiter gave 90.00 USD" in text_of(desk.get(f"/admin/cases/execution/{disputed.id}/change/"))
    assert "by arbiter covers it" in text_of(desk.get(url_of(disputed.actions(tool="escrow_transfer").get())))
    assert disputed.shown()["ladder"][-1]["ruled_by"] == ["arbiter"]


def test_a_ruling_against_the_proof_says_whose_it_was(escrow, gate):
    ruling = escrow.in_review().waiting()
    assert escrow.reject() == "failed"
    assert escrow.shown()["detail"] == "default-reviewer ruled against the proof. Not owed."
    assert "Rejected by default-reviewer" in text_of(logged_in(gate, "auditor").get(url_of(ruling)))
