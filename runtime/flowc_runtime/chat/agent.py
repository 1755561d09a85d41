"""A workflow, or one of its members, as an agent whose caller keeps the messages."""

from __future__ import annotations

from collections.abc import Coroutine
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar, Unpack

from flowc_runtime.api import runs, streaming
from flowc_runtime.api.eager import counts_as_async
from flowc_runtime.api.options import Options, with_snapshot
from flowc_runtime.chat.messages import (
    Messages,
    check_safe_in_chat,
    inputs_for,
    past_of,
)
from flowc_runtime.core import branch
from flowc_runtime.core.errors import SetupError
from flowc_runtime.definitions.steps import Agent
from flowc_runtime.definitions.values import Record
from flowc_runtime.definitions.workflow import Subworkflow, WorkflowDefinition
from flowc_runtime.flow.execute import Result
from flowc_runtime.flow.run import Run
from flowc_runtime.teams.conversation import Conversation

In = TypeVar("In", bound=Record)
Out = TypeVar("Out")


@dataclass(frozen=True)
class WorkflowAgent(Generic[In, Out]):
    workflow: WorkflowDefinition[In, Out]
    origin: Path | None = None

    @counts_as_async
    def run(
        self,
        text: str,
        history: Messages = (),
        *,
        inputs: In | None = None,
        **options: Unpack[Options],
    ) -> Coroutine[Any, Any, Result[Out]]:
        """Runs the workflow with `text` as its task, after this conversation."""
        return self._run(text, [*history], inputs, with_snapshot(options))

    def stream(
        self,
        text: str,
        history: Messages = (),
        *,
        inputs: In | None = None,
        **options: Unpack[Options],
    ) -> streaming.Stream[Out]:
        start = partial(self._run, text, [*history], inputs)
        return streaming.stream(start, with_snapshot(options), self.workflow.output)

    def member(
        self, name: str, *, instructions: str | None = None
    ) -> WorkflowAgent[Any, Any]:
        """An agent that talks to just this member, with its tools and the budget."""
        steps = self.workflow.steps
        members = {s.name: s for s in steps if isinstance(s, Agent | Subworkflow)}
        if name not in members:
            raise SetupError(
                f"{self.workflow.name} has no member named {name!r}; "
                f"its members are: {', '.join(members) or 'none'}"
            )
        member = members[name]
        if isinstance(member, Subworkflow):
            return WorkflowAgent(member.workflow.under(self.workflow.budget))
        if instructions is None and member.dynamic_instructions:
            raise SetupError(
                f"the instructions of {name} are a template, which only the whole "
                f"workflow can fill: use member({name!r}, instructions=...)"
            )
        agent = (
            member if instructions is None else member.with_instructions(instructions)
        )

        async def flow(run: Run, inputs: Record) -> Any:
            return await Conversation(run, branch.current.get().history).ask(
                agent, run.task, given=run.task
            )

        alone: WorkflowDefinition[Any, Any] = self.workflow
        return WorkflowAgent(
            replace(
                alone,
                name=f"{alone.name}/{name}",
                flow=flow,
                inputs=Record,
                output=member.output,
                task=None,
                steps=[member],
                output_from=(),
                asks=(),
                unsafe_in_chat="",
            )
        )

    async def _run(
        self, text: str, history: Messages, inputs: In | None, options: Options
    ) -> Result[Out]:
        workflow, past = self.workflow, past_of(history)
        check_safe_in_chat(workflow)
        options = options | {"task": text}
        given = inputs_for(workflow, text, inputs)
        is_remote = options.get("temporal") is not None
        if (is_remote or options.get("store")) and workflow.flow.__module__ == __name__:
            raise SetupError(
                "a run of one member could not be resumed; leave out `store` and `temporal`"
            )
        if not is_remote:
            return await runs.run(workflow, given, options, self.origin, past)
        from flowc_runtime.temporal import runs as remote

        return await remote.run(workflow, given, options, self.origin, past)
