"""Templates and expressions: parsed by Jinja, and then given types."""
