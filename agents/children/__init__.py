"""Child runs' results, and their acceptance."""

from agents.children import terms  # noqa: F401
