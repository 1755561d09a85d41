"""An agent's tools: Python plugins, MCP servers and the code sandbox."""
