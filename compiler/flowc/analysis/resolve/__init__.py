"""Resolves the names in a spec that fits the schema: steps, edges, imports and types."""
