"""Every way in: admin, REST, MCP, management commands and notifications. No business rule lives here."""
