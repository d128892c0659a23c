from ledger.models import Event
from sealing.audit import custody
from tests.support.desk import logged_in
from tests.support.gate import lift_triggers


def test_admin_says_how_a_run_and_the_log_stand(gate, witness, refund, command):
    desk, page = logged_in(gate, "auditor"), f"/admin/sealing/run/{refund.run_id}/change/"
    assert all(words in desk.get(page).text for words in ("intact, not yet witnessed", "Download bundle"))
    custody.publish()
    assert "intact, witnessed" in desk.get(page).text
    assert "a full audit runs daily" in desk.get("/admin/").text
    command("verify_ledger")
    assert "a full audit runs daily" not in desk.get("/admin/").text
    lift_triggers()
    Event.objects.filter(kind="approval").update(hash="0" * 64)
    assert "has been tampered with" in desk.get(page).text
