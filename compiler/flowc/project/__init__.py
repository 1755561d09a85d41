"""What the tools share: finding, building and importing specs, and reading their runs."""
