"""What `verify`, `witness` and `monitor` share: keys as arguments, and lines that are safe to print."""

from argparse import ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from counterfoil.notes import Verifier

Key = TypeVar("Key", bound=Verifier)


def key_of(kind: type[Key]) -> Callable[[str], Key]:
    """An argument that is a verifier key, or a file that holds one."""

    def read(text: str) -> Key:
        try:
            return kind.parse(Path(text).read_text(encoding="utf-8-sig") if Path(text).is_file() else text)
        except (OSError, ValueError):
            raise ArgumentTypeError("give this party's key as NAME+ID+KEY, or a file that holds it") from None

    return read


def say(line: str) -> None:
    """Print one line. Text from a bundle or a server can neither drive the terminal nor forge a line of its own."""
    print("".join(each if each.isprintable() else ascii(each)[1:-1] for each in line), flush=True)
