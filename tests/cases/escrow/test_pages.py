import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from cases import rails
from cases.models import Execution
from tests.support.desk import Tab, chromium, logged_in, login, text_of
from tests.support.escrow import INSTALLED, PNG, Escrow
from tests.support.openai_server import answers, serving

FORM = {"brief": "Install <b>it</b>.", "amount": "100.00", "currency": "usd", "payee": "installer"}
FORM |= {"file_types": ["application/pdf"], "proof_within": "1d", "review_within": "1d", "dispute_window": "1d"}


def page_of(escrow):
    return f"/admin/cases/execution/{escrow.id}"


def test_an_operator_takes_an_agreement_from_its_form_to_a_split(escrow, gate):
    desk = logged_in(gate, "operator")

    def post(path, **fields):
        return desk.post(path, fields | {"workspace": "default", "confirmed": "on"})

    assert (
        b"for thousands or for decimals?" in post("/admin/cases/execution/new/", **FORM | {"amount": "1.005"}).content
    )
    assert post("/admin/cases/execution/new/", **FORM).status_code == 302
    escrow.id, escrow.run = Execution.objects.values_list("id", "run").get()
    post(f"{page_of(escrow)}/fund/", payment_method="pm_card")
    escrow.approve()
    assert post(f"{page_of(escrow)}/proof/").status_code == 400
    post(f"{page_of(escrow)}/proof/", file=SimpleUploadedFile("<i>.html", PNG))
    assert escrow.work() == "failed"
    post(f"{page_of(escrow)}/dispute/", reason="<script>It works.")
    post(f"{page_of(escrow)}/ruling/", amount="40")
    for path in (f"{page_of(escrow)}/change/", f"/admin/sealing/action/{escrow.waiting().id}/change/"):
        page = desk.get(path).content.decode()
        assert "its content is image/png" in page
        assert "Is asked to give 40.00 USD" in page
        assert not any(markup in page for markup in ("<b>it", "<i>.html", "<script>It"))
    download = desk.get(f"{page_of(escrow)}/file/")
    assert (download.content, download["Content-Disposition"][:10]) == (PNG, "attachment")
    assert escrow.approve() == "paid"
    assert escrow.books() == {"captured": [4000], "paid": [("acct_installer", 4000)]}
    assert b"Install &lt;b&gt;" in desk.get("/admin/cases/execution/?state=paid").content
    assert b"acct_installer" in desk.get("/admin/cases/execution/parties/").content


def test_an_agreement_and_a_ruling_take_a_decimal_comma(escrow, gate):
    desk, new = logged_in(gate, "operator"), "/admin/cases/execution/new/"
    assert b"ISO 4217" in desk.post(new, FORM | {"currency": "R$"}).content
    desk.post(new, FORM | {"amount": "189,90", "currency": "brl"})
    assert str(Execution.objects.get().money) == "189.90 BRL"
    desk.post(f"{page_of(escrow.in_review())}/ruling/", {"amount": "40,50"})
    assert escrow.waiting().amount_minor == 4050
    desk.post(f"{page_of(escrow)}/ruling/", {"amount": "0"})
    assert escrow.approve() == "failed"


@pytest.mark.parametrize(
    ("slip", "field"),
    [
        ({"payee": "nobody"}, "payee"),
        ({"hosts": "https://photos.example/a"}, "hosts"),
        ({"review_within": "soon"}, "review_within"),
        ({"proof_within": "30d"}, "proof_within"),
        ({"file_types": []}, "rungs"),
        ({"attesters": ["inspector"]}, "condition"),
        ({"condition": '{"==": [{"var": "status"}, "installed"]}'}, "attesters"),
    ],
)
def test_a_slip_in_an_agreement_is_named_beside_its_field(escrow, gate, slip, field):
    escrow.add_attester()
    page = logged_in(gate, "operator").post("/admin/cases/execution/new/", FORM | slip)
    errors = page.context["form"].errors
    assert (page.status_code, list(errors)) == (400, [field])
    assert "_" not in errors[field][0]
    assert b"Install &lt;b&gt;it" in page.content


def test_cancelling_says_what_becomes_of_the_money_and_needs_a_yes(escrow, gate):
    desk, cancel = logged_in(gate, "operator"), f"{page_of(escrow.funded())}/cancel/"
    assert "The hold of 100.00 USD on the payer's card is released." in text_of(desk.post(cancel))
    assert escrow.work() == "awaiting_proof"
    desk.post(cancel, {"confirmed": "on"})
    assert escrow.work() == "cancelled"


def test_a_proof_and_a_dispute_need_a_yes_and_a_late_one_is_given_back(escrow, gate):
    desk, page = logged_in(gate, "operator"), page_of(escrow.funded())
    assert "Choose the file again" in text_of(desk.post(f"{page}/proof/", {"file": SimpleUploadedFile("a.png", PNG)}))
    desk.post(f"{page}/proof/", {"file": SimpleUploadedFile("a.png", PNG), "confirmed": "on"})
    assert escrow.work() == "failed"
    assert "Tick this to go ahead" in text_of(desk.post(f"{page}/dispute/", {"reason": "It works."}))
    escrow.ask("dispute", reason="The host was first.")
    late = text_of(desk.post(f"{page}/dispute/", {"reason": "It works.", "confirmed": "on"}))
    assert "the escrow has moved on" in late
    assert "It works." in late
    assert "Give at most the 100.00 USD" in text_of(desk.post(f"{page}/ruling/", {"amount": "101"}))


def test_no_agreement_is_stored_on_a_rail_that_only_refunds(escrow, gate, monkeypatch):
    monkeypatch.setitem(rails.BY_NAME, "till", rails.BY_NAME["sandbox"])
    escrow.load('[store]\nrail = "till"')
    assert (
        b"The till rail only refunds" in logged_in(gate, "operator").post("/admin/cases/execution/new/", FORM).content
    )
    assert not Execution.objects.exists()


def test_an_arbiter_makes_a_split_by_lowering_the_ruling(escrow, gate):
    escrow.failed().ask("dispute", reason="Half of it works.")
    ruling = escrow.waiting()
    logged_in(gate, "reviewer").post(f"/admin/sealing/action/{ruling.id}/lower/", {"seal": ruling.seal, "amount": "50"})
    assert escrow.approve(by="second") == "paid"
    assert escrow.books()["captured"] == [5000]


def test_an_auditor_sees_an_execution_and_can_ask_for_nothing(escrow, gate):
    desk = logged_in(gate, "auditor")
    assert b"Cancel the escrow" not in desk.get(f"{page_of(escrow.agree())}/change/").content
    for verb in ("fund", "proof", "cancel", "dispute", "ruling"):
        assert desk.post(f"{page_of(escrow)}/{verb}/", {"workspace": "default"}).status_code == 403


@pytest.mark.outside
def test_the_page_shows_the_ladder_rung_by_rung(live_gate, live_server, monkeypatch):
    escrow = Escrow(live_gate)
    escrow.load('[escrow.models]\nfast = "openai:fast"\nstrong = "openai:strong"')
    escrow.add_attester()
    escrow.funded(proof=INSTALLED, rungs=["fast", "strong"])
    script = {"fast": answers(passes=True, confidence=0.6, reason="It does not say which pump."), "strong": 404}
    with serving(lambda request: script[request["model"]], monkeypatch):
        escrow.ask("proof", text="Done on Tuesday.", **escrow.attestation(status="installed"))
    with chromium() as browser:
        for width, scheme in ((1280, "light"), (390, "dark")):
            tab = Tab(browser, live_server.url, login(live_gate, "operator", "reviewer"), width=width, scheme=scheme)
            for path in ("/admin/cases/execution/", "/admin/cases/execution/new/", f"{page_of(escrow)}/change/"):
                tab.open(path)
                tab.check()
            badges = tab.page.get_by_label("The ladder").locator(".badge").all_inner_texts()
            assert badges == ["Passed", "Unsure", "Could not run", "Waiting"]


def test_the_queue_and_the_review_link_to_an_escrow_by_a_word_and_not_its_id(escrow, gate):
    desk, action = logged_in(gate, "reviewer"), escrow.in_review().waiting()
    for path in ("/admin/sealing/action/", f"/admin/sealing/action/{action.id}/change/"):
        page = desk.get(path)
        assert f'{page_of(escrow)}/change/" rel="noreferrer" target="_blank">Escrow</a>' in page.text
        assert "Ticket Escrow" not in text_of(page)
