"""Tools that a policy defines with no code: HTTP endpoints and upstream MCP servers."""

from agents.adapters import http, mcp  # noqa: F401  (importing registers them)
