"""Which streamed text a chat client may be sent, as it cannot be taken back."""

from __future__ import annotations

from collections.abc import Callable

from flowc_runtime import events
from flowc_runtime.core.errors import RunFailed

HELD_CHARACTERS = 300
"""An agent with tools may remark on a call before it makes one, but seldom at length."""
_LIKE_A_CALL = ("{", "[", "<", "`")


class NotTheAnswer(RunFailed):
    def __init__(self, step: str) -> None:
        super().__init__(
            f"the text that {step} had streamed turned out not to be the answer; "
            "discard it, and ask again"
        )


class AnswerStream:
    def __init__(self, steps: dict[str, bool], send: Callable[[str], None]) -> None:
        """`steps` are those whose text is the result, and whether each can call tools.

        One that shows that its text is no guide is taken out, for later calls too.
        """
        self._steps, self._send = steps, send
        self._may_call = dict(steps)
        self._place = self._step = self._text = self._sent = ""

    def hear(self, event: events.Event) -> None:
        """Raises `NotTheAnswer`, which stops the run before it does any more."""
        if not isinstance(event, events.StepEvent) or event.step not in self._may_call:
            return
        match event:
            case events.TextDelta():
                if event.place != self._place:
                    self._place, self._step, self._text = event.place, event.step, ""
                self._text += event.text
                self._pass_on()
            case events.ModelRetried():  # The next try may well begin the same.
                self._text = ""
            case events.TextRetracted():
                self._steps.pop(event.step, None)
                self._discard()
            case events.ToolCalled() | events.RouteChosen() | events.AnswerRejected():
                if getattr(event, "to", "") != "$end" and self._may_call[event.step]:
                    self._discard()

    def finish(self, answer: str) -> None:
        rest = answer.lstrip() if self._sent else answer
        if not rest.startswith(self._sent):
            raise NotTheAnswer(self._step)
        if rest := rest[len(self._sent) :]:
            self._send(rest)

    def _pass_on(self) -> None:
        text, sent = self._text.strip(), self._sent
        if not text.startswith(sent):
            if not sent.startswith(text):
                raise NotTheAnswer(self._step)
            return
        may_be_a_remark = len(text) < HELD_CHARACTERS or text.startswith(_LIKE_A_CALL)
        is_held = self._may_call[self._step] and may_be_a_remark
        if text != sent and (sent or not is_held and self._step in self._steps):
            self._sent = text
            self._send(text[len(sent) :])

    def _discard(self) -> None:
        self._text = ""
        if self._sent:
            self._steps.pop(self._step, None)
            raise NotTheAnswer(self._step)
