"""The object that a generated module exports."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, TypeVar, Unpack

from flowc_runtime.api import runs
from flowc_runtime.api.options import Options, ResumeOptions
from flowc_runtime.definitions.values import Record
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.events import Event
from flowc_runtime.flow.execute import Result

if TYPE_CHECKING:
    from flowc_runtime.api.chat_agent import WorkflowAgent

In = TypeVar("In", bound=Record)
Out = TypeVar("Out")


class Workflow(WorkflowDefinition[In, Out]):
    async def run(self, inputs: In, **options: Unpack[Options]) -> Result[Out]:
        """Raises a `FlowError` if the run ends without a result."""
        return await runs.run(self, inputs, options)

    def run_sync(self, inputs: In, **options: Unpack[Options]) -> Result[Out]:
        return runs.run_sync(self, inputs, options)

    async def resume(
        self, run_id: str, **options: Unpack[ResumeOptions]
    ) -> Result[Out]:
        """Goes on with a run in `store`, repeating no call that had finished."""
        return await runs.resume(self, run_id, options)

    def stream(self, inputs: In, **options: Unpack[Options]) -> AsyncIterator[Event]:
        """The run's events. A failure is raised after the last of them."""
        return runs.stream(self, inputs, options)

    def as_agent(self) -> WorkflowAgent[In, Out]:
        from flowc_runtime.api.chat_agent import WorkflowAgent

        return WorkflowAgent(self)

    def main(self) -> None:
        """Runs the workflow from the command line, and exits."""
        from flowc_runtime.cli import main

        main(self)
