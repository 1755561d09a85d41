"""An agent's turn: model calls, tool calls, typed answers and the context budget."""
