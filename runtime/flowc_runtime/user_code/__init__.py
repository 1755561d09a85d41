"""Calling the user's own Python: functions, hooks and tools."""
