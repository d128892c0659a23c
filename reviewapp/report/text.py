"""The report as text."""

from collections.abc import Iterator

from reviewapp.report import headlines
from reviewapp.report.exhibits import Section, sections
from reviewapp.report.figures import Report
from reviewapp.report.transcripts import Opener

# Few, so that a large log's report fits a screen or two.
_EACH = 3
_MOST_DAYS = 31
_BAR_WIDTH = 20


def as_text(report: Report, open: Opener) -> str:
    # One line each, so that a log's text cannot pass for a line of the report.
    return "\n".join(" ".join(line.splitlines()) for line in _lines(report, open))


def _lines(report: Report, open: Opener) -> Iterator[str]:
    if report.conversations:
        yield from (headlines.period(report), "")
        for figure, label, notes, _ in headlines.headlines(report):
            yield " ".join([f"{figure} {label}.", *notes])
        yield from ("", *headlines.enforcing(report))
    if not report.complete:
        yield from ("", "NOT EVERYTHING COULD BE JUDGED", *headlines.left_out(report))
        for section in sections(report.not_judged, open, _EACH):
            yield from _section(section)
    if len(report.days) > 1:
        yield from _days(report)
    yield from ("", "WHAT WENT WRONG, WORST FIRST") if report.findings else ("", headlines.no_findings(report))
    for section in sections(report.findings, open, _EACH):
        yield from _section(section)
    if report.routine:
        yield from ("", "WHAT ELSE WOULD WAIT FOR A PERSON")
    for section in sections(report.routine, open, _EACH):
        yield from _section(section)
    yield from ("", headlines.CAVEAT)


def _days(report: Report) -> Iterator[str]:
    days = sorted(report.days.items())[-_MOST_DAYS:]
    peak = max(day.conversations for _, day in days)
    yield from ("", "BY DAY" if len(days) == len(report.days) else f"THE LAST {_MOST_DAYS} DAYS")
    yield f"{'':11} {'conversations':>13} {'':{_BAR_WIDTH}} {'wrong':>6} {'reviews':>8}  moved"
    for when, day in days:
        bar = "#" * max(1, _BAR_WIDTH * day.conversations // peak)
        counts = f"{day.conversations:13,} {bar:{_BAR_WIDTH}} {day.with_findings:6,} {day.reviews:8,}"
        yield f"{when:%d %b %Y} {counts}  {day.moved.total}".rstrip()


def _section(section: Section) -> Iterator[str]:
    group = section.group
    yield from ("", group.title, f"  {section.size}. {group.words.why} {section.record}".rstrip())
    for exhibit in section.exhibits:
        said = f'"{exhibit.quote}"' if exhibit.quote else f"{exhibit.finding.money}." if exhibit.finding.money else ""
        others = [f"See {other.name}." for other in exhibit.others]
        yield f"  - {exhibit.name}: {' '.join(filter(None, [said, *exhibit.details, *others]))}".removesuffix(": ")
    if section.more:
        yield f"  and {section.more:,} more"
    if section.advice:
        yield f"  For whoever keeps the policy: {section.advice}"
