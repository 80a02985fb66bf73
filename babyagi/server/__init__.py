"""The HTTP API and web page, which share the CLI's journal."""
