from argparse import ArgumentParser
from pathlib import Path

from django.core.management import CommandError

from agents.reader.reader import ENCODER, encoder_source
from reviewapp.management import base
from sealing.workspaces.policy_files import SHIPPED


class Command(base.Command):
    help = "Train the reply check's two readers. Needs the `train` extra, and downloads two encoders."
    has_workspace = needs_init = writes = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("transcripts", type=Path, metavar="DIR", help="has services, retail and airline.jsonl.gz")
        parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write the weights")
        parser.add_argument("--examples", type=Path, default=SHIPPED.parent / "reader", metavar="DIR")
        parser.add_argument("--only", choices=["english", "multilingual"])
        parser.add_argument("--seed", type=int, default=1)

    def handle(self, *, transcripts: Path, out: Path, examples: Path, only: str | None, seed: int, **_: object) -> None:
        try:
            from agents.reader.encoder import Encoder
            from agents.reader.training import recipe

            corpus = recipe.corpus(examples, transcripts)
        except ImportError as error:
            raise CommandError(f"{error.name} is missing. Install the `train` extra.", returncode=2) from None
        except ValueError as error:
            raise CommandError(str(error)) from None
        out.mkdir(parents=True, exist_ok=True)
        if only != "multilingual":
            recipe.train_english(corpus, out / "english.npz", seed=seed)
        if only != "english":
            recipe.train_multilingual(corpus, Encoder(encoder_source() or ENCODER), out / "multilingual.npz", seed=seed)
        self.say(f"Wrote the weights to {out}.")
