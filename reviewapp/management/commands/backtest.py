from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path

from agents.observing.backtest import backtest as backtest_observed
from reviewapp.management import base
from sealing.audit.backtest import Backtest, backtest

SHOWN = 5  # --json has them all
NOTHING = "The workspace has no past actions or observed calls, so the candidate was not tested."


class Command(base.Command):
    help = "Judge past actions and observed calls by a candidate policy, and say what would change. Stores nothing."
    has_json = True
    writes = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--policy", required=True, type=Path, metavar="DIR")

    def handle(self, *, policy: Path, **_: object) -> None:
        candidate, workspace = self.read_policy(policy).policy, self.operator().workspace
        live, observed = (judge(workspace=workspace, candidate=candidate) for judge in (backtest, backtest_observed))
        row = live.model_dump(mode="json") | {"observations": observed.model_dump(mode="json")}
        named = {"Actions": live, "Observed calls": observed}
        parts = [_words(what, it) for what, it in named.items() if it.judged or it.skipped]
        self.say("\n\n".join("\n".join(part) for part in parts) or NOTHING, row)


def _words(what: str, report: Backtest) -> Iterator[str]:
    skipped = f" Left out, as erased or never checked: {report.skipped:,}." if report.skipped else ""
    yield f"{what} judged: {report.judged:,}.{skipped}"
    for change in report.changes:
        yield f"\n{change.words}: {len(change.actions):,}"
        yield f"  {'; '.join(map(str, change.money)) or 'no money'}"
        yield from (f"  {id}" for id in change.actions[:SHOWN])
        if len(change.actions) > SHOWN:
            yield f"  and {len(change.actions) - SHOWN:,} more"
    if not report.changes:
        yield "The candidate would have changed nothing."
    yield f"\nReviews saved: {report.reviews_saved:,}. Reviews added: {report.reviews_added:,}."
