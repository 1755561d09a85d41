"""The effects that really happen."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from inspect import BoundArguments
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from flowc_runtime.core import effects
from flowc_runtime.core.digests import digest_of_tools
from flowc_runtime.core.errors import (
    CallInterrupted,
    CallTimedOut,
    EffectFailed,
    ResultUnusable,
)
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.tool_output import with_text
from flowc_runtime.definitions.steps import Agent, Function, Hook
from flowc_runtime.definitions.values import plain
from flowc_runtime.events import Listener
from flowc_runtime.live.connections import Connections
from flowc_runtime.live.plugin_state import PluginState
from flowc_runtime.live.setup import Setup
from flowc_runtime.live.toolset import Toolset
from flowc_runtime.user_code import calls
from flowc_runtime.user_code.context import Context
from flowc_runtime.user_code.signatures import Signature

R = TypeVar("R")

_INVALID = "it does not pass the workflow's check"


class Fault(NamedTuple):
    step: str
    cause: BaseException | None
    """The user's own exception."""
    retryable: bool


class LiveEffects:
    def __init__(
        self,
        setup: Setup,
        connections: Connections,
        *,
        run_id: str,
        emit: Listener,
        deltas: bool,
        plugins: PluginState | None = None,
        faults: dict[StepKey, Fault] | None = None,
    ) -> None:
        """It notes in `faults` what a record of a failure cannot hold."""
        self._faults = {} if faults is None else faults
        self._setup, self._connections = setup, connections
        self._run_id, self._emit, self._deltas = run_id, emit, deltas
        self._plugins = plugins or PluginState({})
        self._toolsets: dict[tuple[str, ...], Toolset] = {}

    async def perform(self, effect: effects.Effect[R]) -> R:
        try:
            return cast(R, await self._perform(effect))
        except EffectFailed as error:
            cause = (
                error.__cause__ if isinstance(effect, effects.FunctionCall) else None
            )
            if cause or error.retryable:
                self._faults[effect.key] = Fault(effect.step, cause, error.retryable)
            raise type(error)(self._setup.secrets.mask(str(error))) from None

    async def _perform(self, effect: effects.Effect[Any]) -> object:
        match effect:
            case effects.ModelCall():
                return await self._call_model(effect)
            case effects.ListTools():
                self._toolset(effect.path).check(effect.arguments)
                tools = await self._toolset(effect.path).tools()
                is_same = effect.known and effect.known == digest_of_tools(tools)
                return () if is_same else tools
            case effects.ToolCall():
                return await self._call_tool(effect)
            case effects.FunctionCall():
                return await self._call_function(effect)
            case effects.ReadFile():
                return _read(Path(effect.file))
            case effects.WriteFile():
                _write(Path(effect.file), self._setup.secrets.mask(effect.text))
                return True
        raise TypeError(f"{type(effect).__name__} is for a wrapper to perform")

    async def _call_model(self, call: effects.ModelCall) -> effects.Reply:
        from flowc_runtime.providers.request import Request
        from flowc_runtime.providers.retries import RetryPolicy, complete

        setup, answering = self._setup, call.purpose == "answer"
        located = setup.workflow.locate(call.path)
        endpoint = setup.endpoint(located, call.provider, call.model)
        step, model = located.step, setup.models.get(call.model, call.model)
        request = Request(
            call,
            model,
            endpoint,
            deltas=self._deltas and answering,
            hosted_code=answering
            and isinstance(step, Agent)
            and setup.hosts_code(step),
            emit=self._emit,
            mask=setup.secrets.mask,
        )
        client = self._connections.client(endpoint, setup)
        limiter = self._connections.limiter(endpoint, model, setup)

        def priced(reply: effects.Reply) -> effects.Reply:
            price = setup.price(call.path, call.model, endpoint, reply.input_tokens)
            if price is None:
                return reply
            tokens = reply.input_tokens, reply.output_tokens, reply.cached_tokens
            return replace(
                reply, cost_usd=price.cost(*tokens, reply.cache_write_tokens)
            )

        def on_lost_reply(reply: effects.Reply) -> str | None:
            call.lost_replies.append(priced(reply).usage)
            return next(filter(None, (check() for check in call.retry_checks)), None)

        retries = located.workflow.retry_attempts
        policy = RetryPolicy(retries, self._ceiling(call.path), on_lost_reply)
        try:
            return priced(await complete(client, limiter, request, policy))
        finally:
            call.lost_replies.extend(priced(each).usage for each in request.lost)

    def _ceiling(self, path: tuple[str, ...]) -> float | None:
        """The lowest `requestsPerMinute` of the workflows around a step."""
        around = (workflow.limits for workflow in self._setup.workflow.around(path))
        return min(filter(None, (e.requests_per_minute for e in around)), default=None)

    async def _call_tool(self, call: effects.ToolCall) -> effects.ToolOutput:
        toolset, annotated = self._toolset(call.path), self._plugins.annotated
        relay = calls.Relay(self._emit)
        context = Context(self._run_id, call, relay, self._setup.deps)
        try:
            try:
                result = await toolset.call(call.name, call.arguments, context)
            except CallInterrupted as error:
                if (
                    isinstance(error, CallTimedOut | ResultUnusable)
                    or not call.read_only
                ):
                    raise
                result = await toolset.call(call.name, call.arguments, context)
        except EffectFailed as error:
            raise type(error)(annotated(call.source, str(error))) from None
        finally:
            relay.close()
        return with_text(result, lambda text: annotated(call.source, text))

    def _toolset(self, path: tuple[str, ...]) -> Toolset:
        if path not in self._toolsets:
            agent = self._setup.workflow.locate(path).step
            assert isinstance(agent, Agent)
            self._toolsets[path] = Toolset(agent, self._setup, self._connections)
        return self._toolsets[path]

    async def _call_function(self, call: effects.FunctionCall) -> Any:
        function, relay = self._function(call), calls.Relay(self._emit)
        context = Context(self._run_id, call, relay, self._setup.deps)
        arguments = Signature.of(function).fit(call.args, call.kwargs, context)
        try:
            result = await calls.call(function, arguments)
        except calls.Raised as raised:
            if call.validates and isinstance(raised.error, ValueError):
                return self._setup.secrets.mask(str(raised.error)).strip() or _INVALID
            raise EffectFailed(raised.located) from raised.error
        finally:
            relay.close()
        return _objection(result, call.args[0], arguments) if call.validates else result

    def _function(self, call: effects.FunctionCall) -> Callable[..., object]:
        path, step, _ = self._setup.workflow.locate(call.path)
        if call.validates and isinstance(step, Agent) and step.validator:
            return step.validator.use
        if (bound := self._setup.bind.get("/".join(path))) is not None:
            return bound
        if isinstance(step, (Function, Hook)) and step.function is not None:
            return step.function
        raise EffectFailed("no function is bound to it")


def _objection(result: object, answer: object, given: BoundArguments) -> str | None:
    """To take just any result of a validator for a pass would let a bad answer through."""
    if result is False:
        return _INVALID
    if not result or result is True or result == answer:
        return None
    for argument in given.arguments.values():  # The answer, as its annotation made it.
        with suppress(ValueError):
            if not isinstance(argument, Context) and result == plain(argument):
                return None
    raise EffectFailed(
        "it returned something other than True, False or "
        "the answer; raise ValueError to send an answer back, and else return nothing"
    )


def _read(file: Path) -> str | None:
    try:
        return file.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise EffectFailed(f"{file} is not UTF-8 text") from None
    except OSError as error:
        raise EffectFailed(f"cannot read {file}: {error.strerror}") from None


def _write(file: Path, text: str) -> None:
    draft = file.with_name(f".{file.name}.{os.urandom(4).hex()}.tmp")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as stream:
                stream.write(text.encode(errors="replace"))
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise EffectFailed(f"cannot write {file}: {error.strerror}") from None
