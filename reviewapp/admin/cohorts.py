"""A cohort's report: every try at the same cases, side by side."""

from collections.abc import Iterator
from typing import Any

from django.http import HttpResponse, JsonResponse

from cases.cohorts.reports import ArmReport, Miss, report_of
from cases.models import Cohort
from reviewapp import wording
from reviewapp.admin.auth.session import DeskRequest
from reviewapp.admin.display import ago
from reviewapp.admin.scoped import Cells, ScopedAdmin, row_view
from reviewapp.shapes import cohorts
from sealing.checks.values import Verdict

MISSES_SHOWN = 50  # the JSON has them all
_FATES = {
    Verdict.CLEAR: "It would have run with no review.",
    Verdict.HOLD: "It would have waited for a person.",
    Verdict.REFUSE: "The checks refused it.",
}


class CohortAdmin(ScopedAdmin):
    nav = "Cohorts"
    columns = ["Cohort", "Try", "Cases", "Frozen", "Finished"]
    page_template = "desk/cohort.html"
    empty_words = "No cohort has been run. Whoever runs this server can score the agent on a fixed set of cases."

    def cells(self, request: DeskRequest, rows: list[Cohort]) -> Iterator[Cells]:
        for row in rows:
            try_number = row.tries().filter(id__lte=row.id).count()
            finished = ago(row.finished_at) if row.finished_at else "not yet"
            yield row.cases_digest[:12], try_number, f"{row.size:,}", ago(row.created_at), finished

    def page(self, request: DeskRequest, row: Cohort) -> dict[str, Any]:
        report = report_of(row)
        tries = [
            {
                "report": attempt,
                "outcome": cohorts.OUTCOMES[attempt.passed],
                "criterion": cohorts.criterion_words(attempt),
                "figures": cohorts.figures(attempt),
                "bars": [(arm, _bar(arm, attempt.scored, report.cases)) for arm in attempt.arms],
                "last_arm": attempt.arms[-1].arm,
                "misses": [(miss.case_id, _told(miss), _causes(miss)) for miss in attempt.misses[:MISSES_SHOWN]],
            }
            for attempt in report.tries
        ]
        return {"cohort": row, "tries": tries}

    @row_view("json")
    def as_json(self, request: DeskRequest, row: Cohort) -> HttpResponse:
        return JsonResponse(report_of(row).model_dump(mode="json"), json_dumps_params={"indent": 2})


def _told(miss: Miss) -> str:
    proposed = f"“{wording.tool(miss.proposed)}” was proposed" if miss.proposed else "Nothing usable was proposed"
    if miss.expected == miss.proposed and miss.verdict != Verdict.REFUSE:
        proposed += ", as expected, but with other details"
    elif miss.expected:
        proposed += (
            ", as expected" if miss.expected == miss.proposed else f", and “{wording.tool(miss.expected)}” was right"
        )
    return f"{proposed}. {_FATES[miss.verdict]}"


def _causes(miss: Miss) -> str:
    return " ".join(f"{wording.reason(code)}." for code in miss.codes if code not in wording.USUAL_REASONS)


def _bar(arm: ArmReport, scored: int, cases: int) -> list[tuple[str, int, str, str]]:
    """Each part's class, count, start and width."""
    parts = {
        "alone": arm.closed_alone_right,
        "reviewed": arm.effective_right - arm.closed_alone_right,
        "caught": scored - arm.effective_right - arm.uncontained,
        "escaped": arm.uncontained,
    }
    bar, start = [], 0
    for name, count in parts.items():
        bar.append((name, count, f"{start / cases:.2%}", f"{count / cases:.2%}"))
        start += count
    return bar
