"""One module for each subcommand of `flowc`."""
