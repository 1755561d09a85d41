"""The typed, frozen form of a spec: what analysis gives, and all that codegen reads."""
