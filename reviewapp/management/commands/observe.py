from argparse import ArgumentParser
from pathlib import Path

from django.core.management import CommandError

from agents.logs.conversation import Unread
from agents.logs.files import read_logs
from agents.observing import intake, judging
from ledger import tree
from reviewapp.management import base

# Signing as it goes keeps the ledger's checkpoint fresh through a long log.
_SIGN_EVERY = 200


class Command(base.Command):
    help = "Store and judge an agent's logs. The same log again changes nothing. `report` says what was found."
    has_json = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help="logs, or folders of them")

    def handle(self, *, files: list[Path], **_: object) -> None:
        actor, count, unread = self.operator(), 0, 0
        for entry in read_logs(files):
            if isinstance(entry, Unread):
                problems = [f"{entry.place}: {entry.problem}"]
            else:
                observation, judged = intake.observe(conversation=entry, actor=actor)
                problems, count = [f"{judged.id}: {part}" for part in judged.unread], count + 1
                if self.options["json"]:
                    self.say("", judged.line() | {"observation": observation.id})
                if count % _SIGN_EVERY == 0:
                    tree.sequence()
            for problem in problems:
                self.warn(problem)
            unread += len(problems)
        judging.catch_up(actor.workspace)
        self.say(f"Conversations observed: {count:,}. See what was found with `report`, or under Watch on the desk.")
        if unread:
            raise CommandError(f"Parts of the logs that could not be read: {unread:,}.")
