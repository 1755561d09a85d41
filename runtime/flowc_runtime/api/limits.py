"""A caller's `limits=`, which can only tighten the spec's."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, TypeVar

from flowc_runtime.core.errors import SetupError
from flowc_runtime.definitions.settings import Limits
from flowc_runtime.definitions.workflow import WorkflowDefinition

W = TypeVar("W", bound=WorkflowDefinition[Any, Any])

_COUNTS = ("max_model_calls", "max_total_tokens", "max_parallel")


def limits_set(limits: Limits | None) -> dict[str, Any]:
    """Those that have a value, as JSON data."""
    if limits is None:
        return {}
    if not isinstance(limits, Limits):
        raise SetupError("limits must be a Limits, such as Limits(max_model_calls=20)")
    given = {name: value for name, value in vars(limits).items() if value is not None}
    for name, value in given.items():
        kinds, what = ((int,), "whole") if name in _COUNTS else ((int, float), "finite")
        if type(value) not in kinds or not 0 < value < math.inf:
            raise SetupError(
                f"limits.{name} must be a {what} number above 0, not {value!r}"
            )
    return given


def tightened(workflow: W, limits: Limits | None) -> W:
    lower = {
        name: min(value, getattr(workflow.limits, name) or value)
        for name, value in limits_set(limits).items()
    }
    if not lower:
        return workflow
    return replace(workflow, limits=replace(workflow.limits, **lower))
