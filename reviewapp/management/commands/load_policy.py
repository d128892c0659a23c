from argparse import ArgumentParser
from pathlib import Path

from django.core.management import CommandError

from ledger import streams
from reviewapp.management import base
from sealing.workspaces import policies, policy_changes
from sealing.workspaces.policy_edits import Place


class Command(base.Command):
    help = "Check DIR/policy.toml and DIR/*.cedar, and make them the workspace's next version."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, metavar="DIR")
        parser.add_argument("--why", default="", metavar="TEXT", help="shown in the desk's list of versions")
        parser.add_argument(
            "--undo-desk-changes", action="store_true", help="load even if that undoes changes made on the desk"
        )

    def handle(self, *, folder: Path, why: str, undo_desk_changes: bool, **_: object) -> None:
        actor, source = self.operator(), self.read_policy(folder)
        with streams.writing((workspace := actor.workspace).id):  # so that no change is approved in between
            workspace.refresh_from_db()
            undone, waiting = policy_changes.undone_by(workspace, source), policy_changes.waiting(workspace)
            if undone and not undo_desk_changes:
                raise CommandError(
                    f"Nothing was loaded. These files lack what operators changed on the desk: {_keys(undone)}.\n"
                    "Start from the files that `export_policy` writes, or give --undo-desk-changes."
                )
            policies.activate(workspace=workspace, source=source, actor=str(actor), why=why)
        if undone:
            self.warn(f"warning: this undid changes made on the desk: {_keys(undone)}")
        if waiting:
            self.warn(f"warning: changes that were waiting on the desk must be proposed again: {len(waiting)}")
        self.say(f"Workspace {workspace} is at policy version {workspace.policy_version}.")


def _keys(places: list[Place]) -> str:
    return base.printable(", ".join(sorted(map(".".join, places))))
