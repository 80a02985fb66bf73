"""The MCP server: the service layer as tools on stdio. Requires the mcp extra."""
