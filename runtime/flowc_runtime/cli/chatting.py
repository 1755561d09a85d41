"""`flowc chat`, and `--chat` for one turn."""

from __future__ import annotations

import asyncio
import os
import shlex
import signal
import sys
from collections.abc import Coroutine, Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any, NoReturn, TextIO, cast

from flowc_runtime.api.options import ChatOptions, CommonOptions, TurnOptions
from flowc_runtime.chat.conversation import Chat
from flowc_runtime.chat.messages import message_input
from flowc_runtime.chat.turns import ChatReply
from flowc_runtime.cli.chat_view import ChatView
from flowc_runtime.cli.flags import Flags
from flowc_runtime.cli.follow import EXIT_CODES, follow
from flowc_runtime.cli.inputs import read_inputs
from flowc_runtime.cli.stores import naming, open_store
from flowc_runtime.cli.streams import CANCELLED, complain, say
from flowc_runtime.core.errors import FlowError, SetupError, Waiting
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.durable.store import RunBusy
from flowc_runtime.flow.execute import Result
from flowc_runtime.human.answers import chosen
from flowc_runtime.live import Connections, checked_setup

Workflow = WorkflowDefinition[Any, Any]

_TURNS_SHOWN = 3


def one_turn(
    workflow: Workflow, flags: Flags, stdout: TextIO, origin: Path | None
) -> NoReturn:
    if flags.chat is None or not (flags.task or "").strip():
        raise SetupError("--chat takes one turn, so give its message with --task TEXT")
    chat = Chat(workflow, flags.chat, _options(workflow, flags), origin)

    async def driver(options: CommonOptions) -> Result[Any]:
        message, own = options.pop("task") or "", cast(TurnOptions, options)
        own["run_id"] = flags.run_id
        return await chat.send(message, **own)

    where = naming(open_store(flags.store))
    if flags.temporal is not None:
        where = ["--temporal", *filter(None, [flags.temporal])]
    follow(driver, flags, stdout, shlex.join(where))


def converse(workflow: Workflow, flags: Flags, stdout: TextIO, spec: Path) -> NoReturn:
    """Until the input ends. In a pipe, the exit code is that of the worst turn."""
    options = _options(workflow, flags)
    if not flags.demo and flags.temporal is None:
        checked_setup(workflow, model=flags.model)
    view, connections = ChatView(stdout, workflow.name), Connections()
    options |= {
        "connections": connections,
        "on_event": view.hear,
        "deltas": view.streams,
    }
    chat = Chat(workflow, flags.chat or os.urandom(4).hex(), options, spec)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(CANCELLED))
    kind = "demo with sample answers" if flags.demo else f"conversation {chat.id}"
    hint = " Ctrl+D leaves it." if _is_typed() else ""
    say(f"{workflow.name}: {kind}.{hint}")
    with asyncio.Runner() as runner:
        session = _Session(chat, view, runner)
        try:
            session.run()
        finally:
            runner.run(connections.__aexit__())
            if session.has_begun and not flags.demo:
                again = ["flowc", "chat", str(spec), "--chat", chat.id]
                say(f"To go on: {shlex.join([*again, *_as_given(flags)])}")
    sys.exit(session.exit_code)


def _as_given(flags: Flags) -> list[str]:
    """The options that a conversation does not keep."""
    words = naming(open_store(flags.store))
    for option, pairs in (
        ("--input", flags.inputs),
        ("--input-file", flags.input_files),
    ):
        words += [word for pair in pairs for word in (option, "=".join(pair))]
    if flags.model:
        words += ["--model", flags.model]
    if flags.temporal is not None:
        words += ["--temporal", *filter(None, [flags.temporal])]
    return words


class _Session:
    def __init__(
        self, chat: Chat[Any, Any], view: ChatView, runner: asyncio.Runner
    ) -> None:
        self._chat, self._view, self._runner = chat, view, runner
        self.exit_code, self.has_begun = 0, False

    def run(self) -> None:
        for turn in self._chat.turns()[-_TURNS_SHOWN:] if _is_typed() else ():
            self._view.show("You", turn.message)
            self._view.show(turn.agent, turn.answer)
        with suppress(EOFError):
            if self._chat.is_waiting():
                self._take(self._chat.resume())
            while True:
                if message := _read("You: ").strip():
                    self._view.new_turn()
                    self._take(self._chat.send(message))

    def _take(self, turn: Coroutine[Any, Any, ChatReply[Any]]) -> None:
        """Until the turn is over, with a person's answers on the way."""
        self.has_begun = True
        while waiting := self._attempt(turn):
            before = self.exit_code
            self.exit_code = EXIT_CODES["waiting"]  # In case the input ends here.
            answers = {q.id: _ask(q.id, q.text, q.choices) for q in waiting.questions}
            self.exit_code = before
            turn = self._chat.resume(answers=answers)

    def _attempt(self, turn: Coroutine[Any, Any, ChatReply[Any]]) -> Waiting | None:
        try:
            try:
                reply = self._runner.run(turn)
            finally:
                self._view.end_line()
        except Waiting as waiting:
            return waiting
        except KeyboardInterrupt:
            if not _is_typed():
                raise
            say("The turn was cancelled.")
        except (SetupError, RunBusy):
            raise
        except FlowError as error:
            complain(error)
            if not _is_typed():  # The lines that follow were written for an answer.
                sys.exit(1)
        else:
            self._view.answer(reply)
            if reply.status == "incomplete" and not _is_typed():
                self.exit_code = EXIT_CODES["incomplete"]
        return None


def _options(workflow: Workflow, flags: Flags) -> ChatOptions:
    given = [name for name, _ in (*flags.inputs, *flags.input_files)]
    filled = message_input(workflow, given)
    return ChatOptions(
        inputs=read_inputs(workflow.inputs, flags, spare=[filled] if filled else []),
        store=open_store(flags.store),
        demo=flags.demo,
        model=flags.model,
        temporal=flags.temporal,
    )


def _ask(name: str, text: str, choices: Sequence[str]) -> str:
    say(f"{name} asks: {text}".replace("\n", "\n  "))
    if _is_typed() and sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # It was not typed for this.
    prompt = f"[{'/'.join(choices)}] > " if choices else "> "
    while not (line := _read(prompt).strip()) or not (answer := chosen(line, choices)):
        say(f"Type one of: {', '.join(choices)}." if choices else "Type an answer.")
    return answer


def _read(prompt: str) -> str:
    """Raises `EOFError`."""
    try:
        if not _is_typed():
            return input().removeprefix("\ufeff").encode().decode()
        with suppress(ImportError):
            import readline  # noqa: F401 - gives `input` editing and history
        with redirect_stdout(sys.__stdout__):
            return input(prompt).encode().decode()
    except UnicodeError:
        raise SetupError("that line is not text in this terminal's encoding") from None
    except (EOFError, KeyboardInterrupt):
        if _is_typed():
            say("")
        raise


def _is_typed() -> bool:
    return sys.stdin.isatty()
