"""`flowc batch`: runs a workflow for each row of a data file."""
