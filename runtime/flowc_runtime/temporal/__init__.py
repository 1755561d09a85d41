"""Runs workflows on Temporal: the flow replays on any worker, and effects are activities."""

from importlib.util import find_spec

from flowc_runtime.core.errors import SetupError

if find_spec("temporalio") is None:
    raise SetupError("Temporal needs an extra package: pip install 'flowc[temporal]'")
