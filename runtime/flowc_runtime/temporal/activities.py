"""Where a run's effects really happen: on a worker, which alone has the secrets."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from temporalio import activity
from temporalio.api.common.v1 import Payload
from temporalio.client import Client, WorkflowQueryFailedError
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from flowc_runtime import events
from flowc_runtime.agent.budget.tokens import Counter
from flowc_runtime.core.effects import Effect, ToolCall
from flowc_runtime.core.errors import EffectFailed, FlowError
from flowc_runtime.durable.outcomes import Outcome, outcome_of
from flowc_runtime.live import Connections, LiveEffects, Setup
from flowc_runtime.temporal import records, wire

BEAT_SECONDS = 0.5
_RUNS_KEPT = 1000
_HISTORIES_KEPT = 16


class Activities:
    def __init__(self, client: Client, setup: Setup, connections: Connections) -> None:
        self._client, self._connections = client, connections
        self._workflow, self._secrets = setup.workflow, setup.secrets
        # Each run has plugin objects of its own, as it has outside Temporal.
        self._setup_of = lru_cache(_RUNS_KEPT)(lambda _: Setup.check(setup.workflow))
        self._histories: dict[str, asyncio.Task[dict[str, Payload]]] = {}

    @activity.defn(name=wire.PERFORM)
    async def perform(self, request: wire.Request) -> Outcome:
        with _heartbeats():
            data = request.effect or await self._fetch(request.ticket)
            effect = wire.read_effect(self._secrets.reveal(data))
            heard: list[events.Event] = []
            outcome = self._secrets.hide(await self._outcome(effect, heard.append))
        if isinstance(effect, ToolCall) and "value" in outcome:
            self._cut(effect, outcome, heard)
        if heard:
            outcome["events"] = self._secrets.hide([e.as_json() for e in heard])
        reason = wire.oversize(outcome, "its result")
        return {"failure": reason} if reason else outcome

    @activity.defn(name=wire.RECALL)
    async def recall(self, request: wire.Request) -> Outcome | None:
        """An outcome from an earlier execution, or None if Temporal has deleted that."""
        source = request.source
        reading = self._histories.pop(source, None)
        if reading is None or (reading.done() and reading.exception()):
            reading = asyncio.create_task(self._read_history(source))
        self._histories[source] = reading
        if len(self._histories) > _HISTORIES_KEPT:
            del self._histories[next(iter(self._histories))]
        with _heartbeats():
            payload = (await asyncio.shield(reading)).get(request.ticket)
        return None if payload is None else dict(wire.unpack(payload, Any))

    async def _outcome(self, effect: Effect[Any], emit: events.Listener) -> Outcome:
        info = activity.info()
        try:
            live = LiveEffects(
                self._setup_of(info.workflow_run_id),
                self._connections,
                run_id=info.workflow_id or "",
                emit=emit,
                deltas=False,
            )
            return outcome_of(effect, await live.perform(effect))
        except EffectFailed as error:
            return {"failure": str(error)}
        except FlowError as error:
            return {"fatal": str(error), "may_have_happened": False}
        except Exception as error:  # noqa: BLE001 - a new attempt would pay again
            return {
                "fatal": f"{effect.key} raised {error!r}",
                "may_have_happened": True,
            }

    def _cut(self, call: ToolCall, outcome: Outcome, heard: list[events.Event]) -> None:
        """The history need hold no more of a result than the model will see."""
        budget, whole = (
            self._workflow.locate(call.path).workflow.budget,
            outcome["value"],
        )
        outcome["value"] = Counter(budget).cut(whole, budget.max_tool_result_tokens)
        if outcome["value"] != whole:
            place = call.key.partition(":")[0]
            heard.append(events.ContextTrimmed("/".join(call.path), place, "cut", 1))

    async def _fetch(self, ticket: str) -> Any:
        """Tries until it is cancelled: the worker that held the run may just have died."""
        info, text = activity.info(), ""
        run = self._client.get_workflow_handle(
            info.workflow_id or "", run_id=info.workflow_run_id
        )
        while True:
            try:
                page = await run.query(wire.EFFECT_QUERY, args=[ticket, len(text)])
            except (RPCError, WorkflowQueryFailedError):
                await asyncio.sleep(1)
                continue
            if page is None:
                raise ApplicationError("the run gave this call up", non_retryable=True)
            text += page
            if len(page) < wire.PAGE_CHARACTERS:
                return json.loads(text)

    async def _read_history(self, execution: str) -> dict[str, Payload]:
        run_id = activity.info().workflow_id or ""
        run = self._client.get_workflow_handle(run_id, run_id=execution)
        try:
            calls = await records.calls(run)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return {}
        return {call.request.ticket: call.outcome for call in calls if call.outcome}


@contextmanager
def _heartbeats() -> Iterator[None]:
    async def beat() -> None:
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            activity.heartbeat()

    beating = asyncio.create_task(beat())
    try:
        yield
    finally:
        beating.cancel()
