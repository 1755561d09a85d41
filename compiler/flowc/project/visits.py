"""A run's events, gathered into its visits to steps. Tests and reports read these."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal

from flowc.ir.graph import Graph
from flowc.ir.spec import Spec
from flowc_runtime.core.keys import StepKey
from flowc_runtime.durable.store import TimedEvent


@dataclass(eq=False)
class Visit:
    """One run of a step, or of one item of a `forEach` step."""

    step: str
    """`Outer/Inner` in a sub-workflow."""
    place: str
    kind: str
    prompt: str
    start: float
    parent: Visit | None = field(repr=False)
    item: int | None = None
    turn: int = 0
    """For an item, how many started before it. None starts for a null."""
    after: list[Visit] = field(default_factory=list, repr=False)
    """The visits directly before it, in its own workflow."""
    children: list[Visit] = field(default_factory=list, repr=False)
    """Its items, or the steps of its sub-workflow."""
    status: Literal["unfinished", "completed", "failed"] = "unfinished"
    end: float | None = None
    ending: int = 0
    """How many visits had ended before it. A replay's times do not tell."""
    value: Any = None
    error: str = ""
    events: list[TimedEvent] = field(default_factory=list, repr=False)

    @property
    def owner(self) -> Visit | None:
        """The visit to the sub-workflow, or its item, that this is a step of."""
        return self.parent.parent if self.parent and self.is_item else self.parent

    @property
    def caller(self) -> Visit | None:
        """The agent's visit or item that it lies in, which called it."""
        return self.owner if self.owner and self.owner.kind == "agent" else None

    @property
    def is_item(self) -> bool:
        return self.item is not None

    @property
    def name(self) -> str:
        """The step's name in its own workflow."""
        return self.step.removeprefix(f"{self.owner.step}/" if self.owner else "")

    @property
    def number(self) -> int:
        """Which visit to the step this is, from 1."""
        return StepKey.parse(self.place).visits[-1].number

    def of_type(self, kind: str) -> list[dict[str, Any]]:
        return [event.data for event in self.events if event.data["type"] == kind]

    def walk(self) -> Iterator[Visit]:
        yield self
        for child in self.children:
            yield from child.walk()


class Trace:
    def __init__(self, events: list[TimedEvent] | None = None) -> None:
        self.top: list[Visit] = []
        """The visits to the outermost workflow's steps, as they started."""
        self.events: list[TimedEvent] = []
        """Those that belong to no visit."""
        self._by_place: dict[str, Visit] = {}
        self._latest: dict[tuple[StepKey, str], Visit] = {}
        self._newest: dict[str, Visit] = {}
        self._early: dict[str, list[TimedEvent]] = defaultdict(list)
        self._endings = count()
        for event in events or ():
            self.add(event)

    def walk(self) -> Iterator[Visit]:
        """Every visit, each followed by what lies inside it."""
        for visit in self.top:
            yield from visit.walk()

    def at(self, key: StepKey) -> Visit | None:
        """The visit that a place, or the key of an effect, lies directly in."""
        return self._by_place.get(key.owner.text)

    def add(self, event: TimedEvent) -> None:
        data, kind = event.data, event.data["type"]
        if "place" not in data:
            self.events.append(event)
        elif kind in ("step_started", "item_started"):
            self._start(event)
        elif (visit := self._visit_of(data)) is None:
            self._early[data["place"]].append(event)
        elif kind in ("step_completed", "item_completed"):
            visit.status = "completed"
            visit.value = data["value"]
            visit.end = event.elapsed
            visit.ending = next(self._endings)
        elif kind in ("step_failed", "item_failed"):
            visit.status = "failed"
            visit.error = data["error"]
            visit.end = event.elapsed
            visit.ending = next(self._endings)
        else:
            visit.events.append(event)

    def _visit_of(self, data: dict[str, Any]) -> Visit | None:
        # A summary may serve several steps, so its key names none.
        key = StepKey.parse(data["place"])
        return self.at(key) if key.visits else self._newest.get(data["step"])

    def _start(self, event: TimedEvent) -> None:
        data, place = event.data, event.data["place"]
        visit = Visit(data["step"], place, "", data["prompt"], event.elapsed, None)
        key = StepKey.parse(place)
        if data["type"] == "item_started":
            visit.parent = self._by_place[key.item(None).text]
            visit.kind = visit.parent.kind
            visit.turn = len(visit.parent.children)
            # Runs stored by 0.1.0 have no index, and passed over no item.
            visit.item = data.get("index", visit.turn)
        else:
            scope = StepKey(key.visits[:-1])
            visit.kind = data["kind"]
            visit.parent = self.at(scope)
            visit.after = [self._latest[scope, name] for name in data["after"]]
            self._latest[scope, visit.name] = visit
        visit.events = self._early.pop(place, [])
        self._by_place[place] = self._newest[visit.step] = visit
        (visit.parent.children if visit.parent else self.top).append(visit)


def ended_silently(visit: Visit, spec: Spec) -> bool:
    """No event tells of a choice of `$end` when another edge leads on from the step.

    Only once its workflow has ended is it sure that no other option is still to start.
    """
    if not isinstance(spec.flow, Graph):
        return False
    went = {event["to"] for event in visit.of_type("route_chosen")}
    choices = (
        {edge.target.name for edge in choice.edges}
        for choice in spec.flow.choices
        if choice.edges[0].source.name == visit.name
    )
    return bool(went) and any(
        spec.end.name in options and not went & options for options in choices
    )


def declared_label(visit: Visit) -> str:
    """Its step's name in the spec. A delegate's leaves out its callers."""
    around = visit.owner
    while around and around.kind == "agent":
        around = around.owner
    return f"{declared_label(around)}/{visit.name}" if around else visit.name
