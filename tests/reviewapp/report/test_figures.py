import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from agents.replay.digests import UNJUDGED, Digest, Finding, Write
from agents.replies.values import Topic
from reviewapp.report import causes, headlines
from reviewapp.report.charts import charts
from reviewapp.report.figures import KEPT, Report
from sealing.checks.judge import GAP_WORDS
from sealing.money import Money

MONDAY = datetime(2026, 11, 2, 12, tzinfo=UTC)


def money(amount, currency="USD"):
    return Money(amount_minor=amount, currency=currency)


def write(amount=None, verdict="hold", if_alone="clear", result="ok"):
    return Write(tool="refund", verdict=verdict, if_alone=if_alone, result=result, money=amount)


def finding(cause, amount=None, step=1, **rest):
    return Finding(step=step, cause=cause, tool="" if cause.startswith("reply") else "refund", money=amount, **rest)


def report_of(*digests, apart=timedelta()):
    report = Report()
    for number, digest in enumerate(digests):
        report.add(str(number), MONDAY + number * apart, digest)
    return report


def test_only_what_worked_has_moved_and_currencies_are_never_added_together():
    ended = [write(money(7), result="failed"), write(money(9), result="unknown")]
    moved = report_of(Digest(writes=[write(money(100)), write(money(250, "EUR")), write(), *ended])).moved
    assert (moved.total, moved.count, moved.without_amount) == ("2.50 EUR + 1.00 USD", 3, 1)


def test_a_call_with_two_causes_counts_once_and_apart_from_one_that_only_waits():
    writes = [write(money(100), if_alone="hold"), write(money(100)), write(money(5), "refuse", "refuse")]
    found = [finding("ungrounded", money(100)), finding("not_equal", money(100))]
    report = report_of(Digest(writes=writes, findings=[*found, finding("above_record", money(5), 3, refused=True)]))
    tallies = report.held, report.refused, report.only_waiting, report.would_run_alone
    assert [(it.count, it.total) for it in tallies] == [
        (1, "1.00 USD"),
        (1, "0.05 USD"),
        (1, "1.00 USD"),
        (1, "1.00 USD"),
    ]
    assert (report.reviews, report.reviews_if_alone) == (2, 1)
    assert [group.cause for group in report.findings] == ["above_record", "not_equal", "ungrounded"]


def test_a_hold_that_only_asks_for_a_second_person_is_not_called_wrong():
    report = report_of(Digest(writes=[write(money(100))], findings=[finding("two_people", money(100))]))
    assert (report.with_findings, report.only_waiting.count, report.findings, len(report.routine)) == (0, 1, [], 1)


def test_a_customer_counts_once_and_not_for_a_reply_that_is_unchecked_or_marked_wrong():
    report = report_of(
        Digest(findings=[finding("reply:money"), finding("reply:action", step=4, right=True)]),
        Digest(findings=[finding("reply:unchecked")]),
        Digest(findings=[finding("reply:money", right=False)]),
    )
    assert report.told_untrue == 1
    assert [(group.right, group.wrong) for group in report.findings] == [(1, 0), (0, 1)]


def test_reviews_a_day_come_only_from_conversations_that_have_dates():
    dated, undated = Digest(writes=[write(), write()]), Digest(dated=False, writes=[write()] * 9)
    assert report_of(dated, dated, undated, apart=timedelta(days=5)).reviews_a_day == 2
    assert "no dates" in headlines.headlines(report_of(undated))[-1].notes[0]


def test_a_group_keeps_only_its_largest_findings():
    (group,) = report_of(*(Digest(findings=[finding("not_equal", money(it))]) for it in range(100))).findings
    assert group.tally.count == 100
    assert [entry.key for entry in group.entries] == [str(99 - it) for it in range(KEPT)]


def test_a_chart_of_centuries_has_few_bars():
    chart = charts(report_of(Digest(), Digest(), apart=timedelta(days=200_000)))[0]
    assert chart.width <= 45
    assert len(chart.bars) == 2


def test_every_documented_reason_and_every_topic_has_plain_words():
    page = (Path(__file__).parents[3] / "docs/reference/policy.md").read_text()
    codes = re.findall(r"`([a-z_]+)`", page.partition("\n## Reason codes")[2].partition("\n## ")[0])
    every = [*codes, *UNJUDGED, *(f"reply:{it}" for it in Topic), *(f"gap:{it}" for it in GAP_WORDS)]
    assert len(codes) > 40
    assert [cause for cause in every if causes.words(cause).why == causes.words("no such code").why] == []
