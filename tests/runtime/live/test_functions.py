from __future__ import annotations

import asyncio
import sys
import threading
from datetime import date
from functools import partial

import pytest
from pydantic import BaseModel

from flowc_runtime import Context, Function, Record, StepFailed
from flowc_runtime.core import effects
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.live import Connections, LiveEffects, Setup
from support.flows import workflow_of
from support.live_runs import of_type


class Order(BaseModel):
    due: date


def call(function, *args, on_event=None, timeout_seconds=None, **kwargs):
    keywords = list(kwargs) if kwargs else None
    step = Function("F", function, keywords=keywords, timeout_seconds=timeout_seconds)
    workflow = workflow_of(lambda run: run.function(step, *args, **kwargs), step)
    return workflow.run_sync(Record(), on_event=on_event, run_id="r1").output


def test_arguments_take_their_annotated_types():
    async def late(orders: list[Order], days: float = 2) -> Order:
        return Order(due=orders[0].due.replace(day=int(days)))

    assert call(late, orders=[{"due": "2030-01-09"}]) == '{"due": "2030-01-02"}'
    with pytest.raises(StepFailed, match=r"`orders: .*Order\]` of late.*\[0\].due"):
        call(late, orders=[{"due": "soon"}])


def test_other_arguments_read_both_ways():
    class Local: ...

    def read(plain, unresolved: Local, lock: threading.Thread):
        return [plain.a[0].b, plain["a"][0]["b"], unresolved.c, lock["d"]]

    given = {"plain": {"a": [{"b": 1}]}, "unresolved": {"c": 2}, "lock": {"d": 3}}
    assert call(read, **given) == "[1, 1, 2, 3]"
    assert call(partial(max, "b"), "a") == "b"


def first(context: Context, text):
    context.emit("seen", [context.run_id, context.place, context.task])
    return text


async def last(text, /, unused=0, *, context: Context | None = None):
    return first(context, text)


@pytest.mark.parametrize("function", [first, last])
def test_the_context_goes_anywhere(function):
    heard = []
    listener = lambda event: heard.append((event, threading.current_thread()))
    assert call(function, "x", on_event=listener) == "x"
    events, threads = zip(*heard)
    assert of_type(events, "custom")[0].data == ["r1", "F#1", "THE-TASK"]
    assert set(threads) == {threading.current_thread()}


async def exits(text):
    sys.exit(3)


async def cancels(text):
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda text: date.fromisoformat(text), "ValueError: Invalid isoformat"),
        (lambda text: sys.exit("bye"), "SystemExit: bye"),
        (lambda text: next(iter([])), "StopIteration"),
        (exits, "SystemExit: 3"),
        (cancels, "CancelledError"),
    ],
)
def test_any_exception_fails_the_step_with_its_line(function, message):
    with pytest.raises(StepFailed, match=rf"{message}.* \(.*test_functions.py:\d+\)$"):
        call(function, "x")


def test_a_result_that_is_no_data():
    with pytest.raises(StepFailed, match="the object that it returned cannot be"):
        call(lambda text: object(), "x")


def test_a_blocked_function_holds_the_run_only_for_the_grace_period(monkeypatch):
    monkeypatch.setattr("flowc_runtime.durable.live_replay.GRACE_SECONDS", 0.05)
    release = threading.Event()
    with pytest.raises(StepFailed, match="timed out"):
        call(lambda text: release.wait(), "x", timeout_seconds=0.05)
    release.set()


def test_files(tmp_path):
    setup = Setup.offline(workflow_of(None))
    live = LiveEffects(setup, Connections(), run_id="r", emit=print, deltas=False)
    perform = lambda kind, *args: asyncio.run(live.perform(kind("k", (), *args)))
    file = tmp_path / "new" / "report.md"
    assert perform(effects.ReadFile, str(file)) is None
    perform(effects.WriteFile, str(file), "Ж\n")
    assert perform(effects.ReadFile, str(file)) == "Ж\n"
    with pytest.raises(EffectFailed, match="cannot write"):
        perform(effects.WriteFile, str(file.parent), "over a folder")
    assert sorted(tmp_path.rglob("*")) == [file.parent, file]
