"""Taking a conversation's turns, one at a time, and joining each to it."""

from __future__ import annotations

import os
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from flowc_runtime.api.options import Options, ResumeOptions
from flowc_runtime.chat.homes import Home, Workflow
from flowc_runtime.chat.messages import check_safe_in_chat
from flowc_runtime.core.effects import Message
from flowc_runtime.core.errors import SetupError
from flowc_runtime.core.past import Json, Past, entry_json
from flowc_runtime.definitions.values import Record as Inputs
from flowc_runtime.definitions.values import each_text, text
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.records import Record
from flowc_runtime.durable.store import RunNotFound, StoreError
from flowc_runtime.durable.store.chat_folders import busy
from flowc_runtime.durable.store.chats import ChatFile, TurnRun
from flowc_runtime.environment.secrets import without_placeholders
from flowc_runtime.flow.execute import Result

Out = TypeVar("Out")

_LONGEST_RESULT = 500


@dataclass(frozen=True)
class ChatReply(Result[Out]):
    agent: str | None = None
    """The one that answered, if one did."""


class Turns:
    def __init__(self, workflow: Workflow, home: Home, origin: Path | None) -> None:
        self._workflow, self._home, self._origin = workflow, home, origin

    async def start(self, inputs: Inputs, options: Options) -> ChatReply[Any]:
        check_safe_in_chat(self._workflow)
        run_id = options.get("run_id") or os.urandom(8).hex()
        options = options | {"run_id": run_id}
        with self._home.writing() as file:
            await self._settle(file, options)
            self._check_workflow(file)
            past, address = self._past(file), options.get("temporal")
            file.begin(TurnRun(run_id, past.turn, address))
            if address is None:
                running = self._home.start(inputs, options, past)
            else:
                from flowc_runtime.temporal import runs

                running = runs.run(self._workflow, inputs, options, self._origin, past)
            return await self._joining(file, running, options)

    async def resume(
        self, run_id: str | None, options: ResumeOptions
    ) -> ChatReply[Any]:
        """Without an id, it is the latest run of the turn that is open."""
        with self._home.writing() as file:
            run = await self._to_resume(file, run_id, options)
            file.begin(run)
            if run.temporal is None:
                running = self._home.resume(run.run_id, options, self._past(file))
            else:
                from flowc_runtime.temporal import runs

                options = options | {"temporal": run.temporal}
                running = runs.resume(self._workflow, run.run_id, options)
            return await self._joining(file, running, options)

    def past_for(self, file: ChatFile, info: RunInfo) -> Past:
        """Raises a `SetupError` if the conversation has gone on since that run began."""
        if file.length >= info.turn:
            is_joined = file.turns(after=info.turn - 1)[0].run_id == info.id
            fact = "is part of" if is_joined and info.added else "was left behind by"
            raise SetupError(
                f"run {info.id} {fact} the conversation {info.chat}, so it cannot go on "
                "or be changed; send another message instead"
            )
        return self._past(file)

    async def _to_resume(
        self, file: ChatFile, run_id: str | None, options: ResumeOptions
    ) -> TurnRun:
        latest = file.open_run()
        if run_id is None:
            if latest is None:
                raise RunNotFound(f"the conversation {file.id} has no turn to resume")
            return latest
        info = self._home.info(run_id)
        if not (latest and latest.run_id == run_id):
            await self._settle(file, options)
        elif info.added:
            file.join(info, info.added)
        return TurnRun(run_id, self.past_for(file, info).turn)

    async def _joining(
        self,
        file: ChatFile,
        running: Coroutine[Any, Any, Result[Any]],
        options: Options | ResumeOptions,
    ) -> ChatReply[Any]:
        run = file.open_run()
        assert run
        try:
            result = await running
        except BaseException:
            if run.temporal is None:  # `on_event` may have raised at the very end.
                with suppress(StoreError):
                    if (info := self._home.info(run.run_id)).added:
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

    async def _settle(self, file: ChatFile, options: Options | ResumeOptions) -> None:
        """Deals with the run of an earlier turn that is not part of the conversation."""
        if (run := file.open_run()) is None:
            return
        try:
            info, records = await self._look_up(run, options, with_records=True)
        except RunNotFound:
            return
        if (info.chat, info.turn) != (file.id, run.turn):  # Its id was taken already.
            return
        if info.status == "waiting":
            names = ", ".join(question.id for question in info.questions)
            error = busy(
                file.id, f"waits for an answer to {names}; resume run {info.id}"
            )
        elif info.status == "running" and run.temporal is not None:
            error = busy(file.id)
        else:
            if added := info.added or _unfinished(info, records):
                file.join(info, added)
            return
        error.run_id = info.id
        raise error

    async def _look_up(
        self, run: TurnRun, options: Options | ResumeOptions, with_records: bool = False
    ) -> tuple[RunInfo, list[Record]]:
        if run.temporal is not None:
            from flowc_runtime.temporal.reading import read

            found = await read(options.get("temporal") or run.temporal, run.run_id)
            return found.info, found.records
        info = self._home.info(run.run_id)
        return info, self._home.records(run.run_id) if with_records else []

    def _past(self, file: ChatFile) -> Past:
        return file.past(2 * self._workflow.budget.history_window_messages)

    def _check_workflow(self, file: ChatFile) -> None:
        name, origin = self._workflow.name, self._home.origin
        for last in file.turns(after=file.length - 1):
            if last.workflow != name and last.origin != origin:
                raise SetupError(
                    f"the conversation {file.id} is with {last.workflow}, not {name}; "
                    "give this one another id"
                )


def _unfinished(info: RunInfo, records: Sequence[Record]) -> Json | None:
    """A turn that acted is remembered although it has no answer, or it might act again."""
    acted = [record for record in records if record.took_effect and not record.copy_of]
    if not acted:
        return None
    lines = ["(This turn ended without an answer, after these calls.)"]
    for record in acted:
        value = (record.outcome or {}).get("value")
        gave = f"gave: {text(value)[:_LONGEST_RESULT]}"
        outcome = "may or may not have taken effect." if record.is_unknown else gave
        lines.append(f"- {record.about} {outcome}")
    said = [Message("user", info.task or ""), Message("assistant", "\n".join(lines))]
    entries = each_text(without_placeholders, [entry_json([each]) for each in said])
    return {"agent": None, "entries": entries, "values": {}}
