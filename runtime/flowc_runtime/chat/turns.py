"""Taking a conversation's turns, one at a time, and joining each to it."""

from __future__ import annotations

import os
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from flowc_runtime.api.options import Options, ResumeOptions
from flowc_runtime.api.past import closed_turn
from flowc_runtime.api.runs import prepare
from flowc_runtime.chat.backends import ChatBackend, Workflow
from flowc_runtime.chat.messages import check_safe_in_chat
from flowc_runtime.core.errors import SetupError
from flowc_runtime.core.past import Json, Past
from flowc_runtime.definitions.values import Record as Inputs
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.records import Record
from flowc_runtime.durable.store import RunNotFound, StoreError
from flowc_runtime.durable.store.chat_folders import busy
from flowc_runtime.durable.store.chats import ChatFile, TurnRun
from flowc_runtime.durable.unanswered import if_it_acted
from flowc_runtime.flow.execute import Result

Out = TypeVar("Out")


@dataclass(frozen=True)
class ChatReply(Result[Out]):
    agent: str | None = None
    """The one that answered, if one did."""


class Turns:
    def __init__(
        self, workflow: Workflow, backend: ChatBackend, origin: Path | None
    ) -> None:
        self._workflow, self._backend, self._origin = workflow, backend, origin

    async def start(self, inputs: Inputs, options: Options) -> ChatReply[Any]:
        check_safe_in_chat(self._workflow)
        given_id, address = options.get("run_id"), options.get("temporal")
        run_id = given_id or os.urandom(8).hex()
        options = options | {"run_id": run_id}
        with self._backend.writing() as file:
            unanswered = await self._settle(file, options)
            # A message that is refused leaves the turn before it free to be resumed.
            self._check_workflow(
                file, unanswered[0] if unanswered and unanswered[1] else None
            )
            if given_id:
                await self._check_unused(TurnRun(run_id, 0, address), options)
            if unanswered and address is None:
                prepare(self._workflow, inputs, options)
            if unanswered:
                await self._leave(file, *unanswered, options)
            past = self._past(file)
            file.begin(run := TurnRun(run_id, past.turn, address))
            if address is None:
                running = self._backend.start(inputs, options, past)
            else:
                from flowc_runtime.temporal import runs

                running = runs.run(self._workflow, inputs, options, self._origin, past)
            return await self._joining(file, run, running, options)

    async def resume(
        self, run_id: str | None, options: ResumeOptions
    ) -> ChatReply[Any]:
        """Without an id, it is the latest run of the turn that is open."""
        with self._backend.writing() as file:
            run = await self._to_resume(file, run_id, options)
            file.begin(run)
            if run.temporal is None:
                running = self._backend.resume(run.run_id, options, self._past(file))
            else:
                from flowc_runtime.temporal import runs

                options = options | {"temporal": run.temporal}
                running = runs.resume(self._workflow, run.run_id, options)
            return await self._joining(file, run, running, options)

    def past_for(self, file: ChatFile, info: RunInfo) -> Past:
        """Raises a `SetupError` if the conversation has gone on since that run began."""
        if file.length >= info.turn:
            is_joined = file.turns(after=info.turn - 1)[0].run_id == info.id
            raise closed_turn(info, is_joined and bool(info.added))
        return self._past(file)

    async def _to_resume(
        self, file: ChatFile, run_id: str | None, options: ResumeOptions
    ) -> TurnRun:
        latest = file.open_run()
        if run_id is None:
            if not (latest and _is_of(file, (await self._look_up(latest, options))[0])):
                raise RunNotFound(f"the conversation {file.id} has no turn to resume")
            return latest
        info = self._backend.info(run_id)
        if not (latest and latest.run_id == run_id):
            if (later := await self._settle(file, options)) and later[1]:
                raise closed_turn(info, bool(info.added))
        elif info.added:
            file.join(info, info.added)
        return TurnRun(run_id, self.past_for(file, info).turn)

    async def _joining(
        self,
        file: ChatFile,
        run: TurnRun,
        running: Coroutine[Any, Any, Result[Any]],
        options: Options | ResumeOptions,
    ) -> ChatReply[Any]:
        try:
            result = await running
        except BaseException:
            if run.temporal is None:  # `on_event` may have raised at the very end.
                with suppress(StoreError):
                    if (info := self._backend.info(run.run_id)).added:
                        file.join(info, info.added)
            raise
        info = (await self._look_up(run, options))[0]
        if info.added:
            file.join(info, info.added)
        elif info.status == "running":
            raise StoreError(
                f"the end of run {info.id} was not saved, so it is not part of the "
                f"conversation {file.id}; resume it once the store can be written"
            )
        return ChatReply(
            **vars(result), agent=info.added and info.added["agent"] or None
        )

    async def _settle(
        self, file: ChatFile, options: Options | ResumeOptions
    ) -> tuple[RunInfo, Json | None] | None:
        """Joins an earlier turn that has a result. Gives one without, and what it adds."""
        if (run := file.open_run()) is None:
            return None
        try:
            info, records = await self._look_up(run, options, with_records=True)
        except RunNotFound:
            return None
        if not _is_of(file, info):
            return None
        if info.status == "waiting":
            names = ", ".join(question.id for question in info.questions)
            error = busy(
                file.id, f"waits for an answer to {names}; resume run {info.id}"
            )
        elif info.status == "running" and run.temporal is not None:
            error = busy(file.id)
        elif info.added:
            file.join(info, info.added)
            return None
        else:
            return info, if_it_acted(info, records)
        error.run_id = info.id
        raise error

    async def _look_up(
        self, run: TurnRun, options: Options | ResumeOptions, with_records: bool = False
    ) -> tuple[RunInfo, list[Record]]:
        if run.temporal is not None:
            from flowc_runtime.temporal.reading import read

            found = await read(options.get("temporal") or run.temporal, run.run_id)
            return found.info, found.records
        info = self._backend.info(run.run_id)
        return info, self._backend.records(run.run_id) if with_records else []

    def _past(self, file: ChatFile) -> Past:
        return file.past(2 * self._workflow.budget.history_window_messages)

    async def _leave(
        self, file: ChatFile, info: RunInfo, added: Json | None, options: Options
    ) -> None:
        if (run := file.open_run()) and run.temporal is not None:
            from flowc_runtime.temporal import left_turns

            await left_turns.mark(options.get("temporal") or run.temporal, info)
        if added:
            file.join(info, added)

    async def _check_unused(self, run: TurnRun, options: Options) -> None:
        with suppress(RunNotFound):
            await self._look_up(run, options)
            raise StoreError(
                f"there is already a run {run.run_id}; choose another id, or resume it"
            )

    def _check_workflow(self, file: ChatFile, unanswered: RunInfo | None) -> None:
        name, origin = self._workflow.name, self._backend.origin
        for last in [unanswered] if unanswered else file.turns(after=file.length - 1):
            if last.workflow != name and last.origin != origin:
                raise SetupError(
                    f"the conversation {file.id} is with {last.workflow}, not {name}; "
                    "give this one another id"
                )


def _is_of(file: ChatFile, info: RunInfo) -> bool:
    """Whether the run is for the next turn. Another may have taken its id first."""
    return (info.chat, info.turn) == (file.id, file.length + 1)
