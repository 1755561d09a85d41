"""MCP servers, over stdio or HTTP."""
