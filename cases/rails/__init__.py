"""Rails: the providers through which money moves."""

from cases.rails.base import Rail
from cases.rails.sandbox import Sandbox

BY_NAME: dict[str, type[Rail]] = {"sandbox": Sandbox}

__all__ = ["BY_NAME", "Rail"]
