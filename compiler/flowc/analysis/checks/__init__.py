"""The rules that a spec must keep, one subject to a file."""
