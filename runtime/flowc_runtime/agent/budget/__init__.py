"""Keeps every model call within the context budget."""
