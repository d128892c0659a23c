from datetime import timedelta

import time_machine
from django.utils import timezone

from cases.audit import erasure
from reviewapp import search
from reviewapp.models import SearchProgress, SearchTerm
from tests.support.factories import DuplicateCaseFactory
from tests.support.orders import SHOP, run_on, units

FENCED = 'extends = "store"\n[tools.pay_invoice]\nrisk = "irreversible"\nmoney = false\nfence = ["vendor", "invoice"]'


def found(client, term, **filters):
    return list(client.get("/admin/sealing/action/", {"q": term, **filters}).context["list"].result_list)


def test_search_minds_neither_letter_case_nor_the_tile_and_finds_nothing_erased(gate, ana):
    refund, other = (gate.feed(DuplicateCaseFactory(case_id=name)) for name in ("McDuff-Ä7", "other"))
    terms = ("mcduff-ä7", " O-MCDUFF-Ä7 ", "Second-mcDUFF-Ä7")
    assert [found(ana, term, show="manual") for term in (*terms, refund.id.upper())] == [[refund]] * 4
    erasure.erase(erasure.of_case("McDuff-Ä7", gate.actor("operator")), actor=gate.actor("operator"))
    assert [found(ana, term) for term in (*terms, "McDuff-Ä7", "CUS-1")] == [[], [], [], [], [other]]
    assert not SearchTerm.objects.filter(subject__in=[refund.id, refund.run_id]).exists()


def test_an_own_tools_action_is_found_by_any_value_of_its_fence_and_its_neighbour_is_not(gate, ana):
    gate.load(FENCED)
    run = gate.open_run(ref="Ticket-B")
    first, second = (gate.propose(run, "pay_invoice", {"vendor": "Acme Ltd", "invoice": it}) for it in ("INV-7", 8))
    assert [found(ana, term) for term in ("inv-7", "8")] == [[first], [second]]
    assert found(ana, "ACME LTD") == found(ana, "ticket-b") == [second, first]


def test_the_worker_indexes_what_was_stored_before_there_was_an_index(gate, monkeypatch):
    gate.load(SHOP)
    action = gate.propose(run_on(gate), "refund_items", {"order_id": "o-1001", "lines": units(mug=1)})
    monkeypatch.setattr(search, "BATCHES_PER_SEARCH", 0)
    assert search.find(gate.workspace, "#1001") == []
    search.index.handler("")
    assert not SearchProgress.objects.exists()  # an older id could still commit
    with time_machine.travel(timezone.now() + timedelta(minutes=6)):
        search.index.handler("")
    assert (action.id in search.find(gate.workspace, "1001"), SearchProgress.objects.exists()) == (True, True)
