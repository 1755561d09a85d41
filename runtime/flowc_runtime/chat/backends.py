"""Where a conversation is kept, with the runs of its turns: in a store, or in memory."""

from __future__ import annotations

import time
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Protocol

from flowc_runtime.api import runs
from flowc_runtime.api.options import Options, ResumeOptions
from flowc_runtime.api.resumption import Resumption
from flowc_runtime.core.past import Past
from flowc_runtime.definitions.values import Record as Inputs
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.durable.in_memory import MemoryStorage
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.recorder import restored
from flowc_runtime.durable.records import Record
from flowc_runtime.durable.store import RunNotFound, Store, StoreError
from flowc_runtime.durable.store.chat_folders import ChatFolders, busy
from flowc_runtime.durable.store.chats import ChatFile
from flowc_runtime.durable.store.errors import EmptyRecord
from flowc_runtime.environment.secrets import Secrets
from flowc_runtime.flow.execute import Result

Workflow = WorkflowDefinition[Any, Any]


class ChatBackend(Protocol):
    origin: str
    """As the workflow's runs have it."""

    def reading(self) -> AbstractContextManager[ChatFile | None]: ...

    def writing(self) -> AbstractContextManager[ChatFile]:
        """Raises `RunBusy` if another turn is running."""

    def delete(self) -> None: ...

    def info(self, run_id: str) -> RunInfo:
        """Raises `RunNotFound`."""

    def records(self, run_id: str) -> list[Record]: ...

    async def start(
        self, inputs: Inputs, options: Options, past: Past
    ) -> Result[Any]: ...

    async def resume(
        self, run_id: str, options: ResumeOptions, past: Past
    ) -> Result[Any]: ...


class StoreBackend:
    def __init__(
        self, workflow: Workflow, chat_id: str, store: Store, origin: Path | None
    ) -> None:
        self._workflow, self._id = workflow, chat_id
        self._store, self._path, self._folders = store, origin, ChatFolders(store)
        self.origin = store.relative(origin or runs.module_of(workflow))

    def reading(self) -> AbstractContextManager[ChatFile | None]:
        return self._folders.reading(self._id)

    @contextmanager
    def writing(self) -> Iterator[ChatFile]:
        with self._folders.writing(self._id) as file:
            if (run := file.open_run()) and run.temporal is None:
                self._delete_if_empty(run.run_id)
            yield file

    def delete(self) -> None:
        self._folders.delete(self._id)

    def info(self, run_id: str) -> RunInfo:
        try:
            return self._store.info(run_id)
        except EmptyRecord:
            raise RunNotFound(f"run {run_id} ended before it began") from None

    def records(self, run_id: str) -> list[Record]:
        return self._store.records(run_id)

    async def start(self, inputs: Inputs, options: Options, past: Past) -> Result[Any]:
        options = options | {"store": self._store}
        return await runs.run(self._workflow, inputs, options, self._path, past)

    async def resume(
        self, run_id: str, options: ResumeOptions, past: Past
    ) -> Result[Any]:
        options = options | {"store": self._store}
        return await runs.resume(self._workflow, run_id, options, self._path, past)

    def _delete_if_empty(self, run_id: str) -> None:
        """A process that dies in making a run's folder leaves it so."""
        with suppress(StoreError):
            try:
                self._store.info(run_id)
            except EmptyRecord:
                self._store.delete(run_id)


class MemoryBackend:
    """It keeps the record of the latest run alone, which is the one that can go on."""

    origin = ""

    def __init__(self, workflow: Workflow, chat_id: str) -> None:
        self._workflow, self._id, self._is_writing = workflow, chat_id, False
        self._clear()

    def reading(self) -> AbstractContextManager[ChatFile | None]:
        return nullcontext(self._file)

    @contextmanager
    def writing(self) -> Iterator[ChatFile]:
        if self._is_writing:
            raise busy(self._id)
        self._is_writing = True
        try:
            yield self._file
        finally:
            self._is_writing = False

    def delete(self) -> None:
        with self.writing():
            self._clear()

    def info(self, run_id: str) -> RunInfo:
        if self._run.info().get("id") != run_id:
            raise RunNotFound(f"the conversation {self._id} has no run {run_id}")
        return RunInfo.from_json(self._run.info())

    def records(self, run_id: str) -> list[Record]:
        return [restored(data, Secrets()) for data in self._run.records()]

    async def start(self, inputs: Inputs, options: Options, past: Past) -> Result[Any]:
        self._run = MemoryStorage()
        execution = runs.prepare(self._workflow, inputs, options, past)
        name = self._workflow.name
        info = RunInfo(id=execution.run_id, workflow=name, started=time.time())
        return await execution.record(self._run, info)

    async def resume(
        self, run_id: str, options: ResumeOptions, past: Past
    ) -> Result[Any]:
        info = self.info(run_id)
        return await Resumption(
            self._workflow, self._run, info, options, past=past
        ).run()

    def _clear(self) -> None:
        self._file, self._run = ChatFile(None, self._id), MemoryStorage()
        weakref.finalize(self, self._file.close)
