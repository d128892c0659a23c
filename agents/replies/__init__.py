"""Checking what an agent says against what happened. Importing this registers its policy section and check."""

from agents.replies import rationale  # noqa: F401
