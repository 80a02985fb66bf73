"""The built-in LangChain tools, each with a declared effect, and the loading of custom and MCP tools."""
