"""The object that a generated module exports."""

from __future__ import annotations

from collections.abc import Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from flowc_runtime.api import runs, streaming
from flowc_runtime.api.eager import counts_as_async
from flowc_runtime.api.options import ChatOptions, Options, ResumeOptions, with_snapshot
from flowc_runtime.definitions.values import Record
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.flow.execute import Result

if TYPE_CHECKING:
    from flowc_runtime.chat.agent import WorkflowAgent
    from flowc_runtime.chat.conversation import Chat

In = TypeVar("In", bound=Record)
Out = TypeVar("Out")


class Workflow(WorkflowDefinition[In, Out]):
    """Each method reads the variables when it is called, and not when it is awaited."""

    @counts_as_async
    def run(
        self, inputs: In, **options: Unpack[Options]
    ) -> Coroutine[Any, Any, Result[Out]]:
        """Raises a `FlowError` if the run ends without a result."""
        return self._run(inputs, with_snapshot(options))

    def run_sync(self, inputs: In, **options: Unpack[Options]) -> Result[Out]:
        return runs.in_new_loop(partial(self._run, inputs, with_snapshot(options)))

    @counts_as_async
    def resume(
        self, run_id: str, **options: Unpack[ResumeOptions]
    ) -> Coroutine[Any, Any, Result[Out]]:
        """Goes on with a run in `store`, repeating no call that had finished."""
        return self._resume(run_id, with_snapshot(options))

    def stream(self, inputs: In, **options: Unpack[Options]) -> streaming.Stream[Out]:
        """The run's events. A failure is raised after the last of them."""
        start = partial(self._run, inputs)
        return streaming.stream(start, with_snapshot(options), self.output)

    def chat(
        self, chat_id: str = "chat", **options: Unpack[ChatOptions]
    ) -> Chat[In, Out]:
        """The conversation of that id in `store`. Without one, a new one in memory."""
        from flowc_runtime.chat.conversation import Chat

        return Chat(self, chat_id, options)

    def as_agent(self) -> WorkflowAgent[In, Out]:
        from flowc_runtime.chat.agent import WorkflowAgent

        return WorkflowAgent(self)

    def main(self) -> None:
        """Runs the workflow from the command line, and exits."""
        from flowc_runtime.cli import main

        main(self)

    async def _run(self, inputs: In, options: Options) -> Result[Out]:
        if options.get("temporal") is None:
            return await runs.run(self, inputs, options)
        from flowc_runtime.temporal import runs as remote

        return await remote.run(self, inputs, options)

    async def _resume(self, run_id: str, options: ResumeOptions) -> Result[Out]:
        if options.get("temporal") is None:
            from flowc_runtime.chat import resuming

            return await resuming.resume(self, run_id, options)
        from flowc_runtime.temporal import runs as remote

        return await remote.resume(self, run_id, options)
