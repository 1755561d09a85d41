"""A whole workflow, or one of its members, behind the interface of a chat agent."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar, Unpack

from flowc_runtime.api import runs
from flowc_runtime.api.options import Options
from flowc_runtime.core import branch
from flowc_runtime.core.effects import Message
from flowc_runtime.core.errors import SetupError
from flowc_runtime.core.history import BEFORE_TASK, History, labelled
from flowc_runtime.definitions.steps import Agent
from flowc_runtime.definitions.validation import InvalidAnswer
from flowc_runtime.definitions.values import Record
from flowc_runtime.definitions.workflow import Subworkflow
from flowc_runtime.events import Event
from flowc_runtime.flow.execute import Result
from flowc_runtime.flow.run import Run
from flowc_runtime.teams.conversation import Conversation, inputs_from

if TYPE_CHECKING:
    from flowc_runtime.definitions.workflow import WorkflowDefinition

In = TypeVar("In", bound=Record)
Out = TypeVar("Out")
Chat = Iterable[Mapping[str, Any]]
"""Messages with a `role` and a `content`, oldest first."""


@dataclass(frozen=True)
class WorkflowAgent(Generic[In, Out]):
    workflow: WorkflowDefinition[In, Out]

    async def run(
        self,
        text: str,
        history: Chat = (),
        *,
        inputs: In | None = None,
        **options: Unpack[Options],
    ) -> Result[Out]:
        """Runs the workflow with `text` as its task, after this conversation."""
        options["task"] = text
        return await runs.run(self._after(history), self._inputs(text, inputs), options)

    def stream(
        self,
        text: str,
        history: Chat = (),
        *,
        inputs: In | None = None,
        **options: Unpack[Options],
    ) -> AsyncIterator[Event]:
        options["task"] = text
        return runs.stream(self._after(history), self._inputs(text, inputs), options)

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
            )
        )

    def _inputs(self, text: str, given: In | None) -> Any:
        if given is not None:
            return given
        try:
            return inputs_from(self.workflow.inputs, text)
        except InvalidAnswer as error:
            raise SetupError(
                f"{self.workflow.name} needs more than one text: "
                f"pass inputs=Inputs(...) as well ({error})"
            ) from None

    def _after(self, history: Chat) -> WorkflowDefinition[In, Out]:
        """The workflow, with the conversation upstream of its first step."""
        exchanges = _exchanges(history)
        if not exchanges:
            return self.workflow

        async def flow(run: Run, inputs: In) -> Out:
            entries = tuple(
                run.runner.transcript.entry(*said, order=(BEFORE_TASK, n))
                for n, said in enumerate(exchanges)
            )
            branch.current.set(branch.BranchContext(History(entries)))
            return await self.workflow.flow(run, inputs)

        return replace(self.workflow, flow=flow)


def _exchanges(history: Chat) -> list[list[Message]]:
    """Each user message with its answer, so that roles alternate whatever is trimmed."""
    exchanges: list[list[Message]] = []
    for index, message in enumerate(history):
        role, words = _read(index, message)
        if not words.strip():
            continue
        if role == "assistant" and exchanges and len(exchanges[-1]) == 1:
            exchanges[-1].append(Message("assistant", words))
        elif role == "user":
            exchanges.append([Message("user", words)])
        else:
            exchanges.append([labelled(role, words)])
    return exchanges


def _read(index: int, message: object) -> tuple[str, str]:
    match message:
        case {"role": str(role), "content": str(words)}:
            return role, words
        case {"role": str(role), "content": None}:
            return role, ""
        case {"role": str(role), "content": [*parts]} if _all_text(parts):
            return role, "\n".join(part["text"] for part in parts)
    raise SetupError(
        f'history[{index}] must be a mapping with a "role" and a "content" of text, '
        'such as {"role": "user", "content": "Hello"}'
    )


def _all_text(parts: Sequence[object]) -> bool:
    return all(isinstance(p, Mapping) and isinstance(p.get("text"), str) for p in parts)
