import shlex
from argparse import ArgumentParser
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from agents.drafting.learning import draft_from
from agents.drafting.values import Draft, counted
from agents.drafting.writing import CONDITIONS, POLICY, files_of
from agents.logs.conversation import Conversation, Unread
from agents.logs.files import read_logs
from agents.observing import store
from reviewapp.management import base


class Command(base.Command):
    help = "Draft a policy from an agent's logs. Needs no model, and no `init` unless it reads what was observed."
    needs_init = writes = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", type=Path, nargs="*", metavar="FILE", help="logs, in any layout that replay reads")
        parser.add_argument("--observed", action="store_true", help="learn from what the workspace has observed")
        parser.add_argument("--out", type=Path, required=True, metavar="DIR", help=f"the folder for {POLICY}")
        parser.add_argument("--force", action="store_true", help="replace the policy that is there")

    def execute(self, *args: Any, **options: Any) -> None:
        self.needs_init = bool(options.get("observed"))
        super().execute(*args, **options)

    def handle(self, *, files: list[Path], observed: bool, out: Path, force: bool, **_: object) -> None:
        if observed == bool(files):
            raise CommandError("Give either log files or --observed.", returncode=2)
        if out.exists() and not out.is_dir():
            raise CommandError(f"{out} is a file. Give --out a folder.", returncode=2)
        if not force and (taken := [out / name for name in (POLICY, CONDITIONS) if (out / name).exists()]):
            raise CommandError(f"{taken[0]} exists. Give another folder, or --force to replace it.")
        self.unread = 0
        entries = store.conversations(self.operator().workspace) if observed else read_logs(files)
        draft = draft_from(self._readable(entries))
        if not draft.tools:
            read = counted(draft.conversations, "conversation")
            raise CommandError(f"No tool was found in the {read} that could be read, so nothing was written.")
        out.mkdir(parents=True, exist_ok=True)
        (out / CONDITIONS).unlink(missing_ok=True)  # an earlier draft's conditions would not fit this one
        for name, text in files_of(draft).items():
            (out / name).write_text(text, encoding="utf-8")
        self.read_policy(out)
        self._summarise(draft, out, files)
        if self.unread:
            raise CommandError(
                f"{counted(self.unread, 'part')} of the logs could not be read. The draft is of the rest."
            )

    def _readable(self, entries: Iterable[Conversation | Unread]) -> Iterator[Conversation]:
        for entry in entries:
            place, problems = (entry.place, [entry.problem]) if isinstance(entry, Unread) else (entry.id, entry.unread)
            for problem in problems:
                self.unread += 1
                self.warn(f"{place}: {problem}")
            if isinstance(entry, Conversation):
                yield entry

    def _summarise(self, draft: Draft, out: Path, files: list[Path]) -> None:
        actions = sum(tool.acts for tool in draft.tools.values())
        tools = f"{counted(len(draft.tools) - actions, 'read')} and {counted(actions, 'action')}"
        self.say(f"Wrote {out / POLICY} from {counted(draft.conversations, 'conversation')}: {tools}.")
        if draft.trial:
            self.say(draft.trial)
        if draft.undecided:
            self.say(f"The top of the file lists {counted(len(draft.undecided), 'question')} for you to decide.")
        if files:
            command = ["replay", "--policy", str(out), *map(str, files)]
        else:
            command = ["backtest", "--policy", str(out), "--workspace", self.options["workspace"]]
        self.say(f"Next, see what it would have done:\n  counterfoil {shlex.join(command)}")
