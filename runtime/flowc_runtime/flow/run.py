"""What a generated module's control flow is written with."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import partial
from itertools import repeat
from typing import Any, Literal, TypeVar, cast, overload

from pydantic import JsonValue

from flowc_runtime.agent.loop import Transferred, Turn
from flowc_runtime.core import branch
from flowc_runtime.core.digests import Identity, digest_of
from flowc_runtime.core.effects import Ask
from flowc_runtime.core.errors import DeadEnd, InvalidInputs, StepFailed
from flowc_runtime.core.history import History, labelled
from flowc_runtime.core.journal import Decision
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.runner import Runner
from flowc_runtime.core.state import StepContext
from flowc_runtime.definitions.steps import (
    Agent,
    Fail,
    Function,
    Hook,
    Question,
    Return,
    Step,
)
from flowc_runtime.definitions.validation import InvalidAnswer, validate
from flowc_runtime.definitions.values import ByName, Record, non_null_items, plain, text
from flowc_runtime.definitions.variables import Variables
from flowc_runtime.definitions.workflow import Subworkflow
from flowc_runtime.flow import endings, failures, routing
from flowc_runtime.flow.chat_turn import ChatTurn
from flowc_runtime.flow.delegation import Delegation, Handlers, Request
from flowc_runtime.flow.memories import Memories, Memory
from flowc_runtime.flow.variables import V, with_starting_values

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")
F = TypeVar("F")
T = TypeVar("T")
In = TypeVar("In", bound=Record)
Choice = TypeVar("Choice", bound=str)
Member = TypeVar("Member", bound=Step)
Called = TypeVar("Called", bound=Callable[["Run", Any], Awaitable[object]])


class Run:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.task = runner.task
        self._excused: list[StepKey] = []
        self._latest_turns: dict[str, tuple[Agent[Any], str]] = {}
        self._handlers = Handlers()
        self._members: dict[str, Callable[[], Step]] = {}
        self.memories = Memories()
        self.chat: ChatTurn | None = None
        """Set in the outermost workflow of a run that is a turn of a conversation."""

    async def agent(
        self, agent: Agent[T], prompt: str | None = None, *, item: object = None
    ) -> T:
        """Without a prompt, the agent sees the task, all that is upstream, and `item`.

        Of the list that `item` came from, it sees no more.
        """
        task, closing = self.task if prompt is None else prompt, ""
        given: object = prompt
        own_history = None if prompt is None else History()
        if prompt is None and (place := branch.current.get().item):
            view = place.view()
            answers = view.own_answers(place.position)
            parts = [*answers, ("Your item", item)]
            closing = "\n\n".join(labelled(by, text(v)).content for by, v in parts)
            task, own_history = view.task, view.history
            given = [view.digest, item, *answers]
        elif prompt is None:
            given = [self.runner.seen_so_far(), None]
        self._latest_turns[agent.name] = agent, task

        async def body(context: StepContext) -> T:
            history = own_history or context.history
            if self.runner.is_bound(agent):
                seen = as_text(task, history, closing)
                value = await self.runner.call(context, agent, agent.output, seen)
                return cast(T, value)
            is_whole = item is None and history.summary is None
            upstream = history.entries if is_whole else None
            basis = {"agent": agent, "task": task, "upstream": upstream}
            turn = Turn(context, agent, task, history, closing, basis=basis)
            turn.has_prompt = prompt is not None
            return await self.take(turn, in_branch=not own_history)

        shown = with_closing(task, closing)
        given = self.memories.with_given(agent, given)
        return await self.runner.step(agent, body, prompt=shown, given=given)

    async def take(self, turn: Turn[T], *, in_branch: bool = False) -> T:
        """Takes a turn with the agent's delegates, and the history that it has kept."""
        agent, memory = turn.agent, self.memories.of(turn.agent)
        delegates, turn.kept = memory.delegates.copy(), memory.own
        if agent.delegates:
            self._handlers.begin_attempt(turn.context.key, agent)
            visit = partial(self._visit_delegate, delegates)
            turn.delegates = Delegation(
                self.runner, turn.context, agent, self._handlers, visit
            )
        try:
            value = await (turn.take_in_branch() if in_branch else turn.take())
        except Transferred:
            if self.chat:
                self.chat.note(turn, None)
            raise
        except (
            BaseException
        ):  # The run may go on, and the next turn must know its calls.
            if self.chat:
                self.chat.note(turn, None, has_failed=True)
            raise
        if self.chat:
            self.chat.note(turn, value)
        self.memories.keep(agent, Memory(turn.kept, delegates))
        return value

    def delegate(
        self, step: Step, *, sets: Sequence[str] = ()
    ) -> Callable[[Called], Called]:
        """Decorates what runs a delegate that has templates, and sets these variables."""

        def register(function: Called) -> Called:
            self._handlers.functions[step.name] = function
            self._handlers.sets[step.name] = sets
            return function

        return register

    def each_turn(self, fill_in: Callable[[], Member]) -> Member:
        """A member of a team, whose templates are worked out anew for each turn."""
        member = fill_in()
        self._members[member.name] = fill_in
        return member

    def for_turn(self, member: Member) -> Member:
        fill_in = self._members.get(member.name)
        return cast(Member, fill_in()) if fill_in else member

    async def _visit_delegate(
        self, memories: Memories, runner: Runner, step: Step, request: Request
    ) -> object:
        run = Run(runner)
        run._handlers, run.memories = self._handlers, memories
        if handler := self._handlers.functions.get(step.name):
            return await failures.for_an_item(runner, step, partial(handler, run))(
                request
            )
        if isinstance(step, Agent):
            return await run.agent(step, text(request))
        assert isinstance(step, Subworkflow)
        if isinstance(request, str):
            return await run.workflow(step, task=request)
        return await run.workflow(step, request)

    async def function(
        self, step: Function[T], /, *args: object, **kwargs: object
    ) -> T:
        async def body(context: StepContext) -> T:
            value = await self.runner.call(context, step, step.output, *args, **kwargs)
            return cast(T, value)

        shown = text(args[0] if args else kwargs)
        return await self.runner.step(step, body, prompt=shown, given=[args, kwargs])

    async def ask(self, step: Question[Choice], question: str) -> Choice:
        choices = tuple(step.choices)

        async def body(context: StepContext) -> Choice:
            if self.runner.is_bound(step):
                shape: Any = Literal[choices] if choices else str
                value = await self.runner.call(context, step, shape, question)
                return cast(Choice, value)
            key, identity = context.key.at("ask"), context.identity
            ask = Ask(
                key, context.path, step.name, question, choices, identity=identity
            )
            return cast(Choice, await context.state.effects.perform(ask))

        given = [question, choices]
        return await self.runner.step(step, body, prompt=question, given=given)

    async def workflow(
        self,
        step: Subworkflow[In, T],
        inputs: Mapping[str, object] | None = None,
        *,
        task: str | None = None,
    ) -> T:
        from flowc_runtime.flow.execute import run_inner

        shown = text(inputs) if task is None else task

        async def body(context: StepContext) -> T:
            if self.runner.is_bound(step):
                shape = step.workflow.output
                return cast(T, await self.runner.call(context, step, shape, shown))
            try:
                checked = validate(step.workflow.inputs, plain(inputs or {}))
            except InvalidAnswer as error:
                reason = f"its inputs are not valid: {error}"
                raise InvalidInputs(context.label, reason) from None
            path = (*self.runner.path, step.name)
            return await run_inner(context, step.workflow, checked, task, path)

        return await self.runner.step(step, body, prompt=shown, given=[inputs, task])

    async def for_each(
        self, step: Step, items: Sequence[A], work: Callable[[A], Awaitable[T]]
    ) -> list[T]:
        """The step's value for each item, in order. One that fails, fails them all."""
        work = failures.for_an_item(self.runner, step, work)
        return await self.runner.for_each(step, items, work)

    async def for_each_defined(
        self, step: Step, items: Sequence[A | None], work: Callable[[A], Awaitable[T]]
    ) -> list[T | None]:
        """As `for_each`, but a None stays in its place, and no call is made for it."""

        async def unless_none(item: A | None) -> T | None:
            return None if item is None else await work(item)

        return await self.for_each(step, items, unless_none)

    async def try_each(
        self, step: Step, items: Sequence[A | None], work: Callable[[A], Awaitable[T]]
    ) -> list[T | None] | None:
        """Also gives None for an item that fails, or for the step if they all do."""
        return await self.continue_on_error(self.for_any(step, items, work))

    async def for_any(
        self, step: Step, items: Sequence[A | None], work: Callable[[A], Awaitable[T]]
    ) -> list[T | None]:
        """Gives None for an item that fails, and fails only if they all do."""
        key, failed = self.runner.next_key(step), list[StepFailed]()
        work = failures.for_an_item(self.runner, step, work)
        together = Decision(key.at("together"), Identity(given=digest_of(items)))
        is_together = self.runner.state.journal.recall(together)
        needed = 1 if is_together else len(non_null_items(items))

        async def attempt(item: A) -> T | None:
            try:
                return await work(item)
            except StepFailed as error:
                failed.append(error)
                if len(failed) < needed:
                    self.handled(error)
                    return None
                blamed = [key for failure in failed for key in failure.blamed]
                raise error.restated(error.reason, blamed) from None

        return await self.for_each_defined(step, items, attempt)

    async def continue_on_error(self, step: Awaitable[T]) -> T | None:
        """The step's value, or None if it fails."""
        try:
            return await step
        except StepFailed as error:
            self.handled(error)
            return None

    def handled(self, error: StepFailed) -> None:
        """The flow goes on after this failure, which the result's `warnings` name."""
        self._excused += error.blamed
        state = self.runner.state
        state.warn(f"{error}{state.items_around(self.runner.key)}")

    def failed(self, step: Step) -> bool:
        return step.name in self.runner.errors

    def error(self, step: Step) -> str:
        """Why the step's latest visit failed."""
        return self.runner.errors[step.name]

    def preparing(self, step: Step) -> AbstractAsyncContextManager[None]:
        """An expression that fails within it fails the step."""
        return failures.preparing(self.runner, step)

    def assigning(
        self, step: Step, variables: Variables
    ) -> AbstractContextManager[None]:
        """A value that cannot be assigned within it fails the step, which sets none."""
        return failures.assigning(self.runner, step, variables)

    async def result(self, step: Return, value: T) -> T:
        """Gives the value back, unless another step ends the flow first."""
        return await endings.returning(self.runner, step, value)

    async def early_return(self, step: Return, value: object) -> endings.EarlyReturn:
        """As `result`, for a parallel branch, which raises it."""
        return endings.EarlyReturn(await self.result(step, value))

    async def failure(
        self, step: Fail, reason: str, details: Mapping[str, object] | None = None
    ) -> StepFailed:
        """The error to raise, unless another step ends the flow first."""
        return await endings.failing(self.runner, step, reason, details)

    @overload
    async def parallel(
        self, a: Awaitable[A], /, *, direct_edge: bool = ...
    ) -> tuple[A]: ...
    @overload
    async def parallel(
        self, a: Awaitable[A], b: Awaitable[B], /, *, direct_edge: bool = ...
    ) -> tuple[A, B]: ...
    @overload
    async def parallel(
        self,
        a: Awaitable[A],
        b: Awaitable[B],
        c: Awaitable[C],
        /,
        *,
        direct_edge: bool = ...,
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
        direct_edge: bool = ...,
    ) -> tuple[A, B, C, D]: ...
    @overload
    async def parallel(
        self,
        a: Awaitable[A],
        b: Awaitable[B],
        c: Awaitable[C],
        d: Awaitable[D],
        e: Awaitable[E],
        /,
        *,
        direct_edge: bool = ...,
    ) -> tuple[A, B, C, D, E]: ...
    @overload
    async def parallel(
        self,
        a: Awaitable[A],
        b: Awaitable[B],
        c: Awaitable[C],
        d: Awaitable[D],
        e: Awaitable[E],
        f: Awaitable[F],
        /,
        *,
        direct_edge: bool = ...,
    ) -> tuple[A, B, C, D, E, F]: ...
    @overload
    async def parallel(
        self, *branches: Awaitable[object], direct_edge: bool = ...
    ) -> tuple[Any, ...]: ...
    async def parallel(
        self, *branches: Awaitable[object], direct_edge: bool = False
    ) -> tuple[Any, ...]:
        """Runs the branches at once. `direct_edge`: an edge also leads straight to the join."""
        fork = branch.current.get()

        ends = await branch.branch_out(branches, repeat(fork))
        contexts = [fork] if direct_edge else []
        contexts += (end for _, end in ends if end is not fork)
        branch.current.set(branch.join(contexts or [fork]))
        return tuple(value for value, _ in ends)

    @overload
    async def skipped(self) -> None: ...
    @overload
    async def skipped(self, *, keep: T) -> T: ...
    async def skipped(self, *, keep: object = None) -> object:
        """Stands for a parallel branch that is not taken, whose variables keep their values."""
        return keep

    def variables(self, defaults: V) -> V:
        """The flow's `vars`. A conversation carries the outermost flow's to its next turn."""
        is_inner = bool(self.runner.key.visits)
        variables = (
            defaults if is_inner else with_starting_values(defaults, self.runner.state)
        )
        self._handlers.variables = variables
        return variables

    @property
    def index(self) -> int:
        """Of the `forEach` item in hand, from 0."""
        item = branch.current.get().item
        assert item
        return item.position

    def visits(self, step: Step) -> int:
        return self.runner.visits[step.name]

    def came_from(self, step: Step) -> bool:
        """Whether the step's edge to this place was taken, in this pass."""
        return any(one.name == step.name for one in branch.current.get().before)

    def last_of(
        self, values: Mapping[Step, T | None], otherwise: A | None = None
    ) -> T | A:
        """The value of the one among these steps that led here."""
        found = (value for step, value in values.items() if self.came_from(step))
        return cast("T | A", next(found, otherwise))

    def at_least_one(self, answers: ByName) -> ByName:
        """Fails the run if no participant has answered."""
        if not answers:
            raise DeadEnd("every participant failed", blamed=self._excused)
        return answers

    def chose(self, source: Step, target: Step) -> None:
        self.runner.report_route(source.name, target.name)

    async def match_keywords(
        self,
        source: Step,
        answer: object,
        options: Sequence[str],
        keywords: Mapping[str, str] | None = None,
        *,
        default: str | None = None,
    ) -> str:
        """The option that the step's answer chooses."""
        choice = routing.KeywordChoice(text(answer), options, keywords or {}, default)
        return await choice.make(
            self.runner, source, self._latest_turns.get(source.name)
        )

    def vote(self, answers: Mapping[str, T]) -> T:
        """The commonest answer. A tie gives the earlier, and leaves the run incomplete."""
        return answers[routing.winner(self.runner, answers)]

    async def select(
        self,
        hook: Hook,
        source: Step,
        answer: object,
        options: Sequence[str],
        parameters: Mapping[str, object] | None = None,
    ) -> str:
        return await routing.select(
            self.runner, hook, source, text(answer), options, parameters or {}
        )

    async def aggregate(self, hook: Hook, answers: Mapping[str, object]) -> JsonValue:
        key = self.runner.key.at("aggregate")
        return cast(JsonValue, await routing.call_hook(self.runner, hook, key, answers))


def with_closing(task: str, closing: str) -> str:
    """A step's prompt as its events show it."""
    return "\n\n".join(filter(None, [task, closing]))


def as_text(task: str, history: History, closing: str = "") -> str:
    """All that an agent would see, for a function or workflow that stands in for one."""
    entries = [
        entry
        for entry in (history.summary, *history.entries)
        if entry and not entry.owner
    ]
    earlier = [entry.transcript() for entry in entries if entry.precedes_task]
    later = [entry.transcript() for entry in entries if not entry.precedes_task]
    parts = [*earlier, task, *later, closing]
    return "\n\n".join(part for part in parts if part)
