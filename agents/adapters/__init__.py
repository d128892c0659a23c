"""Tools by configuration: HTTP endpoints and upstream MCP servers. Importing this registers them."""
