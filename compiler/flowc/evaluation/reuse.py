"""Answers a run's calls from the records of other variants and earlier versions.

Each run of a row is a new one, so its usage and limits are what they would be for real.
Whether a record answers a call is the replay policy's decision, as on a resume.
"""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

from flowc_runtime.core.digests import digest_of, digest_of_tools
from flowc_runtime.core.effects import (
    Effect,
    Effects,
    FunctionCall,
    ModelCall,
    Reply,
    ToolCall,
)
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.tool_output import with_text
from flowc_runtime.definitions.files import FileContents
from flowc_runtime.durable.policy import Records
from flowc_runtime.durable.recorder import restored
from flowc_runtime.durable.records import Record, result_of
from flowc_runtime.durable.store.batch import BatchRun
from flowc_runtime.live import Setup
from flowc_runtime.live.plugin_state import PluginState
from flowc_runtime.providers.endpoints import Endpoint

R = TypeVar("R")

_PAID = "paid"
"""In a run's note: by key, the seconds and conditions of each call that it really made."""
SECONDS = "seconds"
"""In a run's note: how long its calls took, when they were really made."""


def server_identity(endpoint: Endpoint) -> tuple[str, str]:
    """Two servers may have different models under one name."""
    return endpoint.address.url, endpoint.chosen_api or ""


class _EarlierCall(NamedTuple):
    record: Record
    seconds: float
    conditions: str
    run: BatchRun


class EarlierCalls:
    def __init__(
        self, runs: Iterable[BatchRun], setup: Setup, with_failed: bool
    ) -> None:
        """`with_failed`: a reply that failed its run stands too. Asking again until the
        model gets it right would raise its score."""
        self._models = setup.models
        self._by_key: defaultdict[StepKey, list[_EarlierCall]] = defaultdict(list)
        for run in runs:
            paid = run.note.get(_PAID)
            for data in run.records() if paid else ():
                has_result = {"reply", "value"} & set(data.get("outcome") or ())
                stands = with_failed or "state" not in data
                if paid and data["key"] in paid and has_result and stands:
                    record = replace(restored(data, setup.secrets), state="current")
                    seconds, conditions = paid[data["key"]]
                    self._by_key[record.key].append(
                        _EarlierCall(record, seconds, conditions, run)
                    )

    def find(self, effect: Effect[Any], conditions: str) -> _EarlierCall | None:
        for paid in self._by_key.get(effect.key, ()):
            stands = Records([paid.record], self._models).standing(effect)
            if stands and paid.conditions == conditions:
                return paid
        return None


class Reusing:
    """The effect handler that makes only the calls which no earlier run has made."""

    def __init__(
        self,
        inner: Effects,
        earlier: EarlierCalls,
        run: BatchRun,
        setup: Setup,
        files: FileContents,
        code: str,
        permit: Callable[[Effect[Any]], None],
    ) -> None:
        """`code` is a digest of the user's Python."""
        self._inner = inner
        self._earlier = earlier
        self._run = run
        self._setup = setup
        self._code = code
        self._permit = permit
        self._files = files
        self._plugins = PluginState(setup.plugin_instances)
        self._skipped: dict[str, dict[str, Any] | None] = {}
        """The plugins and servers that missed a call, each with its fields after it."""

    async def perform(self, effect: Effect[R]) -> R:
        if not isinstance(effect, ModelCall | ToolCall | FunctionCall):
            return await self._inner.perform(effect)
        self._permit(effect)
        conditions = self._conditions(effect)
        if paid := self._earlier.find(effect, conditions):
            self._count(paid.seconds)
            return cast(R, self._reused(effect, paid))
        began = time.monotonic()
        result = await self._call(effect)
        self._count(seconds := round(time.monotonic() - began, 4))
        calls = self._run.note.get(_PAID, {}) | {effect.key.text: [seconds, conditions]}
        self._run.annotate({_PAID: calls})
        return cast(R, result)

    async def _call(self, effect: Effect[Any]) -> Any:
        if not isinstance(effect, ToolCall) or effect.source not in self._skipped:
            return await self._inner.perform(effect)
        source = effect.source
        fields = self._skipped.pop(effect.source)
        stateful = {source} & self._setup.stateful_sources()
        self._plugins.restore({} if fields is None else {source: fields}, stateful)
        note = partial(self._plugins.annotated, source)
        return with_text(await self._inner.perform(effect), note)

    def _reused(self, effect: Effect[Any], paid: _EarlierCall) -> Any:
        record = paid.record
        assert record.outcome is not None
        if not isinstance(effect, ModelCall):  # Its result may refer to files.
            self._files.by_hash |= paid.run.files()
        result = result_of(record.outcome)
        if isinstance(effect, ToolCall):
            self._skipped[effect.source] = record.plugin_fields
        if isinstance(effect, ModelCall) and isinstance(result, Reply):
            # Variants are compared at today's prices.
            price = self._setup.price_of(effect, result.input_tokens)
            tokens = result.input_tokens, result.output_tokens, result.cached_tokens
            cost = price.cost(*tokens, result.cache_write_tokens) if price else None
            return replace(result, cost_usd=cost)
        return result

    def _conditions(self, effect: Effect[Any]) -> str:
        """What a resume may overlook, but a measurement may not."""
        if not isinstance(effect, ModelCall):
            return self._code
        located = self._setup.workflow.locate(effect.path)
        where = None  # A demo has no endpoints.
        if any(self._setup.endpoints.values()):
            endpoint = self._setup.endpoint(located, effect.provider, effect.model)
            where = server_identity(endpoint)
        budget = vars(located.workflow.budget)
        return digest_of(digest_of_tools(effect.tools), budget, where)[:12]

    def _count(self, seconds: float) -> None:
        self._run.annotate({SECONDS: self._run.note.get(SECONDS, 0) + seconds})
