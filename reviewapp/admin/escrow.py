"""Escrow on the desk: the list of executions, each one's page, and an operator's forms."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any

from django.db.models.functions import Length
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import filesizeformat
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.http import content_disposition_header
from django.utils.safestring import SafeString

from cases.escrow import deadlines, executions, payees
from cases.escrow.proofs import attesters
from cases.escrow.proofs.submissions import proof_of
from cases.escrow.settings import escrow_of
from cases.escrow.states import AWAITING_RULING, UNFUNDED, Stage
from cases.escrow.terms import Agreement, ProofRules
from cases.escrow.tools.reads import agreement_of
from cases.models import Execution
from counterfoil.canonical import encode
from counterfoil.limits import MAX_PROOF_REQUEST_BYTES, MB
from ledger import payloads
from ledger.models import Payload
from reviewapp.admin import escrow_forms, more, presses, unsent
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.display import ago, url_of, words
from reviewapp.admin.escrow_forms import EscrowForm
from reviewapp.admin.panels import panel
from reviewapp.admin.scoped import Cells, Filter, ScopedAdmin, row_view
from reviewapp.admin.site import page, site
from reviewapp.shapes.escrow import of_execution
from sealing.models import Action, Run
from sealing.money import Money
from sealing.refusals import NotFound, Refused
from sealing.states import State
from sealing.workspaces import policies
from sealing.workspaces.actors import Role

Call = Callable[..., Execution]
MAX_SHOWN_PROOF_BYTES = 1 * MB
_TONES = {
    "good": ("paid", "passed", "ruled", "done"),
    "bad": ("failed", "refused", "rejected", "quarantined"),
    "warn": ("manual_review", "disputed", "part_paid", "unsure", "could_not_run", "waiting", "awaiting_funding"),
    "info": ("awaiting_proof", "validating", "running", "permitted", "dispatching", "pending"),
}
TONE = {word: tone for tone, meant in _TONES.items() for word in meant}
_DEADLINES = {
    "proof_by": "Proof by",
    "review_by": "Review by",
    "dispute_by": "Dispute by",
    "settle_by": "Settled by",
    "capture_before": "The hold lapses",
}
_FUNDS = {
    "held_minor": "Held",
    "unpaid_minor": "Captured, not passed on",
    "paid_minor": "Paid",
    "returned_minor": "Returned",
}


class StageFilter(Filter):
    title = parameter_name = "state"
    labels = {stage: words(stage) for stage in Stage}


class ExecutionAdmin(ScopedAdmin):
    nav = "Escrow"
    columns = ["Brief", "Money", "State", "Agreed"]
    list_filter = [StageFilter]
    search_fields = ["id__exact"]
    list_template = "desk/escrow/list.html"
    page_template = "desk/escrow/execution.html"
    empty_words = "No agreements yet."

    def cells(self, request: DeskRequest, rows: list[Execution]) -> Iterator[Cells]:
        stored = payloads.read_many(row.agreement for row in rows)
        for row in rows:
            brief = stored.get(row.agreement, {}).get("brief", "Erased")
            badge = format_html('<span class="badge {}">{}</span>', TONE.get(row.state, ""), words(row.state))
            yield brief if len(brief) <= 80 else f"{brief[:79]}…", row.money, badge, ago(row.created_at)

    def page(self, request: DeskRequest, row: Execution) -> dict[str, Any]:
        context = _evidence(request, row)
        shown, agreement = context["shown"], context["shown"].agreement
        funds = [(label, getattr(shown.funds, name)) for name, label in _FUNDS.items()]
        return context | {
            "title": f"Escrow of {row.money}",
            "tone": TONE.get(row.state, ""),
            "funds": [(label, Money(amount_minor=amount, currency=row.currency)) for label, amount in funds if amount],
            "deadlines": [(label, at) for name, label in _DEADLINES.items() if (at := getattr(row, name))],
            "actions": [(action, TONE.get(action.state, "")) for action in shown.actions],
            "waiting": next((action for action in shown.actions if action.state == State.WAITING), None),
            **(_operator_forms(row, agreement) if agreement and Role.OPERATOR in request.actor.roles else {}),
        }

    @row_view("fund", methods=["POST"])
    def fund(self, request: DeskRequest, row: Execution) -> HttpResponse:
        return self._send(request, row, executions.fund, escrow_forms.FundForm(request.POST))

    @row_view("proof", methods=["POST"])
    def prove(self, request: DeskRequest, row: Execution) -> HttpResponse:
        rules = agreement.proof if (agreement := agreement_of(row)) else ProofRules()
        cut_short = int(request.headers.get("Content-Length") or 0) > MAX_PROOF_REQUEST_BYTES  # by `limit_size`
        form = escrow_forms.ProofForm(request.POST, request.FILES, rules=rules, cut_short=cut_short)
        return self._send(request, row, executions.prove, form)

    @row_view("cancel", methods=["POST"])
    def cancel(self, request: DeskRequest, row: Execution) -> HttpResponse:
        return self._send(request, row, executions.cancel, _cancel_form(row, request.POST))

    @row_view("dispute", methods=["POST"])
    def dispute(self, request: DeskRequest, row: Execution) -> HttpResponse:
        return self._send(request, row, executions.dispute, escrow_forms.DisputeForm(request.POST))

    @row_view("ruling", methods=["POST"])
    def ruling(self, request: DeskRequest, row: Execution) -> HttpResponse:
        form = escrow_forms.RulingForm(request.POST, agreed=row.money)
        return self._send(request, row, executions.propose_ruling, form)

    @row_view("file")
    def file(self, request: DeskRequest, row: Execution) -> HttpResponse:
        """Always as a download: a stranger's file must never be rendered in the desk's origin."""
        if (proof := proof_of(row)) is None or proof.file is None:
            raise NotFound("file")
        name = "".join(it if it.isprintable() else "_" for it in proof.file.name)
        headers = {"Content-Disposition": content_disposition_header(True, name)}
        return HttpResponse(proof.file.data(), content_type="application/octet-stream", headers=headers)

    def _send(self, request: DeskRequest, row: Execution, call: Call, form: EscrowForm) -> HttpResponse:
        request.actor.require(Role.OPERATOR)
        if _submit(request, form, partial(call, execution=row)):
            return redirect(url_of(row))
        row.refresh_from_db()
        offered = _operator_forms(row, agreement) if (agreement := agreement_of(row)) else {}
        if place := next((name for name, blank in offered.items() if blank.slug == form.slug), None):
            shown: dict[str, Any] = {place: form}
            return self.show(request, row, status=400, **shown)
        return self.show(request, row, status=409, overtaken=True, typed=unsent.typed_in(request))


@page("cases/execution/new/", name="escrow_new", roles=[Role.OPERATOR], methods=["GET", "HEAD", "POST"])
def new_agreement(request: DeskRequest) -> HttpResponse:
    workspace = request.actor.workspace
    form = escrow_forms.AgreementForm(
        request.POST if request.method == "POST" else None,
        payees=[row["name"] for row in payees.listed(workspace) if not row["retired"]],
        attesters=[row["name"] for row in attesters.listed(workspace) if not row["revoked_at"]],
        rungs=[*escrow_of(policies.current(workspace)).models.by_rung(), "person"],
    )
    if id := _submit(request, form, executions.agree):
        return redirect("admin:cases_execution_change", id)
    status = 400 if form.is_bound else 200
    return site.render(request, "desk/escrow/new.html", status=status, title="New agreement", form=form)


@page("cases/execution/parties/", name="escrow_parties")
def parties(request: DeskRequest) -> HttpResponse:
    workspace = request.actor.workspace
    rows: dict[str, Any] = {"payees": payees.listed(workspace), "attesters": attesters.listed(workspace)}
    return site.render(request, "desk/escrow/parties.html", title="Payees and attesters", **rows)


@panel("desk/escrow/panel.html")
def run_panel(request: DeskRequest, run: Run) -> dict[str, Any] | None:
    execution = Execution.objects.filter(run=run).first()
    return _evidence(request, execution) if execution else None


@panel("desk/escrow/panel.html")
def review_panel(request: DeskRequest, action: Action) -> dict[str, Any] | None:
    return run_panel.context(request, action.run)


def _submit(request: DeskRequest, form: EscrowForm, call: Call) -> str | None:
    """Returns the execution's id, or None after adding the refusal to the form, which keeps what was typed."""
    try:
        return (
            presses.once(request, lambda: call(actor=request.actor, **form.arguments()).id) if form.is_valid() else None
        )
    except Refused as refusal:
        form.add_refusal(refusal)
        return None


def _evidence(request: DeskRequest, execution: Execution) -> dict[str, Any]:
    shown = of_execution(execution, request.actor)
    return {
        "execution": execution,
        "shown": shown,
        "ladder": [(rung, TONE.get(rung.verdict, "")) for rung in shown.ladder],
        "proof": _proof(request, execution, shown.agreement),
        "dispute": payloads.read(execution.dispute),
        **(_terms(shown.agreement) if shown.agreement else {}),
    }


def _proof(request: DeskRequest, execution: Execution, agreement: Agreement | None) -> SafeString | None:
    """A file is stored inside its proof, so a large proof is read only on demand."""
    context = {"execution": execution, "may_download": bool(request.actor.roles)}
    part = more.Part("The proof", "desk/escrow/handed_in.html", lambda: [proof_of(execution)], context)
    size = Payload.objects.filter(digest=execution.proof).values_list(Length("body"), flat=True).first() or 0
    if size <= MAX_SHOWN_PROOF_BYTES or (page := more.current.get()) is None:
        return render_to_string(part.template, context | {"items": [it]}) if (it := proof_of(execution)) else None
    link = page.link(execution.proof, part, f"See the proof ({filesizeformat(size)} as stored)")
    if agreement and agreement.proof.file and request.actor.roles:
        return link + format_html('<p class="rest"><a href="{}">Download its file</a></p>', url_of(execution, "file"))
    return link


def _terms(agreement: Agreement) -> dict[str, Any]:
    attestation = agreement.proof.attestation
    spans = {"Proof": agreement.proof_within, "Review": agreement.review_within, "Dispute": agreement.dispute_window}
    types = agreement.proof.file.types if agreement.proof.file else []
    return {
        "agreement": agreement,
        "file_kinds": [escrow_forms.FILE_KINDS[kind] for kind in types],
        "conditions": [encode(it).decode() for it in attestation.conditions] if attestation else [],
        "shares": [(share.payee, agreement.of(share.amount_minor)) for share in agreement.payees],
        "spans": [(label, deadlines.in_words(timedelta(seconds=seconds))) for label, seconds in spans.items()],
    }


def _operator_forms(execution: Execution, agreement: Agreement) -> dict[str, EscrowForm]:
    """The next step as `form`, and `cancel` while that is possible."""
    if execution.returning:
        return {}
    steps: dict[str, EscrowForm] = {
        Stage.CREATED: escrow_forms.FundForm(),
        Stage.AWAITING_PROOF: escrow_forms.ProofForm(rules=agreement.proof),
        Stage.FAILED: escrow_forms.DisputeForm(),
        **dict.fromkeys(AWAITING_RULING, escrow_forms.RulingForm(agreed=execution.money)),
    }
    offered = {"form": steps[execution.state]} if execution.state in steps else {}
    if execution.state in (*UNFUNDED, Stage.AWAITING_PROOF):
        offered["cancel"] = _cancel_form(execution)
    return offered


def _cancel_form(execution: Execution, data: Any = None) -> EscrowForm:
    return escrow_forms.CancelForm(data, held=execution.money if execution.state == Stage.AWAITING_PROOF else None)
