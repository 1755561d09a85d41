"""What a team has said so far, and one member's turn in it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from flowc_runtime.agent.budget.pages import Pages
from flowc_runtime.agent.budget.tokens import Tokenizer
from flowc_runtime.agent.loop import Transferred, Turn
from flowc_runtime.agent.verdicts import Reader
from flowc_runtime.core.effects import Call, Tool
from flowc_runtime.core.errors import StepFailed
from flowc_runtime.core.history import History
from flowc_runtime.core.state import StepContext
from flowc_runtime.definitions.files import File
from flowc_runtime.definitions.settings import Budget
from flowc_runtime.definitions.steps import Agent
from flowc_runtime.definitions.validation import InvalidAnswer, validate
from flowc_runtime.definitions.values import Record, json_fields, text
from flowc_runtime.definitions.workflow import Subworkflow
from flowc_runtime.flow.execute import run_inner
from flowc_runtime.flow.run import Run, as_text, with_closing

Member = Agent[Any] | Subworkflow[Any, Any]


def inputs_from(shape: type[Record], words: str) -> Record:
    """Inputs whose one required text field, if there is one, holds these words.

    Raises `InvalidAnswer` if that is not all that they need.
    """
    required = [
        (name, spec.annotation)
        for name, spec in json_fields(shape).items()
        if spec.is_required()
    ]
    fills = len(required) == 1 and required[0][1] is str
    inputs: Record = validate(shape, {required[0][0]: words} if fills else {})
    return inputs


@dataclass
class Conversation:
    """Each turn starts from the summaries of the turn before, so none is made twice."""

    run: Run
    history: History = field(default_factory=History)
    window: int | None = None
    """Replaces the budget's `historyWindowMessages`."""
    results: list[tuple[Call, str]] = field(default_factory=list, init=False)
    """The tool calls of the latest turn, with their results."""
    returned_files: dict[Call, tuple[File, ...]] = field(
        default_factory=dict, init=False
    )
    remarks: list[str] = field(default_factory=list, init=False)
    """What was said along with those calls."""
    pages: Pages | None = field(default=None, init=False)
    """Those of the tool results that were handed over, if any were."""

    def add(self, author: str, words: str, files: tuple[File, ...] = ()) -> None:
        self.history = self.history.plus(author, words, files)

    async def ask(
        self,
        agent: Agent[Any],
        task: str,
        closing: str = "",
        *,
        given: object,
        notes: Sequence[str] = (),
        cuts: Sequence[str] | None = None,
        reader: Reader[Any] | None = None,
        sample: str | None = None,
    ) -> Any:
        """One visit to the agent. The answer is not added to the conversation.

        `given` stands for the task, the history and the closing, as in `Runner.step`.
        """
        agent = self.run.for_turn(agent)

        async def body(context: StepContext) -> Any:
            return await self.turn(
                context,
                agent,
                task,
                closing,
                notes=notes,
                cuts=cuts,
                reader=reader,
                sample=sample,
            )

        shown = with_closing("\n\n".join([task, *notes]), closing)
        given = self.run.memories.with_given(agent, given)
        return await self.run.runner.step(
            agent, body, prompt=shown, given=given, bounded=False
        )

    async def turn(
        self,
        context: StepContext,
        agent: Agent[Any],
        task: str,
        closing: str = "",
        *,
        notes: Sequence[str] = (),
        cuts: Sequence[str] | None = None,
        reader: Reader[Any] | None = None,
        sample: str | None = None,
        exits: tuple[Tool, ...] = (),
    ) -> Any:
        """Raises `Transferred` if the agent takes one of the exits."""
        self.results, self.remarks = [], []
        if self.run.runner.is_bound(agent):
            for cut in cuts or ():
                context.state.warn(f"{context.label}: {cut}", incomplete=True)
            seen = as_text("\n\n".join([task, *notes]), self.history, closing)
            return await self._stand_in(context, agent, seen, reader, exits)
        if self.window is not None:
            context.budget = replace(
                context.budget, history_window_messages=self.window
            )
        turn = Turn(
            context,
            agent,
            task,
            self.history,
            closing,
            notes=notes,
            pages=self.pages,
            cuts=cuts,
            reader=reader,
            exits=exits,
            sample=sample,
        )
        self.results, self.remarks = turn.results, turn.remarks
        self.returned_files = turn.returned_files
        # Not in a `finally`: how far a timed-out turn had come depends on the clock.
        try:
            value = await self.run.take(turn)
        except (StepFailed, Transferred):
            self.history, context.result_digest = turn.history, turn.identity.given
            self.pages = turn.pages
            raise
        self.history, context.result_digest = turn.history, None
        return value

    async def include(
        self,
        step: Subworkflow[Any, Any],
        closing: str = "",
        *,
        sender: Agent[Any] | None,
        bounded: bool,
    ) -> Any:
        """One visit to a workflow, whose task is all that an agent would be shown."""
        runner, step = self.run.runner, self.run.for_turn(step)

        async def body(context: StepContext) -> Any:
            if runner.is_bound(step):
                seen = as_text(runner.task, self.history, closing)
                return await runner.call(context, step, step.workflow.output, seen)
            task = await self._as_task(context, step, closing, sender)
            try:
                inputs = step.inputs or inputs_from(step.workflow.inputs, task)
            except InvalidAnswer as error:
                reason = f"it needs inputs, which go under `with`: {error}"
                raise context.failure(reason) from None
            path = (*runner.path, step.name)
            return await run_inner(context, step.workflow, inputs, task, path)

        shown = with_closing(runner.task, closing)
        given = [runner.seen_so_far(), step.inputs]
        return await runner.step(step, body, prompt=shown, given=given, bounded=bounded)

    async def _as_task(
        self,
        context: StepContext,
        step: Subworkflow[Any, Any],
        closing: str,
        sender: Agent[Any] | None,
    ) -> str:
        runner, inner = self.run.runner, step.workflow.under(context.budget).budget
        if not (found := self._summariser(step, sender)):
            return as_text(runner.task, self.history, closing)
        path, summariser = found
        budget = self._budget_for_task(context.budget, inner, closing)
        model = context.state.model or summariser.model
        default = runner.workflow.default_model
        identity = context.identity._replace(
            model=model or default, is_default_model=not model
        )
        reader = replace(context, budget=budget, path=path, identity=identity)
        agent = summariser.with_instructions("")
        turn = Turn(reader, agent, runner.task, self.history, closing)
        task = await turn.as_text()
        self.history = turn.history
        if self.run.chat and turn.window:
            self.run.chat.note_summary(turn.window.earlier_summary)
        return task

    def _budget_for_task(self, outer: Budget, inner: Budget, closing: str) -> Budget:
        """A task is never trimmed, so the history leaves half the room to the steps."""
        if not (limits := [n for b in (outer, inner) if (n := b.max_input_tokens)]):
            return outer
        if outer.strategy is None and inner.strategy == "summarize":
            outer = replace(outer, strategy="summarize")
        whole = [self.run.runner.task, closing]
        if outer.strategy != "summarize":
            whole += (entry.transcript() for entry in self.history.newest)
        most, counter = min(limits), Tokenizer(inner)
        words = "\n\n".join(whole)
        needed = 0 if counter.fits(words, most // 4) else counter.count(words)
        return replace(outer, max_input_tokens=min((most + needed) // 2, most))

    def _summariser(
        self, step: Subworkflow[Any, Any], sender: Agent[Any] | None
    ) -> tuple[tuple[str, ...], Agent[Any]] | None:
        """The sender, or else the workflow's first agent that has a model behind it."""
        here, bound = self.run.runner.path, self.run.runner.state.bound
        if sender and not self.run.runner.is_bound(sender):
            return (*here, sender.name), sender
        for path, inner, _ in step.workflow.walk((*here, step.name)):
            labels = ("/".join(path[: n + 1]) for n in range(len(path)))
            if isinstance(inner, Agent) and not any(n in bound for n in labels):
                return path, inner
        return None

    async def _stand_in(
        self,
        context: StepContext,
        agent: Agent[Any],
        seen: str,
        reader: Reader[Any] | None,
        exits: tuple[Tool, ...],
    ) -> Any:
        """Calls the bound function, which takes an exit by returning its name."""
        names = tuple(tool.name for tool in exits)
        shape: Any = agent.output
        if names and shape is not str:
            shape |= Literal[names]
        value = await self.run.runner.call(context, agent, shape, seen)
        if value in names:
            raise Transferred(Call("", value, "{}"))
        try:
            return reader.read(text(value)) if reader else value
        except InvalidAnswer as error:
            reason = f"its function returned a value of the wrong form: {error}"
            raise context.failure(reason, context.key.at("call")) from None
