"""`flowc test`: runs a workflow on scripted answers, and checks the run."""
