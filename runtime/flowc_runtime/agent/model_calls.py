"""One model call of an agent: metered, judged, and passed to a fallback if it fails."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from flowc_runtime import events
from flowc_runtime.core.digests import digest
from flowc_runtime.core.effects import Message, ModelCall, Reply, Tool
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.core.state import SharedSummary, StepContext
from flowc_runtime.definitions.steps import Agent


class Caller:
    def __init__(self, context: StepContext, agent: Agent[Any]) -> None:
        self._context, self._agent = context, agent
        self._models = [context.state.model or agent.model, *agent.fallback_models]
        extra = agent.provider.extra_body if agent.provider else None
        self._extra_body = dict(extra) if extra else None
        self._first = 0
        self.last_key = ""

    async def answer(
        self,
        key: str,
        messages: tuple[Message, ...],
        *,
        tools: tuple[Tool, ...],
        schema: dict[str, Any] | None,
        sample: str | None,
        may_be_empty: bool,
    ) -> Reply:
        agent = self._agent
        call = ModelCall(
            key,
            self._context.place.path,
            self._models[0],
            messages,
            agent.provider.name if agent.provider else None,
            tools,
            schema,
            agent.temperature,
            agent.max_output_tokens,
            agent.enable_thinking,
            agent.thinking_budget_tokens,
            self._extra_body,
            sample=sample,
        )
        return await self._first_good(call, may_be_empty)

    async def summarise(self, messages: tuple[Message, ...], tokens: int) -> str:
        """Keyed by its text, as any of several parallel steps may come to it first."""
        provider = self._agent.provider.name if self._agent.provider else None
        request = repr((self._models, provider, tokens, messages))
        name = digest(request)[:24]
        shared = self._context.state.summaries.setdefault(name, SharedSummary())
        async with shared.lock:
            if shared.text is None:
                call = ModelCall(
                    f":summary-{name}~{shared.attempts}",
                    self._context.place.path,
                    self._models[0],
                    messages,
                    provider,
                    max_output_tokens=tokens,
                    thinking=None if self._agent.enable_thinking is None else False,
                    extra_body=self._extra_body,
                    purpose="summary",
                )
                shared.attempts += 1
                reply = await self._first_good(call, may_be_empty=True)
                if not reply.text.strip():
                    # A reasoning model can spend the whole allowance on thought.
                    call = replace(call, key=f"{call.key}.free", max_output_tokens=None)
                    reply = await self._first_good(call, may_be_empty=False)
                shared.text = reply.text
        return shared.text

    async def _first_good(self, call: ModelCall, may_be_empty: bool) -> Reply:
        faults: dict[str, str] = {}
        for index, model in list(enumerate(self._models))[self._first :]:
            tried = (
                replace(call, has_fallback=True) if self._models[index + 1 :] else call
            )
            if index:
                tried = replace(tried, key=f"{call.key}.fallback{index}", model=model)
            try:
                reply = await self._call(tried)
            except EffectFailed as error:
                fault: str | None = str(error)
            else:
                if not (fault := _fault(tried, reply, may_be_empty)):
                    self._first, self.last_key = index, tried.key
                    return reply
            faults[tried.key] = f"{model}: {fault}" if self._models[1:] else f"{fault}"
        reason = "; then ".join(faults.values())
        if call.purpose == "summary":
            reason = f"its history could not be summarised: {reason}"
        raise self._context.failure(reason, *faults)

    async def _call(self, call: ModelCall) -> Reply:
        emit, step = self._context.state.emit, self._context.place.label
        emit(events.ModelCalled(step, call.key, call.model, call.purpose))
        try:
            reply = await self._context.meter.perform(call)
        except EffectFailed as error:
            emit(events.ModelFailed(step, call.key, call.model, str(error)))
            raise
        emit(
            events.ModelReplied(
                step,
                call.key,
                call.model,
                reply.finish,
                reply.input_tokens,
                reply.output_tokens,
                reply.reasoning,
            )
        )
        for warning in reply.warnings:
            self._context.state.warn(warning)
        self._context.meter.check_tokens()
        return reply


def _fault(call: ModelCall, reply: Reply, may_be_empty: bool) -> str | None:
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
