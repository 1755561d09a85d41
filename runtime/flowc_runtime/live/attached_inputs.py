"""Finds, before any call, the inputs that an agent's provider could not be sent."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from flowc_runtime.core.errors import SetupError
from flowc_runtime.definitions.files import FileContents, files_in
from flowc_runtime.definitions.steps import Agent
from flowc_runtime.definitions.values import Record, plain
from flowc_runtime.live.setup import Setup
from flowc_runtime.providers.files import refusal


def check_attached_inputs(setup: Setup, inputs: Record) -> None:
    """Raises a `SetupError` for a file that none of an agent's models can take."""
    if not setup.workflow.attached_inputs:
        return
    with FileContents().in_use():
        problems = dict.fromkeys(_problems(setup, plain(inputs)))
    if problems:
        raise SetupError("\n".join(problems))


def _problems(setup: Setup, inputs: Any) -> Iterator[str]:
    for label, paths in setup.workflow.attached_inputs.items():
        agent = setup.workflow.locate(label.split("/")).step
        assert isinstance(agent, Agent)
        endpoints = setup.endpoints_of(agent)
        for path in paths if endpoints else ():
            for file in files_in(_at(inputs, path)):
                if all(reasons := [refusal(file, each) for each in endpoints]):
                    yield f"input {path[0]}: {label} cannot attach it: {reasons[0]}"


def _at(data: Any, path: Sequence[str | int | None]) -> Any:
    """What the path leads to. None stands for every item."""
    if not path:
        return data
    if isinstance(data, dict):
        return _at(data.get(path[0]), path[1:])
    items = data if isinstance(data, list) else []
    places = ((index, index - len(items), None) for index in range(len(items)))
    return [_at(item, path[1:]) for item, p in zip(items, places) if path[0] in p]
