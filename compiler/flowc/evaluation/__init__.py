"""`flowc eval`: scores a workflow and its variants on labelled rows."""
