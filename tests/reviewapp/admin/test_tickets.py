from sealing.models import Action
from tests.support.desk import text_of
from tests.support.zendesk.simulator import Zendesk
from tests.support.zendesk.support import Support, section, variables


def test_the_gates_own_note_on_a_ticket_is_left_out_of_the_queue(gate, ana, monkeypatch):
    for name, value in variables().items():
        monkeypatch.setenv(name, value)
    with Zendesk() as zendesk:
        gate.load(f'extends = ["shop", "zendesk"]\n{section(zendesk)}')
        _, run = (support := Support(gate, zendesk)).open()
        gate.propose(run, "escalate")
        support.work()
    assert Action.objects.get(tool="helpdesk_post").state == "done"
    assert ana.get("/admin/sealing/action/", {"show": "all"}).content.count(b"data-row") == 1
    assert "Ticket Manual review" in text_of(ana.get("/admin/cases/case/"))
    assert "Nothing has gone ahead yet" in text_of(ana.get("/admin/"))
