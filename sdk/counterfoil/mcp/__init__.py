"""The gate as an MCP server. `/mcp` and `counterfoil mcp` both serve this."""
