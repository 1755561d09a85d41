"""Questions for a person, and the answers that were given in advance."""
