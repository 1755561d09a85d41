"""What happens around every step: visits, events, retries, time-outs and `bind`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import count
from typing import Any, TypeVar

from flowc_runtime import events
from flowc_runtime.core import branch
from flowc_runtime.core.branch import BranchContext, Finished, Item
from flowc_runtime.core.digests import (
    Identity,
    Upstream,
    digest_of,
    digest_of_arguments,
)
from flowc_runtime.core.effects import FunctionCall, Timer
from flowc_runtime.core.errors import (
    CallInterrupted,
    EffectFailed,
    RunFailed,
    StepFailed,
    TooManyVisits,
)
from flowc_runtime.core.history import labelled
from flowc_runtime.core.item_view import Answer, ItemView, Transcript
from flowc_runtime.core.journal import Decision
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.limits import Meter
from flowc_runtime.core.state import RunState, StepContext
from flowc_runtime.core.tasks import within
from flowc_runtime.definitions.files import files_in
from flowc_runtime.definitions.steps import Agent, Function, Step, function_name
from flowc_runtime.definitions.validation import InvalidAnswer, validate_result
from flowc_runtime.definitions.values import Record, plain, text
from flowc_runtime.definitions.workflow import Subworkflow, WorkflowDefinition

T = TypeVar("T")
Each = TypeVar("Each")
Body = Callable[[StepContext], Coroutine[Any, Any, T]]

MAX_VISITS = 10


class Runner:
    """Runs the steps of one workflow or sub-workflow."""

    def __init__(
        self,
        workflow: WorkflowDefinition[Any, Any],
        task: str,
        state: RunState,
        key: StepKey,
        meter: Meter,
        inputs: Record | None,
    ) -> None:
        """`inputs` is None if the task was not made from them."""
        self.workflow, self.task = workflow, task
        self.state, self.key, self.meter = state, key, meter
        self.visits: Counter[str] = Counter()
        self.latest: dict[str, StepKey] = {}
        self.errors: dict[str, str] = {}
        """Why each step failed, if its latest visit did."""
        self.transcript = Transcript(workflow, task, inputs)
        self._laps: dict[str, int] = {}
        self._most_visits: int | None = MAX_VISITS
        self.path = key.path
        """Of its workflow, which for a delegate leaves out the callers."""

    def for_delegate(self, caller: StepKey, request: str) -> Runner:
        runner = Runner(self.workflow, request, self.state, caller, self.meter, None)
        # The caller's `maxToolRounds` bounds its calls.
        runner.path, runner._most_visits = self.path, None
        return runner

    def seen_so_far(self) -> str:
        """A digest of the task and of every value upstream."""
        return digest_of(self._task_digest, branch.current.get().upstream.total)

    def next_key(self, step: Step) -> StepKey:
        return self.key.step(step.name, self.visits[step.name] + 1)

    def identity(self, step: Step, given: object) -> Identity:
        model = self.state.model or ""
        if isinstance(step, Agent):
            named = model or step.model
            model = named or self.workflow.default_model
            return Identity(step.digest, digest_of(given), model, not named)
        if isinstance(step, Subworkflow):
            return Identity(step.workflow.digest, digest_of(given), model)
        function = step.function if isinstance(step, Function) else None
        return Identity(function_name(function) if function else "", digest_of(given))

    def context(self, step: Step, key: StepKey, given: object) -> StepContext:
        return StepContext(
            self.state,
            self.meter,
            self.workflow.budget,
            key,
            key.path,
            self.identity(step, given),
            branch.current.get().history,
            task=self.task,
        )

    async def step(
        self,
        step: Step,
        body: Body[T],
        *,
        prompt: str,
        given: object,
        bounded: bool = True,
    ) -> T:
        """Runs `body` as a visit to the step, or as the `forEach` item in hand.

        `given` is JSON data for all that the step is shown, in none of flowc's words.
        """
        attempts = partial(self._attempts, step, body)
        before = branch.current.get()
        if before.item is None:
            return await self._visit(step, attempts, prompt, given, bounded)
        key, index, emit = before.item.key, before.item.position, self.state.emit
        self.state.positions[key] = index
        emit(events.ItemStarted(key.label, key.text, prompt, index))
        context = self.context(step, key, given)
        try:
            value = await attempts(context)
        except StepFailed as error:
            self.state.failures[key] = error.blamed
            emit(events.ItemFailed(key.label, key.text, error.reason))
            reason = f"{error.reason} (in item {index + 1})"
            raise error.restated(reason, error.blamed) from None
        data = plain(value)
        own = Upstream().plus(step.name, self.visits[step.name], index, data)
        branch.current.set(before._replace(history=context.history, upstream=own))
        emit(events.ItemCompleted(key.label, key.text, data))
        return value

    async def for_each(
        self, step: Step, items: Sequence[Each], work: Callable[[Each], Awaitable[T]]
    ) -> list[T]:
        """Runs one visit's items in a sliding window. The values keep their order."""

        async def run_items(context: StepContext) -> list[T]:
            before, key = branch.current.get(), context.key
            numbers = self.state.journal.item_numbers(key.at("items"), items)
            context.items = items
            view = cache(
                partial(
                    ItemView,
                    step,
                    items,
                    self.transcript,
                    before.history,
                    before.upstream,
                )
            )
            starts = (
                before._replace(item=Item(key.item(number), index, view, items))
                for index, number in enumerate(numbers)
            )
            ends = await branch.branch_out(map(work, items), starts, step.max_parallel)
            if ends:
                context.history = branch.join_histories([e.history for _, e in ends])
            results = (e.upstream for _, e in ends if e.upstream is not before.upstream)
            context.result_digest = digest_of(len(ends), [r.total for r in results])
            return [value for value, _ in ends]

        return await self._visit(step, run_items, "", None, bounded=True)

    def report_routes(self, target: str) -> None:
        """Reports which of the steps directly before had a choice, and came here."""
        for finished in branch.current.get().before:
            if finished.name in self.workflow.routers:
                self.report_route(finished.name, target)

    def report_route(self, source: str, target: str) -> None:
        key = self.latest[source]
        self.state.emit(events.RouteChosen(key.label, key.text, target))

    def is_bound(self, step: Step) -> bool:
        bound = self.state.bound
        return bool(bound) and "/".join((*self.path, step.name)) in bound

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
        data = tuple(map(plain, args)), {k: plain(v) for k, v in kwargs.items()}
        target = "$bind" if self.is_bound(step) else context.identity.spec
        # What stands in for an agent gets text in flowc's layout, which may change.
        is_function = isinstance(step, Function)
        given = digest_of_arguments(*data) if is_function else context.identity.given
        call = FunctionCall(
            context.key.at("call"),
            context.path,
            target,
            *data,
            self.task,
            read_only=isinstance(step, Function) and step.read_only,
            repeatable=step.retries > 0,
            files=tuple(step.files) if isinstance(step, Agent) else (),
            identity=Identity(target, given),
        )
        try:
            result = await self.state.effects.perform(call)
            if shape is str:
                if files := files_in(result):
                    raise InvalidAnswer(
                        f"it holds the file {files[0].name}, and the step gives text; "
                        "declare that under `output`, with the type `file`"
                    )
                return "" if result is None else text(result)
            return validate_result(shape, result)
        except CallInterrupted as error:
            mend = "" if call.read_only else f". To call it again, --redo {call.step}"
            raise context.failure(f"{error}{mend}", call.key) from None
        except EffectFailed as error:
            raise context.failure(str(error), call.key) from None
        except InvalidAnswer as error:
            reason = f"its function returned a value of the wrong type: {error}"
            raise context.failure(reason, call.key) from None

    @cached_property
    def _task_digest(self) -> str:
        return digest_of(self.task)

    async def _visit(
        self,
        step: Step,
        work: Callable[[StepContext], Awaitable[T]],
        prompt: str,
        given: object,
        bounded: bool,
    ) -> T:
        """Counts a visit, reports it, and adds its value to the branch."""
        before, emit = branch.current.get(), self.state.emit
        key = self.next_key(step)
        if ends := self.state.early_ends:
            await ends.until_turn(step, key, self.workflow.ranks.get(step.name, 0))
        most = step.max_visits or (self._most_visits if bounded else None)
        if most is not None and self.visits[step.name] >= most:
            raise TooManyVisits(key.label, most)
        self.report_routes(step.name)
        self.latest[step.name] = key
        context = self.context(step, key, given)
        names = (key.label, key.text, before.superstep)
        after = tuple(finished.name for finished in before.before)
        emit(events.StepStarted(*names, step.kind, after, prompt))
        try:
            value = await work(context)
        except RunFailed as error:
            self.state.failures[key] = error.blamed
            reason = error.reason if isinstance(error, StepFailed) else str(error)
            self.errors[step.name] = reason
            emit(events.StepFailed(*names, reason))
            self._advance(step, before, context, None)
            raise
        self.errors.pop(step.name, None)
        self._advance(step, before, context, value)
        emit(events.StepCompleted(*names, plain(value)))
        if step.name in self.workflow.output_from:
            emit(events.Output(key.label, key.text, plain(value)))
        return value

    async def _attempts(self, step: Step, body: Body[T], context: StepContext) -> T:
        key, state = context.key, self.state
        # A result stands whatever the limits are now, so the way to it is replayed.
        success = Decision(key.at("attempt"), context.identity)
        earlier, seconds_then = state.journal.recall(success) or (0, None)
        for attempt in count():
            seconds = seconds_then if attempt < earlier else step.timeout_seconds
            try:
                value = await self._timed(body, context, seconds)
                break
            except StepFailed as error:
                if attempt >= max(step.retries, earlier):
                    raise
                state.emit(events.StepRetried(key.label, key.text, error.reason))
            for failed in [k for k in state.failures if k.is_within(context.key)]:
                del state.failures[failed]
            context.key = key.attempt(attempt + 1)
        if attempt > earlier:
            state.journal.remember(success, [attempt, step.timeout_seconds])
        return value

    async def _timed(
        self, body: Body[T], context: StepContext, seconds: float | None
    ) -> T:
        if seconds is None:
            return await body(context)
        timer = Timer.over(context.key, "timer", seconds, context.identity)
        reason = f"it timed out after timeoutSeconds ({seconds:g})"
        failure = partial(context.failure, reason, timer.key)
        return await within(self.state.effects, timer, partial(body, context), failure)

    def _advance(
        self, step: Step, before: BranchContext, context: StepContext, value: object
    ) -> None:
        name, rank = step.name, self.workflow.ranks.get(step.name, -1)
        self.visits[name] += 1
        is_new_pass = self._laps.get(name) == before.lap
        lap = self._laps[name] = before.lap + 1 if is_new_pass else before.lap
        history, upstream = context.history, before.upstream
        if value is None:
            history = replace(history, newest=())
        else:
            order = (lap, before.superstep, rank)
            entry = self.transcript.entry(labelled(name, text(value)), order=order)
            history = history.after(entry)
            upstream = upstream.plus(
                name, self.visits[name], context.result_digest or value
            )
            added = upstream.total - before.upstream.total
            self.transcript.add(Answer(step, value, context.items, entry, added))
        budget = self.workflow.budget
        window = budget.history_window_messages
        if budget.strategy == "truncate" and len(history.entries) > 2 * window + 2:
            history = replace(history, entries=history.entries[-window - 1 :])
        finished = (Finished(rank, name),)
        branch.current.set(
            BranchContext(history, finished, before.superstep + 1, lap, upstream)
        )
