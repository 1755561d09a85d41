"""The effect handler of a run that is stored, which also keeps what models were sent."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from functools import cached_property
from typing import Any

from flowc_runtime.core.effects import Effect, ModelCall
from flowc_runtime.durable.live_replay import LiveReplayer
from flowc_runtime.durable.records import Record
from flowc_runtime.durable.requests import RequestEncoder


class StoredReplayer(LiveReplayer):
    async def _call(self, effect: Effect[Any], record: Record) -> Record:
        if not isinstance(effect, ModelCall):
            return await super()._call(effect, record)
        try:
            outcome = await self._outcome(effect)
        except asyncio.CancelledError:
            if effect.sent:  # Kept only to show what the call was that never came back.
                record = replace(record, ended=next(self.records.clock))
                self.records.drop(self._with_request(record, effect))
            raise
        return self._end(self._with_request(record, effect), outcome)

    def _with_request(self, record: Record, call: ModelCall) -> Record:
        if not call.sent:
            return record
        return replace(record, request=self._requests.encode(record, call.sent.pop()))

    @cached_property
    def _requests(self) -> RequestEncoder:
        return RequestEncoder(self.records, self._mask)
