"""Follows a run to its end: the view, the event log, signals and the exit code."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, closing
from typing import Any, NoReturn, TextIO, TypeVar

from flowc_runtime import events
from flowc_runtime.api.options import CommonOptions
from flowc_runtime.cli.event_file import EventLog
from flowc_runtime.cli.flags import Flags
from flowc_runtime.cli.progress import Progress
from flowc_runtime.cli.resume_command import resume_command
from flowc_runtime.cli.streams import CANCELLED, complain, print_result, say
from flowc_runtime.core.errors import FlowError, OutcomeUnknown, SetupError, Waiting
from flowc_runtime.definitions.usage import Usage
from flowc_runtime.definitions.values import plain, to_json
from flowc_runtime.environment.extras import has_extra
from flowc_runtime.flow.execute import Result

T = TypeVar("T")
Driver = Callable[[CommonOptions], Coroutine[Any, Any, Result[Any]]]
"""Takes a run to its end, in this process or elsewhere.

It is given `task`, `model`, `answers`, `ask`, `deltas` and `on_event`. It emits
`RunStarted` first, and raises a `FlowError` if there is no result. Ctrl+C cancels it.
"""

_SHOW_CURSOR = b"\x1b[?25h\n"
EXIT_CODES = {
    "completed": 0,
    "failed": 1,
    "waiting": 3,
    "incomplete": 4,
    "cancelled": CANCELLED,
}


def is_terminal(stream: TextIO | None) -> bool:
    return bool(stream and stream.isatty() and sys.stderr.isatty())


def follow(
    driver: Driver, flags: Flags, stdout: TextIO, resume_with: str = ""
) -> NoReturn:
    """`resume_with` is what `flowc resume ID` needs besides, to find this run."""
    progress = _view(flags)
    with ExitStack() as stack:
        log = (
            stack.enter_context(closing(EventLog(flags.events, stdout)))
            if flags.events
            else None
        )
        stack.callback(progress.close)

        def hear(event: events.Event) -> None:
            if log:
                log.write(event)
            progress.hear(event)

        options = _options(flags, progress) | {"on_event": hear}
        ending = until_signalled(driver(options))
    if isinstance(ending, Result):
        _print(
            stdout,
            flags,
            ending.status,
            ending.run_id,
            ending.usage,
            ending.output,
            warnings=ending.warnings,
            **({"agent": ending.agent} if hasattr(ending, "agent") else {}),
        )
        sys.exit(EXIT_CODES[ending.status])
    if not (started := progress.started) or isinstance(ending, SetupError):
        raise ending or KeyboardInterrupt
    status, more = _explain(ending)
    more["warnings"] = progress.warnings
    if not started.demo:
        asked = [(each["id"], each["choices"]) for each in more.get("questions", ())]
        redo = ending.steps if isinstance(ending, OutcomeUnknown) else ()
        say(f"To go on: {resume_command(started.run_id, resume_with, asked, redo)}")
    usage = ending.usage if ending else progress.usage
    _print(stdout, flags, status, started.run_id, usage, None, **more)
    sys.exit(EXIT_CODES[status])


def usage_json(usage: Usage) -> dict[str, float | None]:
    return {
        "modelCalls": usage.model_calls,
        "inputTokens": usage.input_tokens,
        "outputTokens": usage.output_tokens,
        "cachedTokens": usage.cached_tokens,
        "costUsd": usage.cost_usd,
    }


def _view(flags: Flags) -> Progress:
    can_draw = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    if flags.quiet or not can_draw or not has_extra("rich"):
        return Progress(quiet=flags.quiet)
    from flowc_runtime.cli.live_view import LiveView

    return LiveView()


def _options(flags: Flags, progress: Progress) -> CommonOptions:
    answers: dict[str, list[str]] = {}
    for name, answer in flags.answers:
        answers.setdefault(name, []).append(answer)
    options = CommonOptions(
        task=flags.task, model=flags.model, answers=answers, deltas=progress.shows_text
    )
    if sys.stdin and not sys.stdin.closed and is_terminal(sys.stdin):
        from flowc_runtime.cli.terminal import Terminal

        options["ask"] = Terminal(progress).ask
    return options


def until_signalled(work: Coroutine[Any, Any, T]) -> T | FlowError | None:
    """None if a signal cancelled the work. A second signal does not wait for it."""
    with asyncio.Runner() as runner, ExitStack() as stack:
        loop = runner.get_loop()
        task = loop.create_task(work)

        signalled: list[float] = []

        def stop(*_: object) -> None:
            signalled.append(time.monotonic())
            if len(signalled) == 1:
                loop.call_soon_threadsafe(task.cancel)
            # `timeout` and other launchers deliver one signal twice in a row.
            elif signalled[-1] - signalled[0] > 1:
                if os.isatty(2):
                    os.write(2, _SHOW_CURSOR)
                os._exit(CANCELLED)

        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, stop))
        try:
            return loop.run_until_complete(task)
        except FlowError as error:
            return error
        except asyncio.CancelledError:
            return None


def _explain(error: FlowError | None) -> tuple[str, dict[str, Any]]:
    """Says why the run has no result. Gives its status, and more for `--json`."""
    more: dict[str, Any] = {}
    if error is None:
        status = "cancelled"
        say("The run was cancelled.")
    elif isinstance(error, Waiting):
        status, more["questions"] = "waiting", []
        for ask in error.questions:
            label = ask.id or ask.name
            say(f"{label} asks: {ask.text}".replace("\n", "\n  "))
            more["questions"].append(
                {"id": label, "text": ask.text, "choices": ask.choices}
            )
    else:
        status, more["error"] = "failed", str(error)
        complain(error)
        if error.details:
            more["details"] = error.details
            say(f"details: {to_json(error.details)}")
    return status, more


def _print(
    stdout: TextIO,
    flags: Flags,
    status: str,
    run_id: str,
    usage: Usage,
    output: object,
    **more: object,
) -> None:
    if flags.as_json:
        whole = {
            "status": status,
            "output": plain(output),
            "runId": run_id,
            "usage": usage_json(usage),
            "warnings": [],
        }
        print_result(stdout, json.dumps(whole | more, ensure_ascii=False))
    elif isinstance(output, str):
        print_result(stdout, output)
    elif status in ("completed", "incomplete"):
        indent = 2 if stdout.isatty() else None
        print_result(
            stdout, json.dumps(plain(output), ensure_ascii=False, indent=indent)
        )
