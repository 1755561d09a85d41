"""What a generated module declares. Nothing here runs a workflow."""
