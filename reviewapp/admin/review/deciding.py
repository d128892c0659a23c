"""What surrounds every decision: its form on the page, the guards on its press, and what is said if it is too late."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, JsonResponse, QueryDict
from django.shortcuts import redirect

from ledger import payloads
from reviewapp import wording
from reviewapp.admin import open_next, presence, presses, queue
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.display import url_of
from reviewapp.admin.review import drafts, forms, tampering, verdicts
from reviewapp.admin.review.assigning import Assign
from reviewapp.admin.review.drafts import Entry
from reviewapp.admin.review.reviewed import Reviewed
from reviewapp.admin.scoped import ScopedAdmin, row_view
from reviewapp.admin.site import site
from reviewapp.admin.unsent import CARRIED
from sealing.effects import quarantine
from sealing.models import Action, Resolution
from sealing.refusals import Conflict, Refused
from sealing.states import State
from sealing.workspaces import roles
from sealing.workspaces.actors import Actor, Role

Row = Action | Resolution
POST = ["POST"]
ATTEST = "resolve"


def decision(kind: type[forms.Decision], call: Callable[..., Any]) -> Callable[..., HttpResponse]:
    """Serve this form, and put it on the page whenever `kind.is_offered`. The page follows the order of the class."""
    view = row_view(kind.slug, methods=POST)(lambda self, request, row: self._decide(request, row, kind, call))
    view.kind = kind  # type: ignore[attr-defined]
    return view


class Deciding(ScopedAdmin):
    """The guards around a decision, whether it is on one action or on a resolution."""

    review: Callable[[Any, Actor], Reviewed]

    @abstractmethod
    def report(self, request: DeskRequest, row: Any, result: Any) -> bool:
        """Say what came of a decision, and return whether the person may move on without seeing the result."""

    @property
    def kinds(self) -> list[type[forms.Decision]]:
        members = (member for base in type(self).__mro__ for member in vars(base).values())
        return [member.kind for member in members if hasattr(member, "kind")]

    def decision_context(self, request: DeskRequest, review: Reviewed) -> dict[str, Any]:
        row = review.row
        subject = presence.subject_of(row.run)
        presence.leave(request.user, but=subject)
        may_assign = not request.actor.roles.isdisjoint((Role.REVIEWER, Role.OPERATOR))
        return {
            "row": row,
            "review": review,
            "decisions": [drafts.named(kind(review), kind.slug) for kind in self.kinds if kind.is_offered(review)],
            "assign": Assign(review) if may_assign and review.is_open and not _is_step(row) else None,
            "attest": attest_form() if Role.OPERATOR in request.actor.roles and is_in_doubt(row) else None,
            "company": _company(request, review, subject),
            "next_url": open_next.link(request, row),
            "query_string": queue.query_string(request),
        }

    def show(
        self, request: DeskRequest, row: Row, *, status: int = 200, typed: Iterable[Entry] = (), **given: Any
    ) -> HttpResponse:
        """With what was typed back in its fields, or else in a card. `sent` is a form to show with its errors."""
        version = verdicts.version(row)  # first, so that nothing can happen unnoticed while the page is made
        row = self.find(request, row.id)
        with self.drawing(row):
            context = {"title": str(row), "version": version} | self.page(request, row) | given
            self._place_forms(request, row, context, typed)
            return site.render(request, self.page_template, status=status, **context)

    def _place_forms(self, request: DeskRequest, row: Row, context: dict[str, Any], typed: Iterable[Entry]) -> None:
        if request.session.get(CARRIED, {}).get("row") == row.id:
            typed = [*(Entry(*entry) for entry in request.session.pop(CARRIED)["typed"]), *typed]
        decisions, sent = context["decisions"], context.get("sent")
        if decisions:
            decisions[0].leads = True
        if context.get("obstacle") or not context.get("record"):
            decisions = [form for form in decisions if form.slug != forms.Approve.slug]
        shown = {form.slug: form for form in (*decisions, context["assign"], context["attest"]) if form}
        if sent and sent.slug in shown:
            drafts.refresh_hidden(sent)
            sent.leads, sent.unfolded = getattr(shown[sent.slug], "leads", False), True
            shown[sent.slug] = sent
        homeless = drafts.restore(typed, shown.values())
        context |= {
            "homeless": {"fields": [(entry.name, entry.label, entry.words) for entry in homeless]},
            "decisions": [shown[form.slug] for form in decisions],
            "assign": shown.get(Assign.slug),
            "attest": shown.get(ATTEST),
        }

    def arrive(self, request: DeskRequest, row: Row) -> HttpResponse:
        """A note or a message keeps the link that it was sent with, so that leads to whatever stands now."""
        if row.state != State.SUPERSEDED:
            return self.show(request, row)
        noun = self.opts.verbose_name
        messages.info(
            request, f"{self._cause(request, row)}, so it was sealed again. This is the {noun} as it stands now."
        )
        return self._go_to(request, self._latest(request, row))

    @row_view("earlier")
    def earlier(self, request: DeskRequest, row: Row) -> HttpResponse:
        return self.show(request, row)

    @row_view("news")
    def news(self, request: DeskRequest, row: Row) -> HttpResponse:
        """An open page asks this every few seconds, which also keeps its claim."""
        review, seen = self.review(row, request.actor), request.GET.get("version", "")
        version, words = verdicts.version(row), ""
        if str(version) != seen:
            decided = verdicts.of(row, since=int(seen)) if re.fullmatch("[0-9]{1,18}", seen) else []
            words = f"{decided[-1].told_to(request.actor)}." if decided else "This has changed since you opened it."
        company = _company(request, review, presence.subject_of(row.run))
        return JsonResponse({"company": company, "version": version, "words": words})

    @row_view("refresh", methods=POST)
    def refresh(self, request: DeskRequest, row: Row) -> HttpResponse:
        """Show it as it stands now, with what was typed. This changes nothing."""
        return self._carry(request, row, self._typed(self.review(row, request.actor), drafts.posted(request.POST, "")))

    @row_view(Assign.slug, methods=POST)
    def assign(self, request: DeskRequest, row: Row) -> HttpResponse:
        review, data = self.review(row, request.actor), drafts.posted(request.POST, Assign.slug)
        form, typed = Assign(review, data), self._typed(review, data)
        try:
            request.actor.require(Role.REVIEWER, Role.OPERATOR)
            if not form.is_valid():
                return self.show(request, row, status=400, sent=form, typed=typed)
            presses.require_seen(request)
            roles.assign(run=row.run, actor=request.actor, **form.arguments())
        except Refused as refusal:
            contested = refusal.code == "assigned_meanwhile"
            words = f"Not assigned. {wording.refusal(refusal)}"
            return self.show(request, row, status=refusal.status, typed=typed, refusal=words, contested=contested)
        messages.success(request, f"Assigned to {form.cleaned_data['to'] or 'nobody'}.")
        return self._carry(request, row, [entry for entry in typed if entry.slug != Assign.slug])

    @row_view("tamper", methods=POST)
    def tamper(self, request: DeskRequest, row: Row) -> HttpResponse:
        if payloads.read(row.seal) is None:
            raise Conflict("wrong_state", "It is not sealed yet, or its record was erased.")
        copy = request.POST.get("copy", "")
        seal = tampering.seal_of(copy, self.review(row, request.actor).sealed)
        return self.show(request, row, edited=copy, copy_seal=seal)

    def _decide(
        self, request: DeskRequest, row: Row, kind: type[forms.Decision], call: Callable[..., Row]
    ) -> HttpResponse:
        review, data = self.review(row, request.actor), drafts.posted(request.POST, kind.slug)
        typed = self._typed(review, data)
        try:
            kind.require(review)
            if not kind.suits(review):
                raise Conflict("wrong_state", f"This {review.noun} cannot be changed in that way.")
            form = drafts.named(kind(review, data), kind.slug)
            form.files = request.FILES
            if not form.is_valid():
                if not kind.is_offered(review):
                    raise Conflict("wrong_state", f"This {review.noun} no longer waits for that.")
                return self.show(request, row, status=400, sent=form, typed=typed)
            presses.require_seen(request)
            if kind is forms.Approve:
                _require_nothing_unsent(typed)
            result = call(**{review.noun: row}, actor=request.actor, **form.arguments())
        except Refused as refusal:
            row = self.find(request, row.id)
            overtaken = refusal.code == "already_approved" or not kind.is_offered(self.review(row, request.actor))
            if row.superseded_by or (overtaken and isinstance(refusal, Conflict)):
                return self._too_late(request, row, kind.slug, typed, refusal)
            return self._refuse(request, row, typed, refusal)
        if kind.confirmation:
            messages.success(request, kind.confirmation)
            return self._carry(request, row, [entry for entry in typed if entry.slug != kind.slug])
        return self._onward(request, row, result, may_move_on=self.report(request, row, result))

    def _onward(self, request: DeskRequest, row: Row, result: Row, *, may_move_on: bool = True) -> HttpResponse:
        if may_move_on and "next" in request.POST:
            return open_next.move_on(request, row)
        if not open_next.is_for(result, request.actor):
            presence.leave(request.user)
        return self._go_to(request, result)

    def _refuse(self, request: DeskRequest, row: Row, typed: list[Entry], refusal: Refused) -> HttpResponse:
        words = f"Nothing was decided. {wording.refusal(refusal)}"
        return self.show(request, row, status=refusal.status, typed=typed, refusal=words)

    def _too_late(
        self, request: DeskRequest, row: Row, slug: str, typed: list[Entry], refusal: Refused
    ) -> HttpResponse:
        """Something came before this press: a colleague's decision, a new seal, or the same person's first click."""
        actor, lost = request.actor, f"{verdicts.noun_for(slug)} was not recorded"
        mine = verdicts.own(row, slug, actor)
        if mine and (not row.superseded_by or mine == verdicts.settling(row)):
            messages.success(request, f"{mine.told_to(actor)}. That was recorded, once, and this press added nothing.")
            typed = [entry for entry in typed if (entry.slug, entry.words.strip()) != (slug, mine.note)]
            if typed or row.superseded_by:
                return self._carry(request, row, [entry._replace(fits=False) for entry in typed])
            return self._onward(request, row, row)
        if row.superseded_by:
            cause, noun = self._cause(request, row), self.opts.verbose_name
            messages.warning(request, f"{cause}, so your {lost}. This is the {noun} as it stands now.")
            return self._carry(request, row, typed)
        if verdict := verdicts.settling(row):
            words = f"{verdict.told_to(actor)}, so your {lost}."
        elif self.review(row, actor).is_open:
            return self._refuse(request, row, typed, refusal)
        else:
            words = f"This no longer waits for a decision, so your {lost}. The page says what became of it."
        return self.show(request, row, status=409, typed=typed, refusal=words, too_late=True)

    def _typed(self, review: Reviewed, data: QueryDict) -> list[Entry]:
        """What was changed in any of the page's forms, including those that it no longer has."""
        typed = [*drafts.changes(attest_form(), data)]
        if (to := data.get("assign-to")) not in (None, data.get("assign-was", "")):
            typed.append(Entry(Assign.slug, "to", str(to), label="", words=""))  # a choice, with nothing to copy
        for kind in (kind for kind in self.kinds if drafts.was_sent(data, kind.slug)):
            if kind.suits(review):
                typed += drafts.changes(drafts.named(kind(review), kind.slug), data)
            else:
                typed += drafts.unread(kind.slug, kind.base_fields, data)
        return typed

    def _carry(self, request: DeskRequest, row: Row, typed: list[Entry]) -> HttpResponse:
        """Lead to whatever stands in this row's place now, and show what was typed there."""
        if (latest := self._latest(request, row)) != row and isinstance(row, Resolution):
            typed = [
                entry._replace(fits=entry.fits and entry.name == "note") for entry in typed
            ]  # steps may have moved
        if typed:
            request.session[CARRIED] = {"row": latest.id, "typed": typed}
        return self._go_to(request, latest)

    def _cause(self, request: DeskRequest, row: Row) -> str:
        """Why it was superseded."""
        if verdict := verdicts.settling(row):
            return verdict.told_to(request.actor)
        return wording.RESEALED.get(row.why, "It was changed")

    def _latest(self, request: DeskRequest, row: Row) -> Row:
        while row.superseded_by:
            row = self.find(request, row.superseded_by)
        return row

    def _go_to(self, request: DeskRequest, row: Row) -> HttpResponse:
        return redirect(url_of(row) + queue.query_string(request))


def _company(request: DeskRequest, review: Reviewed, subject: str) -> str:
    """Note that this person is looking, and say who else is."""
    presence.look(subject, request.user, claiming=open_next.can_move(review))
    return presence.in_words(presence.others([subject], request.user)[subject])


def _require_nothing_unsent(typed: list[Entry]) -> None:
    """Approve is for what the page shows. Someone who has typed a smaller amount, and not sent it, means another."""
    for entry in typed:
        if entry.slug in verdicts.AMENDMENT.slugs and entry.name != "note":
            raise Conflict(
                "unsent_change",
                f"Your change below has not been sent ({entry.label}). Send it, or undo it to go ahead as shown.",
            )


def attest_form(data: QueryDict | None = None) -> forms.Attest:
    return drafts.named(forms.Attest(data), ATTEST)


def is_in_doubt(row: Row) -> bool:
    return isinstance(row, Action) and (row.state == State.QUARANTINED or quarantine.is_part_paid(row))


def _is_step(row: Row) -> bool:
    return isinstance(row, Action) and row.resolution_id is not None
