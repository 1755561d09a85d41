"""Hands a flow's variables over between the flow and its run."""

from __future__ import annotations

from typing import TypeVar

from flowc_runtime.core.state import RunState
from flowc_runtime.definitions.validation import InvalidAnswer
from flowc_runtime.definitions.values import plain
from flowc_runtime.definitions.variables import Variables, convert

V = TypeVar("V", bound=Variables)


def with_starting_values(defaults: V, state: RunState) -> V:
    """The outermost flow's variables, with any starting values that the run has."""
    variables = defaults
    for name, value in state.starting_vars.items():
        try:
            variables = convert(plain(variables) | {name: value}, type(defaults))
        except InvalidAnswer as error:
            state.warn(
                f"vars.{name} is back at its default, as its type has changed: {error}"
            )
    state.vars = variables
    return variables
