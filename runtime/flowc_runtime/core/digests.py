"""Telling whether two things are the same, without keeping either."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from flowc_runtime.definitions.values import plain


class Identity(NamedTuple):
    """What a recorded result holds for. None of flowc's own wording is in it.

    Stores keep these, so what goes into one is part of their format.
    """

    spec: str = ""
    """What the spec asks: the compiler's digest, or a function's or tool's name."""
    given: str = ""
    """A digest of the values that the step was given."""
    model: str = ""
    is_default_model: bool = False

    def has_same_request(self, other: Identity) -> bool:
        return (self.spec, self.given) == (other.spec, other.given)

    def has_same_model(self, other: Identity) -> bool:
        """A change of the default model outdates nothing."""
        both_default = self.is_default_model and other.is_default_model
        return both_default or self.model == other.model


class Upstream(NamedTuple):
    """Digests of the values upstream. Unlike a history, trimming leaves it alone."""

    digests: frozenset[int] = frozenset()
    total: int = 0

    def plus(self, *data: object) -> Upstream:
        new = int(digest_of(*data), 16)
        return Upstream(self.digests | {new}, self.total + new)

    def joined(self, others: Iterable[Upstream]) -> Upstream:
        new = frozenset[int]().union(*(o.digests for o in others)) - self.digests
        return Upstream(self.digests | new, self.total + sum(new))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def digest_of(*values: object) -> str:
    return digest(json.dumps(values, default=plain))


def digest_of_tools(tools: Sequence[object]) -> str:
    return digest(ascii(tuple(tools)))


def digest_of_arguments(*arguments: object) -> str:
    """The same whatever the order of keys, and for `5` as for `5.0`."""
    numbers = json.loads(json.dumps(arguments), parse_float=_whole_if_it_is)
    return digest(json.dumps(numbers, sort_keys=True))


def _whole_if_it_is(written: str) -> float:
    number = float(written)
    return int(number) if number.is_integer() else number
