"""Traps for a worker, as files: the sweep sets a trap, and the first worker to reach that step triggers it."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

# Longer than the sweep's policy waits for a sender, so that the gate gives up on one that is still alive.
STALL_SECONDS = 7


def target_of(action):
    """What a trap is set for. Two steps of a resolution may have one tool."""
    return f"{action.tool}-{action.step}" if action.resolution_id else action.tool


class Traps:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)

    def set(self, run_id, target, step, kind="kill"):
        """Returns a function that says whether the trap was triggered."""
        (path := self.folder / f"{run_id}.{target}.{step}.{kind}").touch()
        return lambda: not path.exists()

    def reach(self, action, step):
        if self._trigger(action, step, "kill"):
            os.kill(os.getpid(), signal.SIGKILL)
        if self._trigger(action, step, "stall"):
            time.sleep(STALL_SECONDS)

    def note_sender(self, action):
        (self.folder / f"{action.run_id}.sender").write_text(str(os.getpid()))

    def kill_sender(self, run_id):
        with suppress(ProcessLookupError, ValueError):  # the sender is dead already, or the file is half written
            os.kill(int((self.folder / f"{run_id}.sender").read_text()), signal.SIGKILL)

    def _trigger(self, action, step, kind):
        try:
            (self.folder / f"{action.run_id}.{target_of(action)}.{step}.{kind}").unlink()
        except FileNotFoundError:
            return False
        return True
