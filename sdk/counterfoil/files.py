"""Small files that must survive a crash: keys, and the last checkpoint that was seen."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def keep_secret(path: Path, make: Callable[[], str]) -> str:
    """The secret in a file, which is made if absent. Of several processes that race, all get the same one."""
    if not path.exists():
        with _draft(path, make()) as draft, suppress(FileExistsError):
            os.link(draft, path)
    return path.read_text(encoding="utf-8")


def replace(path: Path, text: str) -> None:
    """Afterwards the file holds the old text or the new, never a part."""
    with _draft(path, text) as draft:
        draft.replace(path)


@contextmanager
def _draft(path: Path, text: str) -> Iterator[Path]:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(text.encode())
        draft.flush()
        os.fsync(draft.fileno())
    try:
        yield Path(draft.name)
    finally:
        Path(draft.name).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
