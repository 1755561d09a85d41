"""Runs workflows on Temporal: the flow replays on any worker, and effects are activities."""

from flowc_runtime.environment.extras import require_extra

require_extra("temporal", "Temporal")
