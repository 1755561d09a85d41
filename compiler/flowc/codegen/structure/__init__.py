"""Turns a graph into nested sequence, branch, loop and parallel blocks."""
