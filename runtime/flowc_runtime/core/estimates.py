"""What a model call's input will use, worked out before it is sent."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from flowc_runtime.core.attachments import file_tokens
from flowc_runtime.core.effects import ModelCall
from flowc_runtime.core.history import MESSAGE_OVERHEAD, TokenCounter
from flowc_runtime.definitions.usage import Price, exact_dollars

PriceLookup = Callable[[ModelCall, int], Price | None]
"""Gives the price of a call that has this many input tokens, if it is known."""


class Amount(NamedTuple):
    tokens: int = 0
    dollars: float = 0.0
    """As far as prices are known."""

    def plus(self, other: Amount) -> Amount:
        dollars = exact_dollars(self.dollars + other.dollars)
        return Amount(self.tokens + other.tokens, dollars)

    def minus(self, other: Amount) -> Amount:
        return self.plus(Amount(-other.tokens, -other.dollars))


class InputEstimate:
    """Nothing is counted until it is asked for. No part is taken to be cached."""

    def __init__(
        self, call: ModelCall, counter: TokenCounter, price: PriceLookup | None
    ) -> None:
        self._call, self._counter, self._price = call, counter, price

    @cached_property
    def bound(self) -> Amount:
        """Never less than `counted`, and needs no tokenizer."""
        return self._amount(self._counter.bound)

    @cached_property
    def counted(self) -> Amount:
        return self._amount(self._counter.count)

    def _amount(self, size: Callable[[str], int]) -> Amount:
        call = self._call
        tokens = MESSAGE_OVERHEAD * len(call.messages) + sum(map(size, self._texts()))
        tokens += sum(file_tokens(f, size) for m in call.messages for f in m.files)
        price = self._price(call, tokens) if self._price else None
        return Amount(tokens, price.cost(tokens) if price else 0.0)

    def _texts(self) -> Iterator[str]:
        for message in self._call.messages:
            yield message.content
            yield from (call.name + call.arguments for call in message.calls)
        schemas = (self._call.schema, *(t.as_function() for t in self._call.tools))
        for schema in filter(None, schemas):
            yield json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
