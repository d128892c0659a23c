"""The policy's `[replay]` section."""

from pydantic import AwareDatetime

from sealing.policy import Policy, Section


@Policy.register
class Replay(Section):
    key = "replay"

    now: AwareDatetime | None = None  # the time of a transcript that gives none
