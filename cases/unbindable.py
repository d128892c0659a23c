"""How binding stops when the records give no input to seal."""

from sealing.checks.values import refuse


class Unbindable(Exception):
    def __init__(self, code: str, detail: str) -> None:
        self.reason = refuse(code, detail)
