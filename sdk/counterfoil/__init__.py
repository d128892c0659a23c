"""Counterfoil's formats, client and command line. Nothing here imports Django."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from counterfoil.client import (
        Action,
        AsyncClient,
        AsyncRun,
        Client,
        NotDone,
        Refused,
        Resolution,
        Run,
        Unavailable,
        gated,
    )

__version__ = "0.2.0"  # both pyproject files read it from here

__all__ = [
    "Action",
    "AsyncClient",
    "AsyncRun",
    "Client",
    "NotDone",
    "Refused",
    "Resolution",
    "Run",
    "Unavailable",
    "gated",
]


def __getattr__(name: str) -> Any:
    """The client is loaded on first use: the server and the verifier need only the formats."""
    if name not in __all__:
        raise AttributeError(f"module 'counterfoil' has no attribute {name!r}")
    return getattr(import_module("counterfoil.client"), name)
