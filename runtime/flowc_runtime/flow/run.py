"""What a generated module's control flow is written with."""

from __future__ import annotations

from collections.abc import Awaitable, Iterable, Mapping, Sequence
from itertools import count, repeat
from typing import Any, Literal, TypeVar, cast, overload

from flowc_runtime.agent.loop import Turn
from flowc_runtime.core import branch
from flowc_runtime.core.effects import Ask, FunctionCall
from flowc_runtime.core.errors import DeadEnd, DemoStopped, EffectFailed, StepFailed
from flowc_runtime.core.history import History, labelled
from flowc_runtime.core.outline import function_name
from flowc_runtime.core.runner import Runner
from flowc_runtime.core.state import StepContext
from flowc_runtime.definitions.steps import Agent, Function, Hook, Question, Step
from flowc_runtime.definitions.validation import InvalidAnswer, validate
from flowc_runtime.definitions.values import Record, plain, text
from flowc_runtime.definitions.workflow import Subworkflow

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
T = TypeVar("T")
In = TypeVar("In", bound=Record)
Choice = TypeVar("Choice", bound=str)


class Run:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.task = runner.task
        self._excused: list[str] = []

    async def ask(
        self, agent: Agent[T], prompt: str | None = None, *, item: object = None
    ) -> T:
        """Without a prompt, the agent sees the task, all that is upstream, and `item`."""
        task = self.task if prompt is None else prompt
        closing = "" if item is None else labelled("Your item", text(item)).content

        async def body(context: StepContext) -> T:
            history = context.history if prompt is None else History()
            if self.runner.is_bound(agent):
                seen = as_text(task, history, closing)
                return cast(
                    T, await self.runner.call(context, agent, agent.output, seen)
                )
            turn = Turn(context, agent, task, history, closing)
            return await (turn.take() if prompt is not None else turn.take_in_trail())

        shown = with_closing(task, closing)
        sees = branch.current.get().history if prompt is None else None
        return await self.runner.step(agent, body, prompt=shown, sees=sees)

    async def call(self, step: Function[T], /, *args: object, **kwargs: object) -> T:
        async def body(context: StepContext) -> T:
            value = await self.runner.call(context, step, step.output, *args, **kwargs)
            return cast(T, value)

        return await self.runner.step(
            step, body, prompt=text(args[0] if args else kwargs)
        )

    async def ask_person(self, step: Question[Choice], question: str) -> Choice:
        choices = tuple(step.choices)

        async def body(context: StepContext) -> Choice:
            if self.runner.is_bound(step):
                shape: Any = Literal[choices] if choices else str
                return cast(
                    Choice, await self.runner.call(context, step, shape, question)
                )
            place = context.place
            ask = Ask(f"{place.key}:ask", place.path, step.name, question, choices)
            return cast(Choice, await context.state.effects.perform(ask))

        return await self.runner.step(step, body, prompt=question)

    async def include(
        self,
        step: Subworkflow[In, T],
        inputs: Mapping[str, object] | None = None,
        *,
        task: str | None = None,
    ) -> T:
        from flowc_runtime.flow.execute import run_inner

        given = text(inputs) if task is None else task

        async def body(context: StepContext) -> T:
            if self.runner.is_bound(step):
                shape = step.workflow.output
                return cast(T, await self.runner.call(context, step, shape, given))
            try:
                checked = validate(step.workflow.inputs, plain(inputs or {}))
            except InvalidAnswer as error:
                if context.state.demo:
                    raise DemoStopped(
                        f"{step.name} cannot take a sample: {error}"
                    ) from None
                raise context.failure(f"its inputs are not valid: {error}") from None
            return await run_inner(context, step.workflow, checked, task)

        return await self.runner.step(step, body, prompt=given)

    async def each(self, step: Step, items: Iterable[Awaitable[T]]) -> list[T]:
        """Runs one visit's items in a sliding window. The values keep their order."""

        async def work(context: StepContext) -> list[T]:
            before = branch.current.get()

            places = (context.place.item(index) for index in count())
            starts = (before._replace(item=place) for place in places)
            ends = await branch.branch_out(items, starts, step.max_parallel)
            if ends:
                context.history = branch.join_histories(
                    [end.history for _, end in ends]
                )
            return [value for value, _ in ends]

        return await self.runner.record(step, work, prompt="")

    async def optional(self, step: Awaitable[T]) -> T | None:
        """The step's value, or None if it fails."""
        try:
            return await step
        except StepFailed as error:
            self._excused += error.blamed
            return None

    @overload
    async def parallel(self, a: Awaitable[A], /, *, direct: bool = ...) -> tuple[A]: ...
    @overload
    async def parallel(
        self, a: Awaitable[A], b: Awaitable[B], /, *, direct: bool = ...
    ) -> tuple[A, B]: ...
    @overload
    async def parallel(
        self,
        a: Awaitable[A],
        b: Awaitable[B],
        c: Awaitable[C],
        /,
        *,
        direct: bool = ...,
    ) -> tuple[A, B, C]: ...
    @overload
    async def parallel(
        self,
        a: Awaitable[A],
        b: Awaitable[B],
        c: Awaitable[C],
        d: Awaitable[D],
        /,
        *,
        direct: bool = ...,
    ) -> tuple[A, B, C, D]: ...
    @overload
    async def parallel(
        self, *branches: Awaitable[object], direct: bool = ...
    ) -> tuple[Any, ...]: ...
    async def parallel(
        self, *branches: Awaitable[object], direct: bool = False
    ) -> tuple[Any, ...]:
        """Runs the branches at once. `direct`: an edge also leads straight to the join."""
        fork = branch.current.get()

        ends = await branch.branch_out(branches, repeat(fork))
        trails = [fork] * direct + [end for _, end in ends if end is not fork]
        branch.current.set(branch.join(trails or [fork]))
        return tuple(value for value, _ in ends)

    async def skip(self, last_value: T) -> T:
        """Stands for a parallel branch whose guard is false."""
        return last_value

    def visits(self, step: Step) -> int:
        return self.runner.visits[step.name]

    def previous(self) -> Any:
        """The value of the one step directly before, or the task at the start."""
        before = branch.current.get().before
        return before[0].value if before else self.task

    def joined(self) -> Any:
        """The values of the steps directly before, by name, less those that failed."""
        before = branch.current.get().before
        return {step.name: step.value for step in before if step.value is not None}

    def answers(self) -> Any:
        """What the participants of a Concurrent workflow answered."""
        if not (answers := self.joined()):
            raise DeadEnd("every participant failed", blamed=self._excused)
        return answers

    def outputs(self) -> Any:
        """The values of the steps under `outputFrom`, by name."""
        known = self.runner.outputs
        return {n: known[n] for n in self.runner.workflow.output_from if n in known}

    def chose(self, source: Step, target: Step) -> None:
        self.runner.report_route(source.name, target.name)

    async def select(
        self,
        hook: Hook,
        source: Step,
        answer: object,
        options: Sequence[str],
        parameters: Mapping[str, object] | None = None,
    ) -> str:
        key = f"{self.runner.latest[source.name].key}:select.{hook.name}"
        choice = await self._hook(hook, key, text(answer), options, parameters or {})
        if choice not in options:
            message = (
                f"{hook.name} chose {choice!r} after {source.name}, "
                f"which is not one of {', '.join(options)}"
            )
            raise DeadEnd(message, blamed=[key])
        return cast(str, choice)

    async def aggregate(self, hook: Hook, answers: Mapping[str, object]) -> Any:
        return await self._hook(hook, f"{self.runner.place.key}:aggregate", answers)

    async def _hook(self, hook: Hook, key: str, *args: object) -> Any:
        path, name = (*self.runner.place.path, hook.name), function_name(hook.function)
        call = FunctionCall(key, path, name, tuple(map(plain, args)), repeatable=True)
        try:
            return await self.runner.state.effects.perform(call)
        except EffectFailed as error:
            raise DeadEnd(f"{hook.name} failed: {error}", blamed=[key]) from None


def with_closing(task: str, closing: str) -> str:
    """A step's prompt as its events show it."""
    return f"{task}\n\n{closing}" if closing else task


def as_text(task: str, history: History, closing: str = "") -> str:
    """All that an agent would see, for a function or workflow that stands in for one."""
    entries = [entry for entry in (history.summary, *history.entries) if entry]
    earlier = [entry.transcript() for entry in entries if entry.precedes_task]
    later = [entry.transcript() for entry in entries if not entry.precedes_task]
    parts = [*earlier, task, *later, closing]
    return "\n\n".join(part for part in parts if part)
