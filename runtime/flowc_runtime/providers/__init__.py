"""Model calls. `retries.complete` makes one, over one of the APIs in `apis/`."""
