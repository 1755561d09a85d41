"""The fewest and the most model replies that a run can pay for, from its spec alone."""
