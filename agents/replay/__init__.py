"""Judging recorded transcripts by a policy, with no database. Importing this registers the `[replay]` section."""

from agents.replay import settings  # noqa: F401
