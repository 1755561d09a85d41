"""What lies upstream of the step that a task is about to run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

from flowc_runtime.core.digests import Upstream
from flowc_runtime.core.history import Entry, History
from flowc_runtime.core.item_view import ItemView
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.tasks import gather

T = TypeVar("T")


class Finished(NamedTuple):
    rank: int
    """The step's place in the spec."""
    name: str


class Item(NamedTuple):
    key: StepKey
    position: int
    """Its index in the list, which after a resume need not be the one in its key."""
    view: Callable[[], ItemView]
    """The same one for all items, made when an agent without `prompt` first asks."""
    items: Sequence[object]
    """The whole list."""


class BranchContext(NamedTuple):
    history: History = History()
    before: tuple[Finished, ...] = ()
    superstep: int = 0
    lap: int = 0
    """Goes up with each new pass of a loop."""
    upstream: Upstream = Upstream()
    item: Item | None = None
    """Set while one item of a `forEach` step runs."""


# Each asyncio task has a copy, so parallel branches never see each other's answers.
current: ContextVar[BranchContext] = ContextVar("branch")


def note(*data: object) -> None:
    """Adds something that is no step's value to what later steps count as given."""
    context = current.get()
    current.set(context._replace(upstream=context.upstream.plus(*data)))


def join(branches: Sequence[BranchContext]) -> BranchContext:
    """The context of a step that these lead to, in an order that timing cannot change."""
    if len(branches) == 1:
        return branches[0]
    branches = sorted(branches, key=lambda t: ([step.rank for step in t.before], t.lap))
    before = {step.rank: step for each in branches for step in each.before}
    return BranchContext(
        join_histories([each.history for each in branches]),
        tuple(before[rank] for rank in sorted(before)),
        max(each.superstep for each in branches),
        max(each.lap for each in branches),
        branches[0].upstream.joined(each.upstream for each in branches[1:]),
    )


def join_histories(histories: list[History]) -> History:
    """Each answer once: as itself, or in the summary that some branch made of it."""
    if all(history is histories[0] for history in histories):
        return histories[0]
    settled = _settled(histories)
    everything = dict.fromkeys(
        entry
        for history in histories
        for entry in (history.summary, *history.entries[len(settled) :])
        if entry
    )
    summaries: list[Entry] = []
    covered = 0
    for summary in sorted(everything, key=lambda entry: -entry.covers.bit_count()):
        if summary.covers & ~covered:
            summaries.append(summary)
            covered |= summary.covers
    newest = {entry.serial for history in histories for entry in history.newest}
    answers: dict[int, Entry] = {}
    for entry in everything:
        if entry.serial is None or (entry.serial in answers and not entry.short):
            continue
        if entry.serial in newest or not covered & entry.bit:
            answers[entry.serial] = entry
    ordered = sorted(answers.values(), key=lambda entry: entry.order)
    return History(
        settled + (*summaries[1:], *ordered),
        tuple(entry for entry in ordered if entry.serial in newest),
        summaries[0] if summaries else None,
    )


def _settled(histories: list[History]) -> tuple[Entry, ...]:
    """The start that all share and a join leaves alone. Under prompts it only grows."""
    if any(history.summary for history in histories):
        return ()
    first = histories[0].entries
    count = min(len(history.entries) for history in histories)
    newest = min((e.order for h in histories for e in h.newest), default=None)
    while count and (
        (newest is not None and first[count - 1].order >= newest)
        or any(h.entries[count - 1] is not first[count - 1] for h in histories)
    ):
        count -= 1
    start = first[:count]
    return start if all(h.entries[:count] == start for h in histories[1:]) else ()


async def branch_out(
    works: Iterable[Awaitable[T]],
    starts: Iterable[BranchContext],
    at_once: int | None = None,
) -> list[tuple[T, BranchContext]]:
    """Runs each from a context of its own, and gives its value and where that ended."""
    unstarted: dict[int, Awaitable[T]] = {}

    async def run_one(number: int, start: BranchContext) -> tuple[T, BranchContext]:
        current.set(start)
        return await unstarted.pop(number), current.get()

    def started() -> Iterator[Awaitable[tuple[T, BranchContext]]]:
        for number, (work, start) in enumerate(zip(works, starts)):
            unstarted[number] = work
            yield run_one(number, start)

    try:
        return await gather(started(), at_once)
    finally:
        # Python warns of a coroutine that was cancelled before its first step.
        for work in unstarted.values():
            if isinstance(work, Coroutine):
                work.close()
