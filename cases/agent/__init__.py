"""The built-in agent for cases that no rule decides."""

from cases.agent import replying  # noqa: F401  (importing registers it)
