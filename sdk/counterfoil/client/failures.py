from counterfoil.client.answers import Action


class Refused(Exception):
    """The gate said no. `code` is the same over REST, MCP and the command line."""

    def __init__(self, status: int, code: str, detail: str, retry_after_seconds: int | None = None) -> None:
        super().__init__(status, code, detail)
        self.status, self.code, self.detail = status, code, detail
        self.retry_after_seconds = retry_after_seconds  # set for a 429, after which the same request may be sent again

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"


class Unavailable(Exception):
    """The gate gave no answer. Never take it for a yes or a no."""


class NotDone(Exception):
    """A gated function was not run. `action` says why, or that it still waits."""

    def __init__(self, action: Action) -> None:
        super().__init__(action)
        self.action = action

    def __str__(self) -> str:
        return self.action.describe()
