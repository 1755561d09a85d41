"""Conversations, in which each turn is a run."""
