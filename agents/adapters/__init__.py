"""Tools that a policy defines with no code: HTTP endpoints and upstream MCP servers."""

from agents.adapters import http  # noqa: F401  (importing registers it)
