from argparse import ArgumentParser
from pathlib import Path

from django.core.management import CommandError
from pydantic import ValidationError

from agents.replay.examples import ConversationExample
from cases.cohorts.examples import CaseExample
from counterfoil.canonical import parse
from reviewapp.management import base
from reviewapp.report import causes
from sealing.refusals import Refused, places
from sealing.workspaces.policy_files import PolicySource


class Command(base.Command):
    help = "Check a policy, and run the examples in its `examples` folder. Needs no `init`, and loads nothing."
    has_workspace = needs_init = writes = False
    has_json = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, metavar="DIR")

    def handle(self, *, folder: Path, **_: object) -> None:
        source, failed = self.read_policy(folder), 0
        # Every file, whatever it is called: an example that was passed over would look like one that passed.
        files = sorted(path for path in folder.glob("[eE]xamples/**/[!.]*") if path.is_file() and path.suffix != ".md")
        for path in files:
            name, failures = path.relative_to(folder).as_posix(), _failures(path, source)
            words = "\n    ".join([f"{'FAILED' if failures else 'ok':6} {name}", *failures])
            self.say(words, {"example": name, "passed": not failures, "failures": failures})
            failed += bool(failures)
        if failed:
            raise CommandError(f"Examples that failed: {failed:,} of {len(files):,}.")
        self.say(
            f"The policy loads. Examples passed: {len(files):,}." if files else "The policy loads, and has no examples."
        )


def _failures(path: Path, source: PolicySource) -> list[str]:
    try:
        document = parse(path.read_bytes(), admitted=False)
        if isinstance(document, dict) and "case" in document:
            return list(CaseExample.model_validate(document).failures(source.document))
        example = ConversationExample.model_validate(document)
        # A misspelt cause is never found, so its example would pass for ever.
        unknown = [it for it in example.expect if it.does_not_find and not causes.is_known(it.does_not_find)]
        return [*(f"{it}: there is no cause {it.does_not_find}" for it in unknown), *example.failures(source.policy)]
    except ValidationError as error:
        return [places(error)]
    except (ValueError, Refused) as error:
        return [str(error)]
