"""Running, streaming and resuming a workflow from Python."""
