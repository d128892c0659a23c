"""The report as HTML: what the desk's page and the file share, and the file itself."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Any

from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.safestring import mark_safe

from reviewapp.report import headlines
from reviewapp.report.charts import charts
from reviewapp.report.exhibits import sections
from reviewapp.report.figures import KEPT, Report
from reviewapp.report.transcripts import Opener

_STYLES = [Path(__file__).parent.parent / "static/desk" / name for name in ("desk.css", "report.css")]


def context(report: Report, open: Opener, each: int) -> dict[str, Any]:
    return {
        "report": report,
        "period": headlines.period(report),
        "headlines": headlines.headlines(report),
        "enforcing": headlines.enforcing(report),
        "left_out": headlines.left_out(report),
        "no_findings": headlines.no_findings(report),
        "caveat": headlines.CAVEAT,
        "charts": charts(report),
        "days": sorted(report.days.items()),
        "findings": sections(report.findings, open, each),
        "routine": sections(report.routine, open, each),
        "not_judged": sections(report.not_judged, open, each),
    }


def as_file(report: Report, open: Opener) -> str:
    """One page that runs no script and asks for nothing, which its own Content-Security-Policy enforces."""
    style = "".join(path.read_text(encoding="utf-8") for path in _STYLES)
    own = {"style": mark_safe(style), "style_hash": b64encode(sha256(style.encode()).digest()).decode()}
    return render_to_string("report/file.html", context(report, open, KEPT) | own | {"made": timezone.now()})
