"""Countersign as an MCP server at /mcp, and drafts of contracts for other people's MCP servers."""
