"""A shop's help desk, as a web service for several tenants."""
