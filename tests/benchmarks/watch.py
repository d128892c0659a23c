"""Processor time of the Watch page, as a month of observations grows. They are copies of the sample log's rows."""

from copy import deepcopy
from datetime import timedelta

from django.db import connection
from django.test import override_settings

from agents.logs.files import read_logs
from agents.models import Observation
from agents.observing import intake, judging
from tests.benchmarks.harness import medians_ms, processor_clock, report
from tests.reviewapp.report.shop import POLICY, SAMPLE
from tests.support.desk import logged_in
from tests.support.gate import Gate

SIZES = (2_000, 20_000, 60_000)


def copy_of(rows, number):
    """With a time of its own within four weeks, and amounts of its own."""
    row = deepcopy(rows[number % len(rows)])
    for each in (*row["digest"]["writes"], *row["digest"]["findings"]):
        if each["money"]:
            each["money"]["amount_minor"] += number
    at = rows[0]["at"] + timedelta(days=number % 28, milliseconds=number)
    return Observation(**row | {"id": f"obs_{number}", "at": at})


@override_settings(ALLOWED_HOSTS=["testserver"])
def main():
    (gate := Gate()).load(POLICY)
    for conversation in read_logs([SAMPLE]):
        intake.observe(conversation=conversation, actor=gate.actor("host"))
    judging.catch_up(gate.workspace)
    rows, client = list(Observation.objects.order_by("at").values()), logged_in(gate, "auditor")

    def view():
        assert client.get("/admin/watch/").status_code == 200

    for size in SIZES:
        copies = (copy_of(rows, number) for number in range(Observation.objects.count(), size))
        Observation.objects.bulk_create(copies, batch_size=2000)
        connection.cursor().execute("ANALYZE")
        (took,) = medians_ms(view, times=3, clock=processor_clock())
        report(f"{size:,} observations: {took:,.0f} ms")
