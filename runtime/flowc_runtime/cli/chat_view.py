"""A conversation's turn at the terminal: who speaks, and what they say as it comes."""

from __future__ import annotations

import json
import os
from typing import Any, TextIO

import click

from flowc_runtime import events
from flowc_runtime.chat.turns import ChatReply
from flowc_runtime.cli.streams import harmless, one_line, print_result, say
from flowc_runtime.cli.waits import cause
from flowc_runtime.definitions.values import plain


class ChatView:
    """In a pipe, stdout gets the answers alone, as text cannot be taken back there."""

    def __init__(self, stdout: TextIO, workflow: str) -> None:
        self._stdout, self._workflow = stdout, workflow
        self.streams = stdout.isatty()
        self._place: str | None = None
        """That of the call whose text has the open line."""
        self._passed_over: set[str] = set()
        self._said = ""
        self._told: set[tuple[str, str]] = set()
        """A resume replays the events that were shown before."""

    def hear(self, event: events.Event) -> None:
        match event:
            case events.TextDelta():
                self._stream(event)
            case events.TextRetracted() if event.place == self._place:
                self._note("", "(That was not the answer.)")
            case events.ModelRetried():
                self._note("", f"{event.step} starts again: {event.error}")
            case events.ModelReplied() if event.place == self._place:
                self.end_line()
            case events.ModelWaiting():
                self._note(event.place, f"{event.step} waits for {cause(event)}")
            case events.AnswerRejected() | events.StepRetried():
                why = getattr(event, "reason", None) or getattr(event, "error", "")
                self._note(event.place, f"{event.step} tries again: {why}")
            case events.ToolCalled():
                self._note(
                    event.place, f"{event.step} calls {event.tool} {event.arguments}"
                )
            case events.RouteChosen() if event.to != "$end":
                self._note(event.place, f"{event.step} passes to {event.to}")
            case events.Notice():
                self.end_line()
                say(event.message)

    def answer(self, reply: ChatReply[Any]) -> None:
        self.end_line()
        text = reply.output
        if not isinstance(text, str):
            text = json.dumps(plain(text), ensure_ascii=False, indent=2)
        if text.strip() != self._said.strip():
            self.show(reply.agent, text)
        for warning in reply.warnings:
            say(f"warning: {warning}")

    def show(self, speaker: str | None, text: str) -> None:
        if not self.streams:
            return print_result(self._stdout, f"{speaker or self._workflow}: {text}")
        self._write(f"{_name(speaker or self._workflow)}{harmless(text.strip())}\n")

    def new_turn(self) -> None:
        self._told, self._passed_over, self._said = set(), set(), ""

    def end_line(self) -> None:
        if self._place is not None:
            self._place = None
            self._write("" if self._said.endswith("\n") else "\n")

    def _stream(self, delta: events.TextDelta) -> None:
        """Of calls that run side by side, only the first is shown."""
        if self._place is None and delta.place not in self._passed_over:
            self._place, self._said = delta.place, ""
            self._write(_name(delta.step))
        if delta.place == self._place:
            self._write(harmless(delta.text if self._said else delta.text.lstrip()))
            self._said += delta.text
        else:
            self._passed_over.add(delta.place)

    def _note(self, place: str, line: str) -> None:
        if place and (place, line) in self._told:
            return
        self._told.add((place, line))
        self.end_line()
        if self.streams:
            self._write(click.style(f"  {one_line(line, 160)}", dim=True) + "\n")
        else:
            say(one_line(line, 160))

    def _write(self, text: str) -> None:
        click.echo(
            text,
            self._stdout,
            nl=False,
            color=False if os.environ.get("NO_COLOR") else None,
        )


def _name(speaker: str) -> str:
    return click.style(f"{one_line(speaker, 60)}: ", bold=True)
