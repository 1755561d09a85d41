"""From a syntax tree to the IR: names, types, paths and checks."""
