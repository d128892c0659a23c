"""Expected failures. A refusal's code is the same over REST, MCP, the command line and admin."""

from pydantic import ValidationError


class Refused(Exception):
    """The gate says no. The detail names the place and never echoes the value.

    If the detail speaks to a program, `words` says the same to a person.
    """

    status = 400

    def __init__(self, code: str, detail: str, *, words: str = "") -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.words = words


class Malformed(Refused):
    def __init__(self, detail: str, code: str = "malformed", *, words: str = "") -> None:
        super().__init__(code, detail, words=words)


class Forbidden(Refused):
    status = 403


class NotFound(Refused):
    """Also for what exists in another workspace or run: the two must look alike."""

    status = 404

    def __init__(self, what: str) -> None:
        super().__init__("not_found", f"There is no such {what}.")


class Conflict(Refused):
    status = 409


class TooLarge(Refused):
    status = 413

    def __init__(self, limit_bytes: int) -> None:
        super().__init__("too_large", f"A request may have {limit_bytes:,} bytes.")


class TooMany(Refused):
    """Nothing was done, and the same request may be sent again after a pause."""

    status = 429

    def __init__(self, code: str, detail: str, retry_after_seconds: int) -> None:
        super().__init__(code, detail)
        self.retry_after_seconds = retry_after_seconds


class Unavailable(Exception):
    """Something outside could not be reached or understood. Never a pass and never a refusal: a person decides."""


class Unreadable(Unavailable):
    """The tool answered, but with nothing that a receipt can store."""


def places(error: ValidationError, *prefix: str) -> str:
    """Where a document is wrong and how, without its values."""
    return "; ".join(
        f"{'.'.join(map(str, (*prefix, *fault['loc']))) or 'top level'}: "
        + ("unknown key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, "))
        for fault in error.errors()[:10]
    )
