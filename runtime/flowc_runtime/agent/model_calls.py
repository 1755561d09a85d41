"""One model call of an agent: metered, judged, and passed to a fallback if it fails."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, NamedTuple

from flowc_runtime import events
from flowc_runtime.agent.budget.summaries import SummaryRequest
from flowc_runtime.agent.budget.tokens import Tokenizer
from flowc_runtime.core.digests import Identity, digest_of
from flowc_runtime.core.effects import Message, ModelCall, Reply, Tool
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.core.estimates import InputEstimate
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.state import SharedSummary, StepContext
from flowc_runtime.definitions.steps import Agent

SUMMARY_ATTEMPTS = 3


class Layout(NamedTuple):
    """The parts of a request that depend on the budget."""

    messages: tuple[Message, ...]
    tools: tuple[Tool, ...]
    schema: dict[str, Any] | None


LayOut = Callable[[bool], Awaitable[Layout]]
"""It is told whether the reply will come from a record."""


class SummaryNotRecorded(Exception):
    """A reply that is being replayed was asked for with another summary, or none."""


class Caller:
    def __init__(self, context: StepContext, agent: Agent[Any]) -> None:
        self._context, self._agent = context, agent
        self._provider = agent.provider.name if agent.provider else None
        self._models = [context.identity.model, *agent.fallback_models]
        self._first = 0
        self.last_key = context.key
        self.replaying = False
        """While it is set, only a summary that is recorded can be had."""

    async def answer(
        self,
        part: str,
        identity: Identity,
        lay_out: LayOut,
        may_be_empty: bool,
        **request: Any,
    ) -> Reply:
        """`request` holds further fields of the `ModelCall`."""
        agent = self._agent
        call = ModelCall(
            self._context.key.at(part),
            self._context.path,
            identity.model,
            (),
            self._provider,
            temperature=agent.temperature,
            max_output_tokens=agent.max_output_tokens,
            thinking=agent.enable_thinking,
            thinking_tokens=agent.thinking_budget_tokens,
            identity=identity,
            **request,
        )
        return await self._first_good(call, may_be_empty, lay_out)

    async def summarise(self, request: SummaryRequest) -> str:
        """Keyed by its text, as any of several parallel steps may come to it first."""
        state, own = self._context.state, self._context.identity
        model = "" if own.is_default_model else own.model
        size = request.tokens, request.counter.chars
        name = digest_of(model, self._provider, request.text, size)[:24]
        shared = state.summaries.setdefault(name, SharedSummary())

        async with shared.lock:
            if shared.text is None:
                call = ModelCall(
                    StepKey(part=f"summary-{name}~{shared.attempts}"),
                    self._context.path,
                    own.model,
                    request.messages(),
                    self._provider,
                    max_output_tokens=request.tokens,
                    thinking=None if self._agent.enable_thinking is None else False,
                    purpose="summary",
                    identity=own._replace(spec="", given=name),
                )
                self._require_record(call)
                shared.attempts += 1
                shared.text = await self._whole_summary(call, request)
        return shared.text

    async def _whole_summary(self, first: ModelCall, request: SummaryRequest) -> str:
        call, blamed = first, []
        for attempt in range(1, SUMMARY_ATTEMPTS + 1):
            self._require_record(call)
            reply = await self._first_good(call, may_be_empty=call is first)
            whole = "" if reply.finish == "length" else reply.text
            if request.is_met_by(whole):
                return whole
            blamed.append(self.last_key)
            # With no limit, since a reasoning model can spend all of one on thought.
            call = replace(
                first,
                key=first.key.at(f"{first.key.part}.again{attempt}"),
                messages=request.messages(attempt, too_long=whole),
                max_output_tokens=None,
            )
        raise self._context.failure(
            f"its history could not be summarised: {SUMMARY_ATTEMPTS} summaries were "
            f"cut or ran over {request.tokens} tokens; raise "
            "contextBudget.summaryMaxTokens, and maxInputTokens if it is set",
            *blamed,
        )

    def _require_record(self, call: ModelCall) -> None:
        if self.replaying and self._context.state.journal.standing(call) == "new":
            raise SummaryNotRecorded

    async def _first_good(
        self, call: ModelCall, may_be_empty: bool, lay_out: LayOut | None = None
    ) -> Reply:
        journal, faults = self._context.state.journal, dict[StepKey, str]()
        for index, model in list(enumerate(self._models))[self._first :]:
            tried, is_last = call, index == len(self._models) - 1
            if not is_last:
                tried = replace(tried, has_fallback=True)
            if index:
                identity = call.identity._replace(model=model, is_default_model=False)
                key = call.key.at(f"{call.key.part}.fallback{index}")
                tried = replace(tried, key=key, model=model, identity=identity)
            if lay_out:
                layout = await lay_out(journal.standing(tried) != "new")
                tried = replace(tried, **layout._asdict())
            try:
                reply = await self._call(tried)
            except EffectFailed as error:
                fault: str | None = str(error)
            else:
                if not (fault := _fault(tried, reply, may_be_empty, is_last)):
                    self._first, self.last_key = index, tried.key
                    return reply
            faults[tried.key] = f"{model}: {fault}" if self._models[1:] else f"{fault}"
        reason = "; then ".join(faults.values())
        if call.purpose == "summary":
            reason = f"its history could not be summarised: {reason}"
        raise self._context.failure(reason, *faults)

    async def _call(self, call: ModelCall) -> Reply:
        state, meter = self._context.state, self._context.meter
        standing, names = state.journal.standing(call), (call.step, call.key.text)
        if standing == "reused":  # It was paid for and reported where it was made.
            return await state.effects.perform(call)
        state.emit(events.ModelCalled(*names, call.model, call.purpose))
        try:
            reply = await self._metered(call, standing == "recorded")
        except EffectFailed as error:
            state.emit(events.ModelFailed(*names, call.model, str(error)))
            raise
        state.emit(
            events.ModelReplied(
                *names,
                call.model,
                reply.finish,
                reply.input_tokens,
                reply.output_tokens,
                reply.reasoning,
                reply.cached_tokens,
                reply.cost_usd,
            )
        )
        for warning in reply.warnings:
            state.warn(warning)
        meter.check(call, standing == "recorded")
        return reply

    async def _metered(self, call: ModelCall, recorded: bool) -> Reply:
        context, state = self._context, self._context.state
        estimate = InputEstimate(call, Tokenizer(context.budget), state.price)
        try:
            return await context.meter.call(call, recorded, estimate)
        finally:
            # Emptied, as a copy of the call for a fallback model shares the list.
            while call.lost_replies:
                lost = call.lost_replies.pop(0)
                tokens = lost.input_tokens, lost.output_tokens, lost.cached_tokens
                names = call.step, call.key.text, call.model
                state.emit(events.ReplyLost(*names, *tokens, lost.cost_usd))


def _fault(
    call: ModelCall, reply: Reply, may_be_empty: bool, is_last: bool
) -> str | None:
    """Why the reply must not be passed on, if it must not."""
    empty = not reply.text.strip()
    match reply.finish:
        case "filtered":
            return "the provider's content filter stopped the answer"
        case "refused":
            return f"the model refused: {reply.text}"
        case "other":
            reason = reply.finish_reason or "none was given"
            return (
                f"the answer may not be whole, by the server's finish reason ({reason})"
            )
        case "length" if call.schema and is_last and not (empty or reply.calls):
            return None  # A typed answer that was cut goes back to the model.
        case "length" if call.max_output_tokens is None:
            return (
                "the answer was cut off at the model's own limit; "
                "ask for less, or set maxOutputTokens"
            )
        case "length" if call.purpose == "answer" and (
            empty or reply.calls or call.schema
        ):
            return (
                f"maxOutputTokens ({call.max_output_tokens}) cut the answer off "
                "before it was of any use; raise it"
            )
    if empty and not reply.calls and not may_be_empty:
        return "the model's answer was empty"
    return None
