"""What follows from the edges of a spec: order, loops and possible paths."""
