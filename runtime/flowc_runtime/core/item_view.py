"""What the items of a `forEach` agent see of the task and the answers upstream.

Each sees its own item, and nothing of the others: not the list that it came from, nor
the lists that this one was made from, nor other `forEach` steps' answers for them.
All but an item's own part is worked out once for the whole list.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from flowc_runtime.core.digests import Upstream, digest_of
from flowc_runtime.core.effects import Message
from flowc_runtime.core.history import Entry, History, labelled
from flowc_runtime.definitions.steps import INPUTS, Step, ValuePath
from flowc_runtime.definitions.values import (
    Record,
    inputs_as_json,
    json_fields,
    plain,
    text,
)
from flowc_runtime.definitions.workflow import WorkflowDefinition

_REMOVED = object()


class Answer(NamedTuple):
    """The value of one visit to a step."""

    step: Step
    value: Any
    items: Sequence[object] | None
    """What it ran for, under `forEach`."""
    entry: Entry
    digest: int
    """What it adds to `Upstream`."""


class Transcript:
    """What a workflow's task and history were made from, to make them without a list."""

    def __init__(
        self, workflow: WorkflowDefinition[Any, Any], task: str, inputs: Record | None
    ) -> None:
        """`inputs` is None if the caller gave the task."""
        self.workflow, self.task, self.inputs = workflow, task, inputs
        self.answers: list[Answer] = []
        self.entries: dict[int, Entry] = {}
        self._serials = count()
        self._keeps = any(step.items_from for step in workflow.steps)

    def entry(self, *messages: Message, order: tuple[int, ...]) -> Entry:
        serial = next(self._serials)
        entry = Entry(*messages, order=order, serial=serial)
        if self._keeps:
            self.entries[serial] = entry
        return entry

    def add(self, answer: Answer) -> None:
        if self._keeps:
            self.answers.append(answer)


class ItemView:
    def __init__(
        self,
        step: Step,
        items: Sequence[object],
        said: Transcript,
        history: History,
        before: Upstream,
    ) -> None:
        upstream = [a for a in said.answers if a.digest in before.digests]
        hidden, self._in_step = _related(step, items, upstream)
        self._paths: dict[object, list[ValuePath]] = defaultdict(list)
        for root, *rest in hidden:
            self._paths[root].append(tuple(rest))
        self._entries: dict[int | None, Entry | None] = {}
        self._total = before.total
        for answer in upstream:
            if answer.step.name in self._paths:
                self._hide_in(answer)
        self.task = self._task(said)
        self.history = self._history(history, said.entries) if self._entries else None
        """None if it is the same as any step's."""
        self.digest = digest_of(digest_of(self.task), self._total)
        """As `Runner.seen_so_far`, of this task and history."""

    def _hide_in(self, answer: Answer) -> None:
        name, entry, whole = answer.step.name, answer.entry, plain(answer.value)
        if (rest := _without(whole, self._paths[name])) == whole:
            return
        self._total -= answer.digest
        self._entries[entry.serial] = None
        if rest is not _REMOVED:
            self._total += int(digest_of(name, rest), 16)
            self._entries[entry.serial] = Entry(
                labelled(name, text(rest)), order=entry.order, serial=entry.serial
            )

    def _task(self, said: Transcript) -> str:
        write, inputs, paths = said.workflow.task, said.inputs, self._paths.get(INPUTS)
        if not paths or inputs is None or not callable(write):
            return said.task
        if write is not inputs_as_json:
            return write(_unlisted(inputs, paths))
        rest = _without(plain(inputs), paths)
        return "" if rest is _REMOVED else text(rest)

    def _history(self, whole: History, originals: Mapping[int, Entry]) -> History:
        """A summary that tells of the list gives way to the answers that it stood for."""
        entries, summary, covered = whole.entries, whole.summary, 0
        for entry in filter(None, [summary, *entries]):
            covered |= entry.covers
        restored = {s: e for s, e in originals.items() if e.bit & covered}
        if not restored.keys().isdisjoint(self._entries):
            restored |= {e.serial: e for e in entries if e.serial is not None}
            entries = tuple(sorted(restored.values(), key=lambda entry: entry.order))
            summary = None

        def shown(entries: Sequence[Entry]) -> tuple[Entry, ...]:
            return tuple(
                filter(None, (self._entries.get(e.serial, e) for e in entries))
            )

        return History(shown(entries), shown(whole.newest), summary)

    def own_answers(self, index: int) -> list[tuple[str, object]]:
        """What the `forEach` steps before have answered for this item, by their names."""
        answers = ((one.step.name, one.value[index]) for one in self._in_step)
        return [(name, value) for name, value in answers if value is not None]


def _related(
    step: Step, items: Sequence[object], upstream: Sequence[Answer]
) -> tuple[set[ValuePath], list[Answer]]:
    """The paths to hide, and the answers whose places match those of the items."""
    each = [answer for answer in upstream if answer.items is not None]
    hidden, origin, matching = step.item_paths, items, {id(items)}
    for answer in reversed(each):
        if (answer.step.name,) in hidden:
            hidden |= answer.step.item_paths
            if answer.value is origin and answer.items is not None:
                origin = answer.items
                matching.add(id(origin))
    in_step = []
    for answer in each:
        own = (answer.step.name,)
        if own in hidden or not hidden.isdisjoint(answer.step.item_paths):
            hidden.add(own)
            if id(answer.items) in matching or _is_joined_again(answer, origin):
                matching.add(id(answer.value))
                if answer.value is not items:
                    in_step.append(answer)
    return hidden, in_step


def _is_joined_again(answer: Answer, items: Sequence[object]) -> bool:
    """`a + b` gives a new list each time."""
    return len(answer.step.items_from) > 1 and answer.items == items


def _below(paths: Collection[ValuePath], *keys: str | int) -> list[ValuePath]:
    return [path[1:] for path in paths if path and path[0] in (*keys, None)]


def _without(data: Any, paths: Collection[ValuePath]) -> Any:
    """JSON data less what the paths lead to, and less what that leaves empty."""
    if () in paths:
        return _REMOVED
    if not paths or not data or not isinstance(data, dict | list):
        return data
    if isinstance(data, dict):
        fields = {k: _without(v, _below(paths, k)) for k, v in data.items()}
        return {k: v for k, v in fields.items() if v is not _REMOVED} or _REMOVED
    items = (_without(v, _below(paths, i, i - len(data))) for i, v in enumerate(data))
    return [item for item in items if item is not _REMOVED] or _REMOVED


def _unlisted(value: Any, paths: Collection[ValuePath]) -> Any:
    """The value for a template, with an `_Unlisted` for each list at the paths."""
    if paths and isinstance(value, Record):
        names = zip(json_fields(type(value)), value)
        fields = {a: _unlisted(v, _below(paths, key)) for key, (a, v) in names}
        return value.model_copy(update=fields)
    if paths and isinstance(value, list):
        if () in paths:
            return _Unlisted(value)
        size = len(value)
        return [_unlisted(v, _below(paths, i, i - size)) for i, v in enumerate(value)]
    return value


class _Unlisted(list[Any]):
    """Prints and loops as an empty list, and is the real one to a count or an index."""

    def __init__(self, items: list[Any]) -> None:
        self._items = items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __contains__(self, item: object) -> bool:
        return item in self._items
