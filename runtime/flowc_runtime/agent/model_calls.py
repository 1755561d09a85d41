"""One model call of an agent: metered, judged, and passed to a fallback if it fails."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from flowc_runtime import events
from flowc_runtime.core.digests import Identity, digest_of
from flowc_runtime.core.effects import Message, ModelCall, Reply
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.state import SharedSummary, StepContext
from flowc_runtime.definitions.steps import Agent

Messages = Callable[[bool], Awaitable[tuple[Message, ...]]]
"""Lays a request out. It is told whether the reply will come from a record."""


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
        self, part: str, identity: Identity, messages: Messages, **request: Any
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
        # An agent with tools is asked for its typed answer afterwards.
        may_be_empty = bool(call.tools) and agent.output is not str
        return await self._first_good(call, may_be_empty, messages)

    async def summarise(self, messages: tuple[Message, ...], tokens: int) -> str:
        """Keyed by its text, as any of several parallel steps may come to it first."""
        state, own = self._context.state, self._context.identity
        model = "" if own.is_default_model else own.model
        name = digest_of(model, self._provider, messages[-1].content, tokens)[:24]
        shared = state.summaries.setdefault(name, SharedSummary())

        async with shared.lock:
            if shared.text is None:
                call = ModelCall(
                    StepKey(part=f"summary-{name}~{shared.attempts}"),
                    self._context.path,
                    own.model,
                    messages,
                    self._provider,
                    max_output_tokens=tokens,
                    thinking=None if self._agent.enable_thinking is None else False,
                    purpose="summary",
                    identity=own._replace(spec="", given=name),
                )
                if self.replaying and state.journal.standing(call) == "new":
                    raise SummaryNotRecorded
                shared.attempts += 1
                reply = await self._first_good(call, may_be_empty=True)
                if not reply.text.strip():
                    # A reasoning model can spend the whole allowance on thought.
                    key = call.key.at(f"{call.key.part}.free")
                    call = replace(call, key=key, max_output_tokens=None)
                    reply = await self._first_good(call, may_be_empty=False)
                shared.text = reply.text
        return shared.text

    async def _first_good(
        self, call: ModelCall, may_be_empty: bool, messages: Messages | None = None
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
            if messages:
                laid_out = await messages(journal.standing(tried) != "new")
                tried = replace(tried, messages=laid_out)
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
            reply = await meter.call(call, standing == "recorded")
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
            )
        )
        for warning in reply.warnings:
            state.warn(warning)
        meter.check_tokens(standing == "recorded")
        return reply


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
