"""Model calls, over Chat Completions or the Responses API."""
