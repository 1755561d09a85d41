"""From a document that fits the schema to a Spec, whose names are resolved."""
