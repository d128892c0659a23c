"""Telling people through apprise, and hosts through Standard Webhooks. Both are jobs that follow a commit."""

from reviewapp.notifications import people, webhooks  # noqa: F401  (importing registers them)
