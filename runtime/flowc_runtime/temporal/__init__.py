"""Keeps runs in Temporal's histories, and has Temporal see that a worker drives them."""

from flowc_runtime.environment.extras import require_extra

require_extra("temporal", "Temporal")
