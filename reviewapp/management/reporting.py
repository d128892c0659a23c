"""What `replay` and `report` share."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from reviewapp.management import base
from reviewapp.report.figures import Report
from reviewapp.report.pages import as_file
from reviewapp.report.text import as_text
from reviewapp.report.transcripts import Opener


class Command(base.Command):
    has_json = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--html", type=_html_file, metavar="FILE", help="also write the report as one HTML file")

    def show(self, report: Report, open: Opener) -> None:
        # The file comes first, so that `| head` cannot cut it off.
        if path := self.options["html"]:
            path.write_text(as_file(report, open), encoding="utf-8")
        if not self.options["json"]:
            self.say(as_text(report, open))
        if path:
            self.say(f"\nWrote {path}. Open it in a browser to see each finding beside its evidence.")


def _html_file(text: str) -> Path:
    path = Path(text)
    # In `--html *.jsonl`, the first log would be taken for the report's name.
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
        raise ArgumentTypeError(f"{path} would be overwritten; give a name that ends in .html")
    if path.is_dir() or not path.parent.is_dir():
        raise ArgumentTypeError(f"{path} is not a file in a folder that exists")
    return path
