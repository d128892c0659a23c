from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from reviewapp.management import base
from sealing.workspaces import policies, policy_edits


class Command(base.Command):
    help = "Write a version of the workspace's policy to DIR, as files that load_policy reads."
    writes = False
    suppressed_base_arguments = base.Command.suppressed_base_arguments - {"--version"}

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> Any:
        # Django gives every command a `--version`, which prints its own.
        return super().create_parser(prog_name, subcommand, conflict_handler="resolve", **kwargs)

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, metavar="DIR")
        parser.add_argument("--version", type=int, metavar="N", help="default: the one in force")
        parser.add_argument("--overwrite", action="store_true", help="replace the policy that DIR holds")

    def handle(self, *, folder: Path, version: int | None, overwrite: bool, **_: object) -> None:
        workspace = self.operator().workspace
        number, versions = workspace.policy_version if version is None else version, policies.versions(workspace)
        if number not in versions:
            raise CommandError(f"Workspace {workspace} has the policy versions 1 to {workspace.policy_version}.")
        files = policy_edits.exported(policies.stored(versions[number].digest))
        present = {path.name for path in folder.glob("[!.]*") if path.suffix.lower() == ".cedar" or path.name in files}
        if others := sorted(present - files.keys()):
            raise CommandError(
                f"{folder / others[0]} is no part of this version, and would be loaded with it. Move it."
            )
        if present and not overwrite:
            raise CommandError(f"{folder} already holds a policy. Give another folder, or --overwrite.")
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
        self.say(f"Wrote policy version {number} of workspace {workspace} to {folder}.")
