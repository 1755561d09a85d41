"""Where in a run something happens, whatever the timing."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

_VISIT = re.compile(r"(.*)#(\d+)(?:\[(\d+)\])?(?:~(\d+))?", re.DOTALL)


class Visit(NamedTuple):
    step: str
    number: int
    """Which visit to the step it is, from 1."""
    item: int | None = None
    attempt: int = 0

    def __str__(self) -> str:
        item = "" if self.item is None else f"[{self.item}]"
        attempt = f"~{self.attempt}" if self.attempt else ""
        return f"{_escaped(self.step)}#{self.number}{item}{attempt}"


@dataclass(frozen=True, slots=True, repr=False)
class StepKey:
    """In events and records it is written `Triage#1/Writer#2[0]~1:turn3`."""

    visits: tuple[Visit, ...] = field(default=(), compare=False)
    """From the outermost workflow inwards."""
    part: str = field(default="", compare=False)
    """One effect of the innermost visit, such as `turn3` or `call`."""
    text: str = field(init=False)

    def __post_init__(self) -> None:
        text = "/".join(map(str, self.visits))
        object.__setattr__(self, "text", f"{text}:{self.part}" if self.part else text)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"StepKey({self.text!r})"

    @staticmethod
    @lru_cache(maxsize=1024)
    def parse(text: str) -> StepKey:
        steps, _, part = text.partition(":")
        visits = []
        for written in steps.split("/") if steps else ():
            if not (found := _VISIT.fullmatch(written)):
                raise ValueError(f"{text!r} is not a place in a run")
            step, number, item, attempt = found.groups()
            visits.append(
                Visit(
                    unquote(step),
                    int(number),
                    int(item) if item else None,
                    int(attempt or 0),
                )
            )
        return StepKey(tuple(visits), part)

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(visit.step for visit in self.visits)

    @property
    def label(self) -> str:
        """`Outer/Inner`, as options and events name a step."""
        return "/".join(self.path)

    @property
    def items(self) -> tuple[int, ...]:
        """The `forEach` items that it lies in."""
        return tuple(visit.item for visit in self.visits if visit.item is not None)

    @property
    def owner(self) -> StepKey:
        """The visit or item that it lies directly in, over all its attempts."""
        return self.attempt(0) if self.visits else StepKey()

    @property
    def event_place(self) -> str:
        """Of what the user's code emits here: a tool's call, or else the visit or item."""
        return self.text if ".call" in self.part else self.at("").text

    def describe(self, positions: Mapping[StepKey, int] | None = None) -> str:
        """The label, with any items counted from 1: `Outer (item 4)/Inner`.

        `positions` has their places in their lists, which a resume may have changed.
        """
        names = []
        for depth, visit in enumerate(self.visits, start=1):
            if visit.item is None:
                names.append(visit.step)
            else:
                index = (positions or {}).get(StepKey(self.visits[:depth]).owner)
                number = 1 + (visit.item if index is None else index)
                names.append(f"{visit.step} (item {number})")
        return "/".join(names)

    def step(self, name: str, number: int) -> StepKey:
        return StepKey((*self.visits, Visit(name, number)))

    def item(self, item: int | None) -> StepKey:
        return StepKey((*self.visits[:-1], self.visits[-1]._replace(item=item)))

    def attempt(self, attempt: int) -> StepKey:
        return StepKey((*self.visits[:-1], self.visits[-1]._replace(attempt=attempt)))

    def at(self, part: str) -> StepKey:
        return StepKey(self.visits, part)

    def enclosing(self) -> Iterator[StepKey]:
        """The attempts, items and visits that it is or lies in, innermost first."""
        for depth in range(len(self.visits), 0, -1):
            key, visit = StepKey(self.visits[:depth]), self.visits[depth - 1]
            yield key
            if visit.attempt:
                yield (key := key.attempt(0))
            if visit.item is not None:
                yield key.item(None)

    def is_within(self, scope: StepKey) -> bool:
        return not scope.visits or scope in self.enclosing()


@lru_cache(maxsize=4096)
def _escaped(name: str) -> str:
    return re.sub(r"[%/#:]", lambda found: f"%{ord(found[0]):02X}", name)
