"""A window whose history may begin with the earlier turns of a conversation."""

from __future__ import annotations

from collections.abc import Mapping

from flowc_runtime.agent.budget.tool_round import Results
from flowc_runtime.agent.budget.window import OMITTED, Window
from flowc_runtime.core.effects import Message
from flowc_runtime.core.history import BEFORE_TASK, Entry
from flowc_runtime.definitions.files import File

_LEFT_OUT = Entry(OMITTED, order=(BEFORE_TASK,))


class ChatWindow(Window):
    """It summarises those turns apart, so that the next turn can go on from there."""

    earlier_summary: Entry | None = None
    """The latest that it made of them, and of nothing else."""
    _tool_rounds: tuple[Entry, ...] = ()

    def hide_from(self, agent: str) -> None:
        """Hides what only another agent may see."""
        for entry in self.history.entries:
            if entry.owner not in ("", agent):
                self._shortened[entry] = Entry()

    def add_tool_round(
        self, said: Message, results: Results, files: Mapping[int, tuple[File, ...]]
    ) -> list[str]:
        shown = super().add_tool_round(said, results, files)
        self._tool_rounds += (self._rounds[-1],)
        return shown

    @property
    def rounds(self) -> list[Entry]:
        """The agent's tool rounds, with those that have left the window."""
        return [self._shortened.get(entry, entry) for entry in self._tool_rounds]

    def _laid_out(self) -> list[Entry]:
        entries, summary = super()._laid_out(), self._summary
        if summary.precedes_task:
            entries = [summary, *(entry for entry in entries if entry is not summary)]
        first = next(entry.messages[0] for entry in entries if entry.messages)
        return entries if first.role == "user" else [_LEFT_OUT, *entries]

    async def _extend_summary(self, gone: list[Entry], reserve: int) -> None:
        before = self._summary
        # Every agent reads the summary, so what is for one alone stays out of it.
        earlier = [entry for entry in gone if entry.precedes_task and not entry.owner]
        await super()._extend_summary(earlier, reserve)
        if self._summary is not before and (
            before.precedes_task or not before.messages
        ):
            self._summary.order = (BEFORE_TASK,)
            self.earlier_summary = self._summary
        await super()._extend_summary([e for e in gone if not e.precedes_task], reserve)

    def _pass_on(self, gone: list[Entry]) -> None:
        super()._pass_on(gone)
        if self._budget.strategy == "truncate":
            self.earlier_summary = self._summary
