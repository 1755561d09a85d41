"""What happens around every step: visits, events, retries, time-outs and `bind`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar

from flowc_runtime import events
from flowc_runtime.core import branch
from flowc_runtime.core.branch import BranchContext, Finished
from flowc_runtime.core.effects import FunctionCall, Timer
from flowc_runtime.core.errors import (
    DemoStopped,
    EffectFailed,
    LimitReached,
    RunFailed,
    StepFailed,
)
from flowc_runtime.core.history import Entry, History, labelled
from flowc_runtime.core.keys import Place
from flowc_runtime.core.limits import Meter
from flowc_runtime.core.outline import function_name, outline
from flowc_runtime.core.state import RunState, StepContext
from flowc_runtime.core.tasks import within
from flowc_runtime.definitions.steps import Function, Step
from flowc_runtime.definitions.validation import InvalidAnswer, validate
from flowc_runtime.definitions.values import plain, text

if TYPE_CHECKING:
    from flowc_runtime.definitions.workflow import WorkflowDefinition

T = TypeVar("T")
Body = Callable[[StepContext], Coroutine[Any, Any, T]]

MAX_VISITS = 10


class Runner:
    """Runs the steps of one workflow or sub-workflow."""

    def __init__(
        self,
        workflow: WorkflowDefinition[Any, Any],
        task: str,
        state: RunState,
        place: Place,
        meter: Meter,
    ) -> None:
        self.workflow, self.task = workflow, task
        self.state, self.place, self.meter = state, place, meter
        self.visits: Counter[str] = Counter()
        self.outputs: dict[str, object] = {}
        self.latest: dict[str, Place] = {}
        self._laps: dict[str, int] = {}
        self.serials = count()

    async def step(
        self,
        step: Step,
        body: Body[T],
        *,
        prompt: str,
        sees: History | None = None,
        bounded: bool = True,
    ) -> T:
        """Runs `body` as a visit to the step, or as the `forEach` item in hand.

        `sees` is what it is shown besides the prompt.
        """
        about = "" if step.timeout_seconds is None else self._about(step, prompt, sees)
        attempts = partial(self._attempts, step, body, about)
        before = branch.current.get()
        if before.item is None:
            return await self.record(step, attempts, prompt=prompt, bounded=bounded)
        place, emit = before.item, self.state.emit
        emit(events.ItemStarted(place.label, place.key, prompt))
        context = self._visit(place, before)
        try:
            value = await attempts(context)
        except StepFailed as error:
            emit(events.ItemFailed(place.label, place.key, error.reason))
            reason = f"{error.reason} (in item {place.item_number})"
            raise StepFailed(error.step, reason, blamed=error.blamed) from None
        branch.current.set(before._replace(history=context.history))
        emit(events.ItemCompleted(place.label, place.key, plain(value)))
        return value

    async def record(
        self,
        step: Step,
        work: Callable[[StepContext], Awaitable[T]],
        *,
        prompt: str,
        bounded: bool = True,
    ) -> T:
        """Counts a visit, reports it, and adds its value to the trail."""
        before, emit = branch.current.get(), self.state.emit
        place = self.place.step(step.name, self.visits[step.name] + 1)
        most = step.max_visits or (MAX_VISITS if bounded else None)
        if most is not None and self.visits[step.name] >= most:
            message = f"{place.label} reached maxVisits ({most})"
            if self.state.demo:
                raise DemoStopped(message)
            raise LimitReached(f"{message}; raise it, or end the loop by `visits`")
        self.report_routes(step.name)
        self.latest[step.name] = place
        context = self._visit(place, before)
        names = (place.label, place.key, before.superstep)
        after = tuple(finished.name for finished in before.before)
        emit(events.StepStarted(*names, step.kind, after, prompt))
        try:
            value = await work(context)
        except RunFailed as error:
            reason = error.reason if isinstance(error, StepFailed) else str(error)
            emit(events.StepFailed(*names, reason))
            self._advance(step, before, context, None)
            raise
        self._advance(step, before, context, value)
        emit(events.StepCompleted(*names, plain(value)))
        if step.name in self.workflow.output_from:
            emit(events.Output(place.label, place.key, plain(value)))
        return value

    def report_routes(self, target: str) -> None:
        """Reports which of the steps directly before had a choice, and came here."""
        for finished in branch.current.get().before:
            if finished.name in self.workflow.routers:
                self.report_route(finished.name, target)

    def report_route(self, source: str, target: str) -> None:
        place = self.latest[source]
        self.state.emit(events.RouteChosen(place.label, place.key, target))

    def is_bound(self, step: Step) -> bool:
        return "/".join((*self.place.path, step.name)) in self.state.bound

    async def call(
        self,
        context: StepContext,
        step: Step,
        shape: Any,
        /,
        *args: object,
        **kwargs: object,
    ) -> Any:
        """Calls the step's function, or the one bound to it, for a value of `shape`."""
        function = step.function if isinstance(step, Function) else None
        call = FunctionCall(
            f"{context.place.key}:call",
            context.place.path,
            "$bind" if self.is_bound(step) else function_name(function),
            tuple(map(plain, args)),
            {name: plain(value) for name, value in kwargs.items()},
            self.task,
            repeatable=step.retries > 0,
        )
        try:
            result = await self.state.effects.perform(call)
            if shape is str:
                return "" if result is None else text(result)
            return validate(shape, result)
        except EffectFailed as error:
            raise context.failure(str(error), call.key) from None
        except InvalidAnswer as error:
            reason = f"its function returned a value of the wrong type: {error}"
            raise context.failure(reason, call.key) from None

    def _visit(self, place: Place, before: BranchContext) -> StepContext:
        return StepContext(
            self.state, self.meter, self.workflow.budget, place, before.history
        )

    def _about(self, step: Step, prompt: str, sees: History | None) -> str:
        """All that the step is asked to do: a recorded time-out holds for that alone."""
        entries = (sees.summary, *sees.entries) if sees else ()
        said = [entry.transcript() for entry in entries if entry]
        return outline(step, prompt, said, self.state.model)

    async def _attempts(
        self, step: Step, body: Body[T], about: str, context: StepContext
    ) -> T:
        place = context.place
        for attempt in range(step.retries):
            context.place = place.attempt(attempt)
            try:
                return await self._timed(step, body, about, context)
            except StepFailed as error:
                self.state.emit(
                    events.StepRetried(place.label, place.key, error.reason)
                )
        context.place = place.attempt(step.retries)
        return await self._timed(step, body, about, context)

    async def _timed(
        self, step: Step, body: Body[T], about: str, context: StepContext
    ) -> T:
        if step.timeout_seconds is None:
            return await body(context)
        place, seconds = context.place, step.timeout_seconds
        timer = Timer(f"{place.key}:timer", place.path, seconds, place.key, about)
        reason = f"it timed out after timeoutSeconds ({seconds:g})"
        failure = partial(context.failure, reason, timer.key)
        return await within(self.state.effects, timer, partial(body, context), failure)

    def _advance(
        self, step: Step, before: BranchContext, context: StepContext, value: object
    ) -> None:
        name, rank = step.name, self.workflow.ranks.get(step.name, -1)
        self.visits[name] += 1
        lap = self._laps[name] = before.lap + (self._laps.get(name) == before.lap)
        history, budget = context.history, self.workflow.budget
        if value is None:
            history = replace(history, newest=())
            self.outputs.pop(name, None)
        else:
            order = (lap, before.superstep, rank)
            said = labelled(name, text(value))
            history = history.after(Entry(said, order=order, serial=next(self.serials)))
            if name in self.workflow.output_from:
                self.outputs[name] = value
        window = budget.history_window_messages
        if budget.strategy == "truncate" and len(history.entries) > 2 * window + 2:
            history = replace(history, entries=history.entries[-window - 1 :])
        finished = (Finished(rank, name, value),)
        branch.current.set(BranchContext(history, finished, before.superstep + 1, lap))
