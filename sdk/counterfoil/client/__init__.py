"""The REST API in Python, blocking or async, and a decorator that gates a local function."""

from counterfoil.client.answers import Action, Resolution
from counterfoil.client.failures import NotDone, Refused, Unavailable
from counterfoil.client.gate import AsyncClient, Client
from counterfoil.client.gating import gated
from counterfoil.client.runs import AsyncRun, Run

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
